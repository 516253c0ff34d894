// From the moments at the nodes to the fit at each pixel. The host also defines SPREAD_X, FIT_BLOCKS and FIT_ROWS.
#include "regress_results.cuh"
#include "regress_runs.cuh"

// How many rows before their use pixels are prefetched. On an H200, 2 to 8 do equally well.
constexpr int AHEAD = 3 + FIT_ROWS;

// Interpolates one row of nodes at a column whose first node is `nodes[0]`.
__device__ void interpolate(const Quad* nodes, const Axis& x, int phase, Real (&out)[MOMENTS]) {
    const Spline spline = SPREAD_X == 1 ? Spline{} : x.splines[phase];
    UNROLL for (int q = 0; q < quads(MOMENTS); q++, nodes += x.nodes) {
        UNROLL for (int n = 0; n < SPREAD_X; n++) {
            const Quad node = nodes[n];
            UNROLL for (int i = 4 * q; i < 4 * q + 4 && i < MOMENTS; i++)
                out[i] = SPREAD_X == 1 ? node.v[i % 4] : fused(spline.v[n], node.v[i % 4], n == 0 ? 0 : out[i]);
        }
    }
}

// The moments at the nodes around a pixel's row, already interpolated at its column.
struct Window {
    Real rows[SPREAD_Y][MOMENTS];

    __device__ void interpolate_down(const Spline& spline, Real (&out)[MOMENTS]) const {
        UNROLL for (int i = 0; i < MOMENTS; i++) {
            UNROLL for (int n = 0; n < SPREAD_Y; n++)
                out[i] = SPREAD_Y == 1 ? rows[0][i] : fused(spline.v[n], rows[n][i], n == 0 ? 0 : out[i]);
        }
    }
};

// Neighbouring threads share their nodes, and each asks for a different one.
__device__ void prefetch_row(const Quad* nodes, const Axis& x) {
    UNROLL for (int q = 0; q < quads(MOMENTS); q++) prefetch(nodes + q * x.nodes + threadIdx.x % SPREAD_X);
}

// Fits the next N of the rows that are `left` in a column, which lie in one cell.
template <int N>
INLINE void fit_rows(const Window& window, RowSplines::Address row, int left, ResultColumn& results, Changes& changes) {
    const int ahead = AHEAD + threadIdx.x % N;
    if (ahead < left) results.prefetch_point(ahead);
    Point points[N];
    Real moments[N][MOMENTS], fits[N];
    UNROLL for (int i = 0; i < N; i++) points[i] = results.point(i);
    UNROLL for (int i = 0; i < N; i++, row += RowSplines::ROW_BYTES)
        window.interpolate_down(SPREAD_Y == 1 ? Spline{} : RowSplines::at(row), moments[i]);
    UNROLL for (int i = 0; i < N; i++) fits[i] = fitted_height(moments[i]);
    UNROLL for (int i = 0; i < N; i++) results.finish(points[i], has_weight(moments[i]), fits[i], changes);
}

// Fits rows until only those `after` this cell are left: N at a time, and then fewer.
template <int N> INLINE void fit_cell(const Window& window, RowSplines::Address row, int left, int after,
                                      ResultColumn& results, Changes& changes) {
#pragma unroll 1
    for (; left >= after + N; left -= N, row += N * RowSplines::ROW_BYTES) fit_rows<N>(window, row, left, results, changes);
    if constexpr (N > 1) fit_cell<N - 1>(window, row, left, after, results, changes);
}

// Each thread walks down `length` rows of one column, with the nodes around it in registers.
extern "C" __global__ void __launch_bounds__(THREADS, FIT_BLOCKS)
regress_fit(Slice slice, int length, Planes<const Quad> nodes, Axis x, Axis y, Targets targets) {
    await_earlier_launches();
    const Surface surface = slice.surface();
    if (targets.can_skip(surface)) return;
    const Run run(slice, length);
    int left = run.places.size();
    const int column = run.line, top = run.places.start, x_cell = x.cell(column), y_cell = y.cell(top);
    const int x_phase = x.phase(column, x_cell);
    Walk<const Quad> node = nodes.scratch_of(surface).walk(y_cell, x_cell);
    ResultColumn results(targets, surface, top, column);
    if (left > 0) {
        UNROLL for (int n = 0; n < SPREAD_Y; n++) prefetch_row(&node[n], x);
    }
    UNROLL for (int row = 0; row < AHEAD; row++)
        if (row < left) results.prefetch_point(row);
    const RowSplines splines(y);
    if (left == 0) return;

    Window window;
    UNROLL for (int n = 1; n < SPREAD_Y; n++, node.next()) interpolate(&*node, x, x_phase, window.rows[n]);
    int phase = y.phase(top, y_cell);
    Changes changes = {};

    for (; left > 0; node.next()) {
        UNROLL for (int n = 1; n < SPREAD_Y; n++) {
            UNROLL for (int i = 0; i < MOMENTS; i++) window.rows[n - 1][i] = window.rows[n][i];
        }
        const int rows = SPREAD_Y == 1 ? 1 : min((y.step - phase + TICKS - 1) / TICKS, left);
        if (left > rows) prefetch_row(&node[1], x);
        interpolate(&*node, x, x_phase, window.rows[SPREAD_Y - 1]);
        fit_cell<FIT_ROWS>(window, splines.of_phase(phase), left, left - rows, results, changes);
        phase += rows * TICKS - y.step;
        left -= rows;
    }
    changes.add_to(targets.robusts + surface.number);
}
