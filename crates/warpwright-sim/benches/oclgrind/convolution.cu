// A tiled, separable 17-tap convolution that compiles as CUDA and as OpenCL.
#ifdef __OPENCL_VERSION__
#define KERNEL __kernel
#define GLOBAL __global
#define SHARED __local
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)
#define THREAD(index, axis) (int)get_local_id(index)
#define BLOCK(index, axis) (int)get_group_id(index)
#else
#define KERNEL extern "C" __global__
#define GLOBAL
#define SHARED __shared__
#define SYNC() __syncthreads()
#define THREAD(index, axis) (int)threadIdx.axis
#define BLOCK(index, axis) (int)blockIdx.axis
#endif

#define RADIUS 8
#define TAPS (2 * RADIUS + 1)
#define TILE 32
#define BLOCK_ROWS 8
#define PADDED (TILE + 2 * RADIUS)

KERNEL void convolve(GLOBAL const float* in, GLOBAL float* out, GLOBAL const float* taps, int side) {
    SHARED float weights[TAPS], tile[PADDED][PADDED], rows[PADDED][TILE];
    const int tx = THREAD(0, x), ty = THREAD(1, y), left = BLOCK(0, x) * TILE, top = BLOCK(1, y) * TILE;
    if (ty == 0 && tx < TAPS) weights[tx] = taps[tx];
    for (int y = ty; y < PADDED; y += BLOCK_ROWS) {
        const int row = min(max(top + y - RADIUS, 0), side - 1);
        for (int x = tx; x < PADDED; x += TILE) tile[y][x] = in[row * side + min(max(left + x - RADIUS, 0), side - 1)];
    }
    SYNC();
    for (int y = ty; y < PADDED; y += BLOCK_ROWS) {
        float sum = 0;
        for (int k = 0; k < TAPS; ++k) sum += weights[k] * tile[y][tx + k];
        rows[y][tx] = sum;
    }
    SYNC();
    for (int y = ty; y < TILE; y += BLOCK_ROWS) {
        float sum = 0;
        for (int k = 0; k < TAPS; ++k) sum += weights[k] * rows[y + k][tx];
        out[(top + y) * side + left + tx] = sum;
    }
}
