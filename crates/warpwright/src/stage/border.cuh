// What lies past an image's edges. `Border::resolve` in Rust is the same rule.
#pragma once
#include "pixel.cuh"

enum Border : i32 { replicate, constant, reflect, mirror, wrap };

// The index that stands for `at` on an axis of `size`. The constant border gives the nearest one.
INLINE i32 resolve(Border border, i32 at, i32 size) {
    if (u32(at) < u32(size)) return at;
    if (border == replicate || border == constant || size == 1) return at < 0 ? 0 : size - 1;
    const u32 period = border == wrap ? size : 2u * (border == reflect ? size : size - 1);
    const u32 phase = at < 0 ? period - 1 - u32(-1 - at) % period : u32(at) % period;
    return border == wrap ? phase : min(phase, period - (border == reflect) - phase);
}

// How a launch reaches its input rows.
struct Rows {
    Border border;
    // The first tap of output row y reads row y - before.
    i32 before;
    // The last row that any output needs. Later ones are read in its place, since they may not be in memory.
    i32 last;
    // A strip holds the rows that a wrapping border leads to under their own numbers.
    i32 first_held, end_held;

    INLINE i32 stored(i32 y, i32 height) const {
        y = min(y, last);
        return first_held <= y && y < end_held ? y : resolve(border, y, height);
    }
};
