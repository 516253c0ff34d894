// Faults that show inside CUB's headers, and are the caller's.
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_reduce.cuh>

constexpr int kThreads = 128, kCount = 1000;

__global__ void sumTwice(const int* in, int* out) {
    using Reduce = cub::BlockReduce<int, kThreads>;
    __shared__ Reduce::TempStorage storage;
    const int sum = Reduce(storage).Sum(in[threadIdx.x]);
    const int again = Reduce(storage).Sum(in[threadIdx.x] + 1);  // <- race
    if (threadIdx.x == 0) *out = sum + again;
}

int main() {
    int *in, *out;
    void* scratch;
    cudaMalloc(&in, kCount * sizeof(int));
    cudaMalloc(&out, sizeof(int));
    cudaMemset(in, 0, kCount * sizeof(int));
    size_t bytes = 0;
    cub::DeviceReduce::Sum(nullptr, bytes, in, out, kCount + 1);
    cudaMalloc(&scratch, bytes);
    cub::DeviceReduce::Sum(scratch, bytes, in, out, kCount + 1);  // <- out-of-bounds
    sumTwice<<<1, kThreads>>>(in, out);
    return cudaDeviceReset();
}
