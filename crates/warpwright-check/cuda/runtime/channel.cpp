#include "channel.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

namespace warpwright {
namespace {

enum : uint64_t { kAcknowledgement, kRequest };
enum : uint64_t { kReply, kRead, kWrite, kMap, kProtect, kPrint, kHeapBlockSize, kExit };
constexpr int kMaxArguments = 24, kMaxFrames = 64;

struct Request {
    uint64_t tag, thread;
    char api[64], operation[16];
    uint64_t arguments[kMaxArguments];
    void* frames[kMaxFrames];
};

int checker = -1, shared_file = -1;
const char *first_shared, *end_of_shared;
// Recursive, because a crash while a command is obeyed is reported from inside the exchange.
pthread_mutex_t turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
thread_local cudaError_t last_error = cudaSuccess;

template <typename Transfer>
void transfer_all(char* bytes, size_t size, Transfer transfer) {
    while (size > 0) {
        const ssize_t done = transfer(bytes, size);
        if (done < 0 && errno == EINTR) continue;
        if (done <= 0) _exit(125);
        bytes += done, size -= done;
    }
}

void send_all(void* bytes, size_t size) {
    transfer_all((char*)bytes, size, [](char* at, size_t n) { return send(checker, at, n, MSG_NOSIGNAL); });
}

void receive_all(void* bytes, size_t size) {
    transfer_all((char*)bytes, size, [](char* at, size_t n) { return recv(checker, at, n, 0); });
}

void acknowledge(uint64_t value = 0) {
    uint64_t words[] = {kAcknowledgement, value};
    send_all(words, sizeof words);
}

// A bad pointer must fault here, with a backtrace, and not halfway through a message.
void touch(char* bytes, size_t size, bool for_writing) {
    for (size_t at = 0; at < size; at += 4096 - (uintptr_t)(bytes + at) % 4096) {
        volatile char* byte = bytes + at;
        const char value = *byte;
        if (for_writing) *byte = value;
    }
}

void print(size_t size) {
    char chunk[4096];
    for (size_t n; size > 0; size -= n) {
        n = size < sizeof chunk ? size : sizeof chunk;
        receive_all(chunk, n);
        fwrite(chunk, 1, n, stdout);
    }
}

Reply obey_until_reply() {
    for (;;) {
        uint64_t command[4];
        receive_all(command, sizeof command);
        char* const address = (char*)command[1];
        const size_t size = command[2];
        switch (command[0]) {
        case kReply:
            return {(cudaError_t)command[1], command[2]};
        case kRead:
            touch(address, size, false);
            acknowledge();
            send_all(address, size);
            break;
        case kWrite:
            touch(address, size, true);
            acknowledge();
            receive_all(address, size);
            break;
        case kMap:
            if (!first_shared) first_shared = address;
            end_of_shared = address + size;
            acknowledge(mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED, shared_file, command[3]) == address);
            break;
        case kProtect:
            mprotect(address, size, command[3]);
            break;
        case kPrint:
            print(size);
            break;
        case kHeapBlockSize:
            acknowledge(heap_block_size(address));
            break;
        case kExit:
            fflush(nullptr);
            _exit(125);
        }
    }
}

// Runs before the constructors that register kernels, so its exit handler runs after all the program's.
__attribute__((constructor(101))) void connect_to_checker() {
    const char* descriptors = getenv("WARPWRIGHT_DESCRIPTORS");
    if (!descriptors || sscanf(descriptors, "%d %d", &checker, &shared_file) != 2) _exit(125);
    for (int descriptor : {checker, shared_file}) fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    pthread_atfork(nullptr, nullptr, [] { close(checker), checker = -1; });
    atexit([] { exchange("exit", "exit", {}); });
    // The first backtrace loads the unwinder, which a signal handler could not do.
    void* frame;
    backtrace(&frame, 1);
    watch_for_crashes();
}

}  // namespace

void touch_if_shared(const void* bytes, size_t size, bool for_writing) {
    if (bytes >= first_shared && bytes < end_of_shared) touch((char*)bytes, size, for_writing);
}

Reply exchange(const char* api, const char* operation, std::initializer_list<Word> arguments) {
    if (checker < 0) return {cudaErrorInitializationError, 0};  // as CUDA answers in a forked child
    Request message = {kRequest, (uint64_t)pthread_self(), {}, {}, {}, {}};
    strncpy(message.api, api, sizeof message.api - 1);
    strncpy(message.operation, operation, sizeof message.operation - 1);
    uint64_t* next = message.arguments;
    for (Word argument : arguments) *next++ = argument.bits;
    backtrace(message.frames, kMaxFrames);

    pthread_mutex_lock(&turn);
    send_all(&message, sizeof message);
    const Reply reply = obey_until_reply();
    pthread_mutex_unlock(&turn);
    return reply;
}

Reply request(const char* api, const char* operation, std::initializer_list<Word> arguments) {
    const Reply reply = exchange(api, operation, arguments);
    if (reply.status != cudaSuccess) last_error = reply.status;
    return reply;
}

}  // namespace warpwright

cudaError_t cudaPeekAtLastError() { return warpwright::last_error; }

cudaError_t cudaGetLastError() {
    const cudaError_t error = warpwright::last_error;
    warpwright::last_error = cudaSuccess;
    return error;
}

// The target of every CUDA function that the program links to and this runtime lacks.
extern "C" void warpwright_unsupported(const char* name) { warpwright::unsupported(name); }
