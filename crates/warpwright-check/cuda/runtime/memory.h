// Every copy is told to the checker as a box of rows and slices.
#pragma once

#include "channel.h"

namespace warpwright {

enum MemoryKind { kDeviceMemory, kManagedMemory, kPinnedMemory, kArrayMemory };

// One side of a copy: its first row, the bytes from row to row, the rows in a slice and the offset in a row.
struct Side {
    const void* base;
    size_t pitch, rows = 0, x = 0;
};

struct Queue {
    cudaStream_t stream;
    bool is_async;
};
constexpr Queue kBlocking = {nullptr, false};
inline Queue on(cudaStream_t stream) { return {stream, true}; }

// The width of `size` is in bytes.
cudaError_t copy(const char* api, Side to, Side from, cudaExtent size, cudaMemcpyKind kind, Queue queue);

inline size_t saturating_product(size_t a, size_t b) { return b && a > SIZE_MAX / b ? SIZE_MAX : a * b; }

}  // namespace warpwright
