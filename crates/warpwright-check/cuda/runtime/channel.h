// The program's end of its socket to the checker. `src/host/channel.rs` is the other end.
#pragma once

#include <cuda_runtime_api.h>
#include <initializer_list>
#include <stdint.h>

namespace warpwright {

// An argument of a request: any integer, enum or pointer.
struct Word {
    uint64_t bits;
    template <typename T>
    Word(T value) : bits((uint64_t)value) {}
};

struct Reply {
    cudaError_t status;
    uint64_t value;
};

// Sends a request with the caller's backtrace, and obeys the checker's commands until it replies.
// `api` is the function that the user called, `operation` what the checker is to do for it.
Reply exchange(const char* api, const char* operation, std::initializer_list<Word> arguments);

// The same, with a failure kept for cudaGetLastError.
Reply request(const char* api, const char* operation, std::initializer_list<Word> arguments = {});

// Fails a call for a reason that needs none of the checker's state.
inline cudaError_t refuse(const char* api, cudaError_t code, const char* reason) {
    return request(api, "refuse", {code, reason, __builtin_strlen(reason)}).status;
}

// Stores the reply's value where the caller asked for it.
template <typename T>
cudaError_t fetch(T* result, const char* api, const char* operation, std::initializer_list<Word> arguments = {}) {
    if (!result) return refuse(api, cudaErrorInvalidValue, "the pointer for its result is null");
    const Reply reply = request(api, operation, arguments);
    if (reply.status == cudaSuccess) *result = (T)reply.value;
    return reply.status;
}

// Succeeds unless a kernel has failed.
inline cudaError_t status(const char* api) { return request(api, "status").status; }

template <typename T, typename V>
cudaError_t answer(T* result, const char* api, V value) {
    return fetch(result, api, "echo", {value});
}

// Ends the check, naming what the checker lacks.
inline cudaError_t unsupported(const char* feature) { return request(feature, "unsupported").status; }

void watch_for_crashes();

// Accesses each page of a range, if it is managed or pinned memory.
void touch_if_shared(const void* bytes, size_t size, bool for_writing);

// The size of the block that malloc or new returned at exactly this address, or 0 if there is none on record.
size_t heap_block_size(const void* start);

}  // namespace warpwright
