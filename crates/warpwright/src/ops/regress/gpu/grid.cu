// From pixels to the moments at the nodes.
#include "regress.cuh"

// The taps of each power from offset 0 on.
struct HalfTaps { Real at[MAX_RADIUS + 1][POWERS]; };

// Writes an axis's tables. They are not copied from the host, since that could wait.
extern "C" __global__ void regress_tables(Axis axis, const HalfTaps half) {
    const int thread = blockIdx.x * blockDim.x + threadIdx.x;
    if (thread <= 2 * axis.radius) {
        const int offset = thread - axis.radius;
        Taps taps = {};
        UNROLL for (int k = 0; k < POWERS; k++) taps.v[k] = half.at[abs(offset)][k] * (k % 2 && offset < 0 ? -1 : 1);
        axis.taps[thread] = taps;
    }
    if (thread >= axis.step) return;

    // spline_weights of axis.rs.
    const double t = (double)thread / axis.step;
    double weights[8] = {1};
    UNROLL for (int degree = 1; degree < 8; degree++) {
        UNROLL for (int i = degree; i >= 0; i--) {
            const double rising = i > 0 ? (t + (degree - i)) * weights[i - 1] : 0;
            weights[i] = (rising + (i + 1 - t) * weights[i]) * (1.0 / degree);
        }
    }
    UNROLL for (int i = 0; i < 8; i++) {
        const Real weight = weights[i] < 1e-15 ? 0 : weights[i];
        axis.splines[thread].v[i] = weight;
        axis.bell[(7 - i) * axis.step + thread] = weight;
    }
}

// Reads down a column of the image, a batch of rows at a time.
struct Column {
    Walk<const Input> input;
    Walk<const float> residuals;
    bool weighted;
    Input heights[BATCH];
    float before[BATCH];

    __device__ void load(int count) {
        UNROLL for (int i = 0; i < BATCH; i++) {
            heights[i] = i < count ? *input : Input{};
            before[i] = i < count && weighted ? *residuals : 0;
            input.next();
            residuals.next();
        }
    }
};

// The weight of a pixel, and its weight times the scaled height that the form leaves.
__device__ Pair weigh(Input height, double form, double scale, float ratio) {
    const float root = fmaxf(1 - ratio * ratio, 0);
    const Real weight = ROBUST ? root * root : 1, left = (convert<f64>(height) - form) * scale;
    return is_measured(height) ? Pair{weight, weight * left} : Pair{};
}

// Spreads the image's columns onto rows of nodes, and writes them transposed, as `out[column][node]`.
// Every node adds its pixels in their order, whatever the run. `pass` counts from 0.
extern "C" __global__ void __launch_bounds__(THREADS)
regress_shrink_y(Span all_nodes, Span columns, int length, Plane<const Input> input, Plane<const float> residuals,
                 const Form* whole_form, const Robust* robust, int pass, Axis y, Plane<Pair> out) {
    const Run run(columns, all_nodes, length);
    const Span nodes = run.places;
    if (nodes.size() == 0) return;
    int cell = max(nodes.start - (SPREAD_Y - 1), 0);
    const int start = y.cell_start(cell);
    int left = y.cell_start(nodes.end) - start, phase = y.phase(start, cell);
    Column column{input.walk(start, run.line), residuals.walk(start, run.line), ROBUST && pass > 0};
    column.load(left);
    FormColumn form(*whole_form, start, run.line);
    const double scale = whole_form->scale;
    const float inverse_limit = column.weighted ? robust->inverse_limit : 0;

    Pair sums[SPREAD_Y] = {}, *line = &out.at(run.line, 0);
    auto finish_cell = [&] {
        if (cell >= nodes.start) line[cell] = sums[0];
        UNROLL for (int i = 1; i < SPREAD_Y; i++) sums[i - 1] = sums[i];
        sums[SPREAD_Y - 1] = {};
        cell++;
    };
    for (; left > 0; left -= BATCH) {
        Pair pairs[BATCH];
        UNROLL for (int i = 0; i < BATCH; i++)
            pairs[i] = weigh(column.heights[i], form.next(), scale, column.before[i] * inverse_limit);
        column.load(left - BATCH);
        UNROLL for (int i = 0; i < BATCH; i++) {
            const Spline spline = y.spline<SPREAD_Y>(phase);
            UNROLL for (int n = 0; n < SPREAD_Y; n++) sums[n].add(spline.v[n], pairs[i]);
            phase += TICKS;
            if (phase >= y.step) {
                phase -= y.step;
                finish_cell();
                // What follows the last cell was not loaded.
                if (cell == nodes.end) return;
            }
            if (i + 1 == left) break;
        }
    }
    while (cell < nodes.end) finish_cell();
}

// `input[column][row]` to `out[row][node]`. A warp has 32 rows, and a block neighbouring nodes,
// which share their pixels.
extern "C" __global__ void __launch_bounds__(32 * SHRINK_NODES, 3)
regress_shrink_x(Span rows, Span nodes, Plane<const Pair> input, Axis x, Plane<Pair> out) {
    const int down = (rows.size() + 31) / 32;
    const int row = rows.start + blockIdx.x % down * 32 + threadIdx.x % 32;
    const int node = nodes.start + blockIdx.x / down * SHRINK_NODES + threadIdx.x / 32;
    if (row >= rows.end || node >= nodes.end) return;
    const int first_cell = node - (SPREAD_X - 1), start = x.cell_start(max(first_cell, 0));
    const Real* bell = x.bell + x.phase(start, first_cell);
    Walk<const Pair> pixel = input.walk(start, row);
    Pair sum = {};
    if (SPREAD_X == 1) sum = *pixel;
    for (int left = x.cell_start(node + 1) - start; SPREAD_X > 1 && left > 0; left -= GATHER, bell += GATHER * TICKS) {
        Pair pairs[GATHER];
        Real weights[GATHER];
        UNROLL for (int i = 0; i < GATHER; i++, pixel.next()) {
            pairs[i] = i < left ? *pixel : Pair{};
            weights[i] = i < left ? bell[i * TICKS] : 0;
        }
        UNROLL for (int i = 0; i < GATHER; i++) sum.add(weights[i], pairs[i]);
    }
    out.at(row, node) = sum;
}

// One node's moments along y: those of the weights, then those of weight times height.
__device__ void convolve_y(Plane<const Pair> grid, const Axis& y, int row, int column, Real* sums) {
    const int start = max(row - y.radius, 0);
    const Taps* taps = y.taps + (start - row + y.radius);
    Walk<const Pair> node = grid.walk(start, column);
    for (int left = min(row + y.radius + 1, y.nodes) - start; left > 0; left -= GATHER, taps += GATHER) {
        Pair pairs[GATHER];
        UNROLL for (int i = 0; i < GATHER; i++, node.next()) pairs[i] = i < left ? *node : Pair{};
        UNROLL for (int i = 0; i < GATHER; i++) {
            const Taps tap = taps[min(i, left - 1)];
            UNROLL for (int k = 0; k < POWERS; k++) sums[k] = fused(tap.v[k], pairs[i].weight, sums[k]);
            UNROLL for (int k = 0; k <= ORDER; k++)
                sums[POWERS + k] = fused(tap.v[k], pairs[i].height, sums[POWERS + k]);
        }
    }
}

// The grid to `out[row][quad of moments][column]`. A block has `width` columns of one row, and
// first convolves them along y, with the radius on each side.
extern "C" __global__ void __launch_bounds__(CONVOLVE_THREADS, 3)
regress_convolve(Span rows, Span columns, int width, Plane<const Pair> grid, Axis x, Axis y, Plane<Quad> out) {
    __shared__ Real half[HALF_MOMENTS][CONVOLVE_THREADS];
    __shared__ Taps taps[2 * MAX_RADIUS + 1];
    const int row = rows.start + blockIdx.x % rows.size();
    const int column = columns.start + blockIdx.x / rows.size() * width + threadIdx.x;
    if (threadIdx.x <= 2 * x.radius) taps[threadIdx.x] = x.taps[threadIdx.x];
    Real along_y[HALF_MOMENTS] = {};
    if (threadIdx.x < width + 2 * x.radius && column >= x.radius && column - x.radius < x.nodes)
        convolve_y(grid, y, row, column - x.radius, along_y);
    UNROLL for (int i = 0; i < HALF_MOMENTS; i++) half[i][threadIdx.x] = along_y[i];
    __syncthreads();
    if (threadIdx.x >= width || column >= columns.end) return;

    Real sums[4 * quads(MOMENTS)] = {};
#pragma unroll 4
    for (int offset = 0; offset <= 2 * x.radius; offset++) {
        const Taps tap = taps[offset];
        UNROLL for (int i = 0; i < HALF_MOMENTS; i++) {
            const Real value = half[i][threadIdx.x + offset];
            const int k = i < POWERS ? i : i - POWERS, degree = i < POWERS ? 2 * ORDER : ORDER;
            Real* moments = i < POWERS ? sums : sums + WEIGHT_MOMENTS;
            UNROLL for (int j = 0; j + k <= degree; j++) moments[term(j, k)] = fused(tap.v[j], value, moments[term(j, k)]);
        }
    }
    Quad* moments = &out.at(row, column);
    UNROLL for (int i = 0; i < MOMENTS; i += 4, moments += x.nodes)
        *moments = Quad{{sums[i], sums[i + 1], sums[i + 2], sums[i + 3]}};
}
