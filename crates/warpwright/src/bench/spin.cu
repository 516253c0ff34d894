// Keeps the stream busy while the host enqueues the calls to be timed.
#include "pixel.cuh"

INLINE u64 now() {
    u64 nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
}

extern "C" __global__ void spin(u64 nanoseconds) {
    for (const u64 start = now(); now() - start < nanoseconds;) {}
}
