// Tabulates the weights of a FILTER along both axes, exactly as `Curve` in `axis.rs` does.
#include "resize_axis.cuh"

enum Filter { Linear, Cubic, Lanczos };

struct Curve {
    Axis table;
    f64 ratio, support, narrowing;
    i32 first_output, inputs, skipped, taps;
};

INLINE f64 sinc(f64 x) {
    constexpr f64 PI = 3.141592653589793;
    constexpr int TERMS = 10;
    const i32 half_turns = i32(x + 0.5);
    const f64 rest = x - half_turns, square = (rest * PI) * (rest * PI);
    f64 series = 1.0;
#pragma unroll
    for (int term = TERMS; term >= 1; --term) series = 1.0 - square * (1.0 / (2 * term * (2 * term + 1))) * series;
    return half_turns == 0 ? series : series * (half_turns % 2 == 0 ? rest : -rest) / x;
}

INLINE f64 curve_at(f64 x) {
    if (FILTER == Linear && x < 1.0) return 1.0 - x;
    if (FILTER == Cubic && x < 1.0) return (1.5 * x - 2.5) * x * x + 1.0;
    if (FILTER == Cubic && x < 2.0) return (((x - 5.0) * x + 8.0) * x - 4.0) * -0.5;
    if (FILTER == Lanczos && x < 3.0) return sinc(x) * sinc(x / 3.0);
    return 0.0;
}

// Each output has `sharers` neighbouring lanes, a power of two, and each axis has a row of the grid.
extern "C" __global__ void resize_weights(Curve along_y, Curve along_x, u32 sharers) {
    await_earlier_launches();
    const Curve curve = blockIdx.y == 0 ? along_y : along_x;
    const u32 outputs_in_block = blockDim.x / sharers, lane = threadIdx.x % sharers;
    if (blockIdx.x * outputs_in_block >= curve.table.outputs) return;
    const i32 output = blockIdx.x * outputs_in_block + threadIdx.x / sharers;
    const f64 centre = (f64(curve.first_output + output) + 0.5) * curve.ratio;
    const i32 first = i32(max(centre - curve.support + 0.5, 0.0));
    const i32 count = min(i32(min(centre + curve.support + 0.5, f64(curve.inputs))) - first, curve.taps);
    const auto weight_of = [&](i32 tap) { return curve_at(abs((f64(first + tap) - centre + 0.5) * curve.narrowing)); };

    // Every lane adds all the weights up, in their order.
    f64 total = 0.0;
    for (i32 done = 0; done < curve.taps; done += sharers) {
        const f64 weight = done + i32(lane) < count ? weight_of(done + lane) : 0.0;
#pragma unroll 4
        for (u32 other = 0; other < sharers; ++other) total += __shfl_sync(~0u, weight, other, sharers);
    }
    if (output >= curve.table.outputs) return;
    if (lane == 0) curve.table.windows[output] = {first - curve.skipped, count};
    for (i32 tap = lane; tap < count; tap += sharers) {
        f64 weight = weight_of(tap) / total;
        if constexpr (same_type<SUM, i32>) weight = weight * (1 << FRACTION_BITS) + (weight < 0.0 ? -0.5 : 0.5);
        curve.table.weights[tap * curve.table.outputs + output] = SUM(weight);
    }
}
