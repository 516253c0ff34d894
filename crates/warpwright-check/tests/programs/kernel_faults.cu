// Everyday mistakes in kernels, one after another, with a reset of the device between them.
#include <cassert>
#include <vector>

constexpr int kCount = 1000, kThreads = 256, kBlocks = (kCount + kThreads - 1) / kThreads;
__constant__ float cWeights[4];
__device__ int gTable[8];
__device__ int index1D() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void offByOne(float* data, int n) {
    if (index1D() <= n) data[index1D()] = 1;  // <- out-of-bounds
}

__global__ void leftNeighbour(const float* in, float* out) {
    if (index1D() < kCount) out[index1D()] = in[index1D() - 1];  // <- out-of-bounds
}

__global__ void fiveTaps(float* out) {
    for (int k = 0; k < 5; ++k) out[k] = cWeights[k];  // <- out-of-bounds
}

__global__ void sharedWithoutSize(float* data) {
    extern __shared__ float staged[];
    staged[threadIdx.x] = data[threadIdx.x];  // <- out-of-bounds
}

__global__ void hostArgument(float* data) { data[threadIdx.x] = 0; }  // <- invalid-pointer
__global__ void nullArgument(float* data) { data[threadIdx.x] = 0; }  // <- invalid-pointer
__global__ void symbolArgument(int* table) { table[threadIdx.x] = 0; }  // <- invalid-pointer

__global__ void reverseWithoutBarrier(float* data) {
    __shared__ float staged[kThreads];
    staged[threadIdx.x] = data[threadIdx.x];  // <- race
    data[threadIdx.x] = staged[kThreads - 1 - threadIdx.x];  // <- race
}

__global__ void countWithoutAtomics(float* counts) { counts[threadIdx.x % 4] += threadIdx.x; }  // <- race

__global__ void barrierInBranch(float* data) {
    if (threadIdx.x < 100) {
        __syncthreads();  // <- barrier-divergence
    }
    data[threadIdx.x] = 0;
}

__global__ void sumFromNothing(const float* in, float* out) {
    float sum;
    for (int k = 0; k < 4; ++k) sum += in[k];  // <- uninitialized-read
    out[threadIdx.x] = sum;  // <- uninitialized-read
}

__global__ void accumulate(float* total) { atomicAdd(total, 1.0f); }  // <- uninitialized-read
__global__ void positive(const float* data) { assert(data[threadIdx.x] > 0); }  // <- assert
__global__ void produce(float* data) { data[threadIdx.x] = threadIdx.x; }  // <- race

__global__ void accumulateManaged(float* total) { atomicAdd(total, 1.0f); }  // <- uninitialized-read

__global__ void halveUpwards(float* data) {
    int stride = blockDim.x;
    while (stride > 0) stride = (stride + 1) / 2;  // <- watchdog
    data[threadIdx.x] = stride;
}

__global__ void hugeLocalArray(float* data) {
    float scratch[200000];
    for (int k = 0; k < 200000; ++k) scratch[k] = k;
    data[0] = scratch[int(data[1])];
}

__global__ void waitForever(volatile float* flag) {
    while (*flag == 0) {}  // <- deadlock
}

// Starts afresh, with a buffer of zeros.
static float* zeros() {
    float* data;
    cudaDeviceReset();
    cudaMalloc(&data, kCount * sizeof(float));
    cudaMemset(data, 0, kCount * sizeof(float));
    return data;
}

int main() {
    std::vector<float> host(kCount);
    float *in, *out;
    offByOne<<<kBlocks, kThreads>>>(zeros(), kCount);
    in = zeros();
    cudaMalloc(&out, kCount * sizeof(float));
    leftNeighbour<<<kBlocks, kThreads>>>(in, out);
    fiveTaps<<<1, 1>>>(zeros());
    sharedWithoutSize<<<1, 32>>>(zeros());
    cudaDeviceReset();
    hostArgument<<<1, 32>>>(host.data());
    cudaDeviceReset();
    nullArgument<<<1, 32>>>(nullptr);
    cudaDeviceReset();
    symbolArgument<<<1, 8>>>(gTable);
    reverseWithoutBarrier<<<1, kThreads>>>(zeros());
    countWithoutAtomics<<<2, 64>>>(zeros());
    barrierInBranch<<<1, kThreads>>>(zeros());
    in = zeros();
    sumFromNothing<<<1, 32>>>(in, in + 100);
    cudaMalloc(&out, sizeof(float));
    accumulate<<<1, 32>>>(out);
    cudaMallocManaged(&out, sizeof(float));
    accumulateManaged<<<1, 32>>>(out);
    hugeLocalArray<<<1, 1>>>(in);  // <- invalid-launch
    positive<<<1, 2>>>(zeros());

    cudaStream_t stream;
    in = zeros();
    cudaDeviceSynchronize();
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    produce<<<1, 32, 0, stream>>>(in);
    cudaMemcpy(host.data(), in, 32 * sizeof(float), cudaMemcpyDeviceToHost);  // <- race

    halveUpwards<<<1, 32>>>(zeros());
    waitForever<<<1, 1>>>(zeros());
    return cudaDeviceSynchronize() != cudaSuccess;
}
