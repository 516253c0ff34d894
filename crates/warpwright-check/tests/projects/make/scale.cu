__global__ void twice(float* values, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
#ifdef FIXED
    if (i >= count) return;
#endif
    values[i] *= 2;  // <- out-of-bounds
}

void scale(float* values, int count) { twice<<<(count + 255) / 256, 256>>>(values, count); }
