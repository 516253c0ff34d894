// The sums of patches.cu for pixels of so many channels that no tile holds a window. A thread makes one value, and
// neighbouring threads read neighbouring channels.
#include "patches.cuh"

typedef REAL Real;

extern "C" __global__ void convolve_channels(
    Image input, Image output, Region region, Rows rows, Patches patches, i32 channels, Real outside, const Real* table) {
    const i32 value = blockIdx.x * blockDim.x + threadIdx.x;
    if (value >= region.columns * channels) return;
    const i32 image = region.first_image + blockIdx.z, row = region.first_row + blockIdx.y;
    const i32 column = region.first_column + value / channels, channel = value % channels;

    Real total = -0.0;
    for (i32 index = 0; index < patches.count(); ++index) {
        const Placed placed = patches.place(index, image, rows);
        i32 offsets[PATCH_WIDTH];
#pragma unroll
        for (int x = 0; x < PATCH_WIDTH; ++x) offsets[x] = resolve(rows.border, column + placed.x + x, input.width) * channels + channel;
        Real sum = 0;
#pragma unroll 1
        for (i32 y = row + placed.y; y < row + placed.y + PATCH_HEIGHT; ++y, table += PATCH_WIDTH) {
            const IN* line = input.row<IN>(placed.image, 0, rows.stored(y, input.height));
#pragma unroll
            for (int x = 0; x < PATCH_WIDTH; ++x) {
                const bool inside = placed.inside && u32(y) < u32(input.height) && u32(column + placed.x + x) < u32(input.width);
                const Real stored = convert<Real>(line[offsets[x]]);
                if (table[x] != 0) sum = fma(table[x], inside || rows.border != constant ? stored : outside, sum);
            }
        }
        total += sum;
    }
    output.row<OUT>(image, 0, row)[column * channels + channel] = convert<OUT>(total);
}
