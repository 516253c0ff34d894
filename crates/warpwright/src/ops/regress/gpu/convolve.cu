// The moments of a grid that is coarser than the pixels.
#include "regress_moments.cuh"

// The grid to `out[row][quad of moments][column]`.
extern "C" __global__ void __launch_bounds__(TILE_THREADS, 2)
regress_convolve(Slice slice, int width, int pitch, Planes<const Pair> grid, Axis x, Axis y, Planes<Quad> out) {
    await_earlier_launches();
    const Surface surface = slice.surface();
    const Tile tile(slice, width, pitch, x);
    tile.convolve_down(grid.scratch_of(surface), x, y);

    const int row = tile.rows.start + Tile::own_row();
    for (int patch = tile.first_patch(); patch < tile.columns.end; patch += blockDim.x) {
        const int column = patch + Tile::own_column();
        Real sums[RUN][MOMENTS] = {};
        Quad* line = &out.scratch_of(surface).at(row, column);
        const auto store = [&](int first_quad, int end_quad) {
            UNROLL for (int q = first_quad; q < end_quad; q++) {
                UNROLL for (int node = 0; node < RUN; node++) {
                    Quad quad = {};
                    UNROLL for (int i = 0; i < 4 && 4 * q + i < MOMENTS; i++) quad.v[i] = sums[node][4 * q + i];
                    if (row < tile.rows.end && column + node < tile.columns.end) line[(i64)q * x.nodes + node] = quad;
                }
            }
        };
        // Quads go as soon as they are whole, which frees their registers.
        tile.convolve_weights(patch, sums);
        store(0, WEIGHT_MOMENTS / 4);
        tile.convolve_heights(patch, sums);
        store(WEIGHT_MOMENTS / 4, quads(MOMENTS));
    }
}
