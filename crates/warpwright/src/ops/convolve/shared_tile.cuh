// A block's tile of input on its way to shared memory, and its results on their way out. tile.rs sets the macros.
#pragma once
#include "loads.cuh"

// One thread's share of a tile of ROWS rows with at least VALUES values each: the same columns of every few rows.
// If they are loaded APART, `load` waits for nothing even at the image's edges, but takes more registers.
template <int ROWS, int VALUES, bool APART = false> struct TileShare {
    static constexpr int LOADS = (VALUES + LOADED - 1) / LOADED, PITCH = LOADS * LOADED;
    static constexpr int ROWS_AT_ONCE = THREADS / LOADS, COUNT = (ROWS + ROWS_AT_ONCE - 1) / ROWS_AT_ONCE;
    Columns columns;
    // The image's row at the top of the tile, and the image's height.
    i32 top, height;
    i64 offsets[COUNT];
    Loaded loaded[COUNT];
    Words<Reader::In, 1> apart[COUNT][LOADED];

    static INLINE i32 row(int index) { return threadIdx.x / LOADS + index * ROWS_AT_ONCE; }
    static INLINE i32 column() { return threadIdx.x % LOADS * LOADED; }

    INLINE TileShare(const Image& input, const Rows& rows, i32 top, i32 left)
        : columns(left + column(), input.width, rows.border), top(top), height(input.height) {
#pragma unroll
        for (int i = 0; i < COUNT; ++i) offsets[i] = rows.stored(top + min(row(i), ROWS - 1), height) * input.row_pitch;
    }

    // `plane` is the address of row 0.
    INLINE void load(const char* plane) {
        const char* addresses[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; ++i) addresses[i] = plane + offsets[i];
        if constexpr (APART) {
#pragma unroll
            for (int i = 0; i < COUNT * LOADED; ++i) {
                const char* from = addresses[i / LOADED] + u64(u32(columns.sources[i % LOADED])) * UNIT_BYTES;
                apart[i / LOADED][i % LOADED].template load<UNIT_BYTES>(from);
            }
        } else {
            columns.load<COUNT>(addresses, loaded);
        }
    }

    INLINE void store(Real* tile, bool slice_inside, Real outside) const {
        if (threadIdx.x >= ROWS_AT_ONCE * LOADS) return;
#pragma unroll
        for (int i = 0; i < COUNT; ++i) {
            if ((i + 1) * ROWS_AT_ONCE > ROWS && row(i) >= ROWS) break;
            Real values[LOADED];
            const bool row_inside = slice_inside && u32(top + row(i)) < u32(height);
            if constexpr (APART) {
#pragma unroll
                for (int j = 0; j < LOADED; ++j) values[j] = columns.is_constant(j, row_inside) ? outside : Real(apart[i][j].get(0));
            } else {
                columns.convert(Reader{}, loaded[i], row_inside, outside, values);
            }
            Words<Real, LOADED>::of(values).store(reinterpret_cast<char*>(tile + row(i) * PITCH + column()));
        }
    }
};

// Rounds a thread's STORED values to OUT. Only the first `wanted` lie in the region.
INLINE void store_results(const Real* values, OUT* to, i32 wanted) {
    if (ALIGNED && wanted >= STORED) return Words<OUT, STORED>::of(values).store(reinterpret_cast<char*>(to));
#pragma unroll
    for (int i = 0; i < STORED; ++i) {
        if (i < wanted) to[i] = convert<OUT>(values[i]);
    }
}
