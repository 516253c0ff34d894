// From pixels to the moments at the nodes. Each kernel walks down the slow axis of its input and
// writes its output transposed, so that reads are coalesced in all four passes.
#include "regress.cuh"

// The spline weights of both axes, one thread for each phase: spline_weights of axis.rs.
extern "C" __global__ void regress_splines(Real* table, int x_phases, int y_phases) {
    const int entry = blockIdx.x * blockDim.x + threadIdx.x;
    if (entry >= x_phases + y_phases) return;
    const double t = entry < x_phases ? (double)entry / x_phases : (double)(entry - x_phases) / y_phases;
    double weights[8] = {1};
    UNROLL for (int degree = 1; degree < 8; degree++) {
        UNROLL for (int i = degree; i >= 0; i--) {
            const double rising = i > 0 ? (t + (degree - i)) * weights[i - 1] : 0;
            weights[i] = (rising + (i + 1 - t) * weights[i]) * (1.0 / degree);
        }
    }
    UNROLL for (int i = 0; i < 8; i++) table[entry * 8ll + i] = weights[i] < 1e-15 ? 0 : weights[i];
}

// Spreads a line of pixels onto `nodes`. Every node adds its pixels in their order, whatever the run.
// `source.load` only reads, so that a batch of reads is in flight before `source.pair` needs one.
template <int SPREAD, class Source>
__device__ void shrink(const Axis& axis, Span nodes, const Source& source, Pair* out) {
    Pair sums[SPREAD] = {};
    int cell = max(nodes.start - (SPREAD - 1), 0);
    const int start = axis.cell_start(cell), end = axis.cell_start(nodes.end);
    int phase = axis.phase(start, cell);
    auto finish_cell = [&] {
        if (cell >= nodes.start) out[cell] = sums[0];
        UNROLL for (int i = 1; i < SPREAD; i++) sums[i - 1] = sums[i];
        sums[SPREAD - 1] = {};
        cell++;
    };
    for (int first = start; first < end; first += BATCH) {
        typename Source::Loaded batch[BATCH];
        UNROLL for (int i = 0; i < BATCH; i++) batch[i] = source.load(min(first + i, end - 1));
        UNROLL for (int i = 0; i < BATCH; i++) {
            if (first + i >= end) break;
            const Pair pair = source.pair(batch[i], first + i);
            Real weights[SPREAD];
            axis.weights(phase, weights);
            UNROLL for (int n = 0; n < SPREAD; n++) {
                sums[n].weight = fused(weights[n], pair.weight, sums[n].weight);
                sums[n].height = fused(weights[n], pair.height, sums[n].height);
            }
            phase += TICKS;
            if (phase >= axis.step) {
                phase -= axis.step;
                finish_cell();
            }
        }
    }
    while (cell < nodes.end) finish_cell();
}

// A column of the image as weights, and weights times the heights that the form leaves.
struct Column {
    struct Loaded { Input z; float residual; };
    Plane<const Input> input;
    Plane<const float> residuals;
    int column;
    FormColumn form;
    double scale;
    float inverse_limit;

    __device__ Loaded load(int row) const {
        return {input.at(row, column), ROBUST && inverse_limit > 0 ? residuals.at(row, column) : 0.0f};
    }
    __device__ Pair pair(Loaded loaded, int row) const {
        const double z = convert<f64>(loaded.z);
        const float ratio = loaded.residual * inverse_limit, root = fmaxf(1 - ratio * ratio, 0);
        const Real weight = ROBUST ? root * root : 1;
        return is_measured(z) ? Pair{weight, weight * (Real)((z - form.at(row)) * scale)} : Pair{};
    }
};

// Image to `out[column][node row]`. `pass` counts from 0, and the first is unweighted.
extern "C" __global__ void __launch_bounds__(THREADS)
regress_shrink_y(Span nodes, Span columns, int length, Plane<const Input> input, Plane<const float> residuals,
                 const Form* form, const Robust* robust, int pass, Axis y, Plane<Pair> out) {
    const Run run(columns, nodes, length);
    if (run.places.size() == 0) return;
    const float inverse_limit = ROBUST && pass > 0 ? robust->inverse_limit : 0;
    const Column column{input, residuals, run.line, FormColumn(*form, run.line), form->scale, inverse_limit};
    shrink<SPREAD_Y>(y, run.places, column, &out.at(run.line, 0));
}

struct NodeRow {
    typedef Pair Loaded;
    Plane<const Pair> input;
    int row;
    __device__ Pair load(int column) const { return input.at(column, row); }
    __device__ Pair pair(Pair loaded, int) const { return loaded; }
};

// `input[column][node row]` to `out[node row][node column]`.
extern "C" __global__ void __launch_bounds__(THREADS)
regress_shrink_x(Span rows, Span nodes, int length, Plane<const Pair> input, Axis x, Plane<Pair> out) {
    const Run run(rows, nodes, length);
    if (run.places.size() == 0) return;
    shrink<SPREAD_X>(x, run.places, NodeRow{input, run.line}, &out.at(run.line, 0));
}

// The taps of each power from offset 0 on, with zeros beyond the radius.
struct Taps { Real at[MAX_RADIUS + 2][POWERS]; };

// Slides over the nodes around OUTPUTS neighbours from `first` on. Nodes outside `valid` count as
// zero. `add(output, node, taps)` is called in the order of the offsets.
template <class Node, class Load, class Add>
__device__ void convolve(const Taps& taps, int radius, int first, Span valid, Load load, Add add) {
    auto node = [&](int at) { return at >= valid.start && at < valid.end ? load(at) : Node{}; };
    Node window[OUTPUTS - 1 + TAP_BATCH];
    UNROLL for (int i = 0; i < OUTPUTS - 1; i++) window[i] = node(first - radius + i);
    for (int offset = -radius; offset <= radius; offset += TAP_BATCH) {
        UNROLL for (int i = OUTPUTS - 1; i < OUTPUTS - 1 + TAP_BATCH; i++) window[i] = node(first + offset + i);
        UNROLL for (int i = 0; i < TAP_BATCH; i++) {
            Real tap[POWERS];
            UNROLL for (int k = 0; k < POWERS; k++) {
                tap[k] = taps.at[min(abs(offset + i), radius + 1)][k];
                if (k % 2 == 1 && offset + i < 0) tap[k] = -tap[k];
            }
            UNROLL for (int output = 0; output < OUTPUTS; output++) add(output, window[i + output], tap);
        }
        UNROLL for (int i = 0; i < OUTPUTS - 1; i++) window[i] = window[i + TAP_BATCH];
    }
}

struct alignas(16) HalfMoments { Real v[4 * quads(HALF_MOMENTS)]; };

// `grid[node row][node column]`, of which the rows `valid` are there, to `out[node column][node row]`.
extern "C" __global__ void __launch_bounds__(THREADS)
regress_convolve_y(Span rows, Span columns, Plane<const Pair> grid, Span valid, int radius, Plane<HalfMoments> out,
                   const Taps taps) {
    const Run run(columns, rows, OUTPUTS);
    if (run.places.size() == 0) return;
    HalfMoments sums[OUTPUTS] = {};
    convolve<Pair>(taps, radius, run.places.start, valid, [&](int row) { return grid.at(row, run.line); },
        [&](int output, const Pair& node, const Real (&tap)[POWERS]) {
            Real* sum = sums[output].v;
            UNROLL for (int k = 0; k < POWERS; k++) sum[k] = fused(tap[k], node.weight, sum[k]);
            UNROLL for (int k = 0; k <= ORDER; k++) sum[POWERS + k] = fused(tap[k], node.height, sum[POWERS + k]);
        });
    UNROLL for (int i = 0; i < OUTPUTS; i++)
        if (i < run.places.size()) out.at(run.line, run.places.start + i) = sums[i];
}

// `input[node column][node row]` to `out[node row][quad of moments][node column]`.
extern "C" __global__ void __launch_bounds__(THREADS)
regress_convolve_x(Span rows, Span columns, Plane<const HalfMoments> input, Span all, int radius, Plane<Quad> out,
                   const Taps taps) {
    const Run run(rows, columns, OUTPUTS);
    if (run.places.size() == 0) return;
    Real sums[OUTPUTS][4 * quads(MOMENTS)] = {};
    convolve<HalfMoments>(taps, radius, run.places.start, all, [&](int column) { return input.at(column, run.line); },
        [&](int output, const HalfMoments& node, const Real (&tap)[POWERS]) {
            Real *weights = sums[output], *heights = weights + WEIGHT_MOMENTS;
            UNROLL for (int j = 0; j < POWERS; j++) {
                UNROLL for (int k = 0; j + k < POWERS; k++)
                    weights[term(j, k)] = fused(tap[j], node.v[k], weights[term(j, k)]);
                UNROLL for (int k = 0; j + k <= ORDER; k++)
                    heights[term(j, k)] = fused(tap[j], node.v[POWERS + k], heights[term(j, k)]);
            }
        });
    UNROLL for (int i = 0; i < OUTPUTS; i++) {
        if (i >= run.places.size()) break;
        UNROLL for (int q = 0; q < quads(MOMENTS); q++) {
            const Real* v = sums[i] + 4 * q;
            (&out.at(run.line, run.places.start + i))[(i64)q * all.end] = Quad{{v[0], v[1], v[2], v[3]}};
        }
    }
}
