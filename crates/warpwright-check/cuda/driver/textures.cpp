// CUDA arrays, and texture and surface objects.
#include "driver.h"

namespace warpwright {
namespace {

struct ArrayFormat {
    CUarray_format format;
    int bits;
    cudaChannelFormatKind kind;
};

const ArrayFormat kArrayFormats[] = {
    {CU_AD_FORMAT_UNSIGNED_INT8, 8, cudaChannelFormatKindUnsigned},
    {CU_AD_FORMAT_UNSIGNED_INT16, 16, cudaChannelFormatKindUnsigned},
    {CU_AD_FORMAT_UNSIGNED_INT32, 32, cudaChannelFormatKindUnsigned},
    {CU_AD_FORMAT_SIGNED_INT8, 8, cudaChannelFormatKindSigned},
    {CU_AD_FORMAT_SIGNED_INT16, 16, cudaChannelFormatKindSigned},
    {CU_AD_FORMAT_SIGNED_INT32, 32, cudaChannelFormatKindSigned},
    {CU_AD_FORMAT_HALF, 16, cudaChannelFormatKindFloat},
    {CU_AD_FORMAT_FLOAT, 32, cudaChannelFormatKindFloat},
};

cudaChannelFormatDesc channels_of(CUarray_format format, unsigned count) {
    for (const ArrayFormat& known : kArrayFormats) {
        const auto bits = [&](unsigned channel) { return channel < count ? known.bits : 0; };
        if (known.format == format) return {bits(0), bits(1), bits(2), bits(3), known.kind};
    }
    if (format != 0) unsupported("this format of an array or a texture");
    return {};
}

cudaError_t create_array(CUarray* result, const CUDA_ARRAY3D_DESCRIPTOR& array) {
    const cudaChannelFormatDesc channels = channels_of(array.Format, array.NumChannels);
    return cudaMalloc3DArray((cudaArray_t*)result, &channels, {array.Width, array.Height, array.Depth}, array.Flags);
}

// `channels` receives the format of its elements.
cudaResourceDesc resource_of(const CUDA_RESOURCE_DESC& given, cudaChannelFormatDesc* channels) {
    cudaResourceDesc resource = {(cudaResourceType)given.resType};
    if (given.resType == CU_RESOURCE_TYPE_LINEAR) {
        const auto& linear = given.res.linear;
        *channels = channels_of(linear.format, linear.numChannels);
        resource.res.linear = {(void*)linear.devPtr, *channels, linear.sizeInBytes};
    } else if (given.resType == CU_RESOURCE_TYPE_PITCH2D) {
        const auto& image = given.res.pitch2D;
        *channels = channels_of(image.format, image.numChannels);
        resource.res.pitch2D = {(void*)image.devPtr, *channels, image.width, image.height, image.pitchInBytes};
    } else if (given.resType == CU_RESOURCE_TYPE_ARRAY && given.res.array.hArray) {
        resource.res.array.array = (cudaArray_t)given.res.array.hArray;
        cudaGetChannelDesc(channels, resource.res.array.array);
    }
    return resource;
}

cudaError_t create_texture_object(CUtexObject* result, const CUDA_RESOURCE_DESC& given, const CUDA_TEXTURE_DESC& asked,
                                  const CUDA_RESOURCE_VIEW_DESC* view) {
    cudaChannelFormatDesc channels = {};
    const cudaResourceDesc resource = resource_of(given, &channels);
    cudaTextureDesc sampling = {};
    for (int axis = 0; axis < 3; ++axis) sampling.addressMode[axis] = (cudaTextureAddressMode)asked.addressMode[axis];
    for (int channel = 0; channel < 4; ++channel) sampling.borderColor[channel] = asked.borderColor[channel];
    sampling.filterMode = (cudaTextureFilterMode)asked.filterMode;
    sampling.normalizedCoords = (asked.flags & CU_TRSF_NORMALIZED_COORDINATES) != 0;
    sampling.sRGB = (asked.flags & CU_TRSF_SRGB) != 0;
    // Unlike the runtime, the driver normalises small integers unless it is told not to.
    const bool is_small_integer = channels.f != cudaChannelFormatKindFloat && channels.x < 32;
    if (is_small_integer && !(asked.flags & CU_TRSF_READ_AS_INTEGER)) sampling.readMode = cudaReadModeNormalizedFloat;
    return cudaCreateTextureObject(result, &resource, &sampling, (const cudaResourceViewDesc*)view);
}

cudaError_t create_surface_object(CUsurfObject* result, const CUDA_RESOURCE_DESC& given) {
    cudaChannelFormatDesc channels;
    const cudaResourceDesc resource = resource_of(given, &channels);
    return cudaCreateSurfaceObject(result, &resource);
}

}  // namespace
}  // namespace warpwright

using namespace warpwright;

extern "C" {

CUresult cuArrayCreate_v2(CUarray* result, const CUDA_ARRAY_DESCRIPTOR* array) {
    return IN_CONTEXT(create_array(result, {array->Width, array->Height, 0, array->Format, array->NumChannels}));
}
CUresult cuArray3DCreate_v2(CUarray* result, const CUDA_ARRAY3D_DESCRIPTOR* array) {
    return IN_CONTEXT(create_array(result, *array));
}
CUresult cuArrayDestroy(CUarray array) { return AFTER_INIT(cudaFreeArray((cudaArray_t)array)); }

CUresult cuTexObjectCreate(CUtexObject* result, const CUDA_RESOURCE_DESC* resource, const CUDA_TEXTURE_DESC* sampling,
                           const CUDA_RESOURCE_VIEW_DESC* view) {
    return IN_CONTEXT(create_texture_object(result, *resource, *sampling, view));
}
CUresult cuTexObjectDestroy(CUtexObject texture) { return AFTER_INIT(cudaDestroyTextureObject(texture)); }
CUresult cuSurfObjectCreate(CUsurfObject* result, const CUDA_RESOURCE_DESC* resource) {
    return IN_CONTEXT(create_surface_object(result, *resource));
}
CUresult cuSurfObjectDestroy(CUsurfObject surface) { return AFTER_INIT(cudaDestroySurfaceObject(surface)); }

}
