// What the kernels that walk over neighbouring values share: loads with borders, and the weighted sum.
#pragma once
#include "border.cuh"
#include "conversion.cuh"
#include "words.cuh"

typedef REAL Real;
typedef READER Reader;

// Values in memory for one thread's LOADED values.
constexpr int UNITS = LOADED / Reader::OUT_CHANNELS;
typedef Words<Reader::In, UNITS * Reader::IN_CHANNELS> Loaded;
constexpr int UNIT_BYTES = Loaded::BYTES / UNITS;
constexpr int PACK = 16 / sizeof(Real);

// Sums taps[k] * values[k * STRIDE] in the one order that all devices follow.
template <int COUNT, int STRIDE> INLINE Real weigh(const Real (&taps)[COUNT], const Real* values) {
    Real total, chain;
#pragma unroll
    for (int k = 0; k < COUNT; ++k) {
        chain = k % GROUP ? fma(taps[k], values[k * STRIDE], chain) : taps[k] * values[k * STRIDE];
        if (k % GROUP == GROUP - 1 || k == COUNT - 1) total = k < GROUP ? chain : total + chain;
    }
    return total;
}

// One thread's LOADED columns of the input.
struct Columns {
    // Whether the units are narrow integers in one aligned word. Picking them out in any order then costs nothing.
    static constexpr bool IN_A_WORD =
        Loaded::BYTES == 4 && LOAD_ALIGNMENT == 4 && UNITS > 1 && Reader::IN_CHANNELS == 1 && !is_float<Reader::In>;
    // Of the first value, which may lie outside the image, counted in the reader's units.
    i32 first;
    // Whether all can be loaded together, and from where. Putting them together would wait for the loads.
    bool together;
    i32 start;
    // Where each unit comes from.
    i32 sources[UNITS];
    i32 row_units;

    INLINE Columns(i32 first_value, i32 width, Border border) : first(first_value / Reader::OUT_CHANNELS) {
        constexpr int PER_PIXEL = CHANNELS / Reader::OUT_CHANNELS;
        constexpr int MARGIN = Loaded::shifts<LOAD_ALIGNMENT> ? (Loaded::SLACK - 1) / UNIT_BYTES + 1 : 0;
        row_units = width * PER_PIXEL;
        together = first >= MARGIN && first + UNITS + MARGIN <= row_units;
        start = first;
#pragma unroll
        for (int i = 0; i < UNITS; ++i) sources[i] = first + i;
        if (together) return;
#pragma unroll
        for (int i = 0; i < UNITS; ++i) {
            const i32 unit = first + i, x = (unit < 0 ? unit - PER_PIXEL + 1 : unit) / PER_PIXEL;
            sources[i] = resolve(border, x, width) * PER_PIXEL + unit - x * PER_PIXEL;
        }
        if constexpr (IN_A_WORD) {
            start = sources[0] / UNITS * UNITS;
            together = start + UNITS <= row_units;
#pragma unroll
            for (int i = 0; i < UNITS; ++i) together &= u32(sources[i] - start) < UNITS;
        }
    }

    template <int COUNT> INLINE void load(const char* const* rows, Loaded* loaded) const {
        if (together) {
#pragma unroll
            for (int row = 0; row < COUNT; ++row) loaded[row].load<LOAD_ALIGNMENT>(rows[row] + i64(start) * UNIT_BYTES);
            return;
        }
#pragma unroll
        for (int row = 0; row < COUNT; ++row) {
#pragma unroll
            for (int i = 0; i < UNITS * Reader::IN_CHANNELS; ++i) {
                Words<Reader::In, 1> value;
                const char* unit = rows[row] + i64(sources[i / Reader::IN_CHANNELS]) * UNIT_BYTES;
                value.load<sizeof(Reader::In)>(unit + i % Reader::IN_CHANNELS * sizeof(Reader::In));
                loaded[row].set(i, value);
            }
        }
    }

    INLINE bool is_constant(int unit, bool row_inside) const {
        return CONSTANT && !(row_inside && u32(first + unit) < u32(row_units));
    }

    INLINE void convert(const Reader& reader, const Loaded& loaded, bool row_inside, Real outside, Real* values) const {
#pragma unroll
        for (int unit = 0; unit < UNITS; ++unit) {
            Exact<Reader::In> raw[Reader::IN_CHANNELS];
            Reader::Unrounded results[Reader::OUT_CHANNELS];
#pragma unroll
            for (int i = 0; i < Reader::IN_CHANNELS; ++i) {
                raw[i] = loaded.get(IN_A_WORD && together ? u32(sources[unit]) % UNITS : unit * Reader::IN_CHANNELS + i);
            }
            reader(raw, results);
#pragma unroll
            for (int i = 0; i < Reader::OUT_CHANNELS; ++i) *values++ = is_constant(unit, row_inside) ? outside : Real(results[i]);
        }
    }
};

// Copies the packs that hold COUNT values from a line in shared memory.
template <int COUNT> struct Run {
    static constexpr int PACKS = (COUNT + PACK - 1) / PACK;
    Real values[PACKS * PACK];

    INLINE explicit Run(const Real* line) {
#pragma unroll
        for (int i = 0; i < PACKS; ++i) {
            const Pack<Real, PACK> pack = reinterpret_cast<const Pack<Real, PACK>*>(line)[i];
#pragma unroll
            for (int j = 0; j < PACK; ++j) values[i * PACK + j] = pack[j];
        }
    }
};
