// Where the host code's accesses come from: the calls that `-fsanitize=thread` puts before each load and store,
// and the C library's functions that move bytes. No sanitizer is linked.
#include <dlfcn.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#include "accesses.h"
#include "host.h"

using warpwright::on_access;

// The C library's function of the same name.
#define NEXT(name) ([] { static const auto next = (decltype(&name))dlsym(RTLD_NEXT, #name); return next; }())

extern "C" {

void __tsan_init() {}
void __tsan_func_entry(const void* caller) { warpwright::call_stack.push(caller); }
void __tsan_func_exit() { warpwright::call_stack.pop(); }
void __tsan_read_range(void* start, size_t size) { on_access(start, size, false); }
void __tsan_write_range(void* start, size_t size) { on_access(start, size, true); }
void __tsan_vptr_read(void** at) { on_access(at, sizeof *at, false); }
void __tsan_vptr_update(void** at, void*) { on_access(at, sizeof *at, true); }
void __tsan_atomic_thread_fence(int) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_atomic_signal_fence(int) {}

#define PLAIN(bytes)                                                                  \
    void __tsan_volatile_read##bytes(void* at) { on_access(at, bytes, false, true); } \
    void __tsan_volatile_write##bytes(void* at) { on_access(at, bytes, true, true); } \
    void __tsan_read##bytes(void* at) { on_access(at, bytes, false); }                \
    void __tsan_write##bytes(void* at) { on_access(at, bytes, true); }                \
    void __tsan_unaligned_read##bytes(void* at) { on_access(at, bytes, false); }      \
    void __tsan_unaligned_write##bytes(void* at) { on_access(at, bytes, true); }
PLAIN(1) PLAIN(2) PLAIN(4) PLAIN(8) PLAIN(16)
#undef PLAIN

// Each is at least as strong as the order that was asked for.
#define UPDATE(bits, name, builtin)                                                                      \
    uint##bits##_t __tsan_atomic##bits##_##name(volatile uint##bits##_t* at, uint##bits##_t value, int) { \
        on_access(at, sizeof *at, false, true), on_access(at, sizeof *at, true, true);                   \
        return builtin(at, value, __ATOMIC_SEQ_CST);                                                     \
    }
#define COMPARE(bits, name)                                                                                   \
    int __tsan_atomic##bits##_##name(volatile uint##bits##_t* at, uint##bits##_t* expected, uint##bits##_t value, \
                                     int, int) {                                                              \
        on_access(at, sizeof *at, false, true), on_access(at, sizeof *at, true, true);                        \
        return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);   \
    }
#define ATOMIC(bits)                                                                                              \
    uint##bits##_t __tsan_atomic##bits##_load(const volatile uint##bits##_t* at, int) {                           \
        on_access(at, sizeof *at, false, true);                                                                   \
        return __atomic_load_n(at, __ATOMIC_SEQ_CST);                                                             \
    }                                                                                                             \
    void __tsan_atomic##bits##_store(volatile uint##bits##_t* at, uint##bits##_t value, int) {                    \
        on_access(at, sizeof *at, true, true);                                                                    \
        __atomic_store_n(at, value, __ATOMIC_SEQ_CST);                                                            \
    }                                                                                                             \
    UPDATE(bits, exchange, __atomic_exchange_n) UPDATE(bits, fetch_add, __atomic_fetch_add)                       \
    UPDATE(bits, fetch_sub, __atomic_fetch_sub) UPDATE(bits, fetch_and, __atomic_fetch_and)                       \
    UPDATE(bits, fetch_or, __atomic_fetch_or) UPDATE(bits, fetch_xor, __atomic_fetch_xor)                         \
    UPDATE(bits, fetch_nand, __atomic_fetch_nand)                                                                 \
    COMPARE(bits, compare_exchange_strong) COMPARE(bits, compare_exchange_weak)                                   \
    uint##bits##_t __tsan_atomic##bits##_compare_exchange_val(volatile uint##bits##_t* at, uint##bits##_t expected, \
                                                              uint##bits##_t value, int, int) {                   \
        __tsan_atomic##bits##_compare_exchange_strong(at, &expected, value, 0, 0);                                \
        return expected;                                                                                          \
    }
// The widest need libatomic. The linker drops them unless the program has such atomics, and so links to it.
using uint128_t = unsigned __int128;
ATOMIC(8) ATOMIC(16) ATOMIC(32) ATOMIC(64) ATOMIC(128)
#undef ATOMIC
#undef COMPARE
#undef UPDATE

// The linker sends the program's own calls here, with `--wrap`.
void* __real_memcpy(void*, const void*, size_t);
void* __real_memmove(void*, const void*, size_t);
void* __real_memset(void*, int, size_t);
int __real_memcmp(const void*, const void*, size_t);

void* __wrap_memcpy(void* to, const void* from, size_t size) {
    on_access(from, size, false), on_access(to, size, true);
    return __real_memcpy(to, from, size);
}
void* __wrap_memmove(void* to, const void* from, size_t size) {
    on_access(from, size, false), on_access(to, size, true);
    return __real_memmove(to, from, size);
}
void* __wrap_memset(void* to, int value, size_t size) {
    on_access(to, size, true);
    return __real_memset(to, value, size);
}
int __wrap_memcmp(const void* first, const void* second, size_t size) {
    on_access(first, size, false), on_access(second, size, false);
    return __real_memcmp(first, second, size);
}

// Clang's names for them.
void* __tsan_memcpy(void*, const void*, size_t) __attribute__((alias("__wrap_memcpy")));
void* __tsan_memmove(void*, const void*, size_t) __attribute__((alias("__wrap_memmove")));
void* __tsan_memset(void*, int, size_t) __attribute__((alias("__wrap_memset")));

// These stand in for shared libraries too, since C++'s streams call them. A program may have its own.
#define WEAK __attribute__((weak))

WEAK size_t fread(void* to, size_t size, size_t count, FILE* file) {
    on_access(to, size * count, true);
    return NEXT(fread)(to, size, count, file);
}
WEAK size_t fwrite(const void* from, size_t size, size_t count, FILE* file) {
    on_access(from, size * count, false);
    return NEXT(fwrite)(from, size, count, file);
}
WEAK ssize_t read(int file, void* to, size_t size) {
    on_access(to, size, true);
    return NEXT(read)(file, to, size);
}
WEAK ssize_t write(int file, const void* from, size_t size) {
    on_access(from, size, false);
    if (file > STDERR_FILENO) warpwright::announce_callback();
    return NEXT(write)(file, from, size);
}
WEAK ssize_t pread(int file, void* to, size_t size, off_t offset) {
    on_access(to, size, true);
    return NEXT(pread)(file, to, size, offset);
}
WEAK ssize_t pwrite(int file, const void* from, size_t size, off_t offset) {
    on_access(from, size, false);
    return NEXT(pwrite)(file, from, size, offset);
}
WEAK ssize_t writev(int file, const iovec* parts, int count) {
    for (int i = 0; i < count; ++i) on_access(parts[i].iov_base, parts[i].iov_len, false);
    return NEXT(writev)(file, parts, count);
}
WEAK int sem_post(sem_t* semaphore) noexcept {
    warpwright::announce_callback();
    return NEXT(sem_post)(semaphore);
}

#undef WEAK
}
#undef NEXT
