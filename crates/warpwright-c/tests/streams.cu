// On a real GPU: calls join the caller's stream and context, never wait, and can be captured in a graph.
#include <cuda.h>

#include <vector>

#include <warpwright.hpp>

#include "expect.h"

#define CUDA(call) EXPECT((call) == 0)

using ww::Op;

constexpr size_t HEIGHT = 100, WIDTH = 130;

__global__ void fill_late(float* image, size_t pitch, const float* value) {
    const long long start = clock64();
    while (clock64() - start < 200000000) {}
    image[blockIdx.x * pitch / sizeof(float) + threadIdx.x] = *value;
}

// Doubles an image whose pixels are all one value, and sums it, on a stream of the current context.
void work_on_own_stream() {
    cudaStream_t stream;
    float *image, *doubled, *value;
    double* sum;
    size_t pitch;
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CUDA(cudaMallocPitch(&image, &pitch, WIDTH * sizeof(float), HEIGHT));
    CUDA(cudaMalloc(&doubled, HEIGHT * WIDTH * sizeof(float)));
    CUDA(cudaMallocHost(&value, sizeof(float)));
    CUDA(cudaMallocHost(&sum, sizeof(double)));

    ww::Device device("cuda");
    device.set_stream(stream);
    // The long filter needs scratch memory and a table of taps.
    const Op doubling = Op::pipeline(Op::box(256, 256), Op::convolve({1, 1}, {}));
    const auto enqueue = [&] {
        const ww_image between = ww::device_view(doubled, HEIGHT, WIDTH);
        fill_late<<<HEIGHT, WIDTH, 0, stream>>>(image, pitch, value);
        device.apply(doubling, ww::device_view(image, HEIGHT, WIDTH, 1, pitch), between);
        device.apply(Op::sum(), between, ww::device_view(sum, 1, 1));
    };
    const auto expect_sum = [&] {
        CUDA(cudaStreamSynchronize(stream));
        EXPECT(*sum == 2.0 * *value * HEIGHT * WIDTH);
    };

    const ww_image mistaken = ww::view(doubled, HEIGHT, WIDTH), total = ww::device_view(sum, 1, 1);
    REFUSED(ww_apply(device.get(), Op::sum().get(), &mistaken, &total), "in: points to a GPU's memory");
    float* managed;
    CUDA(cudaMallocManaged(&managed, sizeof(float)));
    *managed = 7;
    EXPECT(device.measure(Op::sum(), ww::view(managed, 1, 1))["sum"] == 7);
    CUDA(cudaFree(managed));

    *value = 1;
    enqueue();
    expect_sum();
    *value = 2;
    enqueue();
    EXPECT(cudaStreamQuery(stream) == cudaErrorNotReady);
    expect_sum();

    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    device.set_stream(stream);
    enqueue();
    CUDA(cudaStreamEndCapture(stream, &graph));
    CUDA(cudaGraphInstantiate(&executable, graph));
    for (const float next : {3.0f, 4.0f}) {
        *value = next;
        CUDA(cudaGraphLaunch(executable, stream));
        expect_sum();
    }
}

int main() {
    // First in contexts of the caller's own, which must leave the primary one unopened.
    CUDA(cuInit(0));
    for (int round = 0; round < 2; ++round) {
        CUcontext own, current;
#if CUDA_VERSION >= 13000
        CUDA(cuCtxCreate(&own, nullptr, 0, 0));
#else
        CUDA(cuCtxCreate(&own, 0, 0));
#endif
        work_on_own_stream();
        CUDA(cuCtxGetCurrent(&current));
        EXPECT(current == own);
        CUDA(cuCtxDestroy(own));
    }
    unsigned flags;
    int active;
    CUDA(cuDevicePrimaryCtxGetState(0, &flags, &active));
    EXPECT(!active);

    for (int round = 0; round < 2; ++round) {
        CUDA(cudaSetDevice(0));
        work_on_own_stream();
        {
            const float ones[] = {1, 1, 1};
            EXPECT(ww::Device("cuda:0").measure(Op::sum(), ww::view(ones, 1, 3))["sum"] == 3);
        }
        CUDA(cudaDeviceReset());
    }
    puts("passed");
}
