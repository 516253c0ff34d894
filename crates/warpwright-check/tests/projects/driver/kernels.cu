extern "C" {

__device__ int gain = 2;
__managed__ int launches;

__global__ void scale(int* values, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i == 0) ++launches;
    if (i < count) values[i] *= gain;  // <- out-of-bounds
}

__global__ void sample(float* result, cudaTextureObject_t texture) { *result = tex2D<float>(texture, 1.5f, 1.5f); }

}

__global__ void mangled() {}
