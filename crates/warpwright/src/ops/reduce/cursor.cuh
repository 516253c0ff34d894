// Reads four neighbouring values from line after line of a plane, whatever the pitch and the alignment. Macros: INPUT,
// LANES (values in a line), PITCHED (rows have gaps) and ALIGNED (every four are, and none cross a gap).
#pragma once
#include "pixel.cuh"

typedef INPUT T;
constexpr int OWNED = 4;
typedef Pack<T, OWNED> Four;

// Four values on their way from memory. Unaligned ones come as the words around them.
struct Loaded {
    static constexpr int WORDS = sizeof(Four) / 4;
    static constexpr bool SHIFTED = !ALIGNED && sizeof(T) < 4;
    union Bits {
        Four values;
        Pack<u32, WORDS> words;
    } bits;
    u32 spill, shift;

    INLINE Four values() const {
        Bits joined = bits;
#pragma unroll
        for (int i = 0; SHIFTED && i < WORDS; ++i) {
            joined.words[i] = __funnelshift_r(bits.words[i], i + 1 < WORDS ? bits.words[i + 1] : spill, shift);
        }
        return joined.values;
    }
};

// Walks down a thread's four lanes.
struct Cursor {
    const T* at;
    // The place in a row, and the values in it. With no gaps, all that may be read counts as one row.
    i32 x, width;
    i64 gap;
    i32 x_step;
    i64 step;

    INLINE Cursor(const T* plane, i64 row_pitch, i32 row_values, i64 index, i32 values_left) {
        if constexpr (PITCHED) {
            width = row_values, gap = row_pitch / i64(sizeof(T)) - width;
            const i32 y = index / width;
            x = index - i64(y) * width, at = plane + index + y * gap;
            x_step = LANES % width, step = LANES + LANES / width * gap;
        } else {
            at = plane + index;
            x = min(index, i64(OWNED)), width = x + values_left, gap = 0;
            x_step = LANES, step = LANES;
        }
    }

    INLINE void advance() {
        at += step, x += x_step;
        if (PITCHED && x >= width) x -= width, at += gap;
    }

    // The first `count` values, one by one.
    INLINE Four gather(i32 count) const {
        Four four{};
        const T* from = at;
        i32 column = x;
#pragma unroll
        for (int i = 0; i < OWNED; ++i) {
            if (i < count) four[i] = *from;
            ++from;
            if (PITCHED && ++column == width) column = 0, from += gap;
        }
        return four;
    }

    // Whether the next `lines` lie within one row, with room for whole words around them.
    INLINE bool has_room(i32 lines) const { return x >= OWNED && x + (lines - 1) * LANES + 2 * OWNED <= width; }

    // The line that is `ahead` further on in this row. It must be aligned or have room.
    INLINE Loaded load_in_row(i32 ahead) const {
        Loaded loaded{};
        const T* from = at + ahead * LANES;
        if constexpr (ALIGNED) {
            loaded.bits.values = *reinterpret_cast<const Four*>(from);
        } else {
            const u32 excess = reinterpret_cast<u64>(LANES % 4 ? from : at) % 4;
            const u32* words = reinterpret_cast<const u32*>(reinterpret_cast<const char*>(from) - excess);
#pragma unroll
            for (int i = 0; i < Loaded::WORDS; ++i) loaded.bits.words[i] = words[i];
            loaded.spill = words[Loaded::WORDS], loaded.shift = 8 * excess;
        }
        return loaded;
    }

    // Loads `count` values from each of the next lines, and moves past them.
    template <int LINES> INLINE void load(Loaded (&lines)[LINES], i32 count) {
        if (Loaded::SHIFTED && has_room(LINES)) {
#pragma unroll
            for (int line = 0; line < LINES; ++line) lines[line] = load_in_row(line);
            at += (LINES - 1) * LANES, x += (LINES - 1) * LANES;
            return advance();
        }
#pragma unroll
        for (int line = 0; line < LINES; ++line, advance()) {
            if (ALIGNED || (Loaded::SHIFTED && has_room(1))) lines[line] = load_in_row(0);
            else lines[line].bits.values = gather(count), lines[line].spill = lines[line].shift = 0;
        }
    }
};
