// Every copy is told to the checker as a box of rows and slices.
#pragma once

#include "channel.h"

namespace warpwright {

constexpr Queue kBlocking = {.stream = nullptr, .is_async = false};
inline Queue on(cudaStream_t stream) { return {.stream = stream, .is_async = true}; }

// The width of `size` is in bytes.
cudaError_t copy(const char* api, Side to, Side from, cudaExtent size, cudaMemcpyKind kind, Queue queue);
cudaError_t copy_bytes(const char* api, const void* to, const void* from, size_t size, cudaMemcpyKind kind, Queue queue);
cudaError_t copy_symbol(const char* api, bool to_symbol, const void* symbol, const void* other, size_t size,
                        size_t offset, cudaMemcpyKind kind, Queue queue);
cudaError_t copy_3d(const char* api, const cudaMemcpy3DParms& p, Queue queue);

// A place in a CUDA array.
Side side_of(cudaArray_const_t array, size_t x_bytes, size_t y, size_t z = 0);

inline size_t saturating_product(size_t a, size_t b) { return b && a > SIZE_MAX / b ? SIZE_MAX : a * b; }

}  // namespace warpwright
