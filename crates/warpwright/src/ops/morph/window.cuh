// What the tiled kernels of morphology share. Macros: those of tile.cuh, IS_MAX, SUBTRACTS (whether the result is the
// original less the extreme), and the window's radii DEEP, DOWN and ACROSS.
#pragma once
#include "tile.cuh"
#include "volume.cuh"

constexpr int HEIGHT = 2 * DOWN + 1, LINES = ROWS + HEIGHT - 1;

struct Morph {
    Image input, output, original;
    Region region;
    Rows rows;
    Stack stack;
    u32 planes;
};

INLINE Held best(Held a, Held b) { return extreme<IS_MAX>(a, b); }

// The place of a block's tile.
struct Sheet {
    const Morph& morph;
    const i32 image, plane, top;

    INLINE Sheet(const Morph& morph)
        : morph(morph),
          image(morph.region.first_image + blockIdx.z / morph.planes),
          plane(blockIdx.z % morph.planes),
          top(morph.region.first_row + blockIdx.y * ROWS) {}

    // Fills the tile with the extreme of the slices from `-reach` to `reach`, which lie `step` apart.
    INLINE void load(Held* tile, i32 reach, i32 step) const {
        const i32 z = DEEP ? morph.stack.slice(image) : 0;
#pragma unroll 1
        for (i32 offset = -reach; offset <= reach; offset += step) {
            const i32 slices = DEEP ? min(max(z + offset, 0), i32(morph.stack.depth) - 1) - z : 0;
            const Surroundings<false> slice{morph.input, morph.rows, image + slices * i32(morph.stack.step), plane};
            const auto combine = [&](Held earlier, Held value) { return offset > -reach ? best(earlier, value) : value; };
            load_tile<LINES>(tile, slice, top - DOWN, tile_left(morph.region), combine);
        }
    }

    // Writes the tile's results, whose rows lie `pitch` apart.
    INLINE void store(const Held* results, i32 pitch) const {
        // So many rows of the original are in flight.
        constexpr int BATCH = 8, GROUPS = THREADS / COLUMNS;
        const Column column(morph.region, threadIdx.x % COLUMNS);
        const i32 rows = min(ROWS, morph.region.first_row + morph.region.rows - top);
        if (column.is_empty() || threadIdx.x >= GROUPS * COLUMNS) return;
#pragma unroll 1
        for (i32 y = threadIdx.x / COLUMNS * BATCH; y < rows; y += GROUPS * BATCH) {
            Held batch[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; ++i) {
                batch[i] = results[(y + i) * pitch + threadIdx.x % COLUMNS];
                if (SUBTRACTS) batch[i] = below_original(batch[i], top + min(y + i, rows - 1), column);
            }
            column.store(morph.output.row<T>(image, plane, top + y), morph.output.row_pitch, batch, rows - y);
        }
    }

    INLINE Held below_original(Held extremes, i32 y, const Column& column) const {
        // Holds the difference of two values closely enough to round it once.
        typedef Choose<same_type<T, i32>, f64, Single>::Type Wide;
        const T* original = morph.original.row<T>(image, plane, y) + column.index;
        T differences[TOGETHER];
#pragma unroll
        for (int i = 0; i < TOGETHER; ++i) {
            const T value = original[column.is_wanted[i] ? i : TOGETHER - 1 - i];
            differences[i] = convert<T>(convert<Wide>(value) - convert<Wide>(release(extremes, i)));
        }
        return hold(differences);
    }
};
