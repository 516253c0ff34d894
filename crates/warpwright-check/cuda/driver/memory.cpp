// Allocations, pools, and what the program may ask about a pointer.
#include "driver.h"

namespace warpwright {
namespace {

cudaError_t require_bytes(size_t size) {
    return size > 0 ? cudaSuccess : fail(CUDA_ERROR_INVALID_VALUE, "it asks for 0 bytes");
}

cudaError_t require_element_size(unsigned size) {
    const bool is_valid = size == 4 || size == 8 || size == 16;
    return is_valid ? cudaSuccess : fail(CUDA_ERROR_INVALID_VALUE, "the size of an element must be 4, 8 or 16");
}

cudaError_t give_address_range(CUdeviceptr* start, size_t* size, CUdeviceptr pointer) {
    Variable buffer;
    if (const cudaError_t error = ask(FindBuffer{(Address)pointer}, &buffer)) return error;
    if (!buffer.address) return (cudaError_t)CUDA_ERROR_NOT_FOUND;
    offer(start, buffer.address);
    offer(size, buffer.bytes);
    return cudaSuccess;
}

struct PointerFacts {
    cudaPointerAttributes attributes;
    Variable buffer;
};

cudaError_t describe_pointer(PointerFacts* facts, CUdeviceptr pointer) {
    return cudaPointerGetAttributes(&facts->attributes, (void*)pointer) ?: ask(FindBuffer{(Address)pointer}, &facts->buffer);
}

// For memory that CUDA does not know, each attribute is zero.
cudaError_t store_attribute(void* result, CUpointer_attribute attribute, const PointerFacts& facts) {
    const auto store = [&](auto value) { return *(decltype(value)*)result = value, cudaSuccess; };
    const cudaPointerAttributes& pointer = facts.attributes;
    const bool is_known = pointer.type != cudaMemoryTypeUnregistered;
    const CUcontext context = is_known ? current_context() : nullptr;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return store(!is_known || device_of(context) == pointer.device ? context : primary_context(pointer.device));
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return store(pointer.type == cudaMemoryTypeManaged ? CU_MEMORYTYPE_DEVICE : (CUmemorytype)pointer.type);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return store(pointer.devicePointer);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: return store(pointer.hostPointer);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return store((unsigned)(pointer.type == cudaMemoryTypeManaged));
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return store(pointer.device);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return store(facts.buffer.address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return store(facts.buffer.bytes);
    case CU_POINTER_ATTRIBUTE_MAPPED: return store(is_known);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE: return store(false);
    default: return unsupported("this attribute of a pointer");
    }
}

// Libraries ask this to learn whether a pointer is the device's, so a failure is no finding.
cudaError_t give_pointer_attribute(void* result, CUpointer_attribute attribute, CUdeviceptr pointer) {
    PointerFacts facts;
    if (const cudaError_t error = describe_pointer(&facts, pointer)) return error;
    const bool lacks_it = attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER && !facts.attributes.hostPointer;
    if (lacks_it || facts.attributes.type == cudaMemoryTypeUnregistered) return cudaErrorInvalidValue;
    return store_attribute(result, attribute, facts);
}

cudaError_t give_pointer_attributes(unsigned count, CUpointer_attribute* attributes, void** results, CUdeviceptr pointer) {
    PointerFacts facts;
    cudaError_t error = describe_pointer(&facts, pointer);
    for (unsigned i = 0; i < count && !error; ++i) error = store_attribute(results[i], attributes[i], facts);
    return error;
}

// A device of -1 is the host.
cudaError_t prefetch_to(CUdeviceptr start, size_t size, CUdevice device, CUstream stream) {
#if CUDART_VERSION >= 13000
    const cudaMemLocation place = {device < 0 ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, device};
    return cudaMemPrefetchAsync((void*)start, size, place, 0, stream);
#else
    return cudaMemPrefetchAsync((void*)start, size, device, stream);
#endif
}

CUdevice device_at(CUmemLocation place) { return place.type == CU_MEM_LOCATION_TYPE_DEVICE ? place.id : -1; }

#if CUDA_VERSION >= 13000
// Host memory and managed memory have one default pool each, wherever they are asked to lie.
cudaError_t give_pool(CUmemoryPool* result, CUmemLocation place, CUmemAllocationType type, bool is_default) {
    const bool is_managed = type == CU_MEM_ALLOCATION_TYPE_MANAGED;
    if (!is_managed && place.type == CU_MEM_LOCATION_TYPE_DEVICE)
        return ask(PoolOfCard{.device = place.id, .is_default = is_default}, (Handle*)result);
    static Handle pools[2];
    const CreatePool creation = {.storage = is_managed ? Storage::Managed : Storage::Pinned};
    return (pools[is_managed] ? cudaSuccess : ask(creation, &pools[is_managed])) ?: give(result, pools[is_managed]);
}
#endif

}  // namespace
}  // namespace warpwright

using namespace warpwright;

#undef cuMemAdvise
#undef cuMemPrefetchAsync

extern "C" {

CUresult cuMemGetInfo_v2(size_t* available, size_t* total) { return IN_CONTEXT(cudaMemGetInfo(available, total)); }
CUresult cuMemAlloc_v2(CUdeviceptr* result, size_t size) {
    return IN_CONTEXT(require_bytes(size) ?: cudaMalloc((void**)result, size));
}
CUresult cuMemAllocPitch_v2(CUdeviceptr* result, size_t* pitch, size_t width, size_t height, unsigned element) {
    return IN_CONTEXT(require_element_size(element) ?: cudaMallocPitch((void**)result, pitch, width, height));
}
CUresult cuMemAllocManaged(CUdeviceptr* result, size_t size, unsigned flags) {
    return IN_CONTEXT(require_bytes(size) ?: cudaMallocManaged((void**)result, size, flags));
}
CUresult cuMemAllocHost_v2(void** result, size_t size) { return IN_CONTEXT(cudaMallocHost(result, size)); }
CUresult cuMemHostAlloc(void** result, size_t size, unsigned flags) {
    return IN_CONTEXT(cudaHostAlloc(result, size, flags));
}
CUresult cuMemFree_v2(CUdeviceptr pointer) { return AFTER_INIT(cudaFree((void*)pointer)); }
CUresult cuMemFreeHost(void* pointer) { return AFTER_INIT(cudaFreeHost(pointer)); }

CUresult cuMemHostRegister_v2(void* start, size_t size, unsigned flags) {
    return IN_CONTEXT(cudaHostRegister(start, size, flags));
}
CUresult cuMemHostUnregister(void* start) { return AFTER_INIT(cudaHostUnregister(start)); }
CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr* result, void* host, unsigned flags) {
    return AFTER_INIT(cudaHostGetDevicePointer((void**)result, host, flags));
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr* start, size_t* size, CUdeviceptr pointer) {
    return AFTER_INIT(give_address_range(start, size, pointer));
}
CUresult cuPointerGetAttribute(void* result, CUpointer_attribute attribute, CUdeviceptr pointer) {
    return AFTER_INIT(give_pointer_attribute(result, attribute, pointer));
}
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** results, CUdeviceptr pointer) {
    return AFTER_INIT(give_pointer_attributes(count, attributes, results, pointer));
}

CUresult cuMemPrefetchAsync(CUdeviceptr start, size_t size, CUdevice device, CUstream stream) {
    return ON_STREAM(stream, prefetch_to(start, size, device, stream));
}
CUresult cuMemPrefetchAsync_v2(CUdeviceptr start, size_t size, CUmemLocation place, unsigned, CUstream stream) {
    return ON_STREAM(stream, prefetch_to(start, size, device_at(place), stream));
}
CUresult cuMemAdvise(CUdeviceptr start, size_t size, CUmem_advise, CUdevice) {
    return AFTER_INIT(ask(Advise{.address = (Address)start, .bytes = size}));
}
CUresult cuMemAdvise_v2(CUdeviceptr start, size_t size, CUmem_advise, CUmemLocation) {
    return AFTER_INIT(ask(Advise{.address = (Address)start, .bytes = size}));
}
CUresult cuStreamAttachMemAsync(CUstream stream, CUdeviceptr start, size_t size, unsigned flags) {
    return ON_STREAM(stream, cudaStreamAttachMemAsync(stream, (void*)start, size, flags));
}

CUresult cuMemAllocAsync(CUdeviceptr* result, size_t size, CUstream stream) {
    return ON_STREAM(stream, cudaMallocAsync((void**)result, size, stream));
}
CUresult cuMemAllocFromPoolAsync(CUdeviceptr* result, size_t size, CUmemoryPool pool, CUstream stream) {
    return ON_STREAM(stream, cudaMallocFromPoolAsync((void**)result, size, pool, stream));
}
CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream) {
    return ON_STREAM(stream, cudaFreeAsync((void*)pointer, stream));
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* result, CUdevice device) {
    return AFTER_INIT(cudaDeviceGetDefaultMemPool(result, device));
}
CUresult cuDeviceGetMemPool(CUmemoryPool* result, CUdevice device) {
    return AFTER_INIT(cudaDeviceGetMemPool(result, device));
}
CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) { return AFTER_INIT(cudaDeviceSetMemPool(device, pool)); }
CUresult cuMemPoolCreate(CUmemoryPool* result, const CUmemPoolProps* properties) {
    return AFTER_INIT(cudaMemPoolCreate(result, (const cudaMemPoolProps*)properties));
}
CUresult cuMemPoolDestroy(CUmemoryPool pool) { return AFTER_INIT(cudaMemPoolDestroy(pool)); }
CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t size) { return AFTER_INIT(cudaMemPoolTrimTo(pool, size)); }
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
    return AFTER_INIT(cudaMemPoolSetAttribute(pool, (cudaMemPoolAttr)attribute, value));
}
CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* result) {
    return AFTER_INIT(cudaMemPoolGetAttribute(pool, (cudaMemPoolAttr)attribute, result));
}
CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc* list, size_t count) {
    return AFTER_INIT(cudaMemPoolSetAccess(pool, (const cudaMemAccessDesc*)list, count));
}
CUresult cuMemPoolGetAccess(CUmemAccess_flags* result, CUmemoryPool pool, CUmemLocation* place) {
    return AFTER_INIT(cudaMemPoolGetAccess((cudaMemAccessFlags*)result, pool, (cudaMemLocation*)place));
}
#if CUDA_VERSION >= 13000
CUresult cuMemGetMemPool(CUmemoryPool* result, CUmemLocation* place, CUmemAllocationType type) {
    return AFTER_INIT(give_pool(result, *place, type, false));
}
CUresult cuMemGetDefaultMemPool(CUmemoryPool* result, CUmemLocation* place, CUmemAllocationType type) {
    return AFTER_INIT(give_pool(result, *place, type, true));
}
#endif

ALSO_AS(cuMemHostRegister, cuMemHostRegister_v2);

}
