// The workloads of `checker.py`. It runs the one that its arguments name, and prints the seconds of its CUDA work.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

constexpr int kTile = 16, kThreads = 256, kRadius = 8, kBins = 256;

__global__ void convolve(const float* in, float* out, int width, int height) {
    constexpr int kPadded = kTile + 2 * kRadius;
    __shared__ float tile[kPadded][kPadded], rows[kPadded][kTile];
    const int tx = threadIdx.x, ty = threadIdx.y, left = blockIdx.x * kTile, top = blockIdx.y * kTile;
    for (int y = ty; y < kPadded; y += kTile) {
        const int row = min(max(top + y - kRadius, 0), height - 1);
        for (int x = tx; x < kPadded; x += kTile) tile[y][x] = in[row * width + min(max(left + x - kRadius, 0), width - 1)];
    }
    __syncthreads();
    for (int y = ty; y < kPadded; y += kTile) {
        float sum = 0;
        for (int k = 0; k <= 2 * kRadius; ++k) sum += tile[y][tx + k];
        rows[y][tx] = sum / (2 * kRadius + 1);
    }
    __syncthreads();
    float sum = 0;
    for (int k = 0; k <= 2 * kRadius; ++k) sum += rows[ty + k][tx];
    if (left + tx < width && top + ty < height) out[(top + ty) * width + left + tx] = sum / (2 * kRadius + 1);
}

__global__ void multiply(const float* a, const float* b, float* product, int side) {
    __shared__ float left[kTile][kTile], right[kTile][kTile];
    const int tx = threadIdx.x, ty = threadIdx.y, x = blockIdx.x * kTile + tx, y = blockIdx.y * kTile + ty;
    float sum = 0;
    for (int start = 0; start < side; start += kTile) {
        left[ty][tx] = a[y * side + start + tx];
        right[ty][tx] = b[(start + ty) * side + x];
        __syncthreads();
        for (int k = 0; k < kTile; ++k) sum += left[ty][k] * right[k][tx];
        __syncthreads();
    }
    product[y * side + x] = sum;
}

__global__ void reduce(const float* in, float* sums) {
    __shared__ float partial[kThreads];
    partial[threadIdx.x] = in[blockIdx.x * kThreads + threadIdx.x];
    for (int step = kThreads / 2; step > 0; step /= 2) {
        __syncthreads();
        if (threadIdx.x < step) partial[threadIdx.x] += partial[threadIdx.x + step];
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

__global__ void histogram(const unsigned char* in, unsigned* bins, int count) {
    __shared__ unsigned own[kBins];
    own[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * kThreads + threadIdx.x; i < count; i += gridDim.x * kThreads) atomicAdd(&own[in[i]], 1);
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

__global__ void gray(const unsigned char* rgb, float* out) {
    const int i = blockIdx.x * kThreads + threadIdx.x;
    out[i] = 0.299f * rgb[3 * i] + 0.587f * rgb[3 * i + 1] + 0.114f * rgb[3 * i + 2];
}

template <typename From, typename To>
__global__ void halve(const From* in, To* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i] / 2;
}

// A device buffer of small values that vary.
template <typename T>
T* buffer(size_t count) {
    std::vector<T> values(count < 1 << 16 ? count : 1 << 16);
    for (T& value : values) value = std::rand() % kBins;
    T* device;
    cudaMalloc(&device, count * sizeof(T));
    for (size_t at = 0; at < count; at += values.size())
        cudaMemcpy(device + at, values.data(), std::min(values.size(), count - at) * sizeof(T), cudaMemcpyHostToDevice);
    return device;
}

template <typename Work>
void time(Work work) {
    cudaDeviceSynchronize();
    const auto start = std::chrono::steady_clock::now();
    work();
    if (cudaDeviceSynchronize() != cudaSuccess) std::exit(1);
    std::printf("%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}

template <typename T>
void halveAll(int count) {
    T *in = buffer<T>(count), *out = buffer<T>(count);
    time([&] { halve<<<count / kThreads, kThreads>>>(in, out); });
}

// Each stream has its own two buffers and its own event.
void useStreams(int count) {
    cudaEvent_t done;
    for (int index = 0; index < count; ++index) {
        cudaStream_t stream;
        float *in, *out;
        cudaStreamCreate(&stream);
        cudaEventCreate(&done);
        cudaMalloc(&in, 32 * sizeof(float));
        cudaMalloc(&out, 32 * sizeof(float));
        cudaMemsetAsync(in, 0, 32 * sizeof(float), stream);
        halve<<<1, 32, 0, stream>>>(in, out);
        cudaEventRecord(done, stream);
    }
}

// Each stream has its own part of two buffers.
void useSlices(int count) {
    float *in = buffer<float>(32 * count), *out = buffer<float>(32 * count);
    time([&] {
        for (int index = 0; index < count; ++index) {
            cudaStream_t stream;
            cudaStreamCreate(&stream);
            cudaMemsetAsync(in + 32 * index, 0, 32 * sizeof(float), stream);
            halve<<<1, 32, 0, stream>>>(in + 32 * index, out + 32 * index);
        }
    });
}

int main(int, char** argv) {
    const std::string name = argv[1];
    const int size = std::atoi(argv[2]);
    const dim3 tile(kTile, kTile), square(size / kTile, size / kTile);
    if (name == "convolve" || name == "repeat") {
        const int side = name == "repeat" ? 512 : size, repeats = name == "repeat" ? size : 1;
        float *in = buffer<float>(side * side), *out = buffer<float>(side * side);
        time([&] {
            for (int repeat = 0; repeat < repeats; ++repeat)
                convolve<<<dim3(side / kTile, side / kTile), tile>>>(in, out, side, side);
        });
    } else if (name == "multiply") {
        float *a = buffer<float>(size * size), *b = buffer<float>(size * size), *product = buffer<float>(size * size);
        time([&] { multiply<<<square, tile>>>(a, b, product, size); });
    } else if (name == "reduce") {
        float *in = buffer<float>(size), *sums = buffer<float>(size / kThreads);
        time([&] { reduce<<<size / kThreads, kThreads>>>(in, sums); });
    } else if (name == "histogram") {
        unsigned char* in = buffer<unsigned char>(size);
        unsigned* bins = buffer<unsigned>(kBins);
        time([&] { histogram<<<256, kThreads>>>(in, bins, size); });
    } else if (name == "pipeline") {
        const int height = size, width = size * 16 / 9, count = width * height;
        unsigned char *rgb = buffer<unsigned char>(3 * count), *levels = buffer<unsigned char>(count);
        float *sharp = buffer<float>(count), *soft = buffer<float>(count);
        unsigned* bins = buffer<unsigned>(kBins);
        time([&] {
            gray<<<count / kThreads, kThreads>>>(rgb, sharp);
            convolve<<<dim3((width - 1) / kTile + 1, (height - 1) / kTile + 1), tile>>>(sharp, soft, width, height);
            halve<<<count / kThreads, kThreads>>>(soft, levels);
            histogram<<<256, kThreads>>>(levels, bins, count);
        });
    } else if (name == "slices") {
        useSlices(size);
    } else if (name == "u8") {
        halveAll<unsigned char>(size);
    } else if (name == "f32") {
        halveAll<float>(size / sizeof(float));
    } else {
        time([&] { useStreams(size); });
    }
    cudaDeviceReset();
}
