// Everyday mistakes of host code. The last one ends the program.
#include <cstdio>

constexpr int kCount = 256;
constexpr size_t kBytes = kCount * sizeof(int);

__global__ void number(int* values) { values[threadIdx.x] = threadIdx.x; }

int main() {
    int *managed, *pinned, *device;
    cudaMallocManaged(&managed, kBytes);
    cudaMallocHost(&pinned, kBytes);
    cudaMalloc(&device, kBytes);

    number<<<1, kCount>>>(managed);
    std::printf("%d\n", managed[0]);  // <- race
    cudaDeviceSynchronize();

    cudaMemcpyAsync(device, pinned, kBytes, cudaMemcpyHostToDevice);
    pinned[3] = 1;  // <- race
    cudaDeviceSynchronize();

    cudaMemcpyAsync(pinned, device, kBytes, cudaMemcpyDeviceToHost);
    std::fwrite(pinned, 1, kBytes, std::fopen("/dev/null", "wb"));  // <- race
    cudaDeviceSynchronize();

    number<<<kCount / 1024, 1024>>>(device);  // <- invalid-launch
    cudaFree(pinned);  // <- api-error
    return device[1];  // <- invalid-pointer
}
