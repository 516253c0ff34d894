// Uses the driver API on the module that its second argument names. The first chooses what it does.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

#include <string>
#include <thread>

#define OK(call) ((int)(call) == 0 ? (void)0 : (printf("line %d fails\n", __LINE__), exit(1)))
#define EXPECT(condition) OK(!(condition))
#define SHOW(call) show(#call, call)

constexpr int kCount = 40;
CUcontext context;
CUmodule module;
CUfunction scale;
CUdeviceptr values;

void show(const char* call, CUresult result) {
    const char* name;
    cuGetErrorName(result, &name);
    printf("%s: %s\n", call, name);
}

void start(const char* path) {
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    OK(cuModuleLoad(&module, path));
    OK(cuModuleGetFunction(&scale, module, "scale"));
    OK(cuMemAlloc(&values, kCount * sizeof(int)));
    OK(cuMemsetD32(values, 1000, kCount));
}

CUresult launch(int count, CUstream stream = nullptr) {
    void* arguments[] = {&values, &count};
    return cuLaunchKernel(scale, 2, 1, 1, 32, 1, 1, 0, stream, arguments, nullptr);
}

CUresult launch_packed(size_t size) {
    struct {
        CUdeviceptr values;
        int count, spare[5];
    } packed = {values, kCount};
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    return cuLaunchKernel(scale, 2, 1, 1, 32, 1, 1, 0, nullptr, nullptr, extra);
}

int last_value() {
    int value;
    OK(cuMemcpyDtoH(&value, values + (kCount - 1) * sizeof value, sizeof value));
    return value;
}

void launch_in_three_ways() {
    OK(launch(kCount));
    CUdeviceptr gain, launches;
    OK(cuModuleGetGlobal(&gain, nullptr, module, "gain"));
    OK(cuMemsetD32(gain, 3, 1));
    OK(launch_packed(12));
    int count = kCount;
    void* arguments[] = {&values, &count};
    const CUlaunchConfig configuration = {2, 1, 1, 32, 1, 1};
    OK(cuLaunchKernelEx(&configuration, scale, arguments, nullptr));
    EXPECT(last_value() == 18000);
    OK(cuModuleGetGlobal(&launches, nullptr, module, "launches"));
    EXPECT(*(int*)launches == 3);
}

void copy_boxes_and_sample_a_texture() {
    CUdeviceptr image;
    size_t pitch;
    OK(cuMemAllocPitch(&image, &pitch, 8, 6, 4));
    OK(cuMemsetD2D16(image, pitch, 0x3366, 4, 6));
    OK(cuMemsetD8(image + 4 * pitch + 1, 51, 1));

    CUarray array;
    const CUDA_ARRAY_DESCRIPTOR shape = {8, 3, CU_AD_FORMAT_UNSIGNED_INT8, 1};
    OK(cuArrayCreate(&array, &shape));
    CUDA_MEMCPY2D rows = {.srcY = 3, .srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = image, .srcPitch = pitch};
    rows.dstMemoryType = CU_MEMORYTYPE_ARRAY, rows.dstArray = array, rows.WidthInBytes = 8, rows.Height = 3;
    OK(cuMemcpy2D(&rows));
    CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY};
    resource.res.array.hArray = array;
    const CUDA_TEXTURE_DESC sampling = {};
    CUtexObject texture;
    OK(cuTexObjectCreate(&texture, &resource, &sampling, nullptr));
    CUfunction sample;
    OK(cuModuleGetFunction(&sample, module, "sample"));
    void* arguments[] = {&values, &texture};
    OK(cuLaunchKernel(sample, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    float sampled;
    OK(cuMemcpyDtoH(&sampled, values, sizeof sampled));
    EXPECT(sampled > 0.199f && sampled < 0.201f);

    unsigned char corner[2][1][2];
    CUDA_MEMCPY3D box = {.srcY = 1, .srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = image, .srcPitch = pitch};
    box.srcHeight = 3, box.dstMemoryType = CU_MEMORYTYPE_HOST, box.dstHost = corner;
    box.WidthInBytes = 2, box.Height = 1, box.Depth = 2;
    OK(cuMemcpy3D(&box));
    EXPECT(corner[0][0][1] == 0x33 && corner[1][0][0] == 0x66 && corner[1][0][1] == 51);
}

void link_and_look_up(const char* path) {
    CUlinkState link;
    void* image;
    CUlibrary library;
    CUkernel kernel;
    OK(cuLinkCreate(0, nullptr, nullptr, &link));
    OK(cuLinkAddFile(link, CU_JIT_INPUT_PTX, path, 0, nullptr, nullptr));
    OK(cuLinkComplete(link, &image, nullptr));
    OK(cuLibraryLoadData(&library, image, nullptr, nullptr, 0, nullptr, nullptr, 0));
    OK(cuLinkDestroy(link));
    OK(cuLibraryGetKernel(&kernel, library, "scale"));
    int registers, grid, block;
    OK(cuKernelGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, kernel, 0));
    OK(cuOccupancyMaxPotentialBlockSize(&grid, &block, scale, nullptr, 0, 100));
    EXPECT(registers > 0 && registers < 32 && block > 0 && block <= 100 && grid > 0);

    void* function;
    OK(cuGetProcAddress("cuMemAlloc", &function, 12000, 0, nullptr));
    CUdeviceptr found;
    OK(((decltype(&cuMemAlloc))function)(&found, 4));
}

void capture_and_build_graphs() {
    CUstream stream;
    CUgraph graph;
    CUgraphExec executable;
    CUgraphNode launched, copied;
    size_t count = 1;
    OK(cuMemsetD32(values, 1, kCount));
    OK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(launch(kCount, stream));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphGetNodes(graph, &launched, &count));

    CUmemoryPool pool;
    CUmemLocation host = {CU_MEM_LOCATION_TYPE_HOST};
    CUdeviceptr result;
    OK(cuMemGetDefaultMemPool(&pool, &host, CU_MEM_ALLOCATION_TYPE_PINNED));
    OK(cuMemAllocFromPoolAsync(&result, sizeof(int), pool, stream));
    CUDA_MEMCPY3D box = {.srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = values};
    box.dstMemoryType = CU_MEMORYTYPE_HOST, box.dstHost = (void*)result;
    box.WidthInBytes = sizeof(int), box.Height = box.Depth = 1;
    OK(cuGraphAddMemcpyNode(&copied, graph, &launched, 1, &box, context));
    OK(cuGraphInstantiate(&executable, graph, 0));
    for (int run = 0; run < 2; ++run) OK(cuGraphLaunch(executable, stream));
    OK(cuStreamSynchronize(stream));
    EXPECT(*(int*)result == 9);
    OK(cuMemFreeAsync(result, stream));
}

void share_with_the_runtime() {
    OK(cudaMemset((void*)values, 0, kCount * sizeof(int)));
    EXPECT(last_value() == 0);
    CUmemorytype type;
    EXPECT(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)&type) != CUDA_SUCCESS);
    OK(cudaGetLastError());
    std::thread([] { OK(cudaFree(nullptr)), OK(launch(kCount)); }).join();
    OK(cudaDeviceReset());
}

// The source of the second kernel is put together here, so no file has it.
void compile_at_run_time() {
    const std::string sources[] = {R"(
        extern "C" __global__ void shift(int* values) {
            values[threadIdx.x + 9] = 1;  // <- out-of-bounds
        })", std::string("extern \"C\" __global__ void ") + "shift(int* values) { values[-" + "1] = 2; }"};
    for (const std::string& source : sources) {
        nvrtcProgram program;
        const char* option = "-arch=sm_75";
        size_t size;
        OK(nvrtcCreateProgram(&program, source.c_str(), nullptr, 0, nullptr, nullptr));
        OK(nvrtcCompileProgram(program, 1, &option));
        OK(nvrtcGetCUBINSize(program, &size));
        std::string cubin(size, 0);
        OK(nvrtcGetCUBIN(program, cubin.data()));
        OK(nvrtcDestroyProgram(&program));
        CUfunction shift;
        OK(cuModuleLoadData(&module, cubin.data()));
        OK(cuModuleGetFunction(&shift, module, "shift"));
        void* arguments[] = {&values};
        OK(cuLaunchKernel(shift, 1, 1, 1, 32, 1, 1, 0, nullptr, arguments, nullptr));
    }
}

void show_codes(const char* path) {
    CUdeviceptr pointer;
    CUcontext other;
    CUfunction function;
    CUmodule no_module;
    CUdevice device;
    int host = 0;
    SHOW(cuMemAlloc(&pointer, 4));
    SHOW(cuCtxGetCurrent(&other));
    start(path);
    SHOW(cuMemAlloc(&pointer, 0));
    SHOW(cuMemsetD32(values + 2, 0, 1));
    SHOW(cuMemsetD16(values, 0, 2 * kCount + 1));
    SHOW(cuMemcpyHtoD((CUdeviceptr)&host, &host, 4));
    SHOW(cuMemGetAddressRange(&pointer, nullptr, (CUdeviceptr)&host));
    SHOW(cuPointerGetAttribute(&pointer, CU_POINTER_ATTRIBUTE_HOST_POINTER, values));
    SHOW(cuModuleLoad(&no_module, "missing.ptx"));
    SHOW(cuModuleLoadData(&no_module, "neither PTX nor a binary"));
    SHOW(cuModuleGetFunction(&function, module, "mangled"));
    SHOW(cuModuleGetGlobal(&pointer, nullptr, module, "missing"));
    SHOW(launch_packed(16));
    SHOW(launch_packed(20));
    SHOW(cuLaunchKernel(scale, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
    SHOW(cuDeviceGet(&device, 99));
    SHOW(cuCtxDestroy(context));

    CUstream stream;
    OK(cuStreamCreate(&stream, 0));
    OK(cuMemAlloc(&pointer, 4));
    SHOW(cuCtxPopCurrent(&other));
    SHOW(cuCtxPopCurrent(&other));
    SHOW(cuCtxGetDevice(&device));
    SHOW(cuCtxSynchronize());
    SHOW(cuMemcpyHtoD(pointer, &host, 4));
    SHOW(cuMemFree(pointer));
    SHOW(cuMemAlloc(&pointer, 4));
    SHOW(launch(kCount));
    SHOW(launch(kCount, stream));
    SHOW(cuStreamSynchronize(stream));
    OK(cuCtxPushCurrent(context));
    OK(cuDevicePrimaryCtxRelease(0));
    SHOW(cuMemAlloc(&pointer, 4));
    SHOW(cuDevicePrimaryCtxRelease(0));
}

int main(int, char** arguments) {
    const std::string choice = arguments[1];
    if (choice == "codes") return show_codes(arguments[2]), 0;
    start(arguments[2]);
    if (choice == "tour") {
        launch_in_three_ways();
        copy_boxes_and_sample_a_texture();
        link_and_look_up(arguments[2]);
        capture_and_build_graphs();
        share_with_the_runtime();
    } else if (choice == "overrun") {
        OK(launch(kCount + 1));
    } else if (choice == "race") {
        CUstream stream;
        OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
        OK(launch(kCount, stream));
    } else if (choice == "short") {
        OK(launch_packed(8));
    } else if (choice == "compile") {
        compile_at_run_time();
    } else if (choice == "unloaded") {
        OK(cuModuleUnload(module));
        OK(launch(kCount));
    } else if (choice == "unsupported") {
        CUipcMemHandle handle;
        OK(cuIpcGetMemHandle(&handle, values));
    }
    puts("ok");
}
