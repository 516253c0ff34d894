// Copies and fills.
#include "../runtime/memory.h"
#include "driver.h"

namespace warpwright {
namespace {

// One end of a 2-D or 3-D copy, as the program describes it.
struct CopyEnd {
    CUmemorytype type;
    const void* host;
    CUdeviceptr device;
    CUarray array;
    size_t x_bytes, y, z, pitch, height;

    bool is_valid() const { return type >= CU_MEMORYTYPE_HOST && type <= CU_MEMORYTYPE_UNIFIED; }

    Side side(cudaExtent size) const {
        if (type == CU_MEMORYTYPE_ARRAY) return side_of((cudaArray_t)array, x_bytes, y, z);
        const char* base = (const char*)(type == CU_MEMORYTYPE_HOST ? host : (void*)device);
        // A pitch or a height of 0 means that the rows or the slices are packed.
        const size_t row_bytes = pitch ?: size.width, rows = height ?: size.height;
        return {base + (z * rows + y) * row_bytes, row_bytes, rows, x_bytes};
    }
};

cudaError_t copy_box(const CopyEnd& to, const CopyEnd& from, cudaExtent size, Queue queue) {
    if (!to.is_valid() || !from.is_valid()) return fail(CUDA_ERROR_INVALID_VALUE, "a memory type is not a CUmemorytype");
    const bool is_unified = to.type == CU_MEMORYTYPE_UNIFIED || from.type == CU_MEMORYTYPE_UNIFIED;
    const int kind = (to.type != CU_MEMORYTYPE_HOST) + 2 * (from.type != CU_MEMORYTYPE_HOST);
    return copy("the copy", to.side(size), from.side(size), size, is_unified ? cudaMemcpyDefault : (cudaMemcpyKind)kind, queue);
}

cudaError_t copy_box(const CUDA_MEMCPY2D& c, Queue queue) {
    return copy_box({c.dstMemoryType, c.dstHost, c.dstDevice, c.dstArray, c.dstXInBytes, c.dstY, 0, c.dstPitch},
                    {c.srcMemoryType, c.srcHost, c.srcDevice, c.srcArray, c.srcXInBytes, c.srcY, 0, c.srcPitch},
                    {c.WidthInBytes, c.Height, 1}, queue);
}

cudaError_t copy_box(const CUDA_MEMCPY3D& c, Queue queue) {
    return copy_box(
        {c.dstMemoryType, c.dstHost, c.dstDevice, c.dstArray, c.dstXInBytes, c.dstY, c.dstZ, c.dstPitch, c.dstHeight},
        {c.srcMemoryType, c.srcHost, c.srcDevice, c.srcArray, c.srcXInBytes, c.srcY, c.srcZ, c.srcPitch, c.srcHeight},
        {c.WidthInBytes, c.Height, c.Depth}, queue);
}

// The width is in elements. One row needs no pitch.
template <typename Element>
cudaError_t fill_rows(CUdeviceptr to, size_t pitch, Element value, size_t width, size_t rows, Queue queue) {
    const size_t row_bytes = saturating_product(width, sizeof value);
    if (rows == 1) pitch = row_bytes;
    if ((to | pitch) % sizeof value) return fail(CUDA_ERROR_INVALID_VALUE, "the destination is not aligned to its elements");
    return ask(FillMemory{.to = {(Address)to, pitch, rows},
                          .size = {row_bytes, rows, 1},
                          .value = (i32)value,
                          .queue = queue,
                          .value_bytes = sizeof value});
}

}  // namespace
}  // namespace warpwright

using namespace warpwright;

extern "C" {

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
    return IN_CONTEXT(cudaMemcpy((void*)to, (void*)from, size, cudaMemcpyDefault));
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    return ON_STREAM(stream, cudaMemcpyAsync((void*)to, (void*)from, size, cudaMemcpyDefault, stream));
}
CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t size) {
    return IN_CONTEXT(cudaMemcpy((void*)to, from, size, cudaMemcpyHostToDevice));
}
CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
    return ON_STREAM(stream, cudaMemcpyAsync((void*)to, from, size, cudaMemcpyHostToDevice, stream));
}
CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t size) {
    return IN_CONTEXT(cudaMemcpy(to, (void*)from, size, cudaMemcpyDeviceToHost));
}
CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t size, CUstream stream) {
    return ON_STREAM(stream, cudaMemcpyAsync(to, (void*)from, size, cudaMemcpyDeviceToHost, stream));
}
CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t size) {
    return IN_CONTEXT(cudaMemcpy((void*)to, (void*)from, size, cudaMemcpyDeviceToDevice));
}
CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    return ON_STREAM(stream, cudaMemcpyAsync((void*)to, (void*)from, size, cudaMemcpyDeviceToDevice, stream));
}
CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size) {
    return IN_CONTEXT(cudaMemcpyPeer((void*)to, device_of(to_context), (void*)from, device_of(from_context), size));
}
CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size,
                           CUstream stream) {
    return ON_STREAM(stream,
                     cudaMemcpyPeerAsync((void*)to, device_of(to_context), (void*)from, device_of(from_context), size, stream));
}

CUresult cuMemcpyHtoA_v2(CUarray to, size_t offset, const void* from, size_t size) {
    return IN_CONTEXT(cudaMemcpyToArray((cudaArray_t)to, offset, 0, from, size, cudaMemcpyHostToDevice));
}
CUresult cuMemcpyDtoA_v2(CUarray to, size_t offset, CUdeviceptr from, size_t size) {
    return IN_CONTEXT(cudaMemcpyToArray((cudaArray_t)to, offset, 0, (void*)from, size, cudaMemcpyDeviceToDevice));
}
CUresult cuMemcpyAtoH_v2(void* to, CUarray from, size_t offset, size_t size) {
    return IN_CONTEXT(cudaMemcpyFromArray(to, (cudaArray_t)from, offset, 0, size, cudaMemcpyDeviceToHost));
}
CUresult cuMemcpyAtoD_v2(CUdeviceptr to, CUarray from, size_t offset, size_t size) {
    return IN_CONTEXT(cudaMemcpyFromArray((void*)to, (cudaArray_t)from, offset, 0, size, cudaMemcpyDeviceToDevice));
}

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D* box) { return IN_CONTEXT(copy_box(*box, kBlocking)); }
CUresult cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D* box) { return IN_CONTEXT(copy_box(*box, kBlocking)); }
CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* box, CUstream stream) {
    return ON_STREAM(stream, copy_box(*box, on(stream)));
}
CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D* box) { return IN_CONTEXT(copy_box(*box, kBlocking)); }
CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D* box, CUstream stream) {
    return ON_STREAM(stream, copy_box(*box, on(stream)));
}

// The four fills of one width of element.
#define FILLS(bits, Element)                                                                                        \
    CUresult cuMemsetD##bits##_v2(CUdeviceptr to, Element value, size_t count) {                                    \
        return IN_CONTEXT(fill_rows(to, 0, value, count, 1, kBlocking));                                            \
    }                                                                                                               \
    CUresult cuMemsetD##bits##Async(CUdeviceptr to, Element value, size_t count, CUstream stream) {                 \
        return ON_STREAM(stream, fill_rows(to, 0, value, count, 1, on(stream)));                                    \
    }                                                                                                               \
    CUresult cuMemsetD2D##bits##_v2(CUdeviceptr to, size_t pitch, Element value, size_t width, size_t rows) {       \
        return IN_CONTEXT(fill_rows(to, pitch, value, width, rows, kBlocking));                                     \
    }                                                                                                               \
    CUresult cuMemsetD2D##bits##Async(CUdeviceptr to, size_t pitch, Element value, size_t width, size_t rows,       \
                                      CUstream stream) {                                                            \
        return ON_STREAM(stream, fill_rows(to, pitch, value, width, rows, on(stream)));                             \
    }
FILLS(8, unsigned char)
FILLS(16, unsigned short)
FILLS(32, unsigned)
#undef FILLS

}
