// Moves the elements of tensors between the device and the host, in the order of the current stream.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>

#include <algorithm>
#include <numeric>

#include "context.h"

// In the stand-in runtime's `python.cpp`.
extern "C" cudaError_t warpwright_move_operand(const char* operation, const void* device, size_t pitch, void* host,
                                               size_t width, size_t rows, cudaMemcpyKind kind, bool is_used,
                                               cudaStream_t stream);

namespace warpwright {

// The axes along which a tensor's address changes, innermost first.
inline std::vector<int64_t> axes_by_stride(const at::Tensor& tensor) {
    std::vector<int64_t> axes;
    for (int64_t axis = tensor.dim(); axis-- > 0;)
        if (tensor.size(axis) > 1 && tensor.stride(axis) != 0) axes.push_back(axis);
    std::stable_sort(axes.begin(), axes.end(), [&](auto a, auto b) { return tensor.stride(a) < tensor.stride(b); });
    return axes;
}

// Room on the host for the same elements, in the same order and without the gaps.
inline at::Tensor packed_like(const at::Tensor& tensor) {
    std::vector<int64_t> strides = tensor.strides().vec();
    int64_t elements = 1;
    for (int64_t axis : axes_by_stride(tensor)) strides[axis] = std::exchange(elements, elements * tensor.size(axis));
    at::Tensor packed = at::detail::empty_strided_cpu(tensor.sizes(), strides, tensor.scalar_type());
    packed._set_conj(tensor.is_conj());
    packed._set_neg(tensor.is_neg());
    return packed;
}

// It touches no byte between the elements, which another stream may be using and nothing may have written.
inline void move_elements(const char* operation, const at::Tensor& tensor, const at::Tensor& packed,
                          cudaMemcpyKind kind, bool is_used) {
    if (tensor.numel() == 0) return;
    struct Level {
        size_t count, pitch;
    };
    // The first level is a run of bytes.
    std::vector<Level> levels = {{tensor.itemsize(), 1}};
    for (int64_t axis : axes_by_stride(tensor)) {
        const Level level = {(size_t)tensor.size(axis), tensor.stride(axis) * tensor.itemsize()};
        if (level.pitch == levels.back().count * levels.back().pitch) levels.back().count *= level.count;
        else levels.push_back(level);
    }
    const size_t width = levels[0].count;
    const bool has_rows = levels.size() > 1 && levels[1].pitch >= width;
    const Level rows = has_rows ? levels[1] : Level{1, width};
    levels.erase(levels.begin(), levels.begin() + 1 + has_rows);

    size_t slices = 1;
    for (const Level& level : levels) slices *= level.count;
    for (size_t slice = 0; slice < slices; ++slice) {
        const char* start = (const char*)tensor.const_data_ptr();
        size_t rest = slice;
        for (const Level& level : levels) start += rest % level.count * level.pitch, rest /= level.count;
        char* const host = (char*)packed.data_ptr() + slice * rows.count * width;
        C10_CUDA_CHECK(warpwright_move_operand(operation, start, rows.pitch, host, width, rows.count, kind, is_used,
                                               c10::cuda::getCurrentCUDAStream()));
    }
}

// If every element `is_used`, the checker reports those that nothing has written.
inline at::Tensor download(const char* operation, const at::Tensor& tensor, bool is_used) {
    at::Tensor packed = packed_like(tensor);
    move_elements(operation, tensor, packed, cudaMemcpyDeviceToHost, is_used);
    return packed;
}

inline void upload(const char* operation, const at::Tensor& tensor, const at::Tensor& values) {
    move_elements(operation, tensor, packed_like(tensor).copy_(values), cudaMemcpyHostToDevice, false);
}

}  // namespace warpwright
