// Each thread takes COUNT neighbouring values through a volume's planes, from IN through HELD to OUT. With RELAY_WARPS
// over one, so many threads share the sum of one value.
#include "extreme.cuh"
#include "relay.cuh"

enum Op { MAX_OP, MIN_OP, MEAN_OP, SUM_OP };

// Planes that are loaded before any is used, so that their latencies overlap.
constexpr int AHEAD = COUNT * sizeof(IN) > 4 ? 8 : 32;

typedef Pack<IN, COUNT> Values;

INLINE void take_in(Pack<HELD, COUNT>& held, const Values& values) {
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
        const HELD value = convert<HELD>(values[i]);
        if constexpr (OP == MAX_OP || OP == MIN_OP) held[i] = extreme<OP == MAX_OP>(held[i], value);
        else held[i] += value;
    }
}

// The IEEE quotient, from one inverse for all of a thread's values. A quotient by a count is at least 2^-32 ulp from a
// tie, and one correction comes far closer. Only sums of f64 could overflow or underflow on the way.
INLINE f64 mean_of(f64 sum, f64 count) {
    if constexpr (same_type<IN, f64>) return sum / count;
    const f64 inverse = 1 / count, estimate = sum * inverse, rest = fma(-estimate, count, sum);
    // The rest is NaN for an infinity, and would take a zero's sign away.
    return fabs(rest) > 0 ? fma(rest, inverse, estimate) : estimate;
}

// Each volume gives `parts` images of the output, from `part_depth` planes each or from those that are left.
// Without these bounds, the compiler saves registers by waiting for loads in turn.
extern "C" __global__ void __launch_bounds__(THREADS, RELAY_WARPS > 1 ? 4 : 8)
project(Image input, Image output, Region region, i32 interleaved, i32 planes, i32 whole_depth, i32 divisor, i32 parts,
        i32 part_depth) {
    await_earlier_launches();
    const i32 row = RELAY_WARPS > 1 ? blockIdx.y : blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= region.rows) return;
    // Threads past the row's end repeat its last values, and so stay for a relay's barriers.
    const i32 own = blockIdx.x * blockDim.x + threadIdx.x, pack = min(own, region.columns * interleaved / COUNT - 1);
    const i32 image = region.first_image + blockIdx.z / planes, plane = blockIdx.z % planes;
    const i32 y = region.first_row + row, x = region.first_column * interleaved + pack * COUNT;
    const i32 skipped = image % parts * part_depth, depth = min(part_depth, whole_depth - skipped);
    const char* front = reinterpret_cast<const char*>(input.row<IN>(image / parts * whole_depth + skipped, plane, y) + x);
    const auto load = [&](i32 z) { return *reinterpret_cast<const Values*>(front + z * input.image_pitch); };

    Pack<HELD, COUNT> held;
    const Values first = load(0);
#pragma unroll
    for (int i = 0; i < COUNT; ++i) held[i] = convert<HELD>(first[i]);

    if constexpr (RELAY_WARPS > 1) {
        held[0] = relay(held[0], reinterpret_cast<const IN*>(front + input.image_pitch), input.image_pitch, depth - 1,
                        [](IN value) { return convert<HELD>(value); }, [](HELD a, HELD b) { return a + b; });
    } else {
        i32 z = 1;
#pragma unroll 1
        for (; z + AHEAD <= depth; z += AHEAD) {
            Values loaded[AHEAD];
#pragma unroll
            for (int i = 0; i < AHEAD; ++i) loaded[i] = load(z + i);
#pragma unroll
            for (int i = 0; i < AHEAD; ++i) take_in(held, loaded[i]);
        }
#pragma unroll 4
        for (; z < depth; ++z) take_in(held, load(z));
    }
    if (own != pack || (RELAY_WARPS > 1 && threadIdx.y > 0)) return;

    Pack<OUT, COUNT> result;
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
        if constexpr (OP == MEAN_OP) result[i] = convert<OUT>(mean_of(held[i], divisor));
        else result[i] = convert<OUT>(held[i]);
    }
    *reinterpret_cast<Pack<OUT, COUNT>*>(output.row<OUT>(image, plane, y) + x) = result;
}
