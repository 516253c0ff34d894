// The part of the log of accesses that runs for every load, store and call of the host code.
#pragma once

#include <stddef.h>

namespace warpwright {

// The return addresses of the innermost calls.
struct CallStack {
    static constexpr unsigned kKept = 64;
    const void* callers[kKept];
    unsigned depth;

    void push(const void* address) { callers[++depth % kKept] = address; }
    void pop() { --depth; }
    const void* caller(unsigned up) const { return callers[(depth - up) % kKept]; }
};

extern bool is_watching;
extern thread_local CallStack call_stack;

// A strong access is atomic or volatile.
void inspect_access(const void* start, size_t size, bool is_write, bool is_strong, const void* instruction);

// Always inlined, so that the return address is that of the hook.
__attribute__((always_inline)) inline void on_access(const volatile void* start, size_t size, bool is_write,
                                                     bool is_strong = false) {
    if (__atomic_load_n(&is_watching, __ATOMIC_RELAXED))
        inspect_access((const void*)start, size, is_write, is_strong, __builtin_return_address(0));
}

}  // namespace warpwright
