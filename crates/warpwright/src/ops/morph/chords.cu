// A disk as a stack of chords, and a ball as a disk for each pair of slices. A thread walks down a column of the tile.
// In each line it grows a run from the centre, and hands each chord's extreme to the window that has it there.
#include "morph_window.cuh"

// The extreme of each run around the centre, by its radius.
INLINE void grow_runs(Held (&runs)[ACROSS + 1], const Held* centre) {
    runs[0] = *centre;
#pragma unroll
    for (int x = 1; x <= ACROSS; ++x) runs[x] = best(best(runs[x - 1], shifted(centre, -x * CHANNELS)), shifted(centre, x * CHANNELS));
}

// Goes through the tile for the slices at a distance of LAYER. The results of those before it are in place.
template <int LAYER> INLINE void walk(const Held* centre, Held* results) {
    // Each chord's radius, by its layer and its distance from the middle row, and how far each layer's chords go.
    constexpr int RADII[DEEP + 1][DOWN + 1] = {CHORDS}, REACHES[DEEP + 1] = {LAST_CHORDS};
    constexpr int REACH = REACHES[LAYER], LAST = 2 * REACH;
    // The extremes so far of the windows whose first, second and further rows are the latest line.
    Held windows[LAST + 2] = {};
    centre += (DOWN - REACH) * PITCH;
    // Two lines at a time can use the minimum and maximum of three operands.
#pragma unroll 1
    for (int line = 0; line < ROWS + LAST; line += 2, centre += 2 * PITCH) {
        Held upper[ACROSS + 1], lower[ACROSS + 1];
        grow_runs(upper, centre);
        grow_runs(lower, centre + PITCH);
#pragma unroll
        for (int row = LAST + 1; row >= 0; --row) {
            const Held above = upper[RADII[LAYER][abs(max(row - 1, 0) - REACH)]];
            const Held below = lower[RADII[LAYER][abs(min(row, LAST) - REACH)]];
            const Held so_far = row == 0 ? below : row == 1 ? above : best(windows[row - 2], above);
            windows[row] = row == 0 || row > LAST ? so_far : best(so_far, below);
        }
        if (line < LAST) continue;
#pragma unroll
        for (int i = 0; i < 2; ++i) {
            Held& result = results[(line - LAST + i) * COLUMNS];
            result = LAYER > 0 ? best(result, windows[LAST + 1 - i]) : windows[LAST + 1 - i];
        }
    }
}

template <int LAYER = 0> INLINE void walk_layer(int layer, const Held* centre, Held* results) {
    if (layer == LAYER) walk<LAYER>(centre, results);
    else if constexpr (LAYER < DEEP) walk_layer<LAYER + 1>(layer, centre, results);
}

extern "C" __global__ void __launch_bounds__(THREADS) morph_chords(const Morph morph) {
    static_assert(THREADS == COLUMNS, "a thread stores the results that it made");
    extern __shared__ __align__(16) Held tile[];
    await_earlier_launches();
    const Sheet sheet(morph);
    Held* results = tile + LINES * PITCH;
#pragma unroll 1
    for (int layer = 0; layer <= DEEP; ++layer) {
        if (layer > 0) __syncthreads();  // the last layer's tile is no longer needed
        sheet.load(tile, layer, max(2 * layer, 1));
        __syncthreads();  // the tile is complete
        walk_layer(layer, tile + MARGIN + threadIdx.x, results + threadIdx.x);
    }
    sheet.store(results, COLUMNS);
}
