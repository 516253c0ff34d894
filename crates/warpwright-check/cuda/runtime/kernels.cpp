// The entry points that nvcc's generated code calls, and launches.
#include "channel.h"

using namespace warpwright;

namespace {

struct Configuration {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
};

// A stack, because the arguments of a launch may launch kernels themselves.
constexpr unsigned kMaxNesting = 16;
thread_local Configuration configurations[kMaxNesting];
thread_local unsigned nesting;

LaunchKernel launch_of(const void* kernel, const Configuration& c, void** arguments) {
    return {
        .stub = kernel,
        .grid = {c.grid.x, c.grid.y, c.grid.z},
        .block = {c.block.x, c.block.y, c.block.z},
        .shared_bytes = c.shared,
        .stream = c.stream,
        .arguments = arguments,
    };
}

}  // namespace

extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) { return (void**)enrol(RegisterModule{wrapper}); }
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
char __cudaInitModule(void**) { return 1; }

void __cudaRegisterFunction(void** module, const char* stub, char*, const char* name, int, uint3*, uint3*, dim3*,
                            dim3*, int*) {
    enrol(RegisterKernel{.module = (u64)module, .stub = stub, .name = text_at(name)});
}
void __cudaRegisterVar(void** module, char* shadow, char*, const char* name, int, size_t, int, int) {
    enrol(RegisterVariable{.module = (u64)module, .shadow = shadow, .name = text_at(name)});
}
void __cudaRegisterManagedVar(void** module, void** pointer, char*, const char* name, int, size_t, int, int) {
    *pointer = (void*)enrol(
        RegisterVariable{.module = (u64)module, .shadow = pointer, .name = text_at(name), .is_managed = true});
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    configurations[nesting++ % kMaxNesting] = {grid, block, shared, stream};
    return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, void* stream) {
    const Configuration& top = configurations[--nesting % kMaxNesting];
    *grid = top.grid, *block = top.block, *shared = top.shared, *(cudaStream_t*)stream = top.stream;
    return cudaSuccess;
}
cudaError_t __cudaGetKernel(const void** handle, const void* stub) {
    *handle = stub;
    return cudaSuccess;
}
cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                               cudaStream_t stream) {
    return request("the launch", launch_of(kernel, {grid, block, shared, stream}, arguments));
}

}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                             cudaStream_t stream) {
    return request(__func__, launch_of(kernel, {grid, block, shared, stream}, arguments));
}
cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                                        cudaStream_t stream) {
    LaunchKernel launch = launch_of(kernel, {grid, block, shared, stream}, arguments);
    launch.is_cooperative = true;
    return request(__func__, launch);
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* c, const void* kernel, void** arguments) {
    LaunchKernel launch = launch_of(kernel, {c->gridDim, c->blockDim, c->dynamicSmemBytes, c->stream}, arguments);
    for (unsigned i = 0; i < c->numAttrs; ++i) {
        const cudaLaunchAttributeValue& value = c->attrs[i].val;
        switch (c->attrs[i].id) {
        case cudaLaunchAttributeCooperative: launch.is_cooperative = value.cooperative; break;
        case cudaLaunchAttributeProgrammaticStreamSerialization:
            launch.is_programmatic = value.programmaticStreamSerializationAllowed;
            break;
        case cudaLaunchAttributeClusterDimension:
            if (value.clusterDim.x * value.clusterDim.y * value.clusterDim.z == 1) break;
            return unsupported("a launch with clusters");
#if CUDART_VERSION >= 12030
        case cudaLaunchAttributeLaunchCompletionEvent:
#endif
        case cudaLaunchAttributeProgrammaticEvent: return unsupported("a launch that records an event");
        default: break;  // the others only tune it
        }
    }
    return request(__func__, launch);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* result, const void* kernel) {
    KernelFacts facts;
    if (const cudaError_t error = request(__func__, DescribeKernel{kernel}, &facts)) return error;
    *result = {};
    result->sharedSizeBytes = facts.shared;
    result->localSizeBytes = facts.local;
    result->maxThreadsPerBlock = facts.max_threads;
    result->numRegs = facts.registers;
    result->ptxVersion = result->binaryVersion = facts.architecture;
    result->maxDynamicSharedSizeBytes = facts.max_dynamic_shared;
    result->preferredShmemCarveout = cudaSharedmemCarveoutDefault;
    return cudaSuccess;
}
cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return status(__func__);
    return request(__func__, AllowShared{.stub = kernel, .bytes = value});
}
cudaError_t cudaFuncSetCacheConfig(const void*, cudaFuncCache) { return status(__func__); }
cudaError_t cudaFuncSetSharedMemConfig(const void*, cudaSharedMemConfig) { return status(__func__); }

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* result, const void* kernel, int threads, size_t shared) {
    return fetch(result, __func__, Occupancy{.stub = kernel, .threads = threads, .shared_bytes = shared});
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* result, const void* kernel, int threads,
                                                                   size_t shared, unsigned) {
    return fetch(result, __func__, Occupancy{.stub = kernel, .threads = threads, .shared_bytes = shared});
}
