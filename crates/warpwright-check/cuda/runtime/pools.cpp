// Stream-ordered allocation, and its pools.
#include "channel.h"

using namespace warpwright;

namespace {

cudaError_t allocate_async(const char* api, void** result, size_t size, cudaStream_t stream, cudaMemPool_t pool) {
    if (result) *result = nullptr;
    return fetch(result, api, AllocateAsync{.bytes = size, .stream = stream, .pool = pool});
}

cudaError_t check_attribute(const char* api, cudaMemPoolAttr attribute, const void* value) {
    if (value && attribute >= cudaMemPoolReuseFollowEventDependencies && attribute <= cudaMemPoolAttrUsedMemHigh)
        return cudaSuccess;
    return refuse(api, cudaErrorInvalidValue, "it needs a cudaMemPoolAttr, and a pointer to its value");
}

// The others have 64 bits.
bool is_int(cudaMemPoolAttr attribute) { return attribute < cudaMemPoolAttrReleaseThreshold; }

}  // namespace

cudaError_t cudaMallocAsync(void** result, size_t size, cudaStream_t stream) {
    return allocate_async(__func__, result, size, stream, nullptr);
}
cudaError_t cudaMallocFromPoolAsync(void** result, size_t size, cudaMemPool_t pool, cudaStream_t stream) {
    if (!pool) return refuse(__func__, cudaErrorInvalidValue, "the pool is null");
    return allocate_async(__func__, result, size, stream, pool);
}
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
    return request(__func__, FreeAsync{.address = pointer, .stream = stream});
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* result, int device) {
    return fetch(result, __func__, PoolOfCard{.device = device, .is_default = true});
}
cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* result, int device) {
    return fetch(result, __func__, PoolOfCard{.device = device});
}
cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool) {
    return request(__func__, ChoosePool{.device = device, .pool = pool});
}
cudaError_t cudaMemPoolCreate(cudaMemPool_t* result, const cudaMemPoolProps* properties) {
#if CUDART_VERSION >= 13000
    if (properties->allocType == cudaMemAllocationTypeManaged)
        return fetch(result, __func__, CreatePool{current_device, Storage::Managed});
#endif
    if (properties->location.type == cudaMemLocationTypeInvalid)
        return refuse(__func__, cudaErrorInvalidValue, "the pool's properties give no location");
    if (properties->location.type != cudaMemLocationTypeDevice)
        return fetch(result, __func__, CreatePool{current_device, Storage::Pinned});
    return fetch(result, __func__, CreatePool{properties->location.id});
}
cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) { return request(__func__, DestroyPool{pool}); }
// A pool keeps no memory that has been freed.
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t) { return request(__func__, GetPoolAttribute{.pool = pool}); }

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
    if (const cudaError_t error = check_attribute(__func__, attribute, value)) return error;
    const u64 wide = is_int(attribute) ? *(int*)value : *(u64*)value;
    return request(__func__, SetPoolAttribute{.pool = pool, .attribute = (PoolAttribute)(attribute - 1), .value = wide});
}
cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* result) {
    if (const cudaError_t error = check_attribute(__func__, attribute, result)) return error;
    const GetPoolAttribute question = {.pool = pool, .attribute = (PoolAttribute)(attribute - 1)};
    return is_int(attribute) ? fetch((int*)result, __func__, question) : fetch((u64*)result, __func__, question);
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const cudaMemAccessDesc* list, size_t count) {
    for (const cudaMemAccessDesc* access = list; access < list + count; ++access) {
        if (access->flags == cudaMemAccessFlagsProtRead) return unsupported("a pool that is only for reading");
        const SetPoolOpen change = {.pool = pool, .device = access->location.id, .is_open = access->flags != 0};
        if (const cudaError_t error = request(__func__, change)) return error;
    }
    return cudaSuccess;
}
cudaError_t cudaMemPoolGetAccess(cudaMemAccessFlags* result, cudaMemPool_t pool, cudaMemLocation* place) {
    bool is_open = false;
    const cudaError_t error = request(__func__, IsPoolOpen{.pool = pool, .device = place->id}, &is_open);
    return store_result(result, __func__, error, is_open ? cudaMemAccessFlagsProtReadWrite : cudaMemAccessFlagsProtNone);
}
