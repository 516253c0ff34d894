// A colour conversion as a functor of conversion.cuh.
#pragma once
#include "color.cuh"

template <class Color> struct Recolor {
    typedef typename Color::In In;
    typedef typename Color::Out Out;
    typedef f32 Unrounded;
    static constexpr int IN_CHANNELS = Color::INPUTS, OUT_CHANNELS = Color::OUTPUTS;
    ColorNumbers numbers;

    INLINE void operator()(const f32* in, f32* out) const {
        typedef f32 Input[IN_CHANNELS], Output[OUT_CHANNELS];
        Color::unrounded(numbers, *reinterpret_cast<const Input*>(in), *reinterpret_cast<Output*>(out));
    }
};
