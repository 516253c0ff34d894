// Functors that convert pixels in registers, so that a kernel can do so as it loads or stores them.
//
// Each takes IN_CHANNELS values of In, held exactly as floats. It gives OUT_CHANNELS floats that are still to be
// rounded to Out. Functors arrive as kernel parameters, in the words that `Functor` in Rust lays out.
#pragma once
#include "words.cuh"

template <class From, class To, int COUNT> struct Cast {
    typedef From In;
    typedef To Out;
    typedef Exact<From> Unrounded;
    static constexpr int IN_CHANNELS = COUNT, OUT_CHANNELS = COUNT;
    u32 unused;

    INLINE void operator()(const Exact<In>* in, Unrounded* out) const {
#pragma unroll
        for (int i = 0; i < COUNT; ++i) out[i] = in[i];
    }
};

// What storing a value as T and loading it again would give.
template <class T, class From> INLINE Exact<T> rounded(From value) {
    if constexpr (same_type<From, f32> && (same_type<T, u8> || same_type<T, u16>)) {
        constexpr f32 SHIFT = 1 << 23;
        return (fminf(fmaxf(value, 0.0f), T(-1)) + SHIFT) - SHIFT;
    } else {
        return convert<Exact<T>>(convert<T>(value));
    }
}

template <class First, class Second> struct Then {
    typedef typename First::In In;
    typedef typename Second::Out Out;
    typedef typename Second::Unrounded Unrounded;
    static constexpr int IN_CHANNELS = First::IN_CHANNELS, OUT_CHANNELS = Second::OUT_CHANNELS;
    First first;
    Second second;

    INLINE void operator()(const Exact<In>* in, Unrounded* out) const {
        typename First::Unrounded results[First::OUT_CHANNELS];
        Exact<typename First::Out> between[First::OUT_CHANNELS];
        first(in, results);
#pragma unroll
        for (int i = 0; i < First::OUT_CHANNELS; ++i) between[i] = rounded<typename First::Out>(results[i]);
        second(between, out);
    }
};
