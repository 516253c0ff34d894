// A box, down and then across a tile. A thread makes RUN results of each pass in its registers.
#include "morph_window.cuh"

// The extreme of each run of LENGTH among `value(0)`, `value(1)` and so on. Neighbouring runs share their middle, and
// each adds a suffix of what lies before it and a prefix of what follows (van Herk, 1992).
template <int LENGTH, class Value> INLINE void slide(Held (&results)[RUN], Value value) {
    constexpr int GROUP = LENGTH < RUN ? LENGTH : RUN;
#pragma unroll
    for (int first = 0; first < RUN; first += GROUP) {
        const int last = min(first + GROUP, RUN) - 1;
        results[last] = value(last);
#pragma unroll
        for (int i = 1; i < LENGTH; ++i) {
            if (last + i < first + LENGTH) results[last] = best(results[last], value(last + i));
        }
#pragma unroll
        for (int i = GROUP - 2; i >= 0; --i) {
            if (first + i < last) results[first + i] = best(results[first + i + 1], value(first + i));
        }
        Held prefix;
#pragma unroll
        for (int i = 1; i < GROUP; ++i) {
            if (first + i > last) break;
            const Held next = value(first + i + LENGTH - 1);
            prefix = i == 1 ? next : best(prefix, next);
            results[first + i] = best(results[first + i], prefix);
        }
    }
}

// Across, a thread's results lie STRIDE apart, which is so many whole PIXELS.
constexpr int PIXELS = CHANNELS % TOGETHER ? 2 : 1, STRIDE = PIXELS * CHANNELS / TOGETHER;
// Lets a warp take a row for each lane without bank conflicts.
constexpr int ODD_PITCH = PITCH + 1;

INLINE void slide_across(Held (&results)[RUN], const Held* centre) {
    const auto pixel = [&](int x) { return shifted(centre, (x - ACROSS) * CHANNELS); };
    if constexpr (PIXELS == 1) {
        slide<2 * ACROSS + 1>(results, pixel);
    } else {
        slide<ACROSS ? ACROSS : 1>(results, [&](int i) { return best(pixel(2 * i), pixel(2 * i + 1)); });
#pragma unroll
        for (int i = 0; i < RUN; ++i) results[i] = best(results[i], pixel(2 * i + 2 * ACROSS));
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) morph_box(const Morph morph) {
    extern __shared__ __align__(16) Held tile[];
    await_earlier_launches();
    const Sheet sheet(morph);
    sheet.load(tile, DEEP, 1);
    __syncthreads();  // the tile is complete

    Held results[RUN];
    const i32 top = threadIdx.x / PITCH * RUN, column = threadIdx.x % PITCH;
    if (top < ROWS) slide<HEIGHT>(results, [&](int y) { return tile[(top + y) * PITCH + column]; });
    __syncthreads();  // its values are no longer needed
    if (top < ROWS) {
#pragma unroll
        for (int i = 0; i < RUN; ++i) tile[(top + i) * ODD_PITCH + column] = results[i];
    }
    __syncthreads();  // the extremes of the columns are complete

    if constexpr (ACROSS > 0) {
        const i32 run = threadIdx.x / ROWS, left = run / STRIDE * STRIDE * RUN + run % STRIDE;
        Held* centre = tile + threadIdx.x % ROWS * ODD_PITCH + MARGIN + left;
        if (run < COLUMNS / RUN) slide_across(results, centre);
        __syncthreads();  // they are no longer needed
        if (run < COLUMNS / RUN) {
#pragma unroll
            for (int i = 0; i < RUN; ++i) centre[i * STRIDE] = results[i];
        }
        __syncthreads();  // the results are complete
    }
    sheet.store(tile + MARGIN, ODD_PITCH);
}
