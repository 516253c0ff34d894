// From the moments at the nodes to the fit at each pixel.
#include "regress.cuh"

// Where a pass leaves its results. The last one has `mean` or `residual` or both; the others
// only update `residuals`, the scaled residuals from which the next pass takes its weights.
struct Results {
    Plane<Output> mean, residual;
    Plane<float> residuals;
    int has_mean, has_residual, pass, fill;
};

// Interpolates one row of nodes at a column whose first node is `nodes[0]`.
__device__ void interpolate(const Quad* nodes, int columns, const Real (&weights)[SPREAD_X], Real (&out)[MOMENTS]) {
    UNROLL for (int q = 0; q < quads(MOMENTS); q++, nodes += columns) {
        UNROLL for (int n = 0; n < SPREAD_X; n++) {
            const Quad node = nodes[n];
            UNROLL for (int i = 4 * q; i < 4 * q + 4 && i < MOMENTS; i++)
                out[i] = SPREAD_X == 1 ? node.v[i % 4] : fused(weights[n], node.v[i % 4], n == 0 ? 0 : out[i]);
        }
    }
}

// The fit's constant term, or NaN where there is no weight.
__device__ Real fit(const Real (&window)[SPREAD_Y][MOMENTS], const Real (&weights)[SPREAD_Y]) {
    Real moments[MOMENTS], coefficients[TERMS];
    UNROLL for (int i = 0; i < MOMENTS; i++) {
        moments[i] = SPREAD_Y == 1 ? window[0][i] : fused(weights[0], window[0][i], (Real)0);
        UNROLL for (int n = 1; n < SPREAD_Y; n++) moments[i] = fused(weights[n], window[n][i], moments[i]);
    }
    solve(moments, (Real)LEAST_PIVOT, (Real)SOLID_WEIGHT, coefficients);
    return moments[0] >= (Real)LEAST_WEIGHT ? coefficients[0] : (Real)__int_as_float(0x7fc00000);
}

// Each thread walks down `length` rows of one column, with the nodes around it in registers.
extern "C" __global__ void __launch_bounds__(THREADS)
regress_fit(Span rows, Span columns, int length, Plane<const Input> input, Plane<const Quad> nodes,
            const Form* whole_form, Robust* robust, Axis x, Axis y, Results results) {
    const Run run(columns, rows, length);
    if (run.places.size() == 0) return;
    const int column = run.line, x_cell = x.cell(column), first_cell = y.cell(run.places.start);
    const FormColumn form(*whole_form, column);
    const double scale = whole_form->scale, unscale = whole_form->unscale;
    const double not_a_number = __longlong_as_double(0x7ff8000000000000ll);
    const bool weighted = ROBUST && results.pass > 0, last = results.has_mean || results.has_residual;
    const float inverse_limit = weighted ? robust->inverse_limit : 0;

    Real x_weights[SPREAD_X], window[SPREAD_Y][MOMENTS] = {};
    x.weights(x.phase(column, x_cell), x_weights);
    int row = run.places.start, phase = y.phase(row, first_cell);
    u32 moved = 0;
    Input next = input.at(row, column);
    for (int node = first_cell; row < run.places.end; node++) {
        UNROLL for (int n = 1; n < SPREAD_Y; n++) {
            UNROLL for (int i = 0; i < MOMENTS; i++) window[n - 1][i] = window[n][i];
        }
        interpolate(&nodes.at(node, x_cell), x.nodes, x_weights, window[SPREAD_Y - 1]);
        if (node < first_cell + SPREAD_Y - 1) continue;

        for (; phase < y.step && row < run.places.end; phase += TICKS, row++) {
            const double z = convert<f64>(next);
            if (row + 1 < run.places.end) next = input.at(row + 1, column);
            const float before = weighted ? results.residuals.at(row, column) : 0;
            Real y_weights[SPREAD_Y];
            y.weights(phase, y_weights);
            const Real local = fit(window, y_weights);

            // A measured point with no weight around it keeps the residual that it had before.
            const bool measured = is_measured(z);
            const double base = form.at(row), left = z - base;
            double fitted = local * unscale;
            if (local != local && measured) fitted = left - before * unscale;
            const double residual = measured ? left - fitted : not_a_number;
            if (ROBUST && !last) {
                const float scaled = residual * scale;
                results.residuals.at(row, column) = scaled;
                moved += fabsf(scaled - before) * inverse_limit > (float)LEAST_MOVE;
            }
            if (results.has_residual) results.residual.at(row, column) = convert<Output>(residual);
            if (results.has_mean)
                results.mean.at(row, column) = convert<Output>(measured || results.fill ? base + fitted : not_a_number);
        }
        phase -= y.step;
    }
    if (ROBUST && moved > 0) atomicAdd(&robust->moved, (u64)moved);
}
