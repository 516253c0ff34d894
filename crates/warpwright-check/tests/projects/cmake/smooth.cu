extern __constant__ int kWeights[2];
__device__ int blend(int left, int right);

__global__ void smoothRow(int* row) {
    __shared__ int tile[64];
    tile[threadIdx.x] = threadIdx.x * (kWeights[0] + kWeights[1]);
#ifdef FIXED
    __syncthreads();
#endif
    row[threadIdx.x] = blend(tile[threadIdx.x], tile[(threadIdx.x + 1) % 64]);  // <- race
}

void smooth(int* row) { smoothRow<<<1, 64>>>(row); }
