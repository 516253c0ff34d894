// From pixels to the grid of nodes. The host also defines SHRINK_BATCH, the rows that a thread has in flight.
#include "regress_runs.cuh"

// What a pass takes its weights and heights from. `pass` counts from 0.
struct Sources {
    Planes<const Input> input;
    Planes<const float> residuals;
    const Form* forms;
    const Robust* robusts;
    i64 pass;
};

// Keeps the compiler from putting a value off until its use, where nothing would overlap with its long chain of steps.
__device__ void compute_here(float& value) { asm volatile("" : "+f"(value)); }
__device__ void compute_here(double& value) { asm volatile("" : "+d"(value)); }

// Weighs `left` pixels down a column, a batch at a time. The next batch is always on its way.
struct Weigher {
    Walk<const Input> height;
    Walk<const float> residual;
    FormColumn form;
    double scale;
    Fences fences;
    bool weighted;
    float inverse_limit;
    int left;
    Input heights[SHRINK_BATCH];
    float residuals[SHRINK_BATCH];

    __device__ Weigher(const Sources& sources, Surface surface, int row, int column, int count)
        : height(sources.input.of(surface).walk(row, column)),
          residual(sources.residuals.scratch_of(surface).walk(row, column)),
          form(sources.forms[surface.number], row, column),
          scale(sources.forms[surface.number].scale),
          fences(fences_of(sources.forms + surface.number)),
          weighted(ROBUST && sources.pass > 0),
          inverse_limit(weighted ? sources.robusts[surface.number].inverse_limit : 0),
          left(count) {
        load();
    }

    __device__ void load() {
        height.read(heights, 0, left);
        if (ROBUST) residual.read(residuals, 0, weighted ? left : 0);
    }

    // Each pixel's weight, and its weight times the scaled height that the form leaves. Zeros follow the last.
    __device__ void next(Pair (&pairs)[SHRINK_BATCH]) {
        UNROLL for (int i = 0; i < SHRINK_BATCH; i++) {
            const float ratio = ROBUST ? residuals[i] * inverse_limit : 0, root = fmaxf(1 - ratio * ratio, 0);
            Real weight = i < left && fences.admit(heights[i]) ? (ROBUST ? root * root : 1) : 0;
            compute_here(weight);
            const Real above = (convert<f64>(heights[i]) - form.next()) * scale;
            pairs[i] = {weight, weight > 0 ? (ROBUST ? weight * above : above) : 0};
            compute_here(pairs[i].height);
        }
        left -= SHRINK_BATCH;
        load();
    }
};

// Spreads a column of pixels onto some rows of nodes, which may be none. Every node adds its pixels in their
// order, whatever the run. The whole block calls it.
__device__ void spread_down(const Sources& sources, Surface surface, const Axis& y, Span nodes, int column,
                            Walk<Pair> out) {
    int cell = max(nodes.start - (SPREAD_Y - 1), 0);
    const int start = y.cell_start(cell);
    Weigher weigher(sources, surface, start, column, nodes.size() > 0 ? y.cell_start(nodes.end) - start : 0);
    const RowSplines splines(y);
    if (nodes.size() == 0) return;

    Pair sums[SPREAD_Y] = {};
    const auto end_cell = [&] {
        if (cell >= nodes.start && cell < nodes.end) {
            *out = sums[0];
            out.next();
        }
        cell++;
        UNROLL for (int n = 0; n < SPREAD_Y; n++) sums[n] = n + 1 < SPREAD_Y ? sums[n + 1] : Pair{};
    };
    RowSplines::Address row = splines.of_phase(y.phase(start, cell));
    const RowSplines::Address end = splines.of_phase(y.step);
    while (weigher.left > 0) {
        Pair pairs[SHRINK_BATCH];
        weigher.next(pairs);
        UNROLL for (int i = 0; i < SHRINK_BATCH; i++) {
            if constexpr (SPREAD_Y == 1) {
                sums[0] = pairs[i];
                end_cell();
            } else {
                const Spline spline = splines.at(row);
                UNROLL for (int n = 0; n < SPREAD_Y; n++) sums[n].add(spline.v[n], pairs[i]);
                // This runs at most once, but after a mere `if` the compiler moves the sums at every pixel.
#pragma unroll 1
                for (row += splines.ROW_BYTES; row >= end; row -= end - splines.first) end_cell();
            }
        }
    }
#pragma unroll 1
    while (cell < nodes.end) end_cell();
}

// Spreads the image's columns onto rows of nodes.
extern "C" __global__ void __launch_bounds__(THREADS, SHRINK_BLOCKS)
regress_shrink_y(Slice slice, int length, Sources sources, Axis y, Planes<Pair> out) {
    await_earlier_launches();
    const Surface surface = slice.surface();
    const Run run(slice, length);
    spread_down(sources, surface, y, run.places, run.line, out.scratch_of(surface).walk(run.places.start, run.line));
}

// Spreads rows onto columns of nodes. A block has `width` nodes of one row, whose pixels pass
// through shared memory, with a gap after every 2^`gap_bits` against bank conflicts. That memory leaves
// room for 12 blocks, and a compiler that knows so issues a thread's loads together.
extern "C" __global__ void __launch_bounds__(THREADS, 12)
regress_shrink_x(Slice slice, int width, int gap_bits, Planes<const Pair> input, Axis x, Planes<Pair> out) {
    await_earlier_launches();
    const Surface surface = slice.surface();
    const Span rows = slice.rows, nodes = slice.columns;
    __shared__ Pair staged[STAGED + STAGED / 16];
    const int row = rows.start + blockIdx.x % rows.size(), first = nodes.start + blockIdx.x / rows.size() * width;
    const int end = min(first + width, nodes.end), node = first + threadIdx.x;
    const Span all = x.pixels_of(first, end), own = node < end ? x.pixels_of(node, node + 1) : Span{};
    const Pair* pixels = &input.scratch_of(surface).at(row, 0);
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
    if (node < end) out.scratch_of(surface).at(row, node) = sum;
}

// Both steps, for a narrow image. A block has `length` whole rows of nodes, and a thread for each column of pixels.
extern "C" __global__ void __launch_bounds__(NARROW)
regress_shrink(Slice slice, int length, Sources sources, Axis x, Axis y, Planes<Pair> out) {
    await_earlier_launches();
    Pair* rows = reinterpret_cast<Pair*>(shared_memory() + (SHARED_SPLINES ? y.step * sizeof(Spline) : 0));
    Real* bell = reinterpret_cast<Real*>(rows + length * x.pixels);
    const Surface surface = slice.surface();
    const int first = slice.rows.start + blockIdx.x * length, count = min(length, slice.rows.end - first);
    if (threadIdx.x < x.step) prefetch(x.bell + 8 * threadIdx.x);
    const Span nodes = {first, threadIdx.x < x.pixels ? first + count : first};
    const Walk<Pair> column = {reinterpret_cast<char*>(rows + threadIdx.x), x.pixels * (i64)sizeof(Pair)};
    spread_down(sources, surface, y, nodes, threadIdx.x, column);
    for (int tick = threadIdx.x; tick < 8 * x.step; tick += blockDim.x) bell[tick] = x.bell[tick];
    __syncthreads();

    const Plane<Pair> grid = out.scratch_of(surface);
    for (u32 item = threadIdx.x; item < count * x.nodes; item += blockDim.x) {
        const int row = item / x.nodes, node = item % x.nodes;
        const Span own = x.pixels_of(node, node + 1);
        const Pair* pixels = rows + row * x.pixels + own.start;
        const Real* weights = bell + x.phase(own.start, node - 7);
        Pair sum = {};
#pragma unroll 8
        for (int i = 0; i < own.size(); i++) sum.add(weights[i * TICKS], pixels[i]);
        grid.at(first + row, node) = sum;
    }
}
