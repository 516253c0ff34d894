// The least-squares polynomial of the whole image, in f64.
#include "regress.cuh"

// A tile's sums: the moments, then the largest magnitude.
constexpr int SUMS = MOMENTS + 1;

__device__ double merge(int sum, double a, double b) { return sum == MOMENTS ? fmax(a, b) : a + b; }

__device__ double merge_warp(int sum, double value) {
    UNROLL for (int distance = 16; distance > 0; distance /= 2)
        value = merge(sum, value, __shfl_xor_sync(~0u, value, distance));
    return value;
}

// One block for each tile of `tile_rows` by FORM_COLUMNS pixels. Tiles belong to the whole image,
// so the sums do not depend on how it is sliced.
extern "C" __global__ void __launch_bounds__(FORM_COLUMNS)
regress_form_sums(Span tiles_down, Span tiles_across, Plane<const Input> input, int height, int width, int tile_rows,
                  double x_step, double y_step, const Form* form, double* tiles) {
    await_earlier_launches();
    const int down = tiles_down.start + blockIdx.x / tiles_across.size();
    const int across = tiles_across.start + blockIdx.x % tiles_across.size();
    const int top = down * tile_rows, column = across * FORM_COLUMNS + threadIdx.x;
    const int count = column < width ? min(tile_rows, height - top) : 0;

    const Fences fences = fences_of(form);
    double weights[POWERS] = {}, heights[ORDER + 1] = {}, largest = 0;
    Walk<const Input> pixel = input.walk(top, column);
    double middle = top + 0.5;
    for (int left = count; left > 0; left -= GATHER) {
        Input batch[GATHER];
        UNROLL for (int i = 0; i < GATHER; i++, pixel.next()) batch[i] = i < left ? *pixel : Input{};
        UNROLL for (int i = 0; i < GATHER; i++) {
            const double z = convert<f64>(batch[i]), y = coordinate(middle++, y_step);
            if (i < left && fences.admit(batch[i])) {
                double power = 1;
                UNROLL for (int k = 0; k < POWERS; k++, power *= y) {
                    weights[k] += power;
                    if (k <= ORDER) heights[k] = fma(z, power, heights[k]);
                }
                if (fabs(z) > largest) largest = fabs(z);
            }
        }
    }

    double sums[SUMS], power = 1;
    const double x = coordinate(column + 0.5, x_step);
    UNROLL for (int j = 0; j < POWERS; j++, power *= x) {
        UNROLL for (int k = 0; j + k < POWERS; k++) sums[term(j, k)] = weights[k] * power;
        UNROLL for (int k = 0; j + k <= ORDER; k++) sums[WEIGHT_MOMENTS + term(j, k)] = heights[k] * power;
    }
    sums[MOMENTS] = largest;

    __shared__ double warps[FORM_COLUMNS / 32][SUMS];
    UNROLL for (int sum = 0; sum < SUMS; sum++) {
        const double total = merge_warp(sum, sums[sum]);
        if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32][sum] = total;
    }
    __syncthreads();
    if (threadIdx.x < SUMS) {
        double total = 0;
        UNROLL for (int warp = 0; warp < FORM_COLUMNS / 32; warp++)
            total = merge(threadIdx.x, total, warps[warp][threadIdx.x]);
        tiles[((i64)down * ((width - 1) / FORM_COLUMNS + 1) + across) * SUMS + threadIdx.x] = total;
    }
}

// One block, with a warp for each sum. It also prepares the first robust pass.
extern "C" __global__ void __launch_bounds__(32 * SUMS)
regress_form_solve(const double* tiles, i64 count, double x_step, double y_step, Form* form, Robust* robust) {
    await_earlier_launches();
    __shared__ double totals[SUMS];
    const int sum = threadIdx.x / 32;
    double total = 0;
#pragma unroll 16
    for (i64 tile = threadIdx.x % 32; tile < count; tile += 32)
        total = merge(sum, total, tiles[tile * SUMS + sum]);
    total = merge_warp(sum, total);
    if (threadIdx.x % 32 == 0) totals[sum] = total;
    if (ROBUST) {
        for (int bin = threadIdx.x; bin < MEDIAN_BINS; bin += blockDim.x)
            robust->counts[0][bin] = robust->counts[1][bin] = 0;
        if (threadIdx.x == 0) robust->moved = robust->largest_fit = 0;
    }
    __syncthreads();
    if (threadIdx.x != 0) return;

    double moments[MOMENTS], coefficients[TERMS];
    UNROLL for (int i = 0; i < MOMENTS; i++) moments[i] = totals[i];
    solve(moments, LEAST_FORM_PIVOT, 1.0, coefficients);
    UNROLL for (int i = 0; i < 6; i++) form->coefficients[i] = i < TERMS ? coefficients[i] : 0;
    const i64 exponent = min(max((int)(__double_as_longlong(totals[MOMENTS]) >> 52), 1), 2045);
    form->unscale = __longlong_as_double(exponent << 52);
    form->scale = __longlong_as_double((2046 - exponent) << 52);
    form->x_step = x_step;
    form->y_step = y_step;
}
