// Mistakes that usually give the right answer, each with its mend under -DFIXED.
#include <cstdio>

#ifdef FIXED
constexpr bool kFixed = true;
#else
constexpr bool kFixed = false;
#endif
constexpr int kCount = 4096;

#ifdef UNIFORM
constexpr int kSlope = 0;
#else
constexpr int kSlope = 1;
#endif

__global__ void tiledProduct(const int* a, int* out) {
    __shared__ int tile[16][16];
    int sum = 0;
    for (int base = 0; base < 64; base += 16) {
        tile[threadIdx.y][threadIdx.x] = a[threadIdx.y * 64 + base + threadIdx.x] + kSlope * base;  // <- race
        __syncthreads();
        for (int k = 0; k < 16; ++k) sum += tile[k][threadIdx.x];  // <- race
        if (kFixed) __syncthreads();
    }
    out[threadIdx.y * 16 + threadIdx.x] = sum;
}

__global__ void scanInPlace(const int* in, int* out) {
    __shared__ int sums[128];
    sums[threadIdx.x] = in[threadIdx.x];
    for (int step = 1; step < 128; step *= 2) {
        __syncthreads();
        const int left = threadIdx.x >= step ? sums[threadIdx.x - step] : 0;  // <- race
        if (kFixed) __syncthreads();
        sums[threadIdx.x] += left;  // <- race
    }
    out[threadIdx.x] = sums[threadIdx.x];
}

__device__ unsigned gArrived, gLock;

__global__ void lastBlockAdds(int* partials, int* out) {
    partials[blockIdx.x] = blockIdx.x;  // <- race
    if (kFixed) __threadfence();
    if (atomicAdd(&gArrived, 1) != gridDim.x - 1) return;
    if (kFixed) __threadfence();
    for (int block = 0; block < gridDim.x; ++block) *out += partials[block];  // <- race
}

__global__ void locked(int* total) {
    while (atomicCAS(&gLock, 0, 1) != 0) {}
    if (kFixed) __threadfence();
    *total += threadIdx.x;  // <- race
    if (kFixed) __threadfence();
    atomicExch(&gLock, 0);
}

__global__ void checkThenSet(const int* in, int* largest) {
    const int value = in[threadIdx.x] + threadIdx.x;
    if (kFixed) atomicMax(largest, value);
    else if (value > *largest) *largest = value;  // <- race
}

__global__ void twoLocalArrays(const int* in, int* out, int taps) {
    int weights[kFixed ? 5 : 4], samples[8];
    for (int k = 0; k < 8; ++k) samples[k] = in[k];
    for (int k = 0; k < taps; ++k) weights[k] = k;  // <- out-of-bounds
    out[threadIdx.x] = weights[threadIdx.x % 4] * samples[threadIdx.x % 8];
}

__global__ void haloNeverLoaded(const int* in, int* out) {
    __shared__ int tile[66];
    tile[threadIdx.x + 1] = in[threadIdx.x];
    if (kFixed && threadIdx.x < 2) tile[65 * threadIdx.x] = 0;
    __syncthreads();
    out[threadIdx.x] = tile[threadIdx.x] + tile[threadIdx.x + 2];  // <- uninitialized-read
}

__global__ void doublesAfterInts(int* out, int ints) {
    extern __shared__ int memory[];
    double* doubles = reinterpret_cast<double*>(memory + (kFixed ? ints + ints % 2 : ints));
    doubles[threadIdx.x] = 1;  // <- misaligned
}

__global__ void fullMaskInBranch(int* out) {
    const unsigned mask = kFixed ? __ballot_sync(~0u, threadIdx.x < 20) : ~0u;
    int value = threadIdx.x;
    if (threadIdx.x < 20) value = __shfl_sync(mask, value, 0);  // <- barrier-divergence
    __syncthreads();
    out[threadIdx.x] = value;
}

__global__ void increment(int* counts) { ++counts[blockIdx.x * blockDim.x + threadIdx.x]; }  // <- uninitialized-read

__global__ void useOwnHeap(int* out) {
    int* scratch = new int[4]();
    if (!kFixed) delete[] scratch;
    out[threadIdx.x] = scratch[1];  // <- use-after-free
    if (kFixed) delete[] scratch;
}

static int* zeros() {
    int* data;
    cudaMalloc(&data, kCount * sizeof(int));
    cudaMemset(data, 0, kCount * sizeof(int));
    return data;
}

int main() {
    tiledProduct<<<1, dim3(16, 16)>>>(zeros(), zeros());
    scanInPlace<<<1, 128>>>(zeros(), zeros());
    lastBlockAdds<<<8, 1>>>(zeros(), zeros());
    locked<<<4, 64>>>(zeros());
    checkThenSet<<<1, 64>>>(zeros(), zeros());
    haloNeverLoaded<<<1, 64>>>(zeros(), zeros());
    fullMaskInBranch<<<1, 32>>>(zeros());
    int* counts;
    cudaMalloc(&counts, kCount * sizeof(int));
    cudaMemset(counts, 0, kFixed ? kCount * sizeof(int) : kCount);
    increment<<<kCount / 256, 256>>>(counts);
    increment<<<kCount / 256, 256>>>(counts);
    cudaDeviceReset();
    twoLocalArrays<<<1, 32>>>(zeros(), zeros(), 5);
    cudaDeviceReset();
    doublesAfterInts<<<1, 32, 1024>>>(zeros(), 33);
    cudaDeviceReset();
    useOwnHeap<<<1, 4>>>(zeros());
    std::puts(cudaDeviceSynchronize() == cudaSuccess ? "ok" : "failed");
    cudaDeviceReset();
}
