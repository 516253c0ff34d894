// Two tests in one process. On a card, the first one's fault fails the second.
__global__ void store(int* to) { *to = 1; }  // <- invalid-pointer
__global__ void number(int* to) { *to = threadIdx.x; }  // <- race

int main() {
    store<<<1, 1>>>(nullptr);
    cudaDeviceSynchronize();
    int* buffer;
    if (cudaMalloc(&buffer, sizeof(int)) != cudaSuccess) return 1;
    number<<<1, 2>>>(buffer);
    return cudaFree(buffer);
}
