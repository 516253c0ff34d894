// Launches, and what the program may ask and set about a kernel.
#include <stdio.h>

#include "driver.h"

namespace warpwright {
namespace {

// The most that CUDA's 32,764 bytes of parameters hold as words.
constexpr unsigned kMostParameters = 8191;

// The places of a kernel's parameters in its block of them.
struct Parameters {
    Place* places = new Place[kMostParameters];
    u64 count = 0;

    ~Parameters() { delete[] places; }

    cudaError_t read(CUfunction function) {
        return ask(ListParameters{.stub = function, .room = {places, kMostParameters * sizeof *places}}, &count);
    }
    u64 bytes() const { return count ? places[count - 1].offset + places[count - 1].bytes : 0; }
};

cudaError_t launch_function(const CUlaunchConfig& given, CUfunction function, void** pointers, void** extra) {
    static_assert(sizeof(CUlaunchAttribute) == sizeof(cudaLaunchAttribute));
    const cudaLaunchConfig_t configuration = {
        .gridDim = {given.gridDimX, given.gridDimY, given.gridDimZ},
        .blockDim = {given.blockDimX, given.blockDimY, given.blockDimZ},
        .dynamicSmemBytes = given.sharedMemBytes,
        .stream = given.hStream,
        .attrs = (cudaLaunchAttribute*)given.attrs,
        .numAttrs = given.numAttrs,
    };
    Arguments arguments = {pointers};
    return arguments.unpack(function, extra) ?: cudaLaunchKernelExC(&configuration, function, arguments.pointers);
}

// Libraries count the parameters by asking until this fails, so that is no finding.
cudaError_t give_parameter(CUfunction function, size_t index, size_t* offset, size_t* size) {
    Parameters parameters;
    if (const cudaError_t error = parameters.read(function)) return error;
    if (index >= parameters.count) return cudaErrorInvalidValue;
    offer(offset, parameters.places[index].offset);
    offer(size, parameters.places[index].bytes);
    return cudaSuccess;
}

int function_attribute(const cudaFuncAttributes& facts, CUfunction_attribute attribute) {
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return facts.maxThreadsPerBlock;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return facts.sharedSizeBytes;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES: return facts.constSizeBytes;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return facts.localSizeBytes;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return facts.numRegs;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return facts.ptxVersion;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return facts.binaryVersion;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return facts.maxDynamicSharedSizeBytes;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return facts.preferredShmemCarveout;
    default: return 0;
    }
}

cudaError_t give_function_attribute(int* result, CUfunction_attribute attribute, const void* function) {
    cudaFuncAttributes facts = {};
    const cudaError_t error = cudaFuncGetAttributes(&facts, function);
    return store_result(result, "the call", error, function_attribute(facts, attribute));
}

// The largest block among those that put the most threads on a multiprocessor, and the grid that fills the card.
cudaError_t suggest_block(int* grid, int* block, CUfunction function, CUoccupancyB2DSize shared_for, size_t shared, int limit) {
    int most_threads, multiprocessors, best_threads = 0, best_blocks = 0;
    if (const cudaError_t error =
            give_function_attribute(&most_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function)
                ?: cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device_of(current_context())))
        return error;
    if (limit > 0 && limit < most_threads) most_threads = limit;
    for (int threads = most_threads; threads > 0; threads = (threads - 1) / 32 * 32) {
        int blocks = 0;
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, threads, shared_for ? shared_for(threads) : shared);
        if (blocks * threads > best_blocks * best_threads) best_blocks = blocks, best_threads = threads;
    }
    offer(grid, best_blocks * multiprocessors);
    return give(block, best_threads);
}

}  // namespace

cudaError_t Arguments::unpack(CUfunction function, void** extra) {
    if (pointers && extra) return fail(CUDA_ERROR_INVALID_VALUE, "it has both kernelParams and extra");
    if (pointers) return cudaSuccess;
    char* packed = nullptr;
    size_t size = 0;
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) packed = (char*)extra[1];
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = *(size_t*)extra[1];
    }
    Parameters parameters;
    if (const cudaError_t error = parameters.read(function)) return error;
    if (size != parameters.bytes()) {
        const bool is_short = size < parameters.bytes();
        char reason[160];
        snprintf(reason, sizeof reason, "it passes %zu bytes of arguments, and the kernel takes %zu%s", size, parameters.bytes(),
                 is_short && packed ? " (a card may accept that, and leave the rest undefined)" : "");
        return fail(is_short ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, reason);
    }
    pointers = own_pointers = new void*[parameters.count];
    for (u64 i = 0; i < parameters.count; ++i) pointers[i] = packed + parameters.places[i].offset;
    return cudaSuccess;
}

}  // namespace warpwright

using namespace warpwright;

extern "C" {

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void** arguments, void** extra) {
    const CUlaunchConfig configuration = {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream};
    return ON_STREAM(stream, launch_function(configuration, function, arguments, extra));
}
CUresult cuLaunchKernelEx(const CUlaunchConfig* configuration, CUfunction function, void** arguments, void** extra) {
    return ON_STREAM(configuration->hStream, launch_function(*configuration, function, arguments, extra));
}
CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                                   unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void** arguments) {
    const dim3 grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    return ON_STREAM(stream, cudaLaunchCooperativeKernel(function, grid, block, arguments, shared, stream));
}

CUresult cuFuncGetAttribute(int* result, CUfunction_attribute attribute, CUfunction function) {
    return AFTER_INIT(give_function_attribute(result, attribute, function));
}
CUresult cuKernelGetAttribute(int* result, CUfunction_attribute attribute, CUkernel kernel, CUdevice) {
    return AFTER_INIT(give_function_attribute(result, attribute, kernel));
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    // Triton tries a newer attribute first, and counts on a refusal if it has no effect.
    if (attribute > CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE) return CUDA_ERROR_INVALID_VALUE;
    return AFTER_INIT(cudaFuncSetAttribute(function, (cudaFuncAttribute)attribute, value));
}
CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice) {
    return AFTER_INIT(cudaFuncSetAttribute(kernel, (cudaFuncAttribute)attribute, value));
}
CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* size) {
    return AFTER_INIT(give_parameter(function, index, offset, size));
}
CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t* offset, size_t* size) {
    return AFTER_INIT(give_parameter((CUfunction)kernel, index, offset, size));
}

// These only tune a kernel. The last two serve cuLaunchGrid, which is refused.
CUresult cuFuncLoad(CUfunction) { return AFTER_INIT(succeed()); }
CUresult cuFuncSetCacheConfig(CUfunction, CUfunc_cache) { return AFTER_INIT(succeed()); }
CUresult cuKernelSetCacheConfig(CUkernel, CUfunc_cache, CUdevice) { return AFTER_INIT(succeed()); }
CUresult cuFuncSetSharedMemConfig(CUfunction, CUsharedconfig) { return AFTER_INIT(succeed()); }
CUresult cuFuncSetBlockShape(CUfunction, int, int, int) { return AFTER_INIT(succeed()); }
CUresult cuFuncSetSharedSize(CUfunction, unsigned) { return AFTER_INIT(succeed()); }

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* result, CUfunction function, int threads, size_t shared) {
    return AFTER_INIT(cudaOccupancyMaxActiveBlocksPerMultiprocessor(result, function, threads, shared));
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* result, CUfunction function, int threads, size_t shared,
                                                              unsigned) {
    return AFTER_INIT(cudaOccupancyMaxActiveBlocksPerMultiprocessor(result, function, threads, shared));
}
CUresult cuOccupancyMaxPotentialBlockSize(int* grid, int* block, CUfunction function, CUoccupancyB2DSize shared_for,
                                          size_t shared, int limit) {
    return IN_CONTEXT(suggest_block(grid, block, function, shared_for, shared, limit));
}
CUresult cuOccupancyMaxPotentialBlockSizeWithFlags(int* grid, int* block, CUfunction function, CUoccupancyB2DSize shared_for,
                                                   size_t shared, int limit, unsigned) {
    return IN_CONTEXT(suggest_block(grid, block, function, shared_for, shared, limit));
}

}
