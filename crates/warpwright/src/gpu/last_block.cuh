// Lets the last block of a launch finish what the others began.
#pragma once
#include "pixel.cuh"

// Whether every other block has come here. What their first threads stored, or saw across a barrier, can then
// be read. `finished` is a `Queue::counter`, which the last block sets back to zero.
INLINE bool is_last_block(u32* finished) {
    const u32 others = gridDim.x * gridDim.y * gridDim.z - 1;
    bool last = false;
    if (threadIdx.x == 0) {
#if __CUDA_ARCH__ >= 700
        u32 before;
        asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;" : "=r"(before) : "l"(finished), "r"(others) : "memory");
        last = before == others;
#else
        __threadfence();
        last = atomicInc(finished, others) == others;
        __threadfence();
#endif
    }
    return __syncthreads_or(last);
}
