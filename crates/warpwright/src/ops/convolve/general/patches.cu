// A kernel that is not separable, one patch of its weights at a time. For each patch a block puts the inputs of its
// tile in shared memory. A thread then sums STORED neighbouring values of OWN_ROWS rows, so that each input that it
// reads serves many weights.
#include "patches.cuh"
#include "shared_tile.cuh"

constexpr int WIDTH = ACROSS * STORED, HEIGHT = THREADS / ACROSS * OWN_ROWS;
constexpr int HALO = SKIP + (PATCH_WIDTH - 1) * CHANNELS, TILE_ROWS = HEIGHT + PATCH_HEIGHT - 1;
typedef TileShare<TILE_ROWS, WIDTH + HALO> Share;
typedef Real Sums[OWN_ROWS][STORED];

struct Patch { Real weights[PATCH_WEIGHTS]; };

INLINE void sum_patch(const Patch& patch, const Real* corner, Sums& sums) {
#pragma unroll
    for (int line = 0; line < OWN_ROWS + PATCH_HEIGHT - 1; ++line) {
        const Run<STORED + HALO> run(corner + line * Share::PITCH);
#pragma unroll
        for (int x = 0; x < PATCH_WIDTH; ++x) {
#pragma unroll
            for (int row = 0; row < OWN_ROWS; ++row) {
                if (line < row || line - row >= PATCH_HEIGHT) continue;
                const Real weight = patch.weights[(line - row) * PATCH_WIDTH + x];
                if (HAS_ZEROS && weight == 0) continue;
#pragma unroll
                for (int i = 0; i < STORED; ++i) {
                    sums[row][i] = fma(weight, run.values[SKIP + x * CHANNELS + i], sums[row][i]);
                }
            }
        }
    }
}

// A SINGLE patch arrives as a parameter, and several in a table.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) convolve_patches(
    Image input, Image output, Region region, Rows rows, Patches patches, i32 planes, Real outside, const Real* table,
    const Patch single) {
    __shared__ __align__(16) Real tile[TILE_ROWS * Share::PITCH];

    await_earlier_launches();
    const i32 image = region.first_image + blockIdx.z / planes, plane = blockIdx.z % planes;
    const i32 top = region.first_row + blockIdx.y * HEIGHT, left = region.first_column * CHANNELS + blockIdx.x * WIDTH;
    const i32 own_row = threadIdx.x / ACROSS * OWN_ROWS, own_value = threadIdx.x % ACROSS * STORED;
    const Real* const corner = tile + own_row * Share::PITCH + own_value;

    Sums totals;
#pragma unroll
    for (int i = 0; i < OWN_ROWS * STORED; ++i) totals[i / STORED][i % STORED] = SINGLE ? 0.0 : -0.0;
#pragma unroll 1
    for (i32 index = 0; index < (SINGLE ? 1 : patches.count()); ++index) {
        const Placed placed = SINGLE ? Placed{image, true, -rows.before, -patches.before_x} : patches.place(index, image, rows);
        Share share(input, rows, top + placed.y, left + placed.x * CHANNELS - SKIP);
        share.load(input.row<char>(placed.image, plane, 0));
        if constexpr (SINGLE) {
            share.store(tile, true, outside);
            __syncthreads();  // the only tile is complete
            sum_patch(single, corner, totals);
        } else {
            __shared__ __align__(16) Patch patch;
            __syncthreads();  // the last patch has been summed
            share.store(tile, placed.inside, outside);
            for (i32 i = threadIdx.x; i < PATCH_WEIGHTS; i += THREADS) patch.weights[i] = table[index * PATCH_WEIGHTS + i];
            __syncthreads();  // the tile and its patch are complete
            Sums sums = {};
            sum_patch(patch, corner, sums);
#pragma unroll
            for (int i = 0; i < OWN_ROWS * STORED; ++i) totals[i / STORED][i % STORED] += sums[i / STORED][i % STORED];
        }
    }

    const i32 wanted = (region.first_column + region.columns) * CHANNELS - left - own_value;
#pragma unroll
    for (int row = 0; row < OWN_ROWS; ++row) {
        const i32 y = top + own_row + row;
        if (y < region.first_row + region.rows) store_results(totals[row], output.row<OUT>(image, plane, y) + left + own_value, wanted);
    }
}
