// A separable convolution between two kernels of your own, on your stream, with no copy and no wait.
#include <cstdio>

#include <warpwright.hpp>

constexpr int HEIGHT = 90, WIDTH = 125;

__device__ float& pixel(float* image, size_t pitch, int y, int x) {
    return reinterpret_cast<float*>(reinterpret_cast<char*>(image) + y * pitch)[x];
}

__global__ void draw_dots(float* image, size_t pitch) {
    const int y = blockIdx.x, x = threadIdx.x;
    pixel(image, pitch, y, x) = y % 10 == 5 && x % 10 == 5 ? 16.0f : 0.0f;
}

__global__ void count_bright(float* image, size_t pitch, int* count) {
    if (pixel(image, pitch, blockIdx.x, threadIdx.x) >= 2.0f) atomicAdd(count, 1);
}

void check(cudaError_t status) {
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

int main() try {
    cudaStream_t stream;
    float *dots, *smooth;
    size_t dots_pitch, smooth_pitch;
    int *counter, count;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaMallocPitch(&dots, &dots_pitch, WIDTH * sizeof(float), HEIGHT));
    check(cudaMallocPitch(&smooth, &smooth_pitch, WIDTH * sizeof(float), HEIGHT));
    check(cudaMalloc(&counter, sizeof(int)));

    ww::Device device("cuda");
    device.set_stream(stream);
    const ww::Op binomial = ww::Op::convolve({0.25, 0.5, 0.25}, {0.25, 0.5, 0.25}).set("border", "mirror");

    check(cudaMemsetAsync(counter, 0, sizeof(int), stream));
    draw_dots<<<HEIGHT, WIDTH, 0, stream>>>(dots, dots_pitch);
    device.apply(binomial, ww::device_view(dots, HEIGHT, WIDTH, 1, dots_pitch),
                 ww::device_view(smooth, HEIGHT, WIDTH, 1, smooth_pitch));
    count_bright<<<HEIGHT, WIDTH, 0, stream>>>(smooth, smooth_pitch, counter);
    check(cudaGetLastError());
    check(cudaMemcpyAsync(&count, counter, sizeof(int), cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
    std::printf("%d pixels are bright\n", count);

    check(cudaFree(counter));
    check(cudaFree(smooth));
    check(cudaFree(dots));
    check(cudaStreamDestroy(stream));
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
