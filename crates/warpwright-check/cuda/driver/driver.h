// The driver API, as a front on the runtime's functions. Their handles and most of their enumerations are the same.
#pragma once

#include <cuda.h>

#include "../runtime/channel.h"

namespace warpwright {

// Each fails the present call unless the program is that far.
cudaError_t require_init();
cudaError_t require_context();
// A stream that the program has created knows its own context.
inline cudaError_t require_context_of(CUstream stream) {
    return stream > CU_STREAM_PER_THREAD ? require_init() : require_context();
}

CUcontext current_context();
CUcontext primary_context(CUdevice device);
CUdevice device_of(CUcontext context);

// A pointer to each argument of a launch, whichever way the program has given them.
struct Arguments {
    void** pointers;
    void** own_pointers = nullptr;

    ~Arguments() { delete[] own_pointers; }
    cudaError_t unpack(CUfunction function, void** extra);
};

// The runtime's codes from 9 to 99 are finer kinds of an invalid value. The rest have the same numbers.
inline CUresult result_of(int code) { return code >= 9 && code <= 99 ? CUDA_ERROR_INVALID_VALUE : (CUresult)code; }

// The body of a function of the driver: `call` is made under that function's name, if `requirement` is met.
#define DRIVER_CALL(requirement, call) (DriverCall(__func__), result_of((int)(requirement) ?: (int)(call)))
#define AFTER_INIT(call) DRIVER_CALL(require_init(), call)
#define IN_CONTEXT(call) DRIVER_CALL(require_context(), call)
#define ON_STREAM(stream, call) DRIVER_CALL(require_context_of(stream), call)

// Gives a function the name of an earlier version with the same parameters.
#define ALSO_AS(earlier, function) decltype(function) earlier##_alias __asm__(#earlier) __attribute__((alias(#function)))

// These stand for the runtime's `refuse`, `status` and `answer`, since the call's name is known.
inline cudaError_t fail(CUresult code, const char* reason) { return refuse("the call", (cudaError_t)code, reason); }
inline cudaError_t succeed() { return status("the call"); }
template <typename T, typename Value>
cudaError_t give(T* result, Value value) {
    return answer(result, "the call", value);
}
template <typename Request>
cudaError_t ask(Request question, typename Request::Answer* answer = nullptr) {
    return request("the call", question, answer);
}

// For a result that the caller need not ask for.
template <typename T, typename Value>
void offer(T* result, Value value) {
    if (result) *result = (T)value;
}

}  // namespace warpwright
