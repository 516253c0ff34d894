// From the grid to the results where the pixels are the nodes. The moments never leave their registers.
#include "regress_moments.cuh"
#include "regress_results.cuh"

extern "C" __global__ void __launch_bounds__(TILE_THREADS, 2)
regress_direct(Slice slice, int width, int pitch, Planes<const Pair> grid, Axis x, Axis y, Targets targets) {
    await_earlier_launches();
    const Surface surface = slice.surface();
    if (targets.can_skip(surface)) return;
    const Tile tile(slice, width, pitch, x);
    tile.convolve_down(grid.scratch_of(surface), x, y);

    // A warp's fits pass through here, so that its lanes then have neighbouring pixels.
    const int lane = threadIdx.x % 32;
    Real* fits = tile.spare_memory() + (threadIdx.x - lane) * RUN;
    Changes changes = {};
    for (int patch = tile.first_patch(); patch < tile.columns.end; patch += blockDim.x) {
        const int column = patch + lane, rows = column < tile.columns.end ? tile.rows.size() : 0;
        if (lane % RUN < rows) ResultColumn(targets, surface, tile.rows.start, column).prefetch_point(lane % RUN);
        Real sums[RUN][MOMENTS] = {};
        tile.convolve_weights(patch, sums);
        tile.convolve_heights(patch, sums);
        Pack<Real, RUN> line;
        UNROLL for (int node = 0; node < RUN; node++) {
            const Real fit = fitted_height(sums[node]);
            line[node] = has_weight(sums[node]) ? fit : (Real)not_a_number();
        }
        reinterpret_cast<Pack<Real, RUN>*>(fits)[lane] = line;
        __syncwarp();

        ResultColumn results(targets, surface, tile.rows.start, column);
        Point points[RUN];
        UNROLL for (int row = 0; row < RUN; row++) points[row] = row < rows ? results.point(row) : Point{};
        UNROLL for (int row = 0; row < RUN; row++) {
            const Real fit = fits[32 * row + lane];
            if (row < rows) results.finish(points[row], !isnan(fit), fit, changes);
        }
        __syncwarp();
    }
    if (HANDS_OVER) changes.merge_warp();
    if (lane == 0) changes.add_to(targets.robusts + surface.number);
}
