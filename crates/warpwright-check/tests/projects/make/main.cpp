#include <cuda_runtime.h>

#include <cstdio>

void scale(float* values, int count);

int main() {
    constexpr int kCount = 1000;
    float* values;
    cudaMalloc(&values, kCount * sizeof(float));
    cudaMemset(values, 0, kCount * sizeof(float));
    scale(values, kCount);
    if (cudaFree(values) == cudaSuccess) std::puts("ok");
}
