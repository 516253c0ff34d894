// Allocations, and copies and fills of linear memory.
#include "memory.h"

namespace warpwright {
namespace {

cudaError_t allocate_into(void** result, const char* api, Storage storage, size_t size) {
    if (result) *result = nullptr;
    return fetch(result, api, Allocate{.storage = storage, .bytes = size});
}

cudaError_t allocate_pitched(const char* api, void** result, size_t* pitch, size_t width, size_t rows) {
    if (!pitch) return refuse(api, cudaErrorInvalidValue, "the pointer for the pitch is null");
    *pitch = (width + 511) / 512 * 512;
    return allocate_into(result, api, Storage::Device, saturating_product(*pitch, rows));
}

Extent extent_of(cudaExtent size) { return {.width = size.width, .rows = size.height, .slices = size.depth}; }

cudaError_t fill(const char* api, Side to, int value, cudaExtent size, Queue queue) {
    return request(api, FillMemory{.to = to, .size = extent_of(size), .value = value, .queue = queue});
}

// A device of -1 is the host.
cudaError_t advise(const char* api, const void* start, size_t size, int device, Queue queue) {
    if (const cudaError_t error = device > 0 ? request(api, DescribeCard{.device = device}) : cudaSuccess) return error;
    return request(api, Advise{.address = start, .bytes = size, .queue = queue});
}

}  // namespace

cudaError_t copy(const char* api, Side to, Side from, cudaExtent size, cudaMemcpyKind kind, Queue queue) {
    const Direction direction = (unsigned)kind <= cudaMemcpyDefault ? (Direction)kind : Direction::Invalid;
    return request(api, CopyMemory{.to = to, .from = from, .size = extent_of(size), .direction = direction, .queue = queue});
}

cudaError_t copy_bytes(const char* api, const void* to, const void* from, size_t size, cudaMemcpyKind kind,
                       Queue queue) {
    return copy(api, {to, size}, {from, size}, {size, 1, 1}, kind, queue);
}

cudaError_t copy_symbol(const char* api, bool to_symbol, const void* symbol, const void* other, size_t size,
                        size_t offset, cudaMemcpyKind kind, Queue queue) {
    const cudaMemcpyKind crossing = to_symbol ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
    if (kind != crossing && kind != cudaMemcpyDeviceToDevice && kind != cudaMemcpyDefault)
        return refuse(api, cudaErrorInvalidMemcpyDirection, "its direction treats the symbol as host memory");
    Variable variable;
    if (const cudaError_t error = request(api, FindVariable{symbol}, &variable)) return error;
    const char* address = (const char*)variable.address + offset;
    return copy_bytes(api, to_symbol ? address : other, to_symbol ? other : address, size, kind, queue);
}

}  // namespace warpwright

using namespace warpwright;

cudaError_t cudaMalloc(void** result, size_t size) { return allocate_into(result, __func__, Storage::Device, size); }
cudaError_t cudaMallocManaged(void** result, size_t size, unsigned) {
    return allocate_into(result, __func__, Storage::Managed, size);
}
cudaError_t cudaMallocHost(void** result, size_t size) { return allocate_into(result, __func__, Storage::Pinned, size); }
cudaError_t cudaHostAlloc(void** result, size_t size, unsigned) {
    return allocate_into(result, __func__, Storage::Pinned, size);
}
cudaError_t cudaMallocPitch(void** result, size_t* pitch, size_t width, size_t height) {
    return allocate_pitched(__func__, result, pitch, width, height);
}
cudaError_t cudaMalloc3D(cudaPitchedPtr* result, cudaExtent size) {
    *result = {nullptr, 0, size.width, size.height};
    return allocate_pitched(__func__, &result->ptr, &result->pitch, size.width,
                            saturating_product(size.height, size.depth));
}

cudaError_t cudaFree(void* pointer) { return request(__func__, Free{.storage = Storage::Device, .address = pointer}); }
cudaError_t cudaFreeHost(void* pointer) {
    return request(__func__, Free{.storage = Storage::Pinned, .address = pointer});
}

cudaError_t cudaHostRegister(void* pointer, size_t size, unsigned) {
    return request(__func__, Register{.address = pointer, .bytes = size});
}
cudaError_t cudaHostUnregister(void* pointer) { return request(__func__, Unregister{pointer}); }
cudaError_t cudaHostGetDevicePointer(void** result, void* host, unsigned) {
    return fetch(result, __func__, DevicePointer{host});
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* result, const void* pointer) {
    *result = {};
    if (const cudaError_t error = fetch(&result->type, __func__, TypeOfMemory{pointer})) return error;
    if (result->type != cudaMemoryTypeDevice) result->hostPointer = (void*)pointer;
    if (result->type == cudaMemoryTypeUnregistered) return result->device = cudaInvalidDeviceId, cudaSuccess;
    result->devicePointer = (void*)pointer;
    return fetch(&result->device, __func__, CardOfMemory{pointer});
}

cudaError_t cudaGetSymbolAddress(void** result, const void* symbol) {
    Variable variable = {};
    const cudaError_t error = request(__func__, FindVariable{symbol}, &variable);
    return store_result(result, __func__, error, variable.address);
}
cudaError_t cudaGetSymbolSize(size_t* result, const void* symbol) {
    Variable variable = {};
    const cudaError_t error = request(__func__, FindVariable{symbol}, &variable);
    return store_result(result, __func__, error, variable.bytes);
}

#if CUDART_VERSION >= 13000
static int device_of(cudaMemLocation place) { return place.type == cudaMemLocationTypeDevice ? place.id : -1; }

cudaError_t cudaMemPrefetchAsync(const void* start, size_t size, cudaMemLocation to, unsigned, cudaStream_t stream) {
    return advise(__func__, start, size, device_of(to), on(stream));
}
cudaError_t cudaMemAdvise(const void* start, size_t size, cudaMemoryAdvise advice, cudaMemLocation place) {
    const bool needs_place = advice != cudaMemAdviseSetReadMostly && advice != cudaMemAdviseUnsetReadMostly;
    return advise(__func__, start, size, needs_place ? device_of(place) : 0, kBlocking);
}
#else
cudaError_t cudaMemPrefetchAsync(const void* start, size_t size, int device, cudaStream_t stream) {
    return advise(__func__, start, size, device, on(stream));
}
cudaError_t cudaMemAdvise(const void* start, size_t size, cudaMemoryAdvise, int) {
    return advise(__func__, start, size, 0, kBlocking);
}
#endif
cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* start, size_t size, unsigned) {
    return advise(__func__, start, size ? size : 1, 0, on(stream));  // a size of 0 means the whole buffer
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
    return copy_bytes(__func__, to, from, size, kind, kBlocking);
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind, cudaStream_t stream) {
    return copy_bytes(__func__, to, from, size, kind, on(stream));
}
cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                         size_t height, cudaMemcpyKind kind) {
    return copy(__func__, {to, to_pitch}, {from, from_pitch}, {width, height, 1}, kind, kBlocking);
}
cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
    return copy(__func__, {to, to_pitch}, {from, from_pitch}, {width, height, 1}, kind, on(stream));
}
cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t size, size_t offset,
                               cudaMemcpyKind kind) {
    return copy_symbol(__func__, true, symbol, from, size, offset, kind, kBlocking);
}
cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
    return copy_symbol(__func__, true, symbol, from, size, offset, kind, on(stream));
}
cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind) {
    return copy_symbol(__func__, false, symbol, to, size, offset, kind, kBlocking);
}
cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t size, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
    return copy_symbol(__func__, false, symbol, to, size, offset, kind, on(stream));
}

cudaError_t cudaMemset(void* to, int value, size_t size) {
    return fill(__func__, {to, size}, value, {size, 1, 1}, kBlocking);
}
cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t stream) {
    return fill(__func__, {to, size}, value, {size, 1, 1}, on(stream));
}
cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
    return fill(__func__, {to, pitch, height}, value, {width, height, 1}, kBlocking);
}
cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream) {
    return fill(__func__, {to, pitch, height}, value, {width, height, 1}, on(stream));
}
cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent size) {
    return fill(__func__, {to.ptr, to.pitch, to.ysize}, value, size, kBlocking);
}
cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent size, cudaStream_t stream) {
    return fill(__func__, {to.ptr, to.pitch, to.ysize}, value, size, on(stream));
}
