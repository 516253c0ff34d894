#include "host.h"

#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

namespace warpwright {
namespace {

constexpr int kMaxFrames = 96;
constexpr size_t kPythonStackBytes = 4096;
constexpr useconds_t kRetryMicroseconds = 1000;

// Recursive, because a crash while a command is obeyed is reported from inside the exchange.
pthread_mutex_t turn_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
thread_local int turn_depth;
// The turn guards these.
u64 calls_ended;
bool is_interpreter;
thread_local cudaError_t last_error = cudaSuccess;
thread_local const char* driver_call;
thread_local bool is_runtime_used_here;

template <typename Transfer>
void transfer_all(char* bytes, size_t size, Transfer transfer) {
    while (size > 0) {
        const ssize_t done = transfer(bytes, size);
        if (done < 0 && errno == EINTR) continue;
        if (done <= 0) _exit(kDismissed);
        bytes += done, size -= done;
    }
}

void send_all(const void* bytes, size_t size) {
    transfer_all((char*)bytes, size, [](char* at, size_t n) { return send(checker, at, n, MSG_NOSIGNAL); });
}

// Sends the parts with one system call where it can, so that the checker wakes once.
void send_together(std::initializer_list<Bytes> parts) {
    static char gathered[4096];
    size_t used = 0;
    for (const Bytes& part : parts) {
        if (used + part.size > sizeof gathered) {
            send_all(gathered, used);
            send_all(part.start, part.size);
            used = 0;
        } else if (part.size > 0) {
            memcpy(gathered + used, part.start, part.size);
            used += part.size;
        }
    }
    send_all(gathered, used);
}

void receive_all(const void* bytes, size_t size) {
    transfer_all((char*)bytes, size, [](char* at, size_t n) { return recv(checker, at, n, 0); });
}

template <typename T>
T receive() {
    T value;
    receive_all(&value, sizeof value);
    return value;
}

template <typename Use>
void receive_in_chunks(size_t bytes, Use use) {
    static char chunk[1 << 16];
    for (size_t left = bytes, size; left > 0; left -= size) {
        size = left < sizeof chunk ? left : sizeof chunk;
        receive_all(chunk, size);
        use(chunk, size);
    }
}

void acknowledge(u64 value = 0, Bytes payload = {}) {
    Envelope envelope = {.kind = Acknowledge::kKind, .request_bytes = sizeof(Acknowledge)};
    Acknowledge acknowledgement = {value};
    send_together({{&envelope, sizeof envelope}, {&acknowledgement, sizeof acknowledgement}, payload});
}

// A bad pointer must fault here, with a backtrace, and not halfway through a message.
void touch(Address start, size_t size, bool for_writing) {
    for (size_t at = 0; at < size; at += 4096 - ((uintptr_t)start + at) % 4096) {
        volatile char* byte = (char*)start + at;
        const char value = *byte;
        if (for_writing) *byte = value;
    }
}

void obey(const Read& read) {
    touch(read.start, read.bytes, false);
    acknowledge(0, {(void*)read.start, read.bytes});
}

void obey(const Write& write) {
    touch(write.start, write.bytes, true);
    acknowledge();
    receive_all(write.start, write.bytes);
}

void obey(const Map& map) {
    void* const start = (void*)map.start;
    const bool is_mapped = mmap(start, map.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, shared_file, map.offset) == start;
    if (is_mapped && driver_call && is_interpreter) guard_buffer({start, (char*)start + map.bytes});
    acknowledge(is_mapped);
}

void obey(const Unmap& unmap) {
    forget_guarded_buffer(unmap.start);
    munmap((void*)unmap.start, unmap.bytes);
}

void obey(const Flip& flip) {
    touch(flip.start, flip.bytes, false);
    acknowledge();
    char* byte = (char*)flip.start;
    receive_in_chunks(flip.bytes, [&](const char* bits, size_t size) {
        for (size_t i = 0; i < size; ++i, ++byte)
            if (bits[i]) *byte ^= bits[i];
    });
}

void obey(const Print& print) {
    receive_in_chunks(print.bytes, [](const char* text, size_t size) { fwrite(text, 1, size, stdout); });
}

Reply obey_until_reply() {
    for (;;) {
        switch (receive<u64>()) {
        case Reply::kKind: return receive<Reply>();
        case Read::kKind: obey(receive<Read>()); break;
        case Write::kKind: obey(receive<Write>()); break;
        case Map::kKind: obey(receive<Map>()); break;
        case Unmap::kKind: obey(receive<Unmap>()); break;
        case Flip::kKind: obey(receive<Flip>()); break;
        case Print::kKind: obey(receive<Print>()); break;
        case HeapBlockSize::kKind: acknowledge(heap_block_size(receive<HeapBlockSize>().start)); break;
        case StartCallback::kKind: start_callback(receive<StartCallback>()); break;
        case Quit::kKind: fflush(nullptr), _exit(kDismissed);
        }
    }
}

Reply ask_once(const char* api, u64 kind, Bytes request, Bytes answer) {
    char python[kPythonStackBytes];
    const bool may_ask_python = *api && kind != Signal::kKind && !Turn::is_mine();
    const size_t python_bytes = may_ask_python ? python_stack(python, sizeof python) : 0;
    const Turn turn;
    is_interpreter |= python_bytes > 0;
    unprotect_pages();
    void* frames[kMaxFrames];
    const size_t depth = backtrace(frames, kMaxFrames);
    const Bytes accesses = take_accesses();
    Envelope envelope = {
        .kind = kind,
        .request_bytes = request.size,
        .api_bytes = strlen(api),
        .frames = depth,
        .python_bytes = python_bytes,
        .accesses = accesses.size / sizeof(HostAccess),
        .thread = (u64)pthread_self(),
        .threads = live_threads(),
        .callback = running_callback(),
        .ordinal = (u32)current_device,
    };
    send_together({{&envelope, sizeof envelope},
                   request,
                   {(void*)api, envelope.api_bytes},
                   {frames, depth * sizeof *frames},
                   {python, python_bytes},
                   accesses});

    const Reply reply = obey_until_reply();
    char words[sizeof(Card)];  // the largest answer
    receive_all(words, reply.answer_bytes);
    if (reply.answer_bytes > 0 && answer.size > 0) memcpy(answer.start, words, answer.size);
    update_watching(reply.watching);
    if (*api && !reply.is_pending) ++calls_ended;
    return reply;
}

u64 calls_so_far() {
    const Turn turn;
    return calls_ended;
}

// One thread's wait orders all that any thread does later. So its first few last until the others have fallen quiet,
// as they might on a slow card, and work that threads queue side by side is seen to race in every run.
void let_other_threads_catch_up(u64 kind) {
    constexpr int kSlowWaits = 6, kMostNaps = 25;
    constexpr useconds_t kNapMicroseconds = 20000;
    static thread_local int slow_waits;
    const bool may_wait = kind == SynchronizeDevice::kKind || kind == SynchronizeStream::kKind ||
                          kind == SynchronizeEvent::kKind || kind == CopyMemory::kKind || kind == Free::kKind;
    if (!may_wait || live_threads() == 1 || slow_waits == kSlowWaits) return;
    ++slow_waits;
    for (int nap = 0; nap < kMostNaps; ++nap) {
        const u64 before = calls_so_far();
        usleep(kNapMicroseconds);
        if (calls_so_far() == before) return;
    }
}

}  // namespace

thread_local int current_device;

void Turn::take() {
    ++turn_depth;
    pthread_mutex_lock(&turn_lock);
}

void Turn::give_up() {
    pthread_mutex_unlock(&turn_lock);
    --turn_depth;
}

void Turn::reset() {
    turn_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    turn_depth = 0;
}

bool Turn::is_mine() { return turn_depth > 0; }

DriverCall::DriverCall(const char* function) : outer_name(driver_call) {
    snprintf(name, sizeof name, "%.*s", (int)strcspn(function, "_"), function);
    if (!outer_name) driver_call = name;
}

DriverCall::~DriverCall() {
    driver_call = outer_name;
    if (!outer_name) protect_pages();
}

bool has_used_runtime;

bool take_runtime_use() {
    const bool is_used = is_runtime_used_here;
    is_runtime_used_here = false;
    return is_used;
}

cudaError_t exchange(const char* api, u64 kind, Bytes request, Bytes answer) {
    if (driver_call && *api && kind != Unsupported::kKind) api = driver_call;
    const int saved_errno = errno;
    introduce();
    let_other_threads_catch_up(kind);
    Reply reply;
    // A call that has to wait gives up its turn, since what it waits for may be another thread's doing.
    while ((reply = ask_once(api, kind, request, answer)).is_pending) usleep(kRetryMicroseconds);
    errno = saved_errno;
    return (cudaError_t)reply.status;
}

cudaError_t end_call(cudaError_t status) {
    has_used_cuda = true;
    if (driver_call) return status;
    has_used_runtime = is_runtime_used_here = true;
    if (status != cudaSuccess && status != cudaErrorNotReady) last_error = status;
    return status;
}

}  // namespace warpwright

cudaError_t cudaPeekAtLastError() { return warpwright::last_error; }

cudaError_t cudaGetLastError() {
    const cudaError_t error = warpwright::last_error;
    warpwright::last_error = cudaSuccess;
    return error;
}

// The target of every CUDA function that the program links to and this runtime lacks.
extern "C" int warpwright_unsupported(const char* name) { return warpwright::unsupported(name); }
