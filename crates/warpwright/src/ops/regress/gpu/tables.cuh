// An axis's tables. They are not copied from the host, since that could wait.
#pragma once
#include "regress.cuh"

// The taps of each power from offset 0 on, with zeros beyond the radius.
struct HalfTaps { Real at[MAX_RADIUS + 1][POWERS]; };

// Needs a `thread` for each phase, and for each of the TAP_ROW offsets.
__device__ void write_tables(const Axis& axis, const HalfTaps& half, int thread) {
    if (thread < TAP_ROW) {
        const int offset = thread - axis.radius;
        UNROLL for (int k = 0; k < POWERS; k++) {
            const Real tap = offset <= axis.radius ? half.at[abs(offset)][k] : 0;
            axis.taps->of_power[k][thread / 4].v[thread % 4] = k % 2 && offset < 0 ? -tap : tap;
        }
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
