// The heights that a robust filter admits, as in fences.rs.
#include "regress.cuh"

__device__ int probed_place(u32 probe, u32 step, int size) { return (u64)(probe * step) * size >> 32; }

// Admits only what also lies within so many `ranges` of `part`.
__device__ Fences narrowed(Fences fences, Fences part, double ranges) {
    const double margin = ranges * (part.high - part.low);
    return {fmax(fences.low, part.low - margin), fmin(fences.high, part.high + margin)};
}

// A block for each surface, with a thread for each sample.
extern "C" __global__ void __launch_bounds__(SAMPLES)
regress_fences(Slice slice, Planes<const Input> inputs, int height, int width, Form* forms) {
    await_earlier_launches();
    const Surface surface = slice.surface();
    const Plane<const Input> input = inputs.of(surface);
    __shared__ double samples[SAMPLES], sorted[SAMPLES];
    // A sample that finds only holes sorts last.
    double own = __longlong_as_double(0x7ff0000000000000ll);
    bool found = false;
    for (u32 probe = threadIdx.x; probe < SAMPLES * PROBES && !found; probe += SAMPLES) {
        const Input z = input.at(probed_place(probe, ROW_STEP, height), probed_place(probe, COLUMN_STEP, width));
        found = is_measured(z);
        if (found) own = convert<f64>(z);
    }
    samples[threadIdx.x] = own;
    __syncthreads();

    int rank = 0, count = 0;
    for (int i = 0; i < SAMPLES; i++) {
        rank += samples[i] < own || (samples[i] == own && i < threadIdx.x);
        count += samples[i] <= LARGEST_DOUBLE;
    }
    sorted[rank] = own;
    __syncthreads();
    if (threadIdx.x != 0) return;

    Fences fences = {-LARGEST_DOUBLE, LARGEST_DOUBLE};
    if (count >= FEWEST_SAMPLES) {
        const int tail = count / SAMPLES_PER_TAIL, quarter = count / 4;
        fences = narrowed(fences, {sorted[tail], sorted[count - 1 - tail]}, BULK_RANGES);
        const Fences middle = {sorted[quarter], sorted[count - 1 - quarter]};
        if (middle.low < middle.high) fences = narrowed(fences, middle, MIDDLE_RANGES);
    }
    forms[surface.number].fences = fences;
}

// For a surface that stays on the host, which has set its fences there.
extern "C" __global__ void regress_given_fences(Fences fences, Form* form) {
    await_earlier_launches();
    form->fences = fences;
}
