// From one grid to another along y or x: `Weights` in regrid.rs.
#include "border.cuh"
#include "words.cuh"

typedef REAL Real;

struct Weights {
    u32 period;
    i32 advance, start;

    INLINE i32 first_input(u32 output) const { return i32(output / period) * advance + start; }
    INLINE u32 row(u32 output) const { return output % period * TAPS; }
};

// Adds one input's share to N sums. Inputs without a weight lie outside the window, and may be NaN.
template <int N> INLINE void add(Real weight, const Real (&values)[N], Real (&sums)[N]) {
    if (weight == 0) return;
#pragma unroll
    for (int i = 0; i < N; ++i) sums[i] += weight * values[i];
}

// A thread makes TOGETHER neighbouring values of OWN_ROWS rows.
extern "C" __global__ void __launch_bounds__(THREADS) regrid_down(
    Image input, Image output, Region region, Rows rows, const Real* table, Weights weights, i32 channels, i32 planes,
    Real outside) {
    await_earlier_launches();
    const i32 value = region.first_column * channels + (blockIdx.x * blockDim.x + threadIdx.x) * TOGETHER;
    if (value >= (region.first_column + region.columns) * channels) return;
    const i32 image = region.first_image + blockIdx.z / planes, plane = blockIdx.z % planes;
    const i32 top = region.first_row + (blockIdx.y * blockDim.y + threadIdx.y) * OWN_ROWS;
    const char* const column = reinterpret_cast<const char*>(input.row<IN>(image, plane, 0) + value);
    const auto load = [&](i32 y, Real (&values)[TOGETHER]) {
        Words<IN, TOGETHER> words;
        words.load<widest(TOGETHER * sizeof(IN))>(column + y * input.row_pitch);
#pragma unroll
        for (int i = 0; i < TOGETHER; ++i) values[i] = words.get(i);
    };

#pragma unroll 1
    for (i32 y = top; y < min(top + OWN_ROWS, region.first_row + region.rows); ++y) {
        const i32 first = weights.first_input(y);
        const Real* const own = table + weights.row(y);
        Real values[TOGETHER], sums[TOGETHER] = {};
        if (first >= rows.first_held && first + TAPS <= rows.end_held) {
#pragma unroll 8
            for (i32 k = 0; k < TAPS; ++k) {
                load(first + k, values);
                add(__ldg(own + k), values, sums);
            }
        } else {
#pragma unroll 2
            for (i32 k = 0; k < TAPS; ++k) {
                load(rows.stored(first + k, input.height), values);
                if (rows.border == constant && u32(first + k) >= u32(input.height)) {
#pragma unroll
                    for (int i = 0; i < TOGETHER; ++i) values[i] = outside;
                }
                add(__ldg(own + k), values, sums);
            }
        }
        OUT* const to = output.row<OUT>(image, plane, y) + value;
        if constexpr (TOGETHER == 1) *to = convert<OUT>(sums[0]);
        else Words<OUT, TOGETHER>::of(sums).store(reinterpret_cast<char*>(to));
    }
}

// A thread makes the same value of OWN_ROWS rows.
extern "C" __global__ void __launch_bounds__(THREADS) regrid_across(
    Image input, Image output, Region region, Rows rows, const Real* table, Weights weights, i32 channels, i32 planes,
    Real outside) {
    await_earlier_launches();
    const u32 value = region.first_column * channels + blockIdx.x * blockDim.x + threadIdx.x;
    const i32 top = region.first_row + (blockIdx.y * blockDim.y + threadIdx.y) * OWN_ROWS;
    const i32 bottom = region.first_row + region.rows;
    if (value >= (region.first_column + region.columns) * channels || top >= bottom) return;
    const i32 image = region.first_image + blockIdx.z / planes, plane = blockIdx.z % planes;
    const i32 first = weights.first_input(value / channels);
    const Real* const own = table + weights.row(value / channels);
    const IN* lines[OWN_ROWS];
#pragma unroll
    for (int i = 0; i < OWN_ROWS; ++i) lines[i] = input.row<IN>(image, plane, min(top + i, bottom - 1)) + value % channels;

    Real values[OWN_ROWS], sums[OWN_ROWS] = {};
#pragma unroll 4
    for (i32 k = 0; k < TAPS; ++k) {
        const i32 offset = resolve(rows.border, first + k, input.width) * channels;
        const bool is_constant = rows.border == constant && u32(first + k) >= u32(input.width);
#pragma unroll
        for (int i = 0; i < OWN_ROWS; ++i) values[i] = is_constant ? outside : convert<Real>(lines[i][offset]);
        add(__ldg(own + k), values, sums);
    }
#pragma unroll
    for (int i = 0; i < OWN_ROWS; ++i) {
        if (top + i < bottom) output.row<OUT>(image, plane, top + i)[value] = convert<OUT>(sums[i]);
    }
}
