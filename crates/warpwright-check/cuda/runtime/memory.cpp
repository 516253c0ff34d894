// Allocations, and copies and fills of linear memory.
#include "memory.h"

namespace warpwright {
namespace {

cudaError_t allocate_into(void** result, const char* api, MemoryKind kind, size_t size) {
    if (result) *result = nullptr;
    return fetch(result, api, "allocate", {kind, size});
}

cudaError_t allocate_pitched(const char* api, void** result, size_t* pitch, size_t width, size_t rows) {
    if (!pitch) return refuse(api, cudaErrorInvalidValue, "the pointer for the pitch is null");
    *pitch = (width + 511) / 512 * 512;
    return allocate_into(result, api, kDeviceMemory, saturating_product(*pitch, rows));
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
    char* address;
    if (const cudaError_t error = fetch(&address, api, "symbol", {symbol})) return error;
    address += offset;
    return copy_bytes(api, to_symbol ? address : other, to_symbol ? other : address, size, kind, queue);
}

cudaError_t fill(const char* api, Side to, int value, cudaExtent size, cudaStream_t stream) {
    return request(api, "fill", {to.base, to.pitch, to.rows, 0, size.width, size.height, size.depth, value, stream})
        .status;
}

}  // namespace

cudaError_t copy(const char* api, Side to, Side from, cudaExtent size, cudaMemcpyKind kind, Queue queue) {
    return request(api, "copy", {to.base, to.pitch, to.rows, to.x, from.base, from.pitch, from.rows, from.x,
                                 size.width, size.height, size.depth, kind, queue.stream, queue.is_async})
        .status;
}

}  // namespace warpwright

using namespace warpwright;

cudaError_t cudaMalloc(void** result, size_t size) { return allocate_into(result, __func__, kDeviceMemory, size); }
cudaError_t cudaMallocAsync(void** result, size_t size, cudaStream_t) {
    return allocate_into(result, __func__, kDeviceMemory, size);
}
cudaError_t cudaMallocManaged(void** result, size_t size, unsigned) {
    return allocate_into(result, __func__, kManagedMemory, size);
}
cudaError_t cudaMallocHost(void** result, size_t size) { return allocate_into(result, __func__, kPinnedMemory, size); }
cudaError_t cudaHostAlloc(void** result, size_t size, unsigned) {
    return allocate_into(result, __func__, kPinnedMemory, size);
}
cudaError_t cudaMallocPitch(void** result, size_t* pitch, size_t width, size_t height) {
    return allocate_pitched(__func__, result, pitch, width, height);
}
cudaError_t cudaMalloc3D(cudaPitchedPtr* result, cudaExtent size) {
    *result = {nullptr, 0, size.width, size.height};
    return allocate_pitched(__func__, &result->ptr, &result->pitch, size.width,
                            saturating_product(size.height, size.depth));
}

cudaError_t cudaFree(void* pointer) { return request(__func__, "free", {kDeviceMemory, pointer}).status; }
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
    return request(__func__, "free", {kDeviceMemory, pointer, true, stream}).status;
}
cudaError_t cudaFreeHost(void* pointer) { return request(__func__, "free", {kPinnedMemory, pointer}).status; }

cudaError_t cudaHostRegister(void* pointer, size_t size, unsigned) {
    return request(__func__, "pin", {pointer, size}).status;
}
cudaError_t cudaHostUnregister(void* pointer) { return request(__func__, "unpin", {pointer}).status; }
cudaError_t cudaHostGetDevicePointer(void** result, void* host, unsigned) {
    return fetch(result, __func__, "device_pointer", {host});
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* result, const void* pointer) {
    *result = {};
    if (const cudaError_t error = fetch(&result->type, __func__, "memory_type", {pointer})) return error;
    if (result->type != cudaMemoryTypeDevice) result->hostPointer = (void*)pointer;
    if (result->type == cudaMemoryTypeUnregistered) result->device = cudaInvalidDeviceId;
    else result->devicePointer = (void*)pointer;
    return cudaSuccess;
}

cudaError_t cudaGetSymbolAddress(void** result, const void* symbol) {
    return fetch(result, __func__, "symbol", {symbol});
}
cudaError_t cudaGetSymbolSize(size_t* result, const void* symbol) {
    return fetch(result, __func__, "symbol_size", {symbol});
}

// Hints about where managed memory should live change no result.
#if CUDART_VERSION >= 13000
using Place = cudaMemLocation;
cudaError_t cudaMemPrefetchAsync(const void*, size_t, Place, unsigned, cudaStream_t) { return status(__func__); }
#else
using Place = int;
cudaError_t cudaMemPrefetchAsync(const void*, size_t, Place, cudaStream_t) { return status(__func__); }
#endif
cudaError_t cudaMemAdvise(const void*, size_t, cudaMemoryAdvise, Place) { return status(__func__); }
cudaError_t cudaStreamAttachMemAsync(cudaStream_t, void*, size_t, unsigned) { return status(__func__); }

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
    return fill(__func__, {to, size}, value, {size, 1, 1}, nullptr);
}
cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t stream) {
    return fill(__func__, {to, size}, value, {size, 1, 1}, stream);
}
cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
    return fill(__func__, {to, pitch, height}, value, {width, height, 1}, nullptr);
}
cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream) {
    return fill(__func__, {to, pitch, height}, value, {width, height, 1}, stream);
}
cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent size) {
    return fill(__func__, {to.ptr, to.pitch, to.ysize}, value, size, nullptr);
}
cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent size, cudaStream_t stream) {
    return fill(__func__, {to.ptr, to.pitch, to.ysize}, value, size, stream);
}
