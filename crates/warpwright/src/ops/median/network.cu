// Small windows, by the network of network.rs, whose lines are here the window's rows in all its slices.
// A thread makes RUN rows of two values, THREADS apart. Its loops unroll, and only what is needed remains.
#include "median_window.cuh"

constexpr int SPAN = RUN + HEIGHT - 1, INPUTS = DEPTH * WIDTH;

// Hopper orders two 16-bit integers in one instruction.
#if __CUDA_ARCH__ >= 900
constexpr int TOGETHER = !is_float<T> && sizeof(T) <= 2 ? 2 : 1;
#else
constexpr int TOGETHER = 1;
#endif

typedef Choose<same_type<T, f64>, f64, Choose<is_float<T>, f32, i32>::Type>::Type Held;

template <bool MAX, class Value> INLINE Value ordered(Value a, Value b) {
    if constexpr (same_type<Value, i32> && TOGETHER == 2) {
        Value both;
        if constexpr (same_type<T, i16> && MAX) asm("max.s16x2 %0, %1, %2;" : "=r"(both) : "r"(a), "r"(b));
        else if constexpr (same_type<T, i16>) asm("min.s16x2 %0, %1, %2;" : "=r"(both) : "r"(a), "r"(b));
        else if constexpr (MAX) asm("max.u16x2 %0, %1, %2;" : "=r"(both) : "r"(a), "r"(b));
        else asm("min.u16x2 %0, %1, %2;" : "=r"(both) : "r"(a), "r"(b));
        return both;
    } else {
        return extreme<MAX>(a, b);
    }
}

template <class Value> INLINE Held hold(const Value (&values)[TOGETHER]) {
    if constexpr (!is_float<Value> && TOGETHER == 2) return __byte_perm(values[0], values[TOGETHER - 1], 0x5410);
    else return convert<Held>(values[0]);
}

template <class Result, class Value> INLINE Result release(Value held, int which) {
    if constexpr (is_float<Result>) return convert<Result>(held);
    else return Result(held >> 16 * which);
}

// The rows from `top` on, of the values from `first` on. INSIDE promises that all the windows lie in the image and in
// the launch's rows, which makes each load's offset a constant.
template <bool INSIDE> INLINE void make(const Sheet& sheet, i32 top, i32 height, i32 first, i32 end) {
    Index slices[DEPTH], columns[TOGETHER][WIDTH], rows[SPAN];
#pragma unroll
    for (int z = 0; z < DEPTH; ++z) slices[z] = sheet.slice(z);
#pragma unroll
    for (int i = 0; i < TOGETHER * WIDTH; ++i) {
        const i32 offset = i % WIDTH - WIDTH / 2, index = first + i / WIDTH * THREADS;
        const u32 inside = min(index, end - 1);
        columns[i / WIDTH][i % WIDTH] =
            INSIDE ? Index{index + offset * CHANNELS, false} : sheet.column(inside / CHANNELS + offset, inside % CHANNELS);
    }
#pragma unroll
    for (int y = 0; y < SPAN; ++y) rows[y] = INSIDE ? Index{top + y - HEIGHT / 2, false} : sheet.row(top + y - HEIGHT / 2);

    // A ring for each node, with its values for row y and those just below.
    Held values[MEDIAN + 1][HEIGHT] = {}, results[RUN];
#pragma unroll
    for (int y = SPAN - 1; y >= 0; --y) {
#pragma unroll
        for (int input = 0; input < INPUTS; ++input) {
            T read[TOGETHER];
#pragma unroll
            for (int i = 0; i < TOGETHER; ++i) read[i] = sheet.read(slices[input / WIDTH], rows[y], columns[i][input % WIDTH]);
            values[input][y % HEIGHT] = hold(read);
        }
#define NODE(NUMBER, MAX, A, A_SHIFT, B, B_SHIFT) \
    values[NUMBER][y % HEIGHT] = ordered<MAX>(values[A][(y + A_SHIFT) % HEIGHT], values[B][(y + B_SHIFT) % HEIGHT]);
        NODES
        if (y < RUN) results[y] = values[MEDIAN][y % HEIGHT];
    }

#pragma unroll
    for (int i = 0; i < RUN * TOGETHER; ++i) {
        const i32 y = i / TOGETHER, index = first + i % TOGETHER * THREADS;
        if (INSIDE || (y < height && index < end)) sheet.write(top + y, index, release<T>(results[y], i % TOGETHER));
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) median_network(const Median median) {
    await_earlier_launches();
    const Sheet sheet(median);
    const Region& region = median.region;
    const i32 top = region.first_row + blockIdx.y * RUN, height = region.first_row + region.rows - top;
    const i32 end = (region.first_column + region.columns) * CHANNELS;
    const bool rows_inside = height >= RUN && top >= HEIGHT / 2 && top + RUN + HEIGHT / 2 <= median.input.height;
    constexpr int MARGIN = WIDTH / 2 * CHANNELS;
    const i32 inside_end = min(end, median.input.width * CHANNELS - MARGIN);

#pragma unroll 1
    for (int part = 0; part < 2; part += TOGETHER) {
        const i32 first = region.first_column * CHANNELS + (2 * blockIdx.x + part) * THREADS + threadIdx.x;
        // A warp takes one way or the other.
        const i32 warp = first - i32(threadIdx.x % 32);
        if (rows_inside && warp >= MARGIN && warp + 32 + (TOGETHER - 1) * THREADS <= inside_end) {
            make<true>(sheet, top, height, first, end);
        } else if (first < end) {
            make<false>(sheet, top, height, first, end);
        }
    }
}
