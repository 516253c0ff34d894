// Stream-ordered allocation. Every pool draws on the card's memory, and keeps none that has been freed.
#include "channel.h"

using namespace warpwright;

namespace {

const cudaMemPool_t kOnlyPool = (cudaMemPool_t)1;
uint64_t release_threshold;

cudaError_t allocate_async(const char* api, void** result, size_t size, cudaStream_t stream) {
    if (result) *result = nullptr;
    return fetch(result, api, AllocateAsync{.bytes = size, .stream = stream});
}

}  // namespace

cudaError_t cudaMallocAsync(void** result, size_t size, cudaStream_t stream) {
    return allocate_async(__func__, result, size, stream);
}
cudaError_t cudaMallocFromPoolAsync(void** result, size_t size, cudaMemPool_t, cudaStream_t stream) {
    return allocate_async(__func__, result, size, stream);
}
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
    return request(__func__, FreeAsync{.address = pointer, .stream = stream});
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* result, int) { return answer(result, __func__, kOnlyPool); }
cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* result, int) { return answer(result, __func__, kOnlyPool); }
cudaError_t cudaDeviceSetMemPool(int, cudaMemPool_t) { return status(__func__); }
cudaError_t cudaMemPoolCreate(cudaMemPool_t* result, const cudaMemPoolProps* properties) {
    if (properties->location.type != cudaMemLocationTypeDevice) return unsupported("a pool of host memory");
    return answer(result, __func__, kOnlyPool);
}
cudaError_t cudaMemPoolDestroy(cudaMemPool_t) { return status(__func__); }
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t, size_t) { return status(__func__); }

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr attribute, void* value) {
    if (attribute == cudaMemPoolAttrReleaseThreshold) release_threshold = *(uint64_t*)value;
    return status(__func__);
}
cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t, cudaMemPoolAttr attribute, void* result) {
    if (attribute != cudaMemPoolAttrReleaseThreshold) return unsupported("this attribute of a memory pool");
    return answer((uint64_t*)result, __func__, release_threshold);
}
