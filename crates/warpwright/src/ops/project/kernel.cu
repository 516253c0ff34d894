// Each thread takes COUNT neighbouring values through all planes of a volume, from IN through HELD to OUT.
#include "extreme.cuh"

enum Op { MAX_OP, MIN_OP, MEAN_OP, SUM_OP };

// Planes that are loaded before any is used, so that their latencies overlap.
constexpr int AHEAD = 8;

typedef Pack<IN, COUNT> Values;

INLINE void take_in(HELD (&held)[COUNT], const Values& values) {
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
        const HELD value = convert<HELD>(values[i]);
        if constexpr (OP == MAX_OP || OP == MIN_OP) held[i] = extreme<OP == MAX_OP>(held[i], value);
        else held[i] += value;
    }
}

extern "C" __global__ void
project(Image input, Image output, Region region, i32 interleaved, i32 planes, i32 depth, i32 divisor) {
    await_earlier_launches();
    const i32 pack = blockIdx.x * blockDim.x + threadIdx.x;
    if (pack >= region.columns * interleaved / COUNT) return;
    const i32 image = region.first_image + blockIdx.z / planes, plane = blockIdx.z % planes;
    const i32 y = region.first_row + blockIdx.y, x = region.first_column * interleaved + pack * COUNT;
    const char* front = reinterpret_cast<const char*>(input.row<IN>(image * depth, plane, y) + x);
    const auto load = [&](i32 z) { return *reinterpret_cast<const Values*>(front + z * input.image_pitch); };

    HELD held[COUNT];
    const Values first = load(0);
#pragma unroll
    for (int i = 0; i < COUNT; ++i) held[i] = convert<HELD>(first[i]);

    i32 z = 1;
#pragma unroll 1
    for (; z + AHEAD <= depth; z += AHEAD) {
        Values loaded[AHEAD];
#pragma unroll
        for (int i = 0; i < AHEAD; ++i) loaded[i] = load(z + i);
#pragma unroll
        for (int i = 0; i < AHEAD; ++i) take_in(held, loaded[i]);
    }
#pragma unroll 1
    for (; z < depth; ++z) take_in(held, load(z));

    Pack<OUT, COUNT> result;
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
        if constexpr (OP == MEAN_OP) result[i] = convert<OUT>(static_cast<f64>(held[i]) / divisor);
        else result[i] = convert<OUT>(held[i]);
    }
    *reinterpret_cast<Pack<OUT, COUNT>*>(output.row<OUT>(image, plane, y) + x) = result;
}
