// The least-squares polynomial of the whole image, in f64.
#include "last_block.cuh"
#include "regress_tables.cuh"

// A tile's sums: the moments, then the largest magnitude.
constexpr int SUMS = MOMENTS + 1;
constexpr int WARPS = FORM_COLUMNS / 32;

__device__ double merge(int sum, double a, double b) { return sum == MOMENTS ? fmax(a, b) : a + b; }

__device__ double merge_warp(int sum, double value) {
    UNROLL for (int distance = 16; distance > 0; distance /= 2)
        value = merge(sum, value, __shfl_xor_sync(~0u, value, distance));
    return value;
}

// Tiles of `tile_rows` by FORM_COLUMNS pixels. They belong to the whole image, so the sums do not depend on
// how it is sliced.
struct Tiling {
    int height, width, tile_rows, across;
    double x_step, y_step;
    // The tiles of one surface, and `sums[surface][sum][tile]`, in which a warp reads neighbouring tiles.
    i64 count;
    double* sums;
    __device__ double* sums_of(int surface, int sum) const { return sums + ((i64)surface * SUMS + sum) * count; }
};

__device__ void sum_tile(Plane<const Input> input, Fences fences, const Tiling& tiling, int surface, int down,
                         int across) {
    const int top = down * tiling.tile_rows, column = across * FORM_COLUMNS + threadIdx.x;
    const int count = column < tiling.width ? min(tiling.tile_rows, tiling.height - top) : 0;
    double weights[POWERS] = {}, heights[ORDER + 1] = {}, largest = 0;
    Walk<const Input> pixel = input.walk(top, column);
    double middle = top + 0.5;
    for (int left = count; left > 0; left -= GATHER) {
        Input batch[GATHER];
        pixel.read(batch, 0, left);
        UNROLL for (int i = 0; i < GATHER; i++) {
            const double z = convert<f64>(batch[i]), y = coordinate(middle++, tiling.y_step);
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
    const double x = coordinate(column + 0.5, tiling.x_step);
    UNROLL for (int j = 0; j < POWERS; j++, power *= x) {
        UNROLL for (int k = 0; j + k < POWERS; k++) sums[term(j, k)] = weights[k] * power;
        UNROLL for (int k = 0; j + k <= ORDER; k++) sums[WEIGHT_MOMENTS + term(j, k)] = heights[k] * power;
    }
    sums[MOMENTS] = largest;

    __shared__ double warps[WARPS][SUMS];
    UNROLL for (int sum = 0; sum < SUMS; sum++) {
        const double total = merge_warp(sum, sums[sum]);
        if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32][sum] = total;
    }
    __syncthreads();
    if (threadIdx.x < SUMS) {
        double total = 0;
        UNROLL for (int warp = 0; warp < WARPS; warp++)
            total = merge(threadIdx.x, total, warps[warp][threadIdx.x]);
        tiling.sums_of(surface, threadIdx.x)[(i64)down * tiling.across + across] = total;
    }
}

// Adds up a surface's tiles, with a warp for each sum, and solves. It also prepares the first robust pass.
__device__ void solve_form(const Tiling& tiling, int surface, Form* form, Robust* robust) {
    constexpr int OWN = (SUMS + WARPS - 1) / WARPS;
    __shared__ double totals[OWN * WARPS];
    // A warp with no sum of its own repeats the last.
    const auto own_sum = [](int i) { return min(i * WARPS + (int)threadIdx.x / 32, SUMS - 1); };
    double own[OWN] = {};
#pragma unroll 8
    for (i64 tile = threadIdx.x % 32; tile < tiling.count; tile += 32) {
        UNROLL for (int i = 0; i < OWN; i++)
            own[i] = merge(own_sum(i), own[i], tiling.sums_of(surface, own_sum(i))[tile]);
    }
    UNROLL for (int i = 0; i < OWN; i++) {
        const double total = merge_warp(own_sum(i), own[i]);
        if (threadIdx.x % 32 == 0) totals[i * WARPS + threadIdx.x / 32] = total;
    }
    if (ROBUST) {
        for (int bin = threadIdx.x; bin < MEDIAN_BINS; bin += FORM_COLUMNS)
            robust->counts[0][bin] = robust->counts[1][bin] = 0;
        if (threadIdx.x == 0) robust->moved = robust->largest_fit = robust->settled = 0;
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
    form->x_step = tiling.x_step;
    form->y_step = tiling.y_step;
}

// A block for each of the slice's tiles. To save launches, any further blocks write the tables of `axis`, and
// with a `finished` counter the last block solves for the only surface.
extern "C" __global__ void __launch_bounds__(FORM_COLUMNS, ORDER < 2 ? 4 : 3)
regress_form_sums(Slice slice, Planes<const Input> input, Tiling tiling, Form* forms, Robust* robusts, u32* finished,
                  Axis axis, const HalfTaps half) {
    await_earlier_launches();
    const Surface surface = slice.surface();
    const int tiles = slice.rows.size() * slice.columns.size();
    if (blockIdx.x < tiles) {
        const int down = slice.rows.start + blockIdx.x / slice.columns.size();
        const int across = slice.columns.start + blockIdx.x % slice.columns.size();
        sum_tile(input.of(surface), fences_of(forms + surface.number), tiling, surface.number, down, across);
    } else if (blockIdx.y == 0) {
        write_tables(axis, half, (blockIdx.x - tiles) * FORM_COLUMNS + threadIdx.x);
    }
    if (finished == nullptr) return;
    __syncthreads();
    if (is_last_block(finished)) solve_form(tiling, 0, forms, robusts);
}

// A block for each surface.
extern "C" __global__ void __launch_bounds__(FORM_COLUMNS)
regress_form_solve(Slice slice, Tiling tiling, Form* forms, Robust* robusts) {
    await_earlier_launches();
    const int surface = slice.surface().number;
    solve_form(tiling, surface, forms + surface, robusts + surface);
}

extern "C" __global__ void regress_tables(Axis axis, const HalfTaps half) {
    await_earlier_launches();
    write_tables(axis, half, blockIdx.x * blockDim.x + threadIdx.x);
}
