// Streams and events.
#include "driver.h"

namespace warpwright {
namespace {

cudaError_t give_context_of(CUstream stream, CUcontext* result) {
    int device;
    if (const cudaError_t error = cudaStreamGetDevice(stream, &device)) return error;
    return give(result, device_of(current_context()) == device ? current_context() : primary_context(device));
}

}  // namespace
}  // namespace warpwright

using namespace warpwright;

extern "C" {

CUresult cuStreamCreate(CUstream* result, unsigned flags) { return IN_CONTEXT(cudaStreamCreateWithFlags(result, flags)); }
CUresult cuStreamCreateWithPriority(CUstream* result, unsigned flags, int priority) {
    return IN_CONTEXT(cudaStreamCreateWithPriority(result, flags, priority));
}
CUresult cuStreamDestroy_v2(CUstream stream) { return AFTER_INIT(cudaStreamDestroy(stream)); }
CUresult cuStreamSynchronize(CUstream stream) { return ON_STREAM(stream, cudaStreamSynchronize(stream)); }
CUresult cuStreamQuery(CUstream stream) { return ON_STREAM(stream, cudaStreamQuery(stream)); }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    return ON_STREAM(stream, cudaStreamWaitEvent(stream, event, flags));
}
CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void* data, unsigned flags) {
    return ON_STREAM(stream, cudaStreamAddCallback(stream, (cudaStreamCallback_t)callback, data, flags));
}
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
    return ON_STREAM(stream, cudaLaunchHostFunc(stream, function, data));
}

CUresult cuStreamGetFlags(CUstream stream, unsigned* result) { return ON_STREAM(stream, cudaStreamGetFlags(stream, result)); }
CUresult cuStreamGetPriority(CUstream stream, int* result) { return ON_STREAM(stream, cudaStreamGetPriority(stream, result)); }
CUresult cuStreamGetDevice(CUstream stream, CUdevice* result) { return ON_STREAM(stream, cudaStreamGetDevice(stream, result)); }
CUresult cuStreamGetId(CUstream stream, unsigned long long* result) {
    return ON_STREAM(stream, give(result, stream ?: CU_STREAM_LEGACY));
}
CUresult cuStreamGetCtx(CUstream stream, CUcontext* result) { return ON_STREAM(stream, give_context_of(stream, result)); }
#if CUDA_VERSION >= 12050
CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext* result, CUgreenCtx* green) {
    offer(green, nullptr);
    return ON_STREAM(stream, give_context_of(stream, result));
}
CUresult cuStreamGetGreenCtx(CUstream stream, CUgreenCtx* result) { return ON_STREAM(stream, give(result, nullptr)); }
#endif
CUresult cuStreamSetAttribute(CUstream stream, CUstreamAttrID, const CUstreamAttrValue*) {
    return ON_STREAM(stream, succeed());
}

CUresult cuEventCreate(CUevent* result, unsigned flags) { return IN_CONTEXT(cudaEventCreateWithFlags(result, flags)); }
CUresult cuEventDestroy_v2(CUevent event) { return AFTER_INIT(cudaEventDestroy(event)); }
CUresult cuEventRecord(CUevent event, CUstream stream) { return ON_STREAM(stream, cudaEventRecord(event, stream)); }
CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
    return ON_STREAM(stream, cudaEventRecordWithFlags(event, stream, flags));
}
CUresult cuEventSynchronize(CUevent event) { return AFTER_INIT(cudaEventSynchronize(event)); }
CUresult cuEventQuery(CUevent event) { return AFTER_INIT(cudaEventQuery(event)); }
CUresult cuEventElapsedTime_v2(float* result, CUevent start, CUevent end) {
    return AFTER_INIT(cudaEventElapsedTime(result, start, end));
}

ALSO_AS(cuStreamDestroy, cuStreamDestroy_v2);
ALSO_AS(cuEventDestroy, cuEventDestroy_v2);
ALSO_AS(cuEventElapsedTime, cuEventElapsedTime_v2);

}
