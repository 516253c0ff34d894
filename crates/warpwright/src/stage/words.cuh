// Runs of values, moved in the widest accesses that their alignment allows.
#pragma once
#include "pixel.cuh"

// The float type that holds every value of T.
template <class T> struct ExactFor { typedef f32 Type; };
template <> struct ExactFor<i32> { typedef f64 Type; };
template <> struct ExactFor<f64> { typedef f64 Type; };
template <class T> using Exact = typename ExactFor<T>::Type;

// The widest access that tiles `bytes`.
__device__ constexpr int widest(int bytes) { return (bytes | 16) & -(bytes | 16); }

// N values of T as whole words, so that narrow values share a register until they are used.
template <class T, int N> struct Words {
    static constexpr int BYTES = N * sizeof(T), COUNT = (BYTES + 3) / 4;
    u32 words[COUNT];

    INLINE Exact<T> get(int index) const {
        const u32 word = words[COUNT == 1 ? 0 : index * sizeof(T) / 4];
        if constexpr (same_type<T, f64>) {
            return __hiloint2double(words[2 * index + 1], word);
        } else if constexpr (same_type<T, f32>) {
            return __uint_as_float(word);
        } else if constexpr (same_type<T, i32>) {
            return i32(word);
        } else if constexpr (same_type<T, f16>) {
            return convert<f32>(f16{u16(word >> index % 2 * 16)});
        } else {
            // Building a float's bits is quicker than converting.
            constexpr u32 BIAS = same_type<T, i16> ? 0x8000 : 0;
            const u32 selector = sizeof(T) == 1 ? 0x7650 + index % 4 : 0x7610 + 0x22 * (index % 2);
            return __uint_as_float(__byte_perm(word ^ BIAS * 0x10001, 0x4b000000, selector)) - f32((1 << 23) + BIAS);
        }
    }

    // Values must be set in rising order.
    INLINE void set(int index, const Words<T, 1>& value) {
        const int word = index * sizeof(T) / 4, shift = index * sizeof(T) % 4 * 8;
        words[word] = shift ? words[word] | value.words[0] << shift : value.words[0];
        if constexpr (sizeof(T) == 8) words[word + 1] = value.words[1];
    }

    // Rounds N floats as `convert` does.
    template <class From> static INLINE Words of(const From* values) {
        Words all = {};
#if __CUDA_ARCH__ >= 750
        if constexpr (same_type<T, u8> && same_type<From, f32> && N % 4 == 0) {
#pragma unroll
            for (int i = N - 2; i >= 0; i -= 2) {
                asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %0;"
                    : "+r"(all.words[i / 4]) : "r"(__float2int_rn(values[i + 1])), "r"(__float2int_rn(values[i])));
            }
            return all;
        }
        if constexpr (same_type<T, u16> && same_type<From, f32> && N % 2 == 0) {
#pragma unroll
            for (int i = 0; i < N; i += 2) {
                asm("cvt.pack.sat.u16.s32 %0, %1, %2;"
                    : "=r"(all.words[i / 2]) : "r"(__float2int_rn(values[i + 1])), "r"(__float2int_rn(values[i])));
            }
            return all;
        }
#endif
#pragma unroll
        for (int i = 0; i < N; ++i) {
            const T value = convert<T>(values[i]);
            if constexpr (same_type<T, f64>) all.set(i, {{u32(__double2loint(value)), u32(__double2hiint(value))}});
            else if constexpr (same_type<T, f32>) all.set(i, {{__float_as_uint(value)}});
            else if constexpr (same_type<T, f16>) all.set(i, {{value.bits}});
            else all.set(i, {{sizeof(T) == 2 ? u16(value) : u32(value)}});
        }
        return all;
    }

    // Whether `load` shifts aligned words into place. It then reads up to SLACK bytes on either side.
    template <int ALIGNMENT> static constexpr bool shifts = ALIGNMENT < 4 && ALIGNMENT < BYTES;
    static constexpr int SLACK = 8;

    // From global memory that the kernel does not write.
    template <int ALIGNMENT> INLINE void load(const char* from) {
        if constexpr (shifts<ALIGNMENT>) {
            const u32 offset = reinterpret_cast<u64>(from) % 4;
            const u32* aligned = reinterpret_cast<const u32*>(from - offset);
#pragma unroll
            for (int i = 0; i < COUNT; ++i) {
                words[i] = __funnelshift_r(__ldg(aligned + i), __ldg(aligned + i + 1), 8 * offset);
            }
        } else if constexpr (BYTES == 1) {
            words[0] = __ldg(reinterpret_cast<const u8*>(from));
        } else if constexpr (BYTES == 2) {
            words[0] = __ldg(reinterpret_cast<const u16*>(from));
        } else {
#pragma unroll
            for (int i = 0; i < COUNT; i += ALIGNMENT / 4) {
                if constexpr (ALIGNMENT == 16) {
                    const uint4 four = __ldg(reinterpret_cast<const uint4*>(from + 4 * i));
                    words[i] = four.x, words[i + 1] = four.y, words[i + 2] = four.z, words[i + 3] = four.w;
                } else if constexpr (ALIGNMENT == 8) {
                    const uint2 two = __ldg(reinterpret_cast<const uint2*>(from + 4 * i));
                    words[i] = two.x, words[i + 1] = two.y;
                } else {
                    words[i] = __ldg(reinterpret_cast<const u32*>(from + 4 * i));
                }
            }
        }
    }

    // To a multiple of widest(BYTES).
    INLINE void store(char* to) const {
        static_assert(BYTES % 4 == 0);
        constexpr int AT_ONCE = widest(BYTES) / 4;
#pragma unroll
        for (int i = 0; i < COUNT; i += AT_ONCE) {
            Pack<u32, AT_ONCE> pack;
#pragma unroll
            for (int j = 0; j < AT_ONCE; ++j) pack[j] = words[i + j];
            *reinterpret_cast<Pack<u32, AT_ONCE>*>(to + 4 * i) = pack;
        }
    }
};

// One warp copies up to MOST bytes of T from aligned shared memory to any address that suits T, in whole words.
template <class T, int MOST> INLINE void copy_row(const char* from, char* to, i32 bytes, i32 lane) {
    const i32 head = sizeof(T) < 4 ? min(i32(-reinterpret_cast<u64>(to) % 4), bytes) : 0;
    const i32 words = (bytes - head) / 4;
    const u32* source = reinterpret_cast<const u32*>(from) + lane;
    u32* target = reinterpret_cast<u32*>(to + head) + lane;
#pragma unroll 8
    for (i32 i = 0; i < MOST / 4; i += 32) {
        if (i + lane >= words) break;
        target[i] = head ? __funnelshift_r(source[i], source[i + 1], 8 * head) : source[i];
    }
    if constexpr (sizeof(T) < 4) {
        const i32 at = lane < head ? lane : 4 * words + lane;
        if (at < bytes) to[at] = from[at];
    }
}
