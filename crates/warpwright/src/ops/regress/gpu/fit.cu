// From the moments at the nodes to the fit at each pixel. The host also defines MEAN and RESIDUAL
// (the results to write), OUTPUT, FILL, WEIGHTED (every pass but the first) and FIT_BLOCKS. A pass with
// no results updates the scaled residuals from which the next pass takes its weights.
#include "regress.cuh"

typedef OUTPUT Output;
constexpr bool HANDS_OVER = !MEAN && !RESIDUAL;

// Interpolates one row of nodes at a column whose first node is `nodes[0]`.
__device__ void interpolate(const Quad* nodes, const Axis& x, int phase, Real (&out)[MOMENTS]) {
    const Spline spline = x.spline<SPREAD_X>(phase);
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

// Each thread walks down `length` rows of one column, with the nodes around it in registers.
extern "C" __global__ void __launch_bounds__(THREADS, FIT_BLOCKS)
regress_fit(Span rows, Span columns, int length, Plane<const Input> input, Plane<const Quad> nodes,
            const Form* whole_form, Robust* robust, Axis x, Axis y, Plane<Output> all_means,
            Plane<Output> all_residuals, Plane<float> all_scaled, int pass) {
    await_earlier_launches();
    const Run run(columns, rows, length);
    int left = run.places.size();
    if (left == 0) return;
    const int column = run.line, top = run.places.start, x_cell = x.cell(column), y_cell = y.cell(top);
    const int x_phase = x.phase(column, x_cell);
    Walk<const Quad> node = nodes.walk(y_cell, x_cell);
    Window window;
    UNROLL for (int n = 1; n < SPREAD_Y; n++, node.next()) interpolate(&*node, x, x_phase, window.rows[n]);

    FormColumn form(*whole_form, top, column);
    const double scale = whole_form->scale, unscale = whole_form->unscale;
    const Fences fences = fences_of(whole_form);
    const bool closing = WEIGHTED && pass >= FREE_PASSES;
    const float inverse_limit = WEIGHTED ? robust->inverse_limit : 0, least_move = WEIGHTED ? robust->least_move : 0;
    Walk<const Input> heights = input.walk(top, column);
    Walk<Output> means = all_means.walk(top, column), residuals = all_residuals.walk(top, column);
    Walk<float> scaled = all_scaled.walk(top, column);
    // Loads run a row ahead of their use.
    Input height = *heights;
    int phase = y.phase(top, y_cell);
    Spline down = y.spline<SPREAD_Y>(phase);
    u32 moved = 0, largest_fit = 0;

    for (; left > 0; node.next()) {
        UNROLL for (int n = 1; n < SPREAD_Y; n++) {
            UNROLL for (int i = 0; i < MOMENTS; i++) window.rows[n - 1][i] = window.rows[n][i];
        }
        interpolate(&*node, x, x_phase, window.rows[SPREAD_Y - 1]);
        bool cell_ends;
        do {
            const bool measured = is_measured(height);
            const double z = convert<f64>(height);
            const float before = WEIGHTED ? *scaled : 0;
            // The first pass leaves NaN at the points that it did not admit, which frees the fences' registers.
            const bool admitted = WEIGHTED ? !isnan(before) : fences.admit(height);
            heights.next();
            if (--left > 0) height = *heights;

            Real moments[MOMENTS], coefficients[TERMS];
            window.interpolate_down(down, moments);
            phase += TICKS;
            cell_ends = phase >= y.step;
            if (cell_ends) phase -= y.step;
            down = y.spline<SPREAD_Y>(phase);
            solve(moments, (Real)LEAST_PIVOT, (Real)SOLID_WEIGHT, coefficients);

            // With no weight around it, an admitted point keeps the residual that it had before, and a wild
            // one is measured from the form.
            const bool fits = moments[0] >= (Real)LEAST_WEIGHT;
            const double base = form.next(), above = z - base;
            const double unfitted = !ROBUST ? above : admitted ? above - before * unscale : 0;
            const double fitted = fits ? coefficients[0] * unscale : unfitted;
            const double not_a_number = __longlong_as_double(0x7ff8000000000000ll);
            const double residual = (HANDS_OVER ? admitted : measured) ? above - fitted : not_a_number;
            if (MEAN) *means = convert<Output>(measured || (FILL && fits) ? base + fitted : not_a_number);
            if (RESIDUAL) *residuals = convert<Output>(residual);
            if (HANDS_OVER) {
                // Limits::hand_over of cpu/robust.rs.
                float after = residual * scale;
                if (closing && fabsf(after) < fabsf(before)) after = before;
                *scaled = after;
                const bool had_weight = fabsf(before) * inverse_limit < 1;
                moved += fabsf(after - before) > least_move && (had_weight || !closing);
                if (had_weight && admitted && fits)
                    largest_fit = max(largest_fit, __float_as_uint(fabsf((float)coefficients[0])));
            }
            means.next();
            residuals.next();
            scaled.next();
        } while (!cell_ends && left > 0);
    }
    if (HANDS_OVER && WEIGHTED && moved > 0) atomicAdd(&robust->moved, (u64)moved);
    if (HANDS_OVER) atomicMax(&robust->largest_fit, largest_fit);
}
