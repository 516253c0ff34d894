// What the program may ask about the driver and its cards, and the texts of errors.
#include <stdio.h>
#include <string.h>

#include "driver.h"

namespace warpwright {
namespace {

// Frameworks hand PTX only to a driver that is as new as their compiler, which may be newer than this toolkit.
constexpr int kDriverVersion = 13090;

struct ResultText {
    CUresult code;
    const char *name, *text;
};

// Those without a text have that of the runtime's error with the same number.
#define RESULT(code, ...) {code, #code, __VA_ARGS__}
const ResultText kResults[] = {
    RESULT(CUDA_SUCCESS),
    RESULT(CUDA_ERROR_INVALID_VALUE),
    RESULT(CUDA_ERROR_OUT_OF_MEMORY),
    RESULT(CUDA_ERROR_NOT_INITIALIZED),
    RESULT(CUDA_ERROR_DEINITIALIZED, "driver shutting down"),
    RESULT(CUDA_ERROR_NO_DEVICE),
    RESULT(CUDA_ERROR_INVALID_DEVICE),
    RESULT(CUDA_ERROR_INVALID_IMAGE, "device kernel image is invalid"),
    RESULT(CUDA_ERROR_INVALID_CONTEXT, "invalid device context"),
    RESULT(CUDA_ERROR_INVALID_PTX, "a PTX JIT compilation failed"),
    RESULT(CUDA_ERROR_FILE_NOT_FOUND, "file not found"),
    RESULT(CUDA_ERROR_INVALID_HANDLE),
    RESULT(CUDA_ERROR_ILLEGAL_STATE),
    RESULT(CUDA_ERROR_NOT_FOUND, "named symbol not found"),
    RESULT(CUDA_ERROR_NOT_READY),
    RESULT(CUDA_ERROR_ILLEGAL_ADDRESS),
    RESULT(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES),
    RESULT(CUDA_ERROR_LAUNCH_TIMEOUT),
    RESULT(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED),
    RESULT(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED),
    RESULT(CUDA_ERROR_CONTEXT_IS_DESTROYED, "context is destroyed"),
    RESULT(CUDA_ERROR_ASSERT),
    RESULT(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED),
    RESULT(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED),
    RESULT(CUDA_ERROR_MISALIGNED_ADDRESS),
    RESULT(CUDA_ERROR_LAUNCH_FAILED),
    RESULT(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE),
    RESULT(CUDA_ERROR_NOT_PERMITTED),
    RESULT(CUDA_ERROR_NOT_SUPPORTED),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_MERGE),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_UNJOINED),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_ISOLATION),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD),
    RESULT(CUDA_ERROR_CAPTURED_EVENT),
    RESULT(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE),
    RESULT(CUDA_ERROR_UNKNOWN),
};
#undef RESULT

const ResultText* find_result(CUresult code) {
    for (const ResultText& result : kResults)
        if (result.code == code) return &result;
    return nullptr;
}

// Stores what `read` takes from a card's properties.
template <typename Read>
cudaError_t read_properties(CUdevice device, Read read) {
    cudaDeviceProp properties;
    const cudaError_t error = cudaGetDeviceProperties(&properties, device);
    if (error == cudaSuccess) read(properties);
    return error;
}

}  // namespace
}  // namespace warpwright

using namespace warpwright;

extern "C" {

CUresult cuGetErrorName(CUresult code, const char** result) {
    const ResultText* known = find_result(code);
    *result = known ? known->name : nullptr;
    return known ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuGetErrorString(CUresult code, const char** result) {
    const ResultText* known = find_result(code);
    *result = known ? known->text ?: cudaGetErrorString((cudaError_t)code) : nullptr;
    return known ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// It does not start CUDA, so a program may still fork.
CUresult cuDriverGetVersion(int* result) {
    const int version = CUDA_VERSION > kDriverVersion ? CUDA_VERSION : kDriverVersion;
    return DRIVER_CALL(cudaSuccess, store_result(result, __func__, cudaSuccess, version));
}

// The tables are NVIDIA's secret. Its own runtime needs them, so this is how a program that was built outside shows.
CUresult cuGetExportTable(const void** result, const CUuuid*) {
    offer(result, nullptr);
    tell(AskExportTable{}, __func__);
    return CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int* result) { return AFTER_INIT(cudaGetDeviceCount(result)); }
CUresult cuDeviceGet(CUdevice* result, int ordinal) {
    return AFTER_INIT(read_properties(ordinal, [](cudaDeviceProp&) {}) ?: give(result, ordinal));
}
CUresult cuDeviceGetAttribute(int* result, CUdevice_attribute attribute, CUdevice device) {
    return AFTER_INIT(cudaDeviceGetAttribute(result, (cudaDeviceAttr)attribute, device));
}
CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice device) {
    return AFTER_INIT(read_properties(device, [&](cudaDeviceProp& card) { *major = card.major, *minor = card.minor; }));
}
CUresult cuDeviceGetName(char* result, int size, CUdevice device) {
    return AFTER_INIT(read_properties(device, [&](cudaDeviceProp& card) { snprintf(result, size, "%s", card.name); }));
}
CUresult cuDeviceTotalMem_v2(size_t* result, CUdevice device) {
    return AFTER_INIT(read_properties(device, [&](cudaDeviceProp& card) { *result = card.totalGlobalMem; }));
}
CUresult cuDeviceGetUuid_v2(CUuuid* result, CUdevice device) {
    return AFTER_INIT(read_properties(device, [&](cudaDeviceProp&) {
        *result = {"warpwright"};
        result->bytes[sizeof result->bytes - 1] = device;
    }));
}
CUresult cuDeviceGetPCIBusId(char* result, int size, CUdevice device) {
    return AFTER_INIT(cudaDeviceGetPCIBusId(result, size, device));
}
CUresult cuDeviceCanAccessPeer(int* result, CUdevice device, CUdevice peer) {
    return AFTER_INIT(cudaDeviceCanAccessPeer(result, device, peer));
}
CUresult cuDeviceGetP2PAttribute(int* result, CUdevice_P2PAttribute attribute, CUdevice device, CUdevice peer) {
    return AFTER_INIT(cudaDeviceGetP2PAttribute(result, (cudaDeviceP2PAttr)attribute, device, peer));
}

ALSO_AS(cuDeviceGetUuid, cuDeviceGetUuid_v2);

}
