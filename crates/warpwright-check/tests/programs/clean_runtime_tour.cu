// Uses much of the runtime correctly, and prints the name of each part that gives a wrong result.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cstdio>
#include <numeric>
#include <thread>
#include <vector>

namespace cg = cooperative_groups;
constexpr int kCount = 4096;
constexpr size_t kBytes = kCount * sizeof(int);
__managed__ int total = 5;
__device__ int offsets[2] = {1, 2};

__global__ void add(int* values, int amount) { values[blockIdx.x * blockDim.x + threadIdx.x] += amount; }
__global__ void addOffsets() { total += offsets[0] + offsets[1]; }
__global__ void greet(int n) { printf("kernel %d\n", n); }

__global__ void sumThenShare(int* values, int* sum) {
    const auto grid = cg::this_grid();
    const auto tile = cg::tiled_partition<16>(cg::this_thread_block());
    const int part = cg::reduce(tile, values[grid.thread_rank()], cg::plus<int>());
    if (tile.thread_rank() == 0) atomicAdd(sum, part);
    grid.sync();
    values[grid.thread_rank()] = *sum;
}

__global__ void sampleVolume(cudaTextureObject_t volume, float* out) { *out = tex3D<float>(volume, 2.0f, 1.5f, 2.5f); }
__global__ void fetch(cudaTextureObject_t line, int* out) { out[threadIdx.x] = tex1Dfetch<int>(line, 7 - threadIdx.x); }
__global__ void paint(cudaSurfaceObject_t image) { surf2Dwrite<int>(threadIdx.x + 10 * threadIdx.y, image, 4 * threadIdx.x, threadIdx.y); }

static bool managedVariablesAndSymbols() {
    const int ten = 10;
    cudaMemcpyToSymbol(offsets, &ten, sizeof ten, sizeof ten);
    total += 1;
    addOffsets<<<1, 1>>>();
    cudaDeviceSynchronize();
    return total == 17;
}

// The host fills one half of a pinned buffer while the other is in flight.
static bool doubleBuffering() {
    int *host, *device;
    cudaMallocHost(&host, 2 * kBytes);
    cudaMalloc(&device, 2 * kBytes);
    cudaStream_t streams[2];
    cudaEvent_t done[2];
    for (int half : {0, 1}) cudaStreamCreateWithFlags(&streams[half], cudaStreamNonBlocking), cudaEventCreate(&done[half]);
    bool ok = true;
    for (int step = 0; step < 6; ++step) {
        const int half = step % 2, at = half * kCount;
        cudaEventSynchronize(done[half]);
        if (step >= 2) ok &= host[at] == step - 2 + 100 && host[at + kCount - 1] == step - 2 + 99 + kCount;
        std::iota(host + at, host + at + kCount, step);
        cudaMemcpyAsync(device + at, host + at, kBytes, cudaMemcpyHostToDevice, streams[half]);
        add<<<kCount / 256, 256, 0, streams[half]>>>(device + at, 100);
        cudaMemcpyAsync(host + at, device + at, kBytes, cudaMemcpyDeviceToHost, streams[half]);
        cudaEventRecord(done[half], streams[half]);
    }
    cudaLaunchHostFunc(streams[1], [](void* last) { *(int*)last = -*(int*)last; }, host + kCount);
    while (cudaStreamQuery(streams[1]) == cudaErrorNotReady) {}
    ok &= host[kCount] == -105;
    cudaFree(device), cudaFreeHost(host);
    return ok;
}

static bool registeredMemory() {
    std::vector<int> values(kCount, 1);
    int* mapped;
    cudaHostRegister(values.data(), kBytes, cudaHostRegisterMapped);
    cudaHostGetDevicePointer(&mapped, values.data(), 0);
    add<<<kCount / 256, 256>>>(mapped, 2);
    cudaDeviceSynchronize();
    cudaHostUnregister(values.data());
    return values == std::vector<int>(kCount, 3);
}

static bool cooperativeLaunch() {
    int *values, *sum;
    cudaMallocManaged(&values, 256 * sizeof(int));
    cudaMallocManaged(&sum, sizeof(int));
    std::iota(values, values + 256, 0);
    *sum = 0;
    void* arguments[] = {&values, &sum};
    cudaLaunchCooperativeKernel((void*)sumThenShare, 4, 64, arguments);
    cudaDeviceSynchronize();
    const bool ok = values[0] == 255 * 128 && values[255] == 255 * 128;
    cudaFree(values), cudaFree(sum);
    return ok;
}

static bool volumes() {
    std::vector<float> voxels(4 * 3 * 5), back(voxels.size());
    std::iota(voxels.begin(), voxels.end(), 0.0f);
    const cudaExtent inBytes = make_cudaExtent(4 * sizeof(float), 3, 5), inElements = make_cudaExtent(4, 3, 5);
    cudaPitchedPtr pitched;
    cudaMalloc3D(&pitched, inBytes);
    cudaMemset3D(pitched, 0, inBytes);
    cudaArray_t array;
    const auto format = cudaCreateChannelDesc<float>();
    cudaMalloc3DArray(&array, &format, inElements);
    const cudaMemcpy3DParms copies[] = {
        {nullptr, {}, make_cudaPitchedPtr(voxels.data(), 16, 4, 3), nullptr, {}, pitched, inBytes, cudaMemcpyHostToDevice},
        {nullptr, {}, pitched, array, {}, {}, inElements, cudaMemcpyDeviceToDevice},
        {array, {}, {}, nullptr, {}, make_cudaPitchedPtr(back.data(), 16, 4, 3), inElements, cudaMemcpyDeviceToHost},
    };
    for (const auto& copy : copies) cudaMemcpy3D(&copy);

    cudaResourceDesc resource = {cudaResourceTypeArray, {array}};
    cudaTextureDesc sampling = {};
    sampling.filterMode = cudaFilterModeLinear;
    cudaTextureObject_t volume;
    cudaCreateTextureObject(&volume, &resource, &sampling, nullptr);
    float sample;
    sampleVolume<<<1, 1>>>(volume, (float*)pitched.ptr);
    cudaMemcpy(&sample, pitched.ptr, sizeof sample, cudaMemcpyDefault);
    cudaDestroyTextureObject(volume), cudaFreeArray(array), cudaFree(pitched.ptr);
    return back == voxels && sample == 2 * 12 + 4 + 1.5f;
}

static bool surfacesAndLinearTextures() {
    cudaArray_t array;
    const auto format = cudaCreateChannelDesc<int>();
    cudaMallocArray(&array, &format, 4, 2, cudaArraySurfaceLoadStore);
    cudaResourceDesc resource = {cudaResourceTypeArray, {array}};
    cudaSurfaceObject_t image;
    cudaCreateSurfaceObject(&image, &resource);
    paint<<<1, dim3(4, 2)>>>(image);

    int *line, *out, result[8];
    cudaMallocAsync(&line, sizeof result, 0);
    cudaMalloc(&out, sizeof result);
    cudaMemcpy2DFromArray(line, 16, array, 0, 0, 16, 2, cudaMemcpyDeviceToDevice);
    resource.resType = cudaResourceTypeLinear;
    resource.res.linear = {line, format, sizeof result};
    const cudaTextureDesc sampling = {};
    cudaTextureObject_t texture;
    cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
    fetch<<<1, 8>>>(texture, out);
    cudaMemcpy(result, out, sizeof result, cudaMemcpyDeviceToHost);
    cudaDestroyTextureObject(texture), cudaDestroySurfaceObject(image);
    cudaFreeAsync(line, 0), cudaFree(out), cudaFreeArray(array);
    return result[0] == 13 && result[7] == 0;
}

static bool hostThreads() {
    int results[3] = {};
    std::vector<std::thread> threads;
    for (int& result : results)
        threads.emplace_back([&result] {
            int* device;
            cudaMalloc(&device, sizeof(int));
            cudaMemsetAsync(device, 0, sizeof(int), cudaStreamPerThread);
            add<<<1, 1, 0, cudaStreamPerThread>>>(device, 7);
            cudaMemcpyAsync(&result, device, sizeof(int), cudaMemcpyDeviceToHost, cudaStreamPerThread);
            cudaStreamSynchronize(cudaStreamPerThread);
            cudaFree(device);
        });
    for (auto& thread : threads) thread.join();
    return results[0] + results[1] + results[2] == 21;
}

static bool queries() {
    cudaDeviceProp card;
    cudaGetDeviceProperties(&card, 0);
    int grid, block;
    cudaOccupancyMaxPotentialBlockSize(&grid, &block, add);
    size_t available, all;
    cudaMemGetInfo(&available, &all);
    return card.warpSize == 32 && block > 0 && block <= card.maxThreadsPerBlock && grid >= card.multiProcessorCount && available <= all;
}

int main(int argc, char** argv) {
#define TRY(part) if (!part() || cudaGetLastError() != cudaSuccess) std::puts(#part)
    TRY(managedVariablesAndSymbols);
    TRY(doubleBuffering);
    TRY(registeredMemory);
    TRY(cooperativeLaunch);
    TRY(volumes);
    TRY(surfacesAndLinearTextures);
    TRY(hostThreads);
    TRY(queries);
    greet<<<1, 1>>>(argc);
    std::printf("host %s\n", argv[argc - 1]);
    cudaDeviceSynchronize();
    std::puts("ok");
}
