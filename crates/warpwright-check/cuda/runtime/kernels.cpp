// The entry points that nvcc's generated code calls, and launches.
#include "channel.h"

#include <string.h>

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

cudaError_t launch(const char* api, const void* kernel, const Configuration& c, void** arguments,
                   bool cooperative = false) {
    return request(api, "launch", {kernel, c.grid.x, c.grid.y, c.grid.z, c.block.x, c.block.y, c.block.z, c.shared,
                                   c.stream, arguments, cooperative})
        .status;
}

}  // namespace

extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
    const void* fatbin = ((void**)wrapper)[1];
    return (void**)exchange(__func__, "module", {fatbin}).value;
}
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
char __cudaInitModule(void**) { return 1; }

void __cudaRegisterFunction(void** module, const char* stub, char*, const char* name, int, uint3*, uint3*, dim3*,
                            dim3*, int*) {
    exchange(__func__, "kernel", {module, stub, name, strlen(name)});
}
void __cudaRegisterVar(void** module, char* shadow, char*, const char* name, int, size_t, int, int) {
    exchange(__func__, "variable", {module, shadow, name, strlen(name), false});
}
void __cudaRegisterManagedVar(void** module, void** pointer, char*, const char* name, int, size_t, int, int) {
    *pointer = (void*)exchange(__func__, "variable", {module, pointer, name, strlen(name), true}).value;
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
    return launch("the launch", kernel, {grid, block, shared, stream}, arguments);
}

}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                             cudaStream_t stream) {
    return launch(__func__, kernel, {grid, block, shared, stream}, arguments);
}
cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                                        cudaStream_t stream) {
    return launch(__func__, kernel, {grid, block, shared, stream}, arguments, true);
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* c, const void* kernel, void** arguments) {
    bool cooperative = false;
    for (unsigned i = 0; i < c->numAttrs; ++i) {
        if (c->attrs[i].id == cudaLaunchAttributeClusterDimension) return unsupported("a launch with clusters");
        if (c->attrs[i].id == cudaLaunchAttributeCooperative) cooperative = c->attrs[i].val.cooperative;
    }
    return launch(__func__, kernel, {c->gridDim, c->blockDim, c->dynamicSmemBytes, c->stream}, arguments, cooperative);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* result, const void* kernel) {
    struct {
        uint64_t shared, local, max_threads, registers, architecture, max_dynamic_shared;
    } facts;
    if (const cudaError_t error = request(__func__, "kernel_facts", {kernel, &facts}).status) return error;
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
    return request(__func__, "allow_shared", {kernel, value}).status;
}
cudaError_t cudaFuncSetCacheConfig(const void*, cudaFuncCache) { return status(__func__); }
cudaError_t cudaFuncSetSharedMemConfig(const void*, cudaSharedMemConfig) { return status(__func__); }

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* result, const void* kernel, int threads, size_t shared) {
    return fetch(result, __func__, "occupancy", {kernel, threads, shared});
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* result, const void* kernel, int threads,
                                                                   size_t shared, unsigned) {
    return fetch(result, __func__, "occupancy", {kernel, threads, shared});
}
