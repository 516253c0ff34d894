// From a pixel's moments to its results. The host also defines MEAN and RESIDUAL (the results to write), OUTPUT,
// FILL and WEIGHTED (every pass but the first). A pass with no results updates the scaled residuals from which
// the next pass takes its weights.
#pragma once
#include "regress.cuh"

typedef OUTPUT Output;
constexpr bool HANDS_OVER = !MEAN && !RESIDUAL;

__device__ double not_a_number() { return __longlong_as_double(0x7ff8000000000000ll); }

__device__ bool has_weight(const Real (&moments)[MOMENTS]) { return moments[0] >= (Real)LEAST_WEIGHT; }

// The scaled height above the form.
__device__ Real fitted_height(const Real (&moments)[MOMENTS]) {
    Real coefficients[TERMS];
    solve(moments, (Real)LEAST_PIVOT, (Real)SOLID_WEIGHT, coefficients);
    return coefficients[0];
}

// What a pass needs at the pixels. `pass` counts from 0.
struct Targets {
    Planes<const Input> input;
    Planes<Output> means, residuals;
    Planes<float> scaled;
    const Form* forms;
    Robust* robusts;
    i64 pass;
    __device__ bool can_skip(Surface surface) const { return HANDS_OVER && robusts[surface.number].settled; }
};

// As in cpu/robust.rs.
struct Changes {
    u32 moved, largest_fit;

    __device__ void merge_warp() {
        UNROLL for (int distance = 16; distance > 0; distance /= 2) {
            moved += __shfl_xor_sync(~0u, moved, distance);
            largest_fit = max(largest_fit, __shfl_xor_sync(~0u, largest_fit, distance));
        }
    }

    __device__ void add_to(Robust* robust) const {
        if (HANDS_OVER && WEIGHTED && moved > 0) atomicAdd(&robust->moved, (u64)moved);
        if (HANDS_OVER) atomicMax(&robust->largest_fit, largest_fit);
    }
};

// A pixel's height, and the scaled residual that the pass before left it.
struct Point {
    Input height;
    float before;
};

// Writes the results down one column.
struct ResultColumn {
    Walk<const Input> heights;
    Walk<Output> means, residuals;
    Walk<float> scaled;
    FormColumn form;
    double scale, unscale;
    Fences fences;
    bool closing;
    float inverse_limit, least_move;

    __device__ ResultColumn(const Targets& targets, Surface surface, int row, int column)
        : heights(targets.input.of(surface).walk(row, column)),
          means(targets.means.of(surface).walk(row, column)),
          residuals(targets.residuals.of(surface).walk(row, column)),
          scaled(targets.scaled.scratch_of(surface).walk(row, column)),
          form(targets.forms[surface.number], row, column),
          scale(targets.forms[surface.number].scale),
          unscale(targets.forms[surface.number].unscale),
          fences(fences_of(targets.forms + surface.number)),
          closing(WEIGHTED && targets.pass >= FREE_PASSES),
          inverse_limit(WEIGHTED ? targets.robusts[surface.number].inverse_limit : 0),
          least_move(WEIGHTED ? targets.robusts[surface.number].least_move : 0) {}

    // So many `rows` below the next to be finished.
    __device__ Point point(int rows) const { return {heights[rows], WEIGHTED ? scaled[rows] : 0}; }

    __device__ void prefetch_point(int rows) const {
        prefetch(&heights[rows]);
        if (WEIGHTED) prefetch(&scaled[rows]);
    }

    // Takes a `fitted_height`, which counts only if the point `fits`, and moves on to the next row.
    __device__ void finish(Point point, bool fits, Real fit, Changes& changes) {
        const bool measured = is_measured(point.height);
        const float before = point.before;
        // The first pass leaves NaN at the points that it did not admit, which frees the fences' registers.
        const bool admitted = WEIGHTED ? !isnan(before) : fences.admit(point.height);
        // With no weight around it, an admitted point keeps the residual that it had before, and a wild
        // one is measured from the form.
        const double base = form.next(), above = convert<f64>(point.height) - base;
        const double unfitted = !ROBUST ? above : admitted ? above - before * unscale : 0;
        const double fitted = fits ? fit * unscale : unfitted;
        const double residual = (HANDS_OVER ? admitted : measured) ? above - fitted : not_a_number();
        if (MEAN) *means = convert<Output>(measured || (FILL && fits) ? base + fitted : not_a_number());
        if (RESIDUAL) *residuals = convert<Output>(residual);
        if (HANDS_OVER) {
            // Limits::hand_over of cpu/robust.rs.
            float after = residual * scale;
            if (closing && fabsf(after) < fabsf(before)) after = before;
            *scaled = after;
            const bool had_weight = fabsf(before) * inverse_limit < 1;
            changes.moved += fabsf(after - before) > least_move && (had_weight || !closing);
            if (had_weight && admitted && fits)
                changes.largest_fit = max(changes.largest_fit, __float_as_uint(fabsf((float)fit)));
        }
        heights.next();
        means.next();
        residuals.next();
        scaled.next();
    }
};
