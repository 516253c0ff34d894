// Every copy is told to the checker as a box of rows and slices.
#pragma once

#include "channel.h"

namespace warpwright {

constexpr Queue kBlocking = {.stream = nullptr, .is_async = false};
inline Queue on(cudaStream_t stream) { return {.stream = stream, .is_async = true}; }

// The width of `size` is in bytes.
cudaError_t copy(const char* api, Side to, Side from, cudaExtent size, cudaMemcpyKind kind, Queue queue);

// A place in a CUDA array.
Side side_of(cudaArray_const_t array, size_t x_bytes, size_t y, size_t z = 0);

inline size_t saturating_product(size_t a, size_t b) { return b && a > SIZE_MAX / b ? SIZE_MAX : a * b; }

}  // namespace warpwright
