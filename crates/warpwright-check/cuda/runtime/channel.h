// The program's end of its socket to the checker. `protocol.h` is written from `src/protocol/messages.rs`.
#pragma once

#include <cuda_runtime_api.h>
#include <initializer_list>

#include "protocol.h"

namespace warpwright {

// One thread at a time talks to the checker or writes to the log of accesses.
struct Turn {
    Turn() { take(); }
    ~Turn() { give_up(); }
    static void take();
    static void give_up();
    // For a forked child, in which nobody has it.
    static void reset();
    // Whether this thread has it, and so is running the runtime's code and not the user's.
    static bool is_mine();
};

// While it lives, this thread's requests are those of a function of the driver, which leaves cudaGetLastError alone.
struct DriverCall {
    explicit DriverCall(const char* function);
    ~DriverCall();

    // Without the version in its symbol.
    char name[64];
    const char* const outer_name;
};

// Whether the program has called the runtime itself, and not only the driver.
extern bool has_used_runtime;
// Whether this thread has done so since it last asked.
bool take_runtime_use();

struct Bytes {
    void* start;
    size_t size;
};

// Sends a request with the caller's backtrace, and obeys the checker's commands until it replies.
// `api` is the function that the user called.
cudaError_t exchange(const char* api, u64 kind, Bytes request, Bytes answer);

// As from cudaSetDevice. It goes with each request.
extern thread_local int current_device;

// Notes that the program has called CUDA, and keeps a failure for cudaGetLastError.
cudaError_t end_call(cudaError_t status);

// For the runtime's own affairs, which are no call of the user's and cannot fail.
template <typename Request>
typename Request::Answer tell(Request request, const char* api = "") {
    typename Request::Answer answer = {};
    exchange(api, Request::kKind, {&request, sizeof request}, {&answer, sizeof answer});
    return answer;
}

void remember_registration(u64 kind, Bytes request);

// As `tell`, for what a forked child has to tell its own device.
template <typename Request>
typename Request::Answer enrol(Request request) {
    const auto answer = tell(request);
    remember_registration(Request::kKind, {&request, sizeof request});
    return answer;
}

template <typename Request>
cudaError_t request(const char* api, Request request, typename Request::Answer* answer = nullptr) {
    const Bytes room = {answer, answer ? sizeof *answer : 0};
    return end_call(exchange(api, Request::kKind, {&request, sizeof request}, room));
}

inline u64 size_of(Span span) { return (const char*)span.end - (const char*)span.start; }

inline Text text_at(const char* start) { return {start, __builtin_strlen(start)}; }

// Fails a call for a reason that needs none of the checker's state.
inline cudaError_t refuse(const char* api, cudaError_t code, const char* reason) {
    return request(api, Refuse{.code = code, .reason = text_at(reason)});
}

template <typename T, typename Value>
cudaError_t store_result(T* result, const char* api, cudaError_t status, Value value) {
    if (!result) return refuse(api, cudaErrorInvalidValue, "the pointer for its result is null");
    if (status == cudaSuccess) *result = (T)value;
    return status;
}

// Stores the answer where the caller asked for it.
template <typename T, typename Request>
cudaError_t fetch(T* result, const char* api, Request question) {
    typename Request::Answer answer = {};
    const cudaError_t status = result ? request(api, question, &answer) : cudaSuccess;
    return store_result(result, api, status, answer);
}

// For a result that the runtime knows itself.
template <typename T, typename Value>
cudaError_t answer(T* result, const char* api, Value value) {
    return store_result(result, api, request(api, Ping{}), value);
}

// Succeeds unless a kernel has failed.
inline cudaError_t status(const char* api) { return request(api, Status{}); }

// Ends the check, naming what the checker lacks.
inline cudaError_t unsupported(const char* feature) { return request(feature, Unsupported{}); }

}  // namespace warpwright
