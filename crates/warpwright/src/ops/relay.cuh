// Long runs of values that must be taken in order, where there are too few runs to keep memory busy with a thread for
// each. A block is 32 by RELAY_WARPS threads, and has a run for each lane. Its warps take turns: one takes in a leg of
// the runs, while the loads of the others' legs are in flight.
#pragma once
#include "pixel.cuh"

constexpr int LEG = 64;

// Combines into `held` the `count` values that lie `step_bytes` apart, each as `hold` converts it. The whole block
// calls it, and every warp gets the result.
template <class Held, class Value, class Hold, class Combine>
INLINE Held relay(Held held, const Value* first, i64 step_bytes, i32 count, Hold hold, Combine combine) {
    __shared__ Held batons[32];
    const auto at = [&](i64 index) { return reinterpret_cast<const char*>(first) + index * step_bytes; };
    const i32 legs = count / LEG;
    Value loaded[LEG];
    const auto load = [&](i32 leg) {
        if (leg >= legs) return;
        const char* address = at(leg * LEG);
#pragma unroll
        for (int i = 0; i < LEG; ++i, address += step_bytes) loaded[i] = *reinterpret_cast<const Value*>(address);
    };
    load(threadIdx.y);
#pragma unroll 1
    for (i32 leg = 0; leg < legs; ++leg) {
        const bool is_own = leg % RELAY_WARPS == threadIdx.y;
        if (is_own) {
            if (leg > 0) held = batons[threadIdx.x];
#pragma unroll
            for (int i = 0; i < LEG; ++i) held = combine(held, hold(loaded[i]));
            batons[threadIdx.x] = held;
        }
        __syncthreads();  // the batons are handed on
        if (is_own) load(leg + RELAY_WARPS);
    }
    if (legs > 0) held = batons[threadIdx.x];
#pragma unroll 8
    for (i32 i = legs * LEG; i < count; ++i) held = combine(held, hold(*reinterpret_cast<const Value*>(at(i))));
    return held;
}
