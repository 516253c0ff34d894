// CUDA arrays, which are tightly packed device memory here, and texture objects.
#include "memory.h"

// Never deleted, so that the checker can explain a use after cudaFreeArray.
struct cudaArray {
    char* address;
    cudaChannelFormatDesc format;
    cudaExtent extent;
    unsigned flags;

    size_t element_size() const { return (format.x + format.y + format.z + format.w) / 8; }
    size_t pitch() const { return extent.width * element_size(); }
    size_t rows() const { return extent.height ? extent.height : 1; }
};

namespace warpwright {

Side side_of(cudaArray_const_t array, size_t x_bytes, size_t y, size_t z) {
    if (!array) return {nullptr, SIZE_MAX};
    return {array->address + (z * array->rows() + y) * array->pitch(), array->pitch(), array->rows(), x_bytes};
}

namespace {

using warpwright::side_of;

const char* format_fault(const cudaChannelFormatDesc& format) {
    if (format.x != 8 && format.x != 16 && format.x != 32) return "a channel must have 8, 16 or 32 bits";
    if (format.z && !format.w) return "an element must have 1, 2 or 4 channels, not 3";
    for (int bits : {format.y, format.z, format.w})
        if (bits && bits != format.x) return "all channels must have the same number of bits";
    if (format.f == cudaChannelFormatKindNone) return "the element type is not one that a texture can hold";
    if (format.f == cudaChannelFormatKindFloat && format.x == 8) return "a float channel must have 16 or 32 bits";
    return nullptr;
}

cudaError_t allocate_array(const char* api, cudaArray_t* result, const cudaChannelFormatDesc* format,
                           cudaExtent extent, unsigned flags) {
    if (!result || !format || !extent.width)
        return refuse(api, cudaErrorInvalidValue, "an array needs a format and a width above 0");
    if (const char* fault = format_fault(*format)) return refuse(api, cudaErrorInvalidChannelDescriptor, fault);
    cudaArray array = {nullptr, *format, extent, flags};
    const size_t rows = saturating_product(array.rows(), extent.depth ? extent.depth : 1);
    const Allocate allocation = {.storage = Storage::Array, .bytes = saturating_product(array.pitch(), rows)};
    const cudaError_t error = fetch(&array.address, api, allocation);
    if (error == cudaSuccess) *result = new cudaArray(array);
    return error;
}

// The deprecated copies treat an array as one long row.
Side flat_side_of(cudaArray_const_t array, size_t x_bytes, size_t y, size_t size) {
    return {(const char*)side_of(array, 0, y).base + x_bytes, size};
}

Side side_of(cudaArray_const_t array, const cudaPitchedPtr& linear, cudaPos at) {
    if (array) return side_of(array, at.x * array->element_size(), at.y, at.z);
    return {(char*)linear.ptr + (at.z * linear.ysize + at.y) * linear.pitch, linear.pitch, linear.ysize, at.x};
}

// Any resource as an array, and its pitch.
cudaArray view_of(const cudaResourceDesc& resource, size_t* pitch) {
    cudaArray view;
    if (resource.resType == cudaResourceTypePitch2D) {
        const auto& image = resource.res.pitch2D;
        *pitch = image.pitchInBytes;
        return {(char*)image.devPtr, image.desc, {image.width, image.height, 0}, 0};
    } else if (resource.resType == cudaResourceTypeLinear) {
        view = {(char*)resource.res.linear.devPtr, resource.res.linear.desc, {}, 0};
        if (view.element_size()) view.extent.width = resource.res.linear.sizeInBytes / view.element_size();
    } else {
        view = *resource.res.array.array;
    }
    *pitch = view.pitch();
    return view;
}

cudaError_t create_texture(const char* api, cudaTextureObject_t* result, const cudaResourceDesc* resource,
                           const cudaTextureDesc* sampling) {
    if (!resource || !sampling) return refuse(api, cudaErrorInvalidValue, "a description is null");
    if ((unsigned)resource->resType > cudaResourceTypePitch2D)
        return refuse(api, cudaErrorInvalidValue, "resType is not a cudaResourceType");
    if (resource->resType == cudaResourceTypeMipmappedArray) return unsupported("a mipmapped texture");
    if (sampling->sRGB) return unsupported("an sRGB texture");
    if (resource->resType == cudaResourceTypeArray && !resource->res.array.array)
        return refuse(api, cudaErrorInvalidResourceHandle, "resType names an array, and the array is null");
    size_t pitch;
    const cudaArray view = view_of(*resource, &pitch);
    if (view.flags & cudaArrayCubemap) return unsupported("a cubemap texture");
    if (const char* fault = format_fault(view.format)) return refuse(api, cudaErrorInvalidChannelDescriptor, fault);
    const auto edge = [&](int axis) { return (Edge)((unsigned)sampling->addressMode[axis] % 4); };
    const float* border = sampling->borderColor;
    const CreateTexture texture = {
        .resource = (Resource)resource->resType,
        .address = view.address,
        .width = view.extent.width,
        .height = view.extent.height,
        .depth = view.extent.depth,
        .pitch = pitch,
        .channel = (unsigned)view.format.f <= cudaChannelFormatKindFloat ? (Channel)view.format.f : Channel::Other,
        .channel_bytes = (u32)view.format.x / 8,
        .channels = (u32)(view.element_size() * 8 / view.format.x),
        .edges = {edge(0), edge(1), edge(2)},
        .is_linear = sampling->filterMode != cudaFilterModePoint,
        .reads_normalized = sampling->readMode != cudaReadModeElementType,
        .has_normalized_coordinates = sampling->normalizedCoords != 0,
        .border = {border[0], border[1], border[2], border[3]},
    };
    return fetch(result, api, texture);
}

}  // namespace

cudaError_t copy_3d(const char* api, const cudaMemcpy3DParms& p, Queue queue) {
    if (!p.srcArray == !p.srcPtr.ptr || !p.dstArray == !p.dstPtr.ptr)
        return refuse(api, cudaErrorInvalidValue, "each side needs either an array or a pointer, and not both");
    cudaExtent size = p.extent;
    if (cudaArray_const_t array = p.dstArray ? p.dstArray : p.srcArray) size.width *= array->element_size();
    return copy(api, side_of(p.dstArray, p.dstPtr, p.dstPos), side_of(p.srcArray, p.srcPtr, p.srcPos), size, p.kind,
                queue);
}

}  // namespace warpwright

using namespace warpwright;

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
    return {x, y, z, w, kind};
}

cudaError_t cudaMallocArray(cudaArray_t* result, const cudaChannelFormatDesc* format, size_t width, size_t height,
                            unsigned flags) {
    return allocate_array(__func__, result, format, {width, height, 0}, flags);
}
cudaError_t cudaMalloc3DArray(cudaArray_t* result, const cudaChannelFormatDesc* format, cudaExtent extent,
                              unsigned flags) {
    return allocate_array(__func__, result, format, extent, flags);
}
cudaError_t cudaFreeArray(cudaArray_t array) {
    return request(__func__, Free{.storage = Storage::Array, .address = array ? array->address : nullptr});
}
cudaError_t cudaArrayGetInfo(cudaChannelFormatDesc* format, cudaExtent* extent, unsigned* flags, cudaArray_t array) {
    if (format) *format = array->format;
    if (extent) *extent = array->extent;
    if (flags) *flags = array->flags;
    return status(__func__);
}
cudaError_t cudaGetChannelDesc(cudaChannelFormatDesc* format, cudaArray_const_t array) {
    *format = array->format;
    return status(__func__);
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* p) { return copy_3d(__func__, *p, kBlocking); }
cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* p, cudaStream_t stream) {
    return copy_3d(__func__, *p, on(stream));
}
cudaError_t cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch, size_t width,
                                size_t height, cudaMemcpyKind kind) {
    return copy(__func__, side_of(to, x, y), {from, pitch}, {width, height, 1}, kind, kBlocking);
}
cudaError_t cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch,
                                     size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
    return copy(__func__, side_of(to, x, y), {from, pitch}, {width, height, 1}, kind, on(stream));
}
cudaError_t cudaMemcpy2DFromArray(void* to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width,
                                  size_t height, cudaMemcpyKind kind) {
    return copy(__func__, {to, pitch}, side_of(from, x, y), {width, height, 1}, kind, kBlocking);
}
cudaError_t cudaMemcpy2DFromArrayAsync(void* to, size_t pitch, cudaArray_const_t from, size_t x, size_t y,
                                       size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
    return copy(__func__, {to, pitch}, side_of(from, x, y), {width, height, 1}, kind, on(stream));
}
cudaError_t cudaMemcpy2DArrayToArray(cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from, size_t from_x,
                                     size_t from_y, size_t width, size_t height, cudaMemcpyKind kind) {
    return copy(__func__, side_of(to, to_x, to_y), side_of(from, from_x, from_y), {width, height, 1}, kind, kBlocking);
}
cudaError_t cudaMemcpyToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t size, cudaMemcpyKind kind) {
    return copy(__func__, flat_side_of(to, x, y, size), {from, size}, {size, 1, 1}, kind, kBlocking);
}
cudaError_t cudaMemcpyToArrayAsync(cudaArray_t to, size_t x, size_t y, const void* from, size_t size,
                                   cudaMemcpyKind kind, cudaStream_t stream) {
    return copy(__func__, flat_side_of(to, x, y, size), {from, size}, {size, 1, 1}, kind, on(stream));
}
cudaError_t cudaMemcpyFromArray(void* to, cudaArray_const_t from, size_t x, size_t y, size_t size,
                                cudaMemcpyKind kind) {
    return copy(__func__, {to, size}, flat_side_of(from, x, y, size), {size, 1, 1}, kind, kBlocking);
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t* result, const cudaResourceDesc* resource,
                                    const cudaTextureDesc* sampling, const cudaResourceViewDesc* reinterpretation) {
    if (reinterpretation) return unsupported("a texture with a resource view");
    return create_texture(__func__, result, resource, sampling);
}
cudaError_t cudaDestroyTextureObject(cudaTextureObject_t texture) {
    return request(__func__, DestroyTexture{texture});
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t* result, const cudaResourceDesc* resource) {
    const cudaTextureDesc unfiltered = {};
    return create_texture(__func__, result, resource, &unfiltered);
}
cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t surface) {
    return request(__func__, DestroyTexture{surface});
}
