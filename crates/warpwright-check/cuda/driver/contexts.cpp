// Contexts. Those of one card share its memory and its streams here, and these are cleared when the last has gone.
#include "driver.h"

// Never deleted, so that a use after its end can be told.
struct CUctx_st {
    CUdevice device;
    unsigned flags;
    bool is_primary;
    // It has ended when this is 0.
    int users;
    CUctx_st* next;
};

namespace warpwright {
namespace {

constexpr int kMostNestedContexts = 256;
constexpr unsigned kContextApiVersion = 3020;

// The turn guards the list and its members.
CUcontext newest_context;
bool has_called_init;
thread_local CUcontext context_stack[kMostNestedContexts];
thread_local int context_depth;

CUcontext new_context(CUdevice device, unsigned flags, bool is_primary) {
    const Turn turn;
    return newest_context = new CUctx_st{device, flags, is_primary, !is_primary, newest_context};
}

bool is_alive(CUcontext context) { return context->users > 0 || (context->is_primary && has_used_runtime); }

bool was_created(CUcontext context) {
    const Turn turn;
    CUcontext known = newest_context;
    while (known && known != context) known = known->next;
    return known;
}

cudaError_t check_context(CUcontext context) {
    if (!was_created(context)) return fail(CUDA_ERROR_INVALID_CONTEXT, "the context was never created");
    return is_alive(context) ? cudaSuccess : fail(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context has been destroyed");
}

cudaError_t check_device(CUdevice device) {
    int major;
    return cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
}

// Makes the runtime's present device that of the present context.
cudaError_t follow_context() {
    if (context_depth > 0) current_device = context_stack[context_depth - 1]->device;
    return cudaSuccess;
}

cudaError_t on_device_of(CUcontext context, cudaError_t (*call)()) {
    const int own_device = current_device;
    current_device = context->device;
    const cudaError_t error = call();
    current_device = own_device;
    return error;
}

cudaError_t push_context(CUcontext context) {
    if (!context) return fail(CUDA_ERROR_INVALID_VALUE, "the context is null");
    if (context_depth == kMostNestedContexts) return unsupported("so many contexts pushed on one thread");
    if (!was_created(context)) return check_context(context);
    current_context();  // the runtime's may have to go below it
    context_stack[context_depth++] = context;
    return follow_context();
}

cudaError_t pop_context(CUcontext* result) {
    offer(result, current_context());
    if (context_depth == 0) return (cudaError_t)CUDA_ERROR_INVALID_CONTEXT;
    --context_depth;
    return follow_context();
}

cudaError_t set_context(CUcontext context) {
    if (current_context()) --context_depth;
    return context ? push_context(context) : follow_context();
}

cudaError_t create_context(CUcontext* result, unsigned flags, CUdevice device) {
    if (const cudaError_t error = check_device(device)) return error;
    const CUcontext context = new_context(device, flags, false);
    return give(result, context) ?: push_context(context);
}

bool has_other_context(CUcontext context) {
    const Turn turn;
    for (CUcontext other = newest_context; other; other = other->next)
        if (other != context && other->device == context->device && is_alive(other)) return true;
    return !context->is_primary && has_used_runtime;
}

cudaError_t clear_context(CUcontext context) {
    if (has_other_context(context)) return cudaSuccess;
    return on_device_of(context, [] { return cudaDeviceReset(); });
}

void add_users(CUcontext context, int count) {
    const Turn turn;
    context->users += count;
}

cudaError_t release_context(CUcontext context) {
    add_users(context, -1);
    if (is_alive(context)) return cudaSuccess;
    if (!context->is_primary && context == current_context()) --context_depth;
    return clear_context(context);
}

cudaError_t destroy_context(CUcontext context) {
    if (const cudaError_t error = check_context(context)) return error;
    if (context->is_primary) return fail(CUDA_ERROR_INVALID_CONTEXT, "a primary context is released, and not destroyed");
    context->users = 1;
    return release_context(context);
}

cudaError_t retain_context(CUcontext* result, CUcontext context) {
    add_users(context, 1);
    return give(result, context);
}

cudaError_t release_primary(CUcontext context) {
    if (context->users == 0) return fail(CUDA_ERROR_INVALID_CONTEXT, "the primary context is not retained");
    return release_context(context);
}

cudaError_t set_context_flags(CUcontext context, unsigned flags) {
    context->flags = flags;
    return cudaSuccess;
}

// Libraries ask this to learn whether there is a context, so the lack of one is no finding.
cudaError_t give_device(CUdevice* result, CUcontext context) {
    if (!context) context = current_context();
    return context ? give(result, context->device) : (cudaError_t)CUDA_ERROR_INVALID_CONTEXT;
}

cudaError_t synchronize_context(CUcontext context) {
    if (!context) return require_context() ?: cudaDeviceSynchronize();
    return check_context(context) ?: on_device_of(context, [] { return cudaDeviceSynchronize(); });
}

}  // namespace

cudaError_t require_init() {
    return has_called_init || has_used_runtime ? cudaSuccess : fail(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
}

cudaError_t require_context() {
    if (const CUcontext context = current_context()) return check_context(context);
    return require_init() ?: fail(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
}

CUcontext current_context() {
    // The runtime makes its device's primary context current on each thread that calls it.
    if (take_runtime_use()) {
        if (context_depth == 0) context_stack[context_depth++] = nullptr;
        CUcontext& top = context_stack[context_depth - 1];
        if (device_of(top) != current_device) top = primary_context(current_device);
    }
    return context_depth > 0 ? context_stack[context_depth - 1] : nullptr;
}

CUcontext primary_context(CUdevice device) {
    const Turn turn;
    for (CUcontext known = newest_context; known; known = known->next)
        if (known->is_primary && known->device == device) return known;
    return new_context(device, 0, true);
}

CUdevice device_of(CUcontext context) { return context ? context->device : -1; }

}  // namespace warpwright

using namespace warpwright;

#undef cuCtxCreate

extern "C" {

CUresult cuInit(unsigned flags) {
    has_called_init |= flags == 0;
    return DRIVER_CALL(flags ? fail(CUDA_ERROR_INVALID_VALUE, "its flags must be 0") : cudaSuccess, ask(Ping{}));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* result, CUdevice device) {
    return AFTER_INIT(check_device(device) ?: retain_context(result, primary_context(device)));
}
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    return AFTER_INIT(check_device(device) ?: release_primary(primary_context(device)));
}
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
    return AFTER_INIT(check_device(device) ?: clear_context(primary_context(device)));
}
CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
    return AFTER_INIT(check_device(device) ?: set_context_flags(primary_context(device), flags));
}
CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* is_active) {
    offer(flags, primary_context(device)->flags);
    offer(is_active, is_alive(primary_context(device)));
    return AFTER_INIT(check_device(device));
}

CUresult cuCtxCreate_v2(CUcontext* result, unsigned flags, CUdevice device) {
    return AFTER_INIT(create_context(result, flags, device));
}
// The further parameters share out the card's multiprocessors, which changes no result.
CUresult cuCtxCreate_v3(CUcontext* result, CUexecAffinityParam*, int, unsigned flags, CUdevice device) {
    return AFTER_INIT(create_context(result, flags, device));
}
#if CUDA_VERSION >= 12050
CUresult cuCtxCreate_v4(CUcontext* result, CUctxCreateParams*, unsigned flags, CUdevice device) {
    return AFTER_INIT(create_context(result, flags, device));
}
#endif
CUresult cuCtxDestroy_v2(CUcontext context) { return AFTER_INIT(destroy_context(context)); }
CUresult cuCtxAttach(CUcontext* result, unsigned) { return IN_CONTEXT(retain_context(result, current_context())); }
CUresult cuCtxDetach(CUcontext context) { return AFTER_INIT(check_context(context) ?: release_context(context)); }

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    return AFTER_INIT(push_context(context));
}
CUresult cuCtxPopCurrent_v2(CUcontext* result) { return AFTER_INIT(pop_context(result)); }
CUresult cuCtxSetCurrent(CUcontext context) { return AFTER_INIT(set_context(context)); }
// Libraries ask this to learn whether CUDA has been started, and before nearly every other call.
CUresult cuCtxGetCurrent(CUcontext* result) {
    if (!has_called_init && !has_used_runtime) return CUDA_ERROR_NOT_INITIALIZED;
    return DRIVER_CALL(cudaSuccess, store_result(result, __func__, cudaSuccess, current_context()));
}

CUresult cuCtxGetDevice(CUdevice* result) { return AFTER_INIT(give_device(result, nullptr)); }
CUresult cuCtxGetDevice_v2(CUdevice* result, CUcontext context) { return AFTER_INIT(give_device(result, context)); }
CUresult cuCtxGetFlags(unsigned* result) { return IN_CONTEXT(give(result, current_context()->flags)); }
CUresult cuCtxSetFlags(unsigned flags) { return IN_CONTEXT(set_context_flags(current_context(), flags)); }
CUresult cuCtxGetId(CUcontext context, unsigned long long* result) {
    return AFTER_INIT(context ? give(result, context) : require_context() ?: give(result, current_context()));
}
CUresult cuCtxGetApiVersion(CUcontext, unsigned* result) { return AFTER_INIT(give(result, kContextApiVersion)); }
CUresult cuCtxSynchronize() { return AFTER_INIT(synchronize_context(nullptr)); }
CUresult cuCtxSynchronize_v2(CUcontext context) { return AFTER_INIT(synchronize_context(context)); }

CUresult cuCtxSetLimit(CUlimit limit, size_t value) { return IN_CONTEXT(cudaDeviceSetLimit((cudaLimit)limit, value)); }
CUresult cuCtxGetLimit(size_t* result, CUlimit limit) { return IN_CONTEXT(cudaDeviceGetLimit(result, (cudaLimit)limit)); }
CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
    return IN_CONTEXT(cudaDeviceGetStreamPriorityRange(least, greatest));
}
CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
    return IN_CONTEXT(check_context(peer) ?: cudaDeviceEnablePeerAccess(peer->device, flags));
}
CUresult cuCtxDisablePeerAccess(CUcontext peer) {
    return IN_CONTEXT(check_context(peer) ?: cudaDeviceDisablePeerAccess(peer->device));
}

// Tuning and profiling change no result.
CUresult cuCtxSetCacheConfig(CUfunc_cache) { return IN_CONTEXT(succeed()); }
CUresult cuCtxGetCacheConfig(CUfunc_cache* result) { return IN_CONTEXT(give(result, CU_FUNC_CACHE_PREFER_NONE)); }
CUresult cuCtxSetSharedMemConfig(CUsharedconfig) { return IN_CONTEXT(succeed()); }
CUresult cuCtxGetSharedMemConfig(CUsharedconfig* result) {
    return IN_CONTEXT(give(result, CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE));
}
CUresult cuCtxResetPersistingL2Cache() { return IN_CONTEXT(succeed()); }
CUresult cuProfilerStart() { return IN_CONTEXT(succeed()); }
CUresult cuProfilerStop() { return IN_CONTEXT(succeed()); }

ALSO_AS(cuCtxCreate, cuCtxCreate_v2);
ALSO_AS(cuCtxDestroy, cuCtxDestroy_v2);
ALSO_AS(cuCtxPushCurrent, cuCtxPushCurrent_v2);
ALSO_AS(cuCtxPopCurrent, cuCtxPopCurrent_v2);
ALSO_AS(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2);
ALSO_AS(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2);
ALSO_AS(cuDevicePrimaryCtxSetFlags, cuDevicePrimaryCtxSetFlags_v2);

}
