// For kernels whose threads walk down columns of pixels. The host also defines SPREAD_Y, the nodes that a pixel
// touches along y (8 or 1), and SHARED_SPLINES, whether the splines along y are few enough for shared memory.
#pragma once
#include "regress.cuh"

// A thread's run of `length` places down one line of the data, with neighbouring threads on
// neighbouring lines. The run of a thread with no work is empty.
struct Run {
    int line;
    Span places;
    __device__ Run(const Slice& slice, int length) {
        const Span lines = slice.columns, all = slice.rows;
        const u32 thread = blockIdx.x * blockDim.x + threadIdx.x;
        const i64 start = all.start + (i64)(thread / lines.size()) * length;
        line = lines.start + thread % lines.size();
        places.start = start < all.end ? (int)start : all.end;
        places.end = start + length < all.end ? (int)(start + length) : all.end;
    }
};

// The splines along y, by their addresses. A thread reads one for each row, and from global memory would wait for
// each in turn. So the whole block copies them to the start of its shared memory.
struct RowSplines {
#if SHARED_SPLINES
    typedef u32 Address;
    __device__ RowSplines(const Axis& y) : first(__cvta_generic_to_shared(shared_memory())) {
        for (int phase = threadIdx.x; phase < y.step; phase += blockDim.x) at(of_phase(phase)) = y.splines[phase];
        __syncthreads();
    }
    __device__ static Spline& at(Address address) { return *(Spline*)__cvta_shared_to_generic(address); }
#else
    typedef u64 Address;
    __device__ RowSplines(const Axis& y) : first(__cvta_generic_to_global(y.splines)) {}
    __device__ static Spline& at(Address address) { return *(Spline*)__cvta_global_to_generic(address); }
#endif
    static constexpr int ROW_BYTES = TICKS * sizeof(Spline);
    Address first;
    __device__ Address of_phase(int phase) const { return first + phase * (Address)sizeof(Spline); }
};
