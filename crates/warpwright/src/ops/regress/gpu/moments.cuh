// From the grid to the moments at its nodes. A block has a tile of RUN rows. It convolves them along y into
// shared memory, with the radius on each side. Then each warp convolves patches of 32 columns along x.
// In both steps a thread has RUN nodes in a line, which share their loads. The host also defines RUN.
#pragma once
#include "regress.cuh"

// The quads of nodes that a line's loads from global memory run ahead. A short line has less work to hide them.
constexpr int QUADS_AHEAD = RUN * sizeof(Real) >= 32 ? 1 : RUN * sizeof(Real) >= 16 ? 2 : 4;

// One round of a ring of values, from its place FIRST on: a quad of taps at each place, while any are left.
// It is a template because the ring stays in registers only if each place has code of its own.
template <int FIRST, int RING, int FIELDS, class Load, class Add>
INLINE void turn(Quad (&ring)[RING][FIELDS], const Taps& taps, Span& span, Load load, Add add) {
    load(ring[(FIRST + RING - 1) % RING]);
    UNROLL for (int power = 0; power < POWERS; power++) {
        const Quad tap = taps.of_power[power][span.start];
        UNROLL for (int t = 0; t < 4; t++) {
            UNROLL for (int field = 0; field < FIELDS; field++) {
                UNROLL for (int node = 0; node < RUN; node++)
                    add(field, power, node, tap.v[t], ring[(FIRST + (t + node) / 4) % RING][field].v[(t + node) % 4]);
            }
        }
    }
    span.start++;
    if constexpr (FIRST + 1 < RING) {
        if (span.start < span.end) turn<FIRST + 1>(ring, taps, span, load, add);
    }
}

// Convolves lines of RUN nodes in some FIELDS, for the quads of taps in `span`, in the taps' order. `load(quads)`
// reads the next four values of each field, EARLY steps before they are needed, and
// `add(field, power, node, tap, value)` adds one product.
template <int FIELDS, int EARLY, class Load, class Add>
INLINE void slide(const Taps& taps, Span span, Load load, Add add) {
    constexpr int RING = quads(RUN + 3) + EARLY;
    Quad ring[RING][FIELDS];
    UNROLL for (int i = 0; i < RING - 1; i++) load(ring[i]);
#pragma unroll 1
    do turn<0>(ring, taps, span, load, add);
    while (span.start < span.end);
}

// The number of this warp's first thread. The shuffle shows the compiler that loops from it do not split a warp.
__device__ int first_of_warp() { return __shfl_sync(~0u, threadIdx.x, 0); }

struct Tile {
    Span rows, columns;
    // Shared memory holds the taps along x and y, then `half[moment][row][pitch]`, then whatever the kernel adds.
    Taps* taps;
    Real* half;
    int pitch, radius;

    __device__ Tile(const Slice& slice, int width, int pitch, const Axis& x) : pitch(pitch), radius(x.radius) {
        const int across = (slice.columns.size() + width - 1) / width;
        rows.start = slice.rows.start + blockIdx.x / across * RUN;
        rows.end = min(rows.start + RUN, slice.rows.end);
        columns.start = slice.columns.start + blockIdx.x % across * width;
        columns.end = min(columns.start + width, slice.columns.end);
        taps = reinterpret_cast<Taps*>(shared_memory());
        half = reinterpret_cast<Real*>(taps + 2);
    }

    __device__ Real* spare_memory() const { return half + HALF_MOMENTS * RUN * pitch; }

    // The moments along y of the tile's rows in one column: those of the weights, then of weight times height.
    __device__ void convolve_column(Plane<const Pair> grid, const Axis& y, int column,
                                    Real (&sums)[HALF_MOMENTS][RUN]) const {
        // Taps that meet only nodes outside the grid are left out.
        const int top = rows.start - y.radius;
        const Span span = {max(-top - (RUN - 1), 0) / 4, quads(min(2 * y.radius + 1, y.nodes - top))};
        const int end = min(rows.end + y.radius, y.nodes);
        int row = top + 4 * span.start;
        Walk<const Pair> node = grid.walk(row, column);
        const auto load = [&](Quad (&quad)[2]) {
            Pair pairs[4];
            node.read(pairs, -row, end - row);
            row += 4;
            UNROLL for (int i = 0; i < 4; i++) {
                quad[0].v[i] = pairs[i].weight;
                quad[1].v[i] = pairs[i].height;
            }
        };
        slide<2, QUADS_AHEAD>(taps[1], span, load, [&](int field, int power, int node, Real tap, Real value) {
            if (field == 1 && power > ORDER) return;
            Real& sum = sums[field * POWERS + power][node];
            sum = fused(tap, value, sum);
        });
    }

    // The first step, for the whole block.
    __device__ void convolve_down(Plane<const Pair> grid, const Axis& x, const Axis& y) const {
        constexpr int TAP_QUADS = sizeof(Taps) / sizeof(Quad);
        for (int i = threadIdx.x; i < TAP_QUADS; i += blockDim.x) {
            const int power = i / (TAP_ROW / 4), quad = i % (TAP_ROW / 4);
            const Quad across = x.taps->of_power[power][quad], down = y.taps->of_power[power][quad];
            taps[0].of_power[power][quad] = across;
            taps[1].of_power[power][quad] = down;
        }
        __syncthreads();

        // The first threads take the columns that lie in the grid, and the rest of each row is zeros.
        const Span inside = {max(columns.start - radius, 0), min(columns.end + radius, x.nodes)};
        for (int first = first_of_warp(); first < pitch; first += blockDim.x) {
            const int i = first + threadIdx.x % 32, place = i + inside.start - (columns.start - radius);
            Real sums[HALF_MOMENTS][RUN] = {};
            if (first < inside.size()) convolve_column(grid, y, min(inside.start + i, inside.end - 1), sums);
            Real* out = half + (place < pitch ? place : place - pitch);
            if (i < inside.size()) {
                UNROLL for (int k = 0; k < HALF_MOMENTS * RUN; k++) out[k * pitch] = sums[k / RUN][k % RUN];
            } else if (i < pitch) {
                for (int k = 0; k < HALF_MOMENTS * RUN; k++) out[k * pitch] = 0;
            }
        }
        __syncthreads();  // before other threads read these columns
    }

    // The moments up to a DEGREE of one field, from its moments along y at `line`.
    template <int DEGREE, int FIRST> INLINE void convolve_field(const Real* line, Real (&sums)[RUN][MOMENTS]) const {
        typedef Pack<Real, RUN < 4 ? RUN : 4> Aligned;
        constexpr int STEP = sizeof(Aligned) / sizeof(Real);
        const auto load = [&](Quad (&quad)[DEGREE + 1]) {
            UNROLL for (int k = 0; k <= DEGREE; k++) {
                UNROLL for (int i = 0; i < 4; i += STEP) {
                    const Aligned values = *reinterpret_cast<const Aligned*>(line + k * RUN * pitch + i);
                    UNROLL for (int j = 0; j < STEP; j++) quad[k].v[i + j] = values[j];
                }
            }
            line += 4;
        };
        const Span span = {0, quads(2 * radius + 1)};
        slide<DEGREE + 1, 0>(taps[0], span, load, [&](int k, int j, int node, Real tap, Real value) {
            if (j + k > DEGREE) return;
            Real& sum = sums[node][FIRST + term(j, k)];
            sum = fused(tap, value, sum);
        });
    }

    // Where this thread's line lies in a patch.
    __device__ static int own_row() { return threadIdx.x % 32 * RUN / 32; }
    __device__ static int own_column() { return threadIdx.x * RUN % 32; }
    __device__ const Real* own_line(int patch) const {
        return half + own_row() * pitch + patch - columns.start + own_column();
    }
    // The first column of this warp's first patch.
    __device__ int first_patch() const { return columns.start + first_of_warp(); }

    // The second step, for this thread's line in the patch that starts at `column`.
    INLINE void convolve_weights(int column, Real (&sums)[RUN][MOMENTS]) const {
        convolve_field<2 * ORDER, 0>(own_line(column), sums);
    }
    INLINE void convolve_heights(int column, Real (&sums)[RUN][MOMENTS]) const {
        convolve_field<ORDER, WEIGHT_MOMENTS>(own_line(column) + POWERS * RUN * pitch, sums);
    }
};
