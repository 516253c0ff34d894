// The pass along y alone. Fixed-point sums become u8, and others stay as they are for `along_x.cu`.
#include "resize_columns.cuh"

// Rows have `length` values. With WHOLE_STORES, those of the output suit a pack of VALUES.
extern "C" __global__ void resize_along_y(Image input, Image output, Axis along_y, i32 length, i32 planes) {
    await_earlier_launches();
    const i32 first = (blockIdx.x * blockDim.x + threadIdx.x) * VALUES, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (first >= length || y >= output.height) return;
    const i32 image = blockIdx.z / planes, plane = blockIdx.z % planes;
    SUM sums[VALUES];
    sum_columns(sums, input.row<IN>(image, plane, 0), input.row_pitch, along_y.taps(y), first, length);

    Pack<OUT, VALUES> results;
#pragma unroll
    for (int i = 0; i < VALUES; ++i) {
        if constexpr (same_type<SUM, i32>) results[i] = byte_of(sums[i]);
        else results[i] = sums[i];
    }
    OUT* to = output.row<OUT>(image, plane, y) + first;
    if (WHOLE_STORES && first + VALUES <= length) {
        *reinterpret_cast<Pack<OUT, VALUES>*>(to) = results;
    } else {
#pragma unroll
        for (int i = 0; i < VALUES; ++i) {
            if (first + i < length) to[i] = results[i];
        }
    }
}
