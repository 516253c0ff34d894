// The counter is too narrow ever to reach the limit, in the one block that gets a long row.
__global__ void sumRows(const int* values, int* sums, int longRow) {
    const int length = blockIdx.x == longRow ? 300 : 200;
    int sum = 0;
    for (unsigned char i = 0; i < length; ++i) sum += values[i] + 1;
    sums[blockIdx.x] = sum;
}

int main() {
    int *values, *sums;
    cudaMalloc(&values, 300 * sizeof(int));
    cudaMalloc(&sums, 500 * sizeof(int));
    cudaMemset(values, 0, 300 * sizeof(int));
    sumRows<<<500, 1>>>(values, sums, 77);  // <- watchdog
    return cudaDeviceSynchronize() != cudaSuccess;
}
