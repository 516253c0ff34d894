// Windows of one channel in short rows, such as whole small planes. Threads that each read their own would read far
// apart, so a block first gathers its windows into shared memory, with neighbouring threads on neighbouring pixels.
#include "window.cuh"

constexpr int TAPS = WINDOW_Y * WINDOW_X;

struct alignas(16) Window {
    const T* first;
    i32 rows, columns;
};

extern "C" __global__ void __launch_bounds__(THREADS) pool_gathered(const Pooling pooling) {
    __shared__ Window windows[THREADS];
    // An odd pitch keeps the threads in different banks.
    __shared__ T values[THREADS][TAPS | 1];
    await_earlier_launches();
    const u32 thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    const u32 threads = blockDim.x * blockDim.y * blockDim.z;
    const Place place(pooling, 1, 1);
    Window own = {};
    if (place.in_region) {
        const Taps rows(pooling.y, place.row), columns(pooling.x, place.column);
        own = {place.in<T>(pooling.input, rows[0], columns[0]), rows.count, columns.count};
    }
    windows[thread] = own;
    __syncthreads();  // the windows are known

    // Loads go to registers first, so that none waits for the store before it.
    T loaded[TAPS] = {};
#pragma unroll
    for (u32 turn = 0; turn < TAPS; ++turn) {
        const u32 index = turn * threads + thread, y = index % TAPS / WINDOW_X, x = index % WINDOW_X;
        const Window window = windows[index / TAPS];
        const char* row = reinterpret_cast<const char*>(window.first) + y * pooling.input.row_pitch;
        if (y < window.rows && x < window.columns) loaded[turn] = reinterpret_cast<const T*>(row)[x];
    }
#pragma unroll
    for (u32 turn = 0; turn < TAPS; ++turn) {
        const u32 index = turn * threads + thread;
        values[index / TAPS][index % TAPS] = loaded[turn];
    }
    __syncthreads();  // the values are complete

    if (!place.in_region) return;
    Held window = nothing();
#pragma unroll
    for (i32 x = 0; x < WINDOW_X; ++x) {
        Held column = nothing();
#pragma unroll
        for (i32 y = 0; y < WINDOW_Y; ++y) {
            if (y < own.rows) column = combine(column, hold(values[thread][y * WINDOW_X + x]));
        }
        if (x < own.columns) window = combine(window, column);
    }
    *place.in<Output>(pooling.output, place.row, place.column) = finish<Output>(window, own.rows, own.columns);
}
