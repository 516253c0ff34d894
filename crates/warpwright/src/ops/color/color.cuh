// One pixel's colour conversion. cpu/steps.rs has the same operations in the same order, and conversion.rs
// says what each step's numbers are.
#pragma once
#include "pixel.cuh"

struct ColorNumbers {
    f32 steps[4][12];
    f32 alpha;
};

// One of the values that are packed in `words`. Building a float's bits is quicker than converting.
template <class T> INLINE f32 value_of(const u32* words, int index) {
    if constexpr (same_type<T, f32>) {
        return __uint_as_float(words[index]);
    } else {
        constexpr int PER_WORD = 4 / sizeof(T);
        const u32 selector = same_type<T, u8> ? 0x7650 + index % 4 : 0x7610 + 0x22 * (index % 2);
        return __uint_as_float(__byte_perm(words[index / PER_WORD], 0x4b000000, selector)) - 8388608.0f;
    }
}

// Rounds as `convert` does, and packs as many values as fill a word.
template <class T> INLINE u32 word_of(const f32* values) {
    if constexpr (same_type<T, f32>) {
        return __float_as_uint(values[0]);
    } else if constexpr (same_type<T, u16>) {
        return convert<u16>(values[0]) | u32(convert<u16>(values[1])) << 16;
    } else {
#if __CUDA_ARCH__ >= 750
        u32 word = 0;
        for (int i = 2; i >= 0; i -= 2) {
            asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %0;"
                : "+r"(word) : "r"(__float2int_rn(values[i + 1])), "r"(__float2int_rn(values[i])));
        }
        return word;
#else
        return convert<u8>(values[0]) | convert<u8>(values[1]) << 8 | convert<u8>(values[2]) << 16 |
               u32(convert<u8>(values[3])) << 24;
#endif
    }
}

namespace color {

enum Step { Scale, Matrix, RemoveGamma, ApplyGamma, ToHsv, ToHls, FromHsv, FromHls, ToLab, FromLab, WrapHue };

constexpr f32 ROUNDER = 12582912.0f, LAB_OFFSET = 0.13793103f;

template <class... Terms> INLINE f32 polynomial(f32 z, f32 sum, Terms... terms) {
    ((sum = fmaf(sum, z, terms)), ...);
    return sum;
}

INLINE f32 power(f32 x, f32 exponent) {
    constexpr u32 ROOT_HALF = 0x3f3504f3;
    const u32 bits = __float_as_uint(x) + (0x3f800000 - ROOT_HALF);
    const f32 whole = __uint_as_float(bits >> 23 | 0x4b400000) - (ROUNDER + 127.0f);
    const f32 z = __uint_as_float((bits & 0x007fffff) + ROOT_HALF) - 1.0f;
    const f32 slope = polynomial(z, -0.14574452f, 0.23689057f, -0.2500691f, 0.28670743f, -0.36008722f,
                                 0.48093945f, -0.72135717f, 1.4426948f);
    const f32 log = fminf(fmaf(slope, z, whole) * exponent, 128.0f);
    const f32 rounded = log + (ROUNDER + 126.0f);
    const f32 mantissa = polynomial(log - (rounded - (ROUNDER + 126.0f)), 0.0026529455f, 0.019343026f,
                                    0.11101467f, 0.48044485f, 1.386294f, 2.0f);
    const f32 result = mantissa * __uint_as_float(__float_as_uint(rounded) << 23);
    return x < __uint_as_float(0x7f800000) ? result : x;
}

INLINE f32 remove_gamma(f32 x, f32 factor) {
    x *= factor;
    const f32 curved = power(fmaf(x - 1.0f, 0.9478673f, 1.0f), 2.4f);
    return x > 0.04045f ? curved : x * 0.07739938f;
}

INLINE f32 apply_gamma(f32 x) {
    const f32 curved = fmaf(power(x, 0.41666666f) - 1.0f, 1.055f, 1.0f);
    return x > 0.0031308f ? curved : x * 12.92f;
}

// WHOLE promises integers under 2^17, with zero only under zero.
template <bool WHOLE> INLINE f32 ratio(f32 above, f32 below) {
    if constexpr (WHOLE) {
        // Such a quotient is at least 2^-18 ulp from a tie, and one correction comes within 2^-21 ulp of it.
        // So this is the IEEE quotient, whatever the last bits of the estimate.
        below = fmaxf(below, 1.0f);
        f32 inverse;
        asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(below));
        const f32 estimate = above * inverse;
        return fmaf(fmaf(-estimate, below, above), inverse, estimate);
    } else {
        return below == 0.0f ? 0.0f : above / below;
    }
}

template <bool HLS, bool WHOLE> INLINE void to_hue(f32* pixel, const f32* k) {
    const f32 r = pixel[0], g = pixel[1], b = pixel[2], low = fminf(fminf(r, g), b);
    f32 high = fmaxf(fmaxf(r, g), b);
    if constexpr (!WHOLE) high += fmaf(r, 0.0f, fmaf(g, 0.0f, fmaf(b, 0.0f, 0.0f)));
    const f32 chroma = high - low;
    f32 difference = r - g, start = k[0] * 4.0f;
    if (high == g) difference = b - r, start = k[0] * 2.0f;
    if (high == r) difference = g - b, start = 0.0f;
    const f32 hue = fmaf(ratio<WHOLE>(difference, chroma), k[0], start);
    pixel[0] = hue < k[2] ? hue + k[1] : hue;
    if constexpr (HLS) {
        const f32 sum = high + low, reach = sum < k[5] ? sum : (k[5] - high) + (k[5] - low);
        pixel[1] = sum * (k[4] * 0.5f);
        pixel[2] = ratio<WHOLE>(chroma, reach) * k[3];
    } else {
        pixel[1] = ratio<WHOLE>(chroma, high) * k[3];
        pixel[2] = high * k[4];
    }
}

template <bool HLS> INLINE void from_hue(f32* pixel, const f32* k) {
    const f32 turning = pixel[0] * k[0], second = pixel[1] * k[1], third = pixel[2] * k[2];
    const f32 hue = fmaf(floorf(turning * 0.16666667f), -6.0f, turning);
    const f32 level = HLS ? second : third, middle = HLS ? 0.5f : 1.0f;
    const f32 chroma = fmaf(hue, 0.0f, (HLS ? 1.0f - fabsf(fmaf(second, 2.0f, -1.0f)) : second) * third);
    const f32 shares[3] = {fabsf(hue - 3.0f) - 1.0f, 2.0f - fabsf(hue - 2.0f), 2.0f - fabsf(hue - 4.0f)};
    for (int i = 0; i < 3; ++i) pixel[i] = fmaf(chroma, __saturatef(shares[i]) - middle, level);
}

INLINE f32 lab_curve(f32 t) {
    const f32 guess = __uint_as_float(0x54a20000 - (__float_as_uint(t) >> 16) * 0x5555);
    const f32 root = t * guess * guess;
    const f32 correction =
        polynomial(fmaf(root, guess, -1.0f), 0.44858795f, -0.49967647f, 0.5556146f, -0.6666504f, 0.99999994f);
    const f32 curved = fmaf(root, correction, -LAB_OFFSET);
    return t > 0.008856f ? curved : t * 7.787f;
}

INLINE f32 lab_cube(f32 f) {
    return f > 0.206893f ? f * f * f : (f - LAB_OFFSET) * 0.12841916f;
}

template <Step STEP, bool WHOLE> INLINE void take(f32* pixel, const f32* k) {
    const f32 a = pixel[0], b = pixel[1], c = pixel[2];
    if constexpr (STEP == ToHsv || STEP == ToHls) {
        to_hue<STEP == ToHls, WHOLE>(pixel, k);
    } else if constexpr (STEP == FromHsv || STEP == FromHls) {
        from_hue<STEP == FromHls>(pixel, k);
    } else if constexpr (STEP == ToLab) {
        const f32 x = lab_curve(a), y = lab_curve(b), z = lab_curve(c);
        pixel[0] = y * k[0], pixel[1] = fmaf(x - y, k[1], k[3]), pixel[2] = fmaf(y - z, k[2], k[3]);
    } else if constexpr (STEP == FromLab) {
        const f32 y = fmaf(a, k[0], LAB_OFFSET), x = fmaf(b - k[3], k[1], y), z = fmaf(c - k[3], k[2], y);
        pixel[0] = lab_cube(x), pixel[1] = lab_cube(y), pixel[2] = lab_cube(z);
    } else if constexpr (STEP == WrapHue) {
        pixel[0] = fmaf(-floorf((a + 0.5f) * k[1]), k[0], a);
    } else {
        for (int i = 0; i < 3; ++i) {
            const f32* row = k + 4 * i;
            if constexpr (STEP == Scale) pixel[i] = fmaf(pixel[i], row[i], row[3]);
            if constexpr (STEP == Matrix) pixel[i] = fmaf(c, row[2], fmaf(b, row[1], fmaf(a, row[0], row[3])));
            if constexpr (STEP == RemoveGamma) pixel[i] = remove_gamma(pixel[i], k[0]);
            if constexpr (STEP == ApplyGamma) pixel[i] = apply_gamma(pixel[i]);
        }
    }
}

// `Conversion` in Rust, which writes these arguments.
template <class InType, int IN, bool IN_BLUE_FIRST, class OutType, int OUT, bool OUT_BLUE_FIRST, Step... STEPS>
struct Conversion {
    using In = InType;
    using Out = OutType;
    static constexpr int INPUTS = IN, OUTPUTS = OUT;
    static constexpr bool ONLY_MOVES = sizeof...(STEPS) == 0;

    // Where the steps' channel lies in a result, and the other way round.
    static INLINE int output_place(int channel) { return OUT_BLUE_FIRST && channel < 3 ? 2 - channel : channel; }

    // `in` holds the stored values, or with FIRST = 1 the first step's results and the stored alpha.
    template <int FIRST = 0>
    static INLINE void unrounded(const ColorNumbers& numbers, const f32 (&in)[IN], f32 (&out)[OUT]) {
        f32 pixel[4];
        for (int i = 0; i < 3; ++i) pixel[i] = in[IN == 1 ? 0 : IN_BLUE_FIRST ? 2 - i : i];
        pixel[3] = IN == 4 ? in[IN - 1] * numbers.alpha : numbers.alpha;
        take_all<FIRST, 0, STEPS...>(numbers, pixel);
        for (int i = 0; i < OUT; ++i) out[i] = pixel[output_place(i)];
    }

    static INLINE void pixel(const ColorNumbers& numbers, const In (&in)[IN], Out (&out)[OUT]) {
        f32 values[IN], results[OUT];
        for (int i = 0; i < IN; ++i) values[i] = in[i];
        unrounded(numbers, values, results);
        for (int i = 0; i < OUT; ++i) out[i] = convert<Out>(results[i]);
    }

  private:
    template <int FIRST, int INDEX> static INLINE void take_all(const ColorNumbers&, f32*) {}

    template <int FIRST, int INDEX, Step STEP, Step... REST>
    static INLINE void take_all(const ColorNumbers& numbers, f32* pixel) {
        if constexpr (INDEX >= FIRST) take<STEP, INDEX == 0 && !is_float<In>>(pixel, numbers.steps[INDEX]);
        take_all<FIRST, INDEX + 1, REST...>(numbers, pixel);
    }
};

}  // namespace color
