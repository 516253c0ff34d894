#include <cuda_runtime.h>

void smooth(int* row);

int main() {
    int *row, host[64];
    cudaMalloc(&row, sizeof host);
    smooth(row);
    cudaMemcpy(host, row, sizeof host, cudaMemcpyDeviceToHost);
    cudaFree(row);
    return host[10] != 43;
}
