// Streams and events. Work runs when it is queued; the checker tracks what a GPU could have left unordered.
#include "channel.h"

#include <string.h>

using namespace warpwright;

cudaError_t cudaDeviceSynchronize() { return request(__func__, "sync_device").status; }

cudaError_t cudaStreamCreate(cudaStream_t* result) { return fetch(result, __func__, "new_stream"); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* result, unsigned flags) {
    return fetch(result, __func__, "new_stream", {flags & cudaStreamNonBlocking});
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* result, unsigned flags, int) {
    return fetch(result, __func__, "new_stream", {flags & cudaStreamNonBlocking});
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return request(__func__, "drop_stream", {stream}).status; }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return request(__func__, "sync_stream", {stream}).status; }
cudaError_t cudaStreamQuery(cudaStream_t stream) { return request(__func__, "sync_stream", {stream}).status; }
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    return request(__func__, "wait_event", {stream, event}).status;
}
cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* result) {
    return fetch(result, __func__, "stream_flags", {stream});
}
cudaError_t cudaStreamGetPriority(cudaStream_t, int* result) { return answer(result, __func__, 0); }
cudaError_t cudaStreamGetDevice(cudaStream_t, int* result) { return answer(result, __func__, 0); }
cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* result) {
    return answer(result, __func__, cudaStreamCaptureStatusNone);
}
cudaError_t cudaStreamSetAttribute(cudaStream_t, cudaStreamAttrID, const cudaStreamAttrValue*) {
    return status(__func__);
}
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
    for (int* priority : {least, greatest})
        if (priority) *priority = 0;
    return status(__func__);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
    const cudaError_t error = request(__func__, "sync_stream", {stream}).status;
    if (error == cudaSuccess) function(data);
    return error;
}
cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned) {
    const cudaError_t error = request(__func__, "sync_stream", {stream}).status;
    callback(stream, error, data);
    return error;
}

cudaError_t cudaEventCreate(cudaEvent_t* result) { return fetch(result, __func__, "new_event"); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* result, unsigned flags) {
    return fetch(result, __func__, "new_event", {flags & cudaEventDisableTiming});
}
cudaError_t cudaEventDestroy(cudaEvent_t event) { return request(__func__, "drop_event", {event}).status; }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return request(__func__, "record_event", {event, stream}).status;
}
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) {
    return request(__func__, "record_event", {event, stream}).status;
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return request(__func__, "sync_event", {event}).status; }
cudaError_t cudaEventQuery(cudaEvent_t event) { return request(__func__, "sync_event", {event}).status; }
cudaError_t cudaEventElapsedTime(float* result, cudaEvent_t start, cudaEvent_t end) {
    uint32_t bits;
    const cudaError_t error = fetch(&bits, __func__, "elapsed", {start, end});
    if (error == cudaSuccess) memcpy(result, &bits, sizeof bits);
    return error;
}
