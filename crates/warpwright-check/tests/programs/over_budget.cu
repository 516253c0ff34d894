// Too large for a small budget. The second kernel would race if it saw the zeros that skipped blocks leave.
#include <cstdio>

constexpr int kSide = 4096;

__global__ void number(int* places, int rows) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int place = y * kSide + x;
    for (int round = 0; round < 200; ++round) place ^= kSide * kSide - 1;
    if (y < rows) places[y * kSide + x] = place;  // <- out-of-bounds
}

__global__ void scatter(const int* places, int* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[places[i]] = i;
}

int main() {
    int *places, *out, last;
    cudaMalloc(&places, kSide * kSide * sizeof(int));
    cudaMalloc(&out, kSide * kSide * sizeof(int));
    cudaMemset(places, 0, kSide * kSide * sizeof(int));
#ifdef FIXED
    const int rows = kSide;
#else
    const int rows = kSide + 1;
#endif
    number<<<dim3(kSide / 16, kSide / 16 + 1), dim3(16, 16)>>>(places, rows);
    scatter<<<kSide * kSide / 256, 256>>>(places, out);
    cudaMemcpy(&last, out + kSide * kSide - 1, sizeof last, cudaMemcpyDeviceToHost);
    std::puts(last == kSide * kSide - 1 ? "ok" : "mismatch");
}
