// Streams and events.
#include "channel.h"

using namespace warpwright;

namespace {

cudaError_t create_stream(const char* api, cudaStream_t* result, unsigned flags) {
    return fetch(result, api, CreateStream{.is_blocking = !(flags & cudaStreamNonBlocking)});
}

}  // namespace

cudaError_t cudaDeviceSynchronize() { return request(__func__, SynchronizeDevice{}); }

cudaError_t cudaStreamCreate(cudaStream_t* result) { return create_stream(__func__, result, cudaStreamDefault); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* result, unsigned flags) {
    return create_stream(__func__, result, flags);
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* result, unsigned flags, int) {
    return create_stream(__func__, result, flags);
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return request(__func__, DestroyStream{stream}); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return request(__func__, SynchronizeStream{stream}); }
cudaError_t cudaStreamQuery(cudaStream_t stream) { return request(__func__, QueryStream{stream}); }
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    return request(__func__, StreamWaitEvent{.stream = stream, .event = event, .is_external = flags == cudaEventWaitExternal});
}
cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* result) {
    bool is_blocking = false;
    const cudaError_t error = request(__func__, IsBlocking{stream}, &is_blocking);
    return store_result(result, __func__, error, is_blocking ? cudaStreamDefault : cudaStreamNonBlocking);
}
cudaError_t cudaStreamGetPriority(cudaStream_t, int* result) { return answer(result, __func__, 0); }
cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* result) { return fetch(result, __func__, CardOfStream{stream}); }
cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* result) {
    return answer(result, __func__, stream ?: cudaStreamLegacy);
}
cudaError_t cudaStreamSetAttribute(cudaStream_t, cudaStreamAttrID, const cudaStreamAttrValue*) {
    return status(__func__);
}
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
    for (int* priority : {least, greatest})
        if (priority) *priority = 0;
    return status(__func__);
}

cudaError_t cudaEventCreate(cudaEvent_t* result) { return fetch(result, __func__, CreateEvent{.has_timing = true}); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* result, unsigned flags) {
    return fetch(result, __func__, CreateEvent{.has_timing = !(flags & cudaEventDisableTiming)});
}
cudaError_t cudaEventDestroy(cudaEvent_t event) { return request(__func__, DestroyEvent{event}); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return request(__func__, RecordEvent{.event = event, .stream = stream});
}
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
    return request(__func__, RecordEvent{.event = event, .stream = stream, .is_external = flags == cudaEventRecordExternal});
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return request(__func__, SynchronizeEvent{event}); }
cudaError_t cudaEventQuery(cudaEvent_t event) { return request(__func__, QueryEvent{event}); }
cudaError_t cudaEventElapsedTime(float* result, cudaEvent_t start, cudaEvent_t end) {
    return fetch(result, __func__, ElapsedMilliseconds{.start = start, .end = end});
}
