__constant__ int kWeights[2] = {1, 3};

__device__ int blend(int left, int right) { return (kWeights[0] * left + kWeights[1] * right) / 4; }
