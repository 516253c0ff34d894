// Watches the host code: its crashes, its threads, its processor time and the sizes of its heap blocks.
#include "host.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <ucontext.h>

extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void __libc_free(void*);
}

namespace warpwright {
namespace {

constexpr size_t kSignalStackSize = 256 * 1024;
thread_local size_t stack_limit;
u32 thread_count = 1;

void on_signal(int number, siginfo_t* info, void* context) {
    const mcontext_t& machine = ((ucontext_t*)context)->uc_mcontext;
#if defined(__x86_64__)
    const uint64_t pc = machine.gregs[REG_RIP], sp = machine.gregs[REG_RSP];
    const uint64_t frame_base = machine.gregs[REG_RBP] + 16;
    const bool is_write = machine.gregs[REG_ERR] & 2;
#else
    const uint64_t pc = machine.pc, sp = machine.sp, frame_base = 0;
    const bool is_write = false;
#endif
    if (number == SIGSEGV && info->si_code == SEGV_ACCERR && catch_access(info->si_addr, is_write)) return;
    const Signal report = {
        .number = number,
        .address = info->si_addr,
        .is_write = is_write,
        .instruction = (Address)pc,
        .stack_pointer = (Address)sp,
        .frame_base = (Address)frame_base,
        .stack_limit = stack_limit,
    };
    if (is_known_to_checker()) tell(report, "the host");
    signal(number, SIG_DFL);
    raise(number);
}

// A handler cannot run on the stack that overflowed.
struct SignalStack {
    stack_t stack = {__libc_malloc(kSignalStackSize), 0, kSignalStackSize};
    SignalStack() { sigaltstack(&stack, nullptr); }
    ~SignalStack() {
        stack.ss_flags = SS_DISABLE;
        sigaltstack(&stack, nullptr);
        __libc_free(stack.ss_sp);
    }
};

// The thread's creator has counted it. This lasts through `pthread_exit` too.
struct CountedThread {
    ~CountedThread() { __atomic_fetch_sub(&thread_count, 1, __ATOMIC_RELAXED); }
};

int create_thread(pthread_t* thread, const pthread_attr_t* attributes, void* (*function)(void*), void* argument) {
    static const auto create = (decltype(&pthread_create))dlsym(RTLD_NEXT, "pthread_create");
    return create(thread, attributes, function, argument);
}

struct ThreadStart {
    void* (*function)(void*);
    void* argument;
};

void* start_thread(void* boxed) {
    const ThreadStart start = *(ThreadStart*)boxed;
    delete (ThreadStart*)boxed;
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstacksize(&attributes, &stack_limit);
    pthread_attr_destroy(&attributes);
    const SignalStack signal_stack;
    const CountedThread counted;
    return start.function(start.argument);
}

// Live heap blocks by a hash of their address. A collision forgets a block, which only loses a check.
// Each entry is one word, so it needs no lock: the address, and in the top bits the slack that malloc added.
uint64_t heap_blocks[1 << 16];
constexpr int kAddressBits = 48;

uint64_t* heap_entry(const void* start) { return &heap_blocks[(uint64_t)start * 0x9e3779b97f4a7c15 >> 48]; }

void* remember(void* start, size_t size) {
    if (!start) return start;
    const uint64_t slack = malloc_usable_size(start) - size;
    if (slack < 1 << 16) __atomic_store_n(heap_entry(start), (uint64_t)start | slack << kAddressBits, __ATOMIC_RELAXED);
    return start;
}

void forget(void* start) {
    if (heap_block_size(start)) __atomic_store_n(heap_entry(start), 0, __ATOMIC_RELAXED);
}

}  // namespace

size_t heap_block_size(const void* start) {
    const uint64_t entry = __atomic_load_n(heap_entry(start), __ATOMIC_RELAXED);
    if (!start || (entry & ((1ull << kAddressBits) - 1)) != (uint64_t)start) return 0;
    return malloc_usable_size((void*)start) - (entry >> kAddressBits);
}

u32 live_threads() { return __atomic_load_n(&thread_count, __ATOMIC_RELAXED); }

void forget_other_threads() { thread_count = 1; }

void start_own_thread(void* (*function)(void*)) {
    // A new thread inherits the mask, and the program's signals are not for it.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (create_thread(&thread, nullptr, function, nullptr) == 0) pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void watch_for_crashes() {
    new SignalStack;  // the main thread's lasts as long as the process
    rlimit limit;
    getrlimit(RLIMIT_STACK, &limit);
    stack_limit = limit.rlim_cur;
    getrlimit(RLIMIT_CORE, &limit);
    limit.rlim_cur = 0;  // a core file of a deleted executable is only litter
    setrlimit(RLIMIT_CORE, &limit);

    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
    for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGVTALRM}) sigaction(number, &action, nullptr);
}

bool hears_of_faults() {
    struct sigaction action;
    return sigaction(SIGSEGV, nullptr, &action) == 0 && action.sa_sigaction == on_signal;
}

void limit_processor_time(u64 seconds) {
    const itimerval timer = {{}, {(time_t)seconds, 0}};
    setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

}  // namespace warpwright

extern "C" {

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*function)(void*),
                   void* argument) noexcept {
    using namespace warpwright;
    announce_callback();
    __atomic_fetch_add(&thread_count, 1, __ATOMIC_RELAXED);
    const int error = create_thread(thread, attributes, start_thread, new ThreadStart{function, argument});
    if (error) __atomic_fetch_sub(&thread_count, 1, __ATOMIC_RELAXED);
    return error;
}

void* malloc(size_t size) noexcept { return warpwright::remember(__libc_malloc(size), size); }

void* calloc(size_t count, size_t size) noexcept {
    return warpwright::remember(__libc_calloc(count, size), count * size);
}

void* realloc(void* start, size_t size) noexcept {
    warpwright::forget(start);
    return warpwright::remember(__libc_realloc(start, size), size);
}

void free(void* start) noexcept {
    warpwright::forget(start);
    __libc_free(start);
}

}
