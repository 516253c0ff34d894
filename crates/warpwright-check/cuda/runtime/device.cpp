// What the program may ask about its devices, and the texts of errors.
#include "channel.h"

#include <stdio.h>
#include <string.h>

using namespace warpwright;

namespace {

cudaError_t describe(const char* api, int device, Card* card, char* name = nullptr) {
    return request(api, DescribeCard{.device = device, .name = name}, card);
}

DeviceLimit limit_of(cudaLimit limit) {
    return (unsigned)limit <= cudaLimitMallocHeapSize ? (DeviceLimit)limit : DeviceLimit::Other;
}

// Zero for every feature that is absent, as from a driver.
long attribute_of(const Card& card, cudaDeviceAttr attribute) {
    constexpr long kBusBits = 256;
    switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: return card.major;
    case cudaDevAttrComputeCapabilityMinor: return card.minor;
    case cudaDevAttrMultiProcessorCount: return card.multiprocessors;
    case cudaDevAttrClockRate: return card.kilohertz;
    case cudaDevAttrGlobalMemoryBusWidth: return kBusBits;
    case cudaDevAttrMemoryClockRate: return card.bytes_per_second / (2 * kBusBits / 8) / 1000;
    case cudaDevAttrL2CacheSize: return card.l2_size;
    case cudaDevAttrMaxThreadsPerBlock:
    case cudaDevAttrMaxBlockDimX:
    case cudaDevAttrMaxBlockDimY: return card.threads_per_block;
    case cudaDevAttrMaxBlockDimZ: return 64;
    case cudaDevAttrMaxGridDimX: return card.grid.x;
    case cudaDevAttrMaxGridDimY: return card.grid.y;
    case cudaDevAttrMaxGridDimZ: return card.grid.z;
    case cudaDevAttrMaxSharedMemoryPerBlock: return card.shared_per_block;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return card.shared_opt_in;
    case cudaDevAttrReservedSharedMemoryPerBlock: return card.shared_reserved;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return card.shared_per_multiprocessor;
    case cudaDevAttrMaxRegistersPerBlock:
    case cudaDevAttrMaxRegistersPerMultiprocessor: return card.registers;
    case cudaDevAttrMaxThreadsPerMultiProcessor: return card.threads_per_multiprocessor;
    case cudaDevAttrMaxBlocksPerMultiprocessor: return card.blocks_per_multiprocessor;
    case cudaDevAttrKernelExecTimeout: return card.has_watchdog;
    case cudaDevAttrWarpSize:
    case cudaDevAttrTexturePitchAlignment: return 32;
    case cudaDevAttrTextureAlignment:
    case cudaDevAttrSurfaceAlignment: return 512;
    case cudaDevAttrMaxPitch: return INT32_MAX;
    case cudaDevAttrMaxTexture1DLinearWidth: return 1 << 27;
    case cudaDevAttrMaxTexture2DLinearPitch: return (1 << 20) - 32;
    case cudaDevAttrTotalConstantMemory:
    case cudaDevAttrMaxTexture1DWidth:
    case cudaDevAttrMaxTexture2DWidth:
    case cudaDevAttrMaxTexture2DHeight: return 65536;
    case cudaDevAttrMaxTexture2DLinearWidth:
    case cudaDevAttrMaxTexture2DLinearHeight: return 65000;
    case cudaDevAttrMaxTexture3DWidth:
    case cudaDevAttrMaxTexture3DHeight:
    case cudaDevAttrMaxTexture3DDepth: return 4096;
    case cudaDevAttrGpuOverlap:
    case cudaDevAttrAsyncEngineCount:
    case cudaDevAttrConcurrentKernels:
    case cudaDevAttrCanMapHostMemory:
    case cudaDevAttrHostRegisterSupported:
    case cudaDevAttrUnifiedAddressing:
    case cudaDevAttrManagedMemory:
    case cudaDevAttrConcurrentManagedAccess:
    case cudaDevAttrCooperativeLaunch:
#if CUDART_VERSION >= 13000
    case cudaDevAttrHostMemoryPoolsSupported:
#endif
    case cudaDevAttrMemoryPoolsSupported: return 1;
    default: return 0;
    }
}

struct ErrorText {
    cudaError_t code;
    const char *name, *text;
};

// The errors that this runtime can return, and those that programs return on its behalf.
#define ERROR(code, text) {code, #code, text}
const ErrorText kErrors[] = {
    ERROR(cudaSuccess, "no error"),
    ERROR(cudaErrorInvalidValue, "invalid argument"),
    ERROR(cudaErrorMemoryAllocation, "out of memory"),
    ERROR(cudaErrorInitializationError, "initialization error"),
    ERROR(cudaErrorInvalidConfiguration, "invalid configuration argument"),
    ERROR(cudaErrorInvalidPitchValue, "invalid pitch argument"),
    ERROR(cudaErrorInvalidSymbol, "invalid device symbol"),
    ERROR(cudaErrorInvalidDevicePointer, "invalid device pointer"),
    ERROR(cudaErrorInvalidChannelDescriptor, "invalid channel descriptor"),
    ERROR(cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"),
    ERROR(cudaErrorInvalidFilterSetting, "linear filtering not supported for non-float type"),
    ERROR(cudaErrorInvalidNormSetting, "read as normalized float not supported for data type"),
    ERROR(cudaErrorInvalidDeviceFunction, "invalid device function"),
    ERROR(cudaErrorNoDevice, "no CUDA-capable device is detected"),
    ERROR(cudaErrorInvalidDevice, "invalid device ordinal"),
    ERROR(cudaErrorInvalidResourceHandle, "invalid resource handle"),
    ERROR(cudaErrorNotReady, "device not ready"),
    ERROR(cudaErrorIllegalAddress, "an illegal memory access was encountered"),
    ERROR(cudaErrorLaunchOutOfResources, "too many resources requested for launch"),
    ERROR(cudaErrorLaunchTimeout, "the launch timed out and was terminated"),
    ERROR(cudaErrorAssert, "device-side assert triggered"),
    ERROR(cudaErrorHostMemoryAlreadyRegistered, "part or all of the requested memory range is already mapped"),
    ERROR(cudaErrorHostMemoryNotRegistered, "pointer does not correspond to a registered memory region"),
    ERROR(cudaErrorMisalignedAddress, "misaligned address"),
    ERROR(cudaErrorLaunchFailure, "unspecified launch failure"),
    ERROR(cudaErrorCooperativeLaunchTooLarge, "too many blocks in cooperative launch"),
    ERROR(cudaErrorNotPermitted, "operation not permitted"),
    ERROR(cudaErrorNotSupported, "operation not supported"),
    ERROR(cudaErrorPeerAccessUnsupported, "peer access is not supported between these two devices"),
    ERROR(cudaErrorIllegalState, "the operation cannot be performed in the present state"),
    ERROR(cudaErrorPeerAccessAlreadyEnabled, "peer access is already enabled"),
    ERROR(cudaErrorPeerAccessNotEnabled, "peer access has not been enabled"),
    ERROR(cudaErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing"),
    ERROR(cudaErrorStreamCaptureInvalidated, "operation failed due to a previous error during capture"),
    ERROR(cudaErrorStreamCaptureMerge, "operation would result in a merge of separate capture sequences"),
    ERROR(cudaErrorStreamCaptureUnmatched, "capture was not ended in the same stream as it began"),
    ERROR(cudaErrorStreamCaptureUnjoined, "capturing stream has unjoined work"),
    ERROR(cudaErrorStreamCaptureIsolation, "dependency created on uncaptured work in another stream"),
    ERROR(cudaErrorStreamCaptureImplicit, "operation would make the legacy stream depend on a capturing blocking stream"),
    ERROR(cudaErrorCapturedEvent, "operation not permitted on an event last recorded in a capturing stream"),
    ERROR(cudaErrorStreamCaptureWrongThread, "attempt to terminate a thread-local capture sequence from another thread"),
    ERROR(cudaErrorGraphExecUpdateFailure, "the graph update was not performed because it included changes which violated constraints specific to instantiated graph update"),
    ERROR(cudaErrorUnknown, "unknown error"),
};
#undef ERROR

ErrorText text_of(cudaError_t code) {
    for (const ErrorText& error : kErrors)
        if (error.code == code) return error;
    return {code, "unrecognized error code", "unrecognized error code"};
}

unsigned device_flags;

}  // namespace

const char* cudaGetErrorName(cudaError_t code) { return text_of(code).name; }
const char* cudaGetErrorString(cudaError_t code) { return text_of(code).text; }

cudaError_t cudaDeviceGetAttribute(int* result, cudaDeviceAttr attribute, int device) {
    Card card;
    if (const cudaError_t error = describe(__func__, device, &card)) return error;
    *result = attribute == cudaDevAttrPciBusId ? device : attribute_of(card, attribute);
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* p, int device) {
    Card card;
    char name[sizeof p->name];
    if (const cudaError_t error = describe(__func__, device, &card, name)) return error;
    *p = {};
    strcpy(p->name, name);
    p->totalGlobalMem = card.memory;
    p->pciBusID = p->uuid.bytes[0] = device;
#define SET(field, attribute) p->field = attribute_of(card, cudaDevAttr##attribute)
    SET(major, ComputeCapabilityMajor), SET(minor, ComputeCapabilityMinor);
    SET(multiProcessorCount, MultiProcessorCount), SET(warpSize, WarpSize);
    SET(memoryBusWidth, GlobalMemoryBusWidth), SET(l2CacheSize, L2CacheSize);
    SET(maxThreadsPerBlock, MaxThreadsPerBlock), SET(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor);
    SET(maxThreadsDim[0], MaxBlockDimX), SET(maxThreadsDim[1], MaxBlockDimY), SET(maxThreadsDim[2], MaxBlockDimZ);
    SET(maxGridSize[0], MaxGridDimX), SET(maxGridSize[1], MaxGridDimY), SET(maxGridSize[2], MaxGridDimZ);
    SET(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor);
    SET(sharedMemPerBlock, MaxSharedMemoryPerBlock), SET(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin);
    SET(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor), SET(totalConstMem, TotalConstantMemory);
    SET(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock);
    SET(regsPerBlock, MaxRegistersPerBlock), SET(regsPerMultiprocessor, MaxRegistersPerMultiprocessor);
    SET(memPitch, MaxPitch), SET(surfaceAlignment, SurfaceAlignment);
    SET(textureAlignment, TextureAlignment), SET(texturePitchAlignment, TexturePitchAlignment);
    SET(maxTexture1D, MaxTexture1DWidth);
    SET(maxTexture2D[0], MaxTexture2DWidth), SET(maxTexture2D[1], MaxTexture2DHeight);
    SET(maxTexture2DLinear[0], MaxTexture2DLinearWidth), SET(maxTexture2DLinear[1], MaxTexture2DLinearHeight);
    SET(maxTexture2DLinear[2], MaxTexture2DLinearPitch), SET(maxTexture3D[0], MaxTexture3DWidth);
    SET(maxTexture3D[1], MaxTexture3DHeight), SET(maxTexture3D[2], MaxTexture3DDepth);
    SET(asyncEngineCount, AsyncEngineCount), SET(concurrentKernels, ConcurrentKernels);
    SET(canMapHostMemory, CanMapHostMemory), SET(hostRegisterSupported, HostRegisterSupported);
    SET(unifiedAddressing, UnifiedAddressing), SET(managedMemory, ManagedMemory);
    SET(concurrentManagedAccess, ConcurrentManagedAccess), SET(cooperativeLaunch, CooperativeLaunch);
    SET(memoryPoolsSupported, MemoryPoolsSupported);
#if CUDART_VERSION < 13000
    SET(clockRate, ClockRate), SET(memoryClockRate, MemoryClockRate);
    SET(deviceOverlap, GpuOverlap), SET(kernelExecTimeoutEnabled, KernelExecTimeout);
#endif
#undef SET
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    const cudaError_t error = describe(__func__, device, nullptr);
    if (error == cudaSuccess) current_device = device;
    return error;
}
cudaError_t cudaInitDevice(int device, unsigned, unsigned) { return describe(__func__, device, nullptr); }
cudaError_t cudaGetDevice(int* result) { return answer(result, __func__, current_device); }
cudaError_t cudaGetDeviceCount(int* result) {
    Card card = {};
    const cudaError_t error = describe(__func__, 0, &card);
    return store_result(result, __func__, error, card.count);
}
cudaError_t cudaChooseDevice(int* result, const cudaDeviceProp*) { return answer(result, __func__, 0); }
cudaError_t cudaDeviceReset() { return request(__func__, Reset{}); }

// These two do not start CUDA, so a program may still fork.
cudaError_t cudaDriverGetVersion(int* result) { return store_result(result, __func__, cudaSuccess, CUDART_VERSION); }
cudaError_t cudaRuntimeGetVersion(int* result) { return store_result(result, __func__, cudaSuccess, CUDART_VERSION); }

cudaError_t cudaDeviceGetPCIBusId(char* result, int size, int device) {
    snprintf(result, size, "0000:%02x:00.0", device);
    return describe(__func__, device, nullptr);
}

cudaError_t cudaMemGetInfo(size_t* available, size_t* total) {
    Card card;
    if (const cudaError_t error = describe(__func__, 0, &card)) return error;
    if (total) *total = card.memory;
    return available ? fetch(available, __func__, FreeMemory{}) : cudaSuccess;
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
    device_flags = flags;
    return status(__func__);
}
cudaError_t cudaGetDeviceFlags(unsigned* result) { return answer(result, __func__, device_flags); }

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
    return request(__func__, SetLimit{.limit = limit_of(limit), .value = value});
}
cudaError_t cudaDeviceGetLimit(size_t* result, cudaLimit limit) {
    return fetch(result, __func__, GetLimit{limit_of(limit)});
}

// Tuning and profiling change no result.
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return status(__func__); }
cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache* result) { return answer(result, __func__, cudaFuncCachePreferNone); }
cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig) { return status(__func__); }
cudaError_t cudaCtxResetPersistingL2Cache() { return status(__func__); }
extern "C" cudaError_t cudaProfilerStart() { return status(__func__); }
extern "C" cudaError_t cudaProfilerStop() { return status(__func__); }
