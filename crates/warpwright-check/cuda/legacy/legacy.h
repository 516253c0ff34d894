// What CUDA has dropped, for code from old tutorials. Included before every source of a program that needs it.
#pragma once

#include <cuda_runtime.h>

#if CUDART_VERSION >= 13000
#define cudaThreadSynchronize cudaDeviceSynchronize
#define cudaThreadExit cudaDeviceReset
#define cudaThreadSetLimit cudaDeviceSetLimit
#define cudaThreadGetLimit cudaDeviceGetLimit
#define cudaThreadSetCacheConfig cudaDeviceSetCacheConfig

// Dropped fields of cudaDeviceProp borrow the names of fields that no old program knows.
#define clockRate deviceNumaId
#define memoryClockRate hostNumaId
#define deviceOverlap ipcEventSupported
#define kernelExecTimeoutEnabled mpsEnabled
#define computeMode deviceNumaConfig

static inline cudaError_t warpwrightOldProperties(struct cudaDeviceProp* p, int device) {
    return cudaGetDeviceProperties(p, device) ?: cudaDeviceGetAttribute(&p->clockRate, cudaDevAttrClockRate, device)
        ?: cudaDeviceGetAttribute(&p->memoryClockRate, cudaDevAttrMemoryClockRate, device)
        ?: cudaDeviceGetAttribute(&p->deviceOverlap, cudaDevAttrGpuOverlap, device)
        ?: cudaDeviceGetAttribute(&p->kernelExecTimeoutEnabled, cudaDevAttrKernelExecTimeout, device);
}
#define cudaGetDeviceProperties warpwrightOldProperties

#ifdef __cplusplus
inline cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t size, int device, cudaStream_t stream = 0) {
    return cudaMemPrefetchAsync(pointer, size, cudaMemLocation{cudaMemLocationTypeDevice, device}, 0, stream);
}
inline cudaError_t cudaMemAdvise(const void* pointer, size_t size, cudaMemoryAdvise advice, int device) {
    return cudaMemAdvise(pointer, size, advice, cudaMemLocation{cudaMemLocationTypeDevice, device});
}
#endif
#endif

// Warp functions without a mask acted on whichever lanes were running.
#ifdef __CUDA_ARCH__
#define __shfl(...) __shfl_sync(__activemask(), __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(__activemask(), __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(__activemask(), __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(__activemask(), __VA_ARGS__)
#define __ballot(vote) __ballot_sync(__activemask(), vote)
#define __any(vote) __any_sync(__activemask(), vote)
#define __all(vote) __all_sync(__activemask(), vote)
#endif
