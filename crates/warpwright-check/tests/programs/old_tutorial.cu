// Written as in 2010. It shuffles from lanes that are not there, and never frees its buffer.
#include <cutil_inline.h>

__global__ void warpSum(int* out) {
    int sum = threadIdx.x;
    for (int step = 16; step > 0; step /= 2) sum += __shfl_down(sum, step);
    if (__any(sum > 0) && threadIdx.x == 0) *out = sum;
}

int main(int argc, char** argv) {
    cudaDeviceProp card;
    cutilSafeCall(cudaGetDeviceProperties(&card, cutGetMaxGflopsDeviceId()));
    unsigned timer;
    cutilCheckError(cutCreateTimer(&timer));
    cutilCheckError(cutStartTimer(timer));
    int *d_sum, sum;
    cutilSafeCall(cudaMalloc((void**)&d_sum, sizeof(int)));
    warpSum<<<1, 24>>>(d_sum);
    cutilCheckMsg("warpSum");
    cutilSafeCall(cudaThreadSynchronize());
    cutilSafeCall(cudaMemcpy(&sum, d_sum, sizeof(int), cudaMemcpyDeviceToHost));
    cutilCheckError(cutStopTimer(timer));
    puts(sum == 276 && card.clockRate > 0 && cutGetTimerValue(timer) > 0 ? "ok" : "mismatch");
    cutilExit(argc, argv);
}
