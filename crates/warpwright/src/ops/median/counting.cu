// Windows of any size. A thread finds one median two bits at a time, by counting the keys below three guesses.
#include "median_window.cuh"

extern "C" __global__ void median_counting(const Median median) {
    await_earlier_launches();
    const Sheet sheet(median);
    const Region& region = median.region;
    const u32 value = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (value >= region.columns * CHANNELS || row >= region.rows) return;
    const i32 x = region.first_column + value / CHANNELS, channel = value % CHANNELS, y = region.first_row + row;

    constexpr u32 RANK = DEPTH * HEIGHT * WIDTH / 2;
    Key found = 0;
    bool has_nan = false;
#pragma unroll 1
    for (int bit = BITS - 2; bit >= 0 && !has_nan; bit -= 2) {
        u32 below[3] = {};
#pragma unroll 1
        for (int line = 0; line < DEPTH * HEIGHT; ++line) {
            const Index slice = sheet.slice(line / HEIGHT), stored = sheet.row(y + line % HEIGHT - HEIGHT / 2);
#pragma unroll 4
            for (int offset = -(WIDTH / 2); offset <= WIDTH / 2; ++offset) {
                const Key key = key_of(sheet.read(slice, stored, sheet.column(x + offset, channel)));
                has_nan |= is_float<T> && key == NAN_KEY;
#pragma unroll
                for (int guess = 0; guess < 3; ++guess) below[guess] += key < found + (Key(guess + 1) << bit);
            }
        }
        found += Key((below[0] <= RANK) + (below[1] <= RANK) + (below[2] <= RANK)) << bit;
    }
    sheet.write(y, x * CHANNELS + channel, value_of<T>(has_nan ? NAN_KEY : found));
}
