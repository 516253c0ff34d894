// From pixels to the moments at the nodes.
#include "regress.cuh"

// The taps of each power from offset 0 on, with zeros beyond the radius.
struct HalfTaps { Real at[MAX_RADIUS + 2][POWERS]; };

// Writes an axis's tables. They are not copied from the host, since that could wait.
extern "C" __global__ void regress_tables(Axis axis, const HalfTaps half) {
    await_earlier_launches();
    const int thread = blockIdx.x * blockDim.x + threadIdx.x;
    if (thread <= 2 * axis.radius + 1) {
        const int offset = thread - axis.radius;
        Taps taps = {};
        UNROLL for (int k = 0; k < POWERS; k++)
            taps.v[k] = half.at[abs(offset)][k] * (k % 2 && offset < 0 ? -1 : 1);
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

// The weight of a pixel, and its weight times the scaled height that the form leaves.
__device__ Pair weigh(Input height, Fences fences, double form, double scale, float ratio) {
    const float root = fmaxf(1 - ratio * ratio, 0);
    const Real weight = ROBUST ? root * root : 1, left = (convert<f64>(height) - form) * scale;
    const bool admitted = fences.admit(height);
    return {admitted ? weight : 0, admitted ? weight * left : 0};
}

// Spreads the image's columns onto rows of nodes. Every node adds its pixels in their order, whatever
// the run. `pass` counts from 0.
extern "C" __global__ void __launch_bounds__(THREADS, sizeof(Real) == 4 ? 6 : 4)
regress_shrink_y(Span all_nodes, Span columns, int length, Plane<const Input> input, Plane<const float> residuals,
                 const Form* whole_form, const Robust* robust, int pass, Axis y, Plane<Pair> out) {
    await_earlier_launches();
    const Run run(columns, all_nodes, length);
    const Span nodes = run.places;
    if (nodes.size() == 0) return;
    int cell = max(nodes.start - (SPREAD_Y - 1), 0);
    const int start = y.cell_start(cell);
    int left = y.cell_start(nodes.end) - start, phase = y.phase(start, cell);
    Walk<const Input> heights = input.walk(start, run.line);
    Walk<const float> before = residuals.walk(start, run.line);
    FormColumn form(*whole_form, start, run.line);
    const double scale = whole_form->scale;
    const Fences fences = fences_of(whole_form);
    const bool weighted = ROBUST && pass > 0;
    const float inverse_limit = weighted ? robust->inverse_limit : 0;

    Pair sums[SPREAD_Y] = {};
    for (Walk<Pair> node = out.walk(cell, run.line); cell < nodes.end; cell++, node.next()) {
        const int count = min((y.step - phase + TICKS - 1) / TICKS, left);
        left -= count;
#pragma unroll 4
        for (int i = 0; i < count; i++, heights.next(), before.next()) {
            const Pair pair = weigh(*heights, fences, form.next(), scale, weighted ? *before * inverse_limit : 0);
            const Spline spline = y.spline<SPREAD_Y>(phase + i * TICKS);
            UNROLL for (int n = 0; n < SPREAD_Y; n++) sums[n].add(spline.v[n], pair);
        }
        if (cell >= nodes.start) *node = sums[0];
        UNROLL for (int n = 0; n < SPREAD_Y; n++) sums[n] = n + 1 < SPREAD_Y ? sums[n + 1] : Pair{};
        phase = left > 0 ? phase + count * TICKS - y.step : 0;
    }
}

// Spreads rows onto columns of nodes. A block has `width` nodes of one row, whose pixels pass
// through shared memory, with a gap after every 2^`gap_bits` against bank conflicts.
extern "C" __global__ void __launch_bounds__(THREADS)
regress_shrink_x(Span rows, Span nodes, int width, int gap_bits, Plane<const Pair> input, Axis x,
                 Plane<Pair> out) {
    await_earlier_launches();
    __shared__ Pair staged[STAGED + STAGED / 16];
    const int row = rows.start + blockIdx.x % rows.size(), first = nodes.start + blockIdx.x / rows.size() * width;
    const int end = min(first + width, nodes.end), node = first + threadIdx.x;
    const Span all = x.pixels_of(first, end), own = node < end ? x.pixels_of(node, node + 1) : Span{};
    const Pair* pixels = &input.at(row, 0);
    Pair sum = {};
    for (int start = all.start; start < all.end; start += STAGED) {
        UNROLL for (int i = 0; i < STAGED; i += THREADS) {
            const u32 place = i + threadIdx.x;
            if (start + place < all.end) staged[place + (place >> gap_bits)] = pixels[start + place];
        }
        __syncthreads();
        const int from = max(own.start, start), to = min(own.end, start + STAGED);
        const Real* bell = x.bell + x.phase(from, node - 7);
#pragma unroll 8
        for (int place = from - start; place < to - start; place++, bell += TICKS)
            sum.add(*bell, staged[place + (place >> gap_bits)]);
        __syncthreads();
    }
    if (node < end) out.at(row, node) = sum;
}

// The moments along y of `count` nodes from `row` down: those of the weights, then those of weight
// times height.
__device__ void convolve_y(Plane<const Pair> grid, const Axis& y, int row, int count, int column,
                           Real (&sums)[CONVOLVE_ROWS][HALF_MOMENTS]) {
    const int start = max(row - y.radius, 0);
    int offset = start - row + y.radius;
    Walk<const Pair> node = grid.walk(start, column);
    // The taps that a node meets for each row. A zero follows the last one in the table.
    Taps taps[CONVOLVE_ROWS];
    UNROLL for (int r = 0; r + 1 < CONVOLVE_ROWS; r++) taps[r] = offset > r ? y.taps[offset - r - 1] : Taps{};
    for (int left = min(row + count + y.radius, y.nodes) - start; left > 0; left -= GATHER) {
        Pair pairs[GATHER];
        UNROLL for (int i = 0; i < GATHER; i++, node.next()) pairs[i] = i < left ? *node : Pair{};
        UNROLL for (int i = 0; i < GATHER; i++, offset++) {
            UNROLL for (int r = CONVOLVE_ROWS - 1; r > 0; r--) taps[r] = taps[r - 1];
            taps[0] = y.taps[min(offset, 2 * y.radius + 1)];
            UNROLL for (int r = 0; r < CONVOLVE_ROWS; r++) {
                Real *weights = sums[r], *heights = sums[r] + POWERS;
                UNROLL for (int k = 0; k < POWERS; k++) weights[k] = fused(taps[r].v[k], pairs[i].weight, weights[k]);
                UNROLL for (int k = 0; k <= ORDER; k++) heights[k] = fused(taps[r].v[k], pairs[i].height, heights[k]);
            }
        }
    }
}

// Adds a neighbour's moment along y, the `i`th, to the moments that it is part of.
__device__ void add_across(const Taps& taps, int i, Real value, Real* sums) {
    const int k = i < POWERS ? i : i - POWERS, degree = i < POWERS ? 2 * ORDER : ORDER;
    if (i >= POWERS) sums += WEIGHT_MOMENTS;
    UNROLL for (int j = 0; j < POWERS; j++)
        if (j + k <= degree) sums[term(j, k)] = fused(taps.v[j], value, sums[term(j, k)]);
}

// The grid to `out[row][quad of moments][column]`. A block has `width` columns of a few rows, and
// first convolves them along y, with the radius on each side.
extern "C" __global__ void __launch_bounds__(CONVOLVE_THREADS, 2)
regress_convolve(Span rows, Span columns, int width, Plane<const Pair> grid, Axis x, Axis y, Plane<Quad> out) {
    await_earlier_launches();
    __shared__ Real half[CONVOLVE_ROWS][HALF_MOMENTS][CONVOLVE_THREADS];
    __shared__ Taps taps[2 * MAX_RADIUS + 1];
    const int down = (rows.size() + CONVOLVE_ROWS - 1) / CONVOLVE_ROWS;
    const int row = rows.start + blockIdx.x % down * CONVOLVE_ROWS, count = min(rows.end - row, CONVOLVE_ROWS);
    const int column = columns.start + blockIdx.x / down * width + threadIdx.x;
    if (threadIdx.x <= 2 * x.radius) taps[threadIdx.x] = x.taps[threadIdx.x];
    Real along_y[CONVOLVE_ROWS][HALF_MOMENTS] = {};
    if (threadIdx.x < width + 2 * x.radius && column >= x.radius && column - x.radius < x.nodes)
        convolve_y(grid, y, row, count, column - x.radius, along_y);
    UNROLL for (int r = 0; r < CONVOLVE_ROWS; r++) {
        UNROLL for (int i = 0; i < HALF_MOMENTS; i++) half[r][i][threadIdx.x] = along_y[r][i];
    }
    __syncthreads();
    if (threadIdx.x >= width || column >= columns.end) return;

    Real sums[CONVOLVE_ROWS][4 * quads(MOMENTS)] = {};
#pragma unroll 4
    for (int offset = 0; offset <= 2 * x.radius; offset++) {
        const Taps tap = taps[offset];
        UNROLL for (int r = 0; r < CONVOLVE_ROWS; r++) {
            UNROLL for (int i = 0; i < HALF_MOMENTS; i++)
                add_across(tap, i, half[r][i][threadIdx.x + offset], sums[r]);
        }
    }
    UNROLL for (int r = 0; r < CONVOLVE_ROWS; r++) {
        if (r >= count) return;
        Quad* moments = &out.at(row + r, column);
        UNROLL for (int i = 0; i < MOMENTS; i += 4, moments += x.nodes)
            *moments = Quad{{sums[r][i], sums[r][i + 1], sums[r][i + 2], sums[r][i + 3]}};
    }
}
