// Prints what the runtime answers to calls that are wrong, or nearly so. error_codes.txt is its output on an H100.
#include <cstdio>
#include <cstdlib>

#define SHOW(call) show(#call, call)
#define LAUNCH(...) (__VA_ARGS__, show(#__VA_ARGS__, cudaGetLastError()))
static void show(const char* call, cudaError_t error) {
    std::printf("%s: %s, %s\n", call, cudaGetErrorName(error), cudaGetErrorString(error));
    cudaGetLastError();
}

__constant__ int table[4];
__global__ void store(int* to) { *to = 1; }
__global__ void __launch_bounds__(64) bounded() {}
__global__ void hungry(float* data) {
    float kept[96];
    for (int i = 0; i < 96; ++i) kept[i] = data[i * 1024 + threadIdx.x];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 96; ++i) data[i * 1024 + threadIdx.x] = kept[95 - i];
}

static cudaError_t texture(cudaChannelFormatDesc format, void* memory, size_t width, size_t pitch, bool linear, bool scaled) {
    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypePitch2D;
    resource.res.pitch2D = {memory, format, width, 2, pitch};
    cudaTextureDesc sampling = {};
    sampling.filterMode = linear ? cudaFilterModeLinear : cudaFilterModePoint;
    sampling.readMode = scaled ? cudaReadModeNormalizedFloat : cudaReadModeElementType;
    cudaTextureObject_t object;
    return cudaCreateTextureObject(&object, &resource, &sampling, nullptr);
}

int main() {
    static int host[2048], other[2048];
    int *device, *second, *pinned;
    void* pointer;
    cudaMalloc(&device, 4096);
    cudaMalloc(&second, 4096);
    cudaMallocHost(&pinned, 4096);
    cudaMemset(device, 0, 4096);

    SHOW(cudaMalloc(&pointer, 0));
    SHOW(cudaMalloc(&pointer, size_t(1) << 45));
    SHOW(cudaMalloc(nullptr, 4));
    SHOW(cudaMallocManaged(&pointer, 0));
    SHOW(cudaFree(nullptr));
    SHOW(cudaFree(host));
    SHOW(cudaFree(device + 1));
    SHOW(cudaFree(pinned));
    SHOW(cudaFreeHost(device));
    SHOW(cudaSetDevice(99));
    SHOW(cudaHostUnregister(host));
    SHOW(cudaHostGetDevicePointer(&pointer, host, 0));

    SHOW(cudaMemcpy(host, device, 4100, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(nullptr, device, 0, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(nullptr, device, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(nullptr, host, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(host, device, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, host, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(host, other, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(host, other, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(device, host, 4, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(second, device, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(second, device, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(host, device, 4, cudaMemcpyHostToHost));
    SHOW(cudaMemcpy(pinned, device, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(host, other, 4, cudaMemcpyDefault));
    SHOW(cudaMemcpy(host, device, 4, cudaMemcpyKind(9)));
    SHOW(cudaMemcpy2D(device, 16, host, 64, 64, 2, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2D(device, 16, host, 64, 64, 1, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2D(device, 512, host, 64, 64, 9, cudaMemcpyHostToDevice));
    SHOW(cudaMemset(device, 0, 4100));
    SHOW(cudaMemset(host, 0, 4));
    SHOW(cudaMemset(pinned, 0, 4));
    SHOW(cudaMemset2D(device, 16, 0, 64, 2));
    SHOW(cudaMemcpyToSymbol(table, host, 20));
    SHOW(cudaMemcpyToSymbol("table", host, 4));
    SHOW(cudaMemcpyToSymbol(table, host, 4, 0, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(table, host, 4, cudaMemcpyHostToDevice));

    cudaArray_t array;
    const auto bytes = cudaCreateChannelDesc<unsigned char>(), floats = cudaCreateChannelDesc<float>();
    const auto triples = cudaCreateChannelDesc(8, 8, 8, 0, cudaChannelFormatKindUnsigned);
    SHOW(cudaMallocArray(&array, &triples, 8, 8));
    SHOW(cudaMallocArray(&array, &floats, 8, 8));
    SHOW(cudaMemcpy2DToArray(array, 0, 0, host, 64, 64, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2DToArray(array, 0, 0, host, 32, 32, 9, cudaMemcpyHostToDevice));
    SHOW(texture(bytes, device, 64, 64, true, false));
    SHOW(texture(bytes, device, 64, 64, true, true));
    SHOW(texture(floats, device, 16, 64, false, true));
    SHOW(texture(cudaCreateChannelDesc<int>(), device, 16, 64, false, true));
    SHOW(texture(floats, device, 10, 40, false, false));
    SHOW(texture(floats, device, 32, 64, false, false));
    SHOW(texture(floats, device + 1, 16, 64, false, false));
    SHOW(texture(floats, device, 1024, 4096, false, false));
    SHOW(texture(floats, host, 16, 64, false, false));
    SHOW(texture(triples, device, 16, 64, false, false));

    cudaEvent_t timed, untimed;
    float milliseconds;
    cudaEventCreate(&timed);
    cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
    SHOW(cudaEventQuery(timed));
    SHOW(cudaEventElapsedTime(&milliseconds, timed, timed));
    cudaEventRecord(untimed);
    cudaDeviceSynchronize();
    SHOW(cudaEventElapsedTime(&milliseconds, untimed, untimed));
    SHOW(cudaEventRecord(nullptr));

    LAUNCH(store<<<0, 1>>>(device));
    LAUNCH(store<<<1, 1025>>>(device));
    LAUNCH(store<<<1, dim3(1, 1, 65)>>>(device));
    LAUNCH(store<<<dim3(1, 65536), 1>>>(device));
    LAUNCH(store<<<1, 1, 50000>>>(device));
    LAUNCH(bounded<<<1, 128>>>());
    LAUNCH(hungry<<<1, 1024>>>(nullptr));
    SHOW(cudaFuncSetAttribute(store, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
    void* arguments[] = {&device};
    SHOW(cudaLaunchCooperativeKernel((void*)store, 1 << 20, 32, arguments));
    SHOW(cudaLaunchKernel((void*)show, 1, 1, arguments));

    cudaFree(second);
    SHOW(cudaFree(second));
    cudaFree(host);
    cudaDeviceSynchronize();
    const cudaError_t peeked = cudaPeekAtLastError(), first = cudaGetLastError(), again = cudaGetLastError();
    SHOW(peeked), SHOW(first), SHOW(again);

    LAUNCH(store<<<1, 1>>>(nullptr));
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaGetLastError());
    SHOW(cudaMalloc(&pointer, 4));
    SHOW(cudaMemcpy(host, device, 4, cudaMemcpyDeviceToHost));
    LAUNCH(store<<<1, 1>>>(device));
    SHOW(cudaFree(device));
}
