// Host functions on streams. Each runs on a thread of its own, and holds its stream until it returns.
//
// A callback can tell the host that its stream has got this far, by a flag in ordinary memory. So what it writes is
// remembered, and a thread that reads any of it has waited for the stream.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include <atomic>

#include "host.h"

namespace warpwright {
namespace {

// How long the caller stands still for a callback. One that takes longer probably waits for the caller.
constexpr int kPatienceMicroseconds = 250000, kGatePatienceMicroseconds = 2000, kGlanceMicroseconds = 50;
constexpr size_t kSignalSlots = 4096;

struct Closure {
    cudaHostFn_t host_function;
    cudaStreamCallback_t stream_callback;
    void* data;
    cudaStream_t stream;
    u64 number;
    cudaError_t status;
    // It belongs to a graph, which runs a copy of it at each launch.
    bool is_node;
    // The caller and the callback's thread. The last to let go deletes it.
    std::atomic<int> owners;

    void release() {
        if (--owners == 0) delete this;
    }
};

// Addresses that callbacks have written. A later one takes the slot, since a flag is written last.
struct {
    std::atomic<const char*> address;
    std::atomic<u64> callback;
} signals[kSignalSlots];
std::atomic<bool> has_callbacks;
std::atomic<int> running_nodes;

thread_local u64 own_callback, last_heard;
// The callback's own stack ends here.
thread_local const char* stack_top;
thread_local const char* previous_read;

auto& signal_slot(const char* address) { return signals[(u64)address * 0x9e3779b97f4a7c15 >> 52]; }

void hear(const char* address) {
    auto& signal = signal_slot(address);
    if (!address || signal.address != address) return;
    const u64 callback = signal.callback;
    if (callback == own_callback) return;
    // While the callback runs, it may have done more since it was last heard from.
    if (own_callback == 0) signal.address = nullptr;
    if (own_callback == 0 || callback != last_heard) tell(HeardFrom{callback});
    last_heard = callback;
}

void forget_signal(const char* address) {
    auto& signal = signal_slot(address);
    if (signal.address == address) signal.address = nullptr;
}

void* run_callback(void* boxed) {
    Closure* const closure = (Closure*)boxed;
    Turn{};  // lets the reply arrive that turns the hooks on
    stack_top = (const char*)__builtin_frame_address(0);
    own_callback = closure->number;
    if (closure->stream_callback) closure->stream_callback(closure->stream, closure->status, closure->data);
    else if (closure->status == cudaSuccess) closure->host_function(closure->data);
    tell(CallbackEnded{own_callback});
    if (closure->is_node) --running_nodes;
    closure->release();
    return nullptr;
}

// Most callbacks end at once. Letting them keeps the run in the program's order, in which every access is checked.
void stand_still_while(const std::atomic<int>& count, int idle, const void* function) {
    static std::atomic<const void*> known_gate;
    const int patience = function == known_gate ? kGatePatienceMicroseconds : kPatienceMicroseconds;
    for (int waited = 0, glance = kGlanceMicroseconds; count > idle; waited += glance, glance += glance / 4) {
        if (waited > patience) return known_gate.store(function);
        usleep(glance);
    }
}

cudaError_t queue_callback(const char* api, Closure* closure) {
    closure->owners = 2;
    const void* function = closure->host_function ? (void*)closure->host_function : (void*)closure->stream_callback;
    if (!function) return delete closure, refuse(api, cudaErrorInvalidValue, "the function is null");
    const QueueCallback asked = {.stream = closure->stream, .closure = closure, .takes_status = !closure->host_function};
    Queued fate = Queued::Waiting;
    const cudaError_t error = request(api, asked, &fate);
    if (fate == Queued::Started) stand_still_while(closure->owners, 1, function);
    if (fate == Queued::Recorded) closure->is_node = true;
    if (error != cudaSuccess) closure->release();
    closure->release();
    return error;
}

}  // namespace

void start_callback(const StartCallback& command) {
    Closure* closure = (Closure*)command.closure;
    if (closure->is_node) {
        closure = new Closure{.host_function = closure->host_function, .data = closure->data, .is_node = true};
        closure->owners = 1;
        ++running_nodes;
    }
    closure->number = command.callback;
    closure->status = (cudaError_t)command.status;
    has_callbacks = true;
    stop_guarding();
    pthread_t thread;
    if (pthread_create(&thread, nullptr, run_callback, closure) != 0) abort();
    pthread_detach(thread);
}

cudaError_t queue_host_function(const char* api, cudaStream_t stream, cudaHostFn_t function, void* data) {
    return queue_callback(api, new Closure{.host_function = function, .data = data, .stream = stream});
}

cudaHostNodeParams host_function_of(Address closure) {
    return {((const Closure*)closure)->host_function, ((const Closure*)closure)->data};
}

void stand_still_for_host_nodes() { stand_still_while(running_nodes, 0, &running_nodes); }

u64 running_callback() { return own_callback; }

void listen_for_callbacks(const char* address, bool is_write, bool is_result) {
    if (!has_callbacks.load(std::memory_order_relaxed)) return;
    // A hook runs before its load, so a callback may have written between the two.
    hear(previous_read);
    previous_read = is_write ? nullptr : address;
    if (!is_write) return hear(address);

    const bool is_on_own_stack = address < stack_top && address > (const char*)__builtin_frame_address(0);
    if (!own_callback || is_on_own_stack || is_result) return forget_signal(address);
    auto& signal = signal_slot(address);
    signal.callback = own_callback;
    signal.address = address;
}

void announce_callback() {
    if (own_callback && !Turn::is_mine()) tell(HeardFrom{own_callback});
}

}  // namespace warpwright

using namespace warpwright;

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
    return queue_host_function(__func__, stream, function, data);
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned) {
    return queue_callback(__func__, new Closure{.stream_callback = callback, .data = data, .stream = stream});
}
