// The stand-in cuBLAS. It has the same binary interface whether the program was built with our header or NVIDIA's.
#pragma once

#include "../fallback/cublas_api.h"
#include "channel.h"

struct cublasContext {
    cudaStream_t stream;
    cublasPointerMode_t pointer_mode;
    cublasMath_t math;
    int device;
    cublasContext* next;
};

namespace warpwright {

// What `Code` adds to a status of cuBLAS.
constexpr u32 kBlasCodes = 0x10000;

// Unlike the runtime's calls, these leave nothing for cudaGetLastError.
template <typename Request>
cublasStatus_t blas_request(const char* api, Request request) {
    const u32 code = exchange(api, Request::kKind, {&request, sizeof request}, {});
    end_call(cudaSuccess);
    return code >= kBlasCodes ? (cublasStatus_t)(code - kBlasCodes) : code ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

inline cublasStatus_t blas_refuse(const char* api, cublasStatus_t status, const char* reason) {
    return blas_request(api, Refuse{.code = kBlasCodes + status, .reason = text_at(reason)});
}

// Fails the call unless the handle is live.
cublasStatus_t check_handle(const char* api, cublasHandle_t handle);

}  // namespace warpwright
