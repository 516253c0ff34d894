// Kernels of different kinds, to hold the watchdog estimate against a real card.
// On a GPU, `watchdog` prints the time of each. `warpwright check watchdog.cu --watchdog 0.0001 -- NAME` estimates one.
#include <cstdio>
#include <cstring>

__global__ void planeFit(const float* image, float* out, int side) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float s = 0, su = 0, sv = 0, suu = 0, suv = 0, svv = 0, z = 0, zu = 0, zv = 0;
    for (int row = 0; row < side; ++row)
        for (int col = 0; col < side; ++col) {
            const float u = col - x, v = row - y;
            const float g = expf(-0.001f * (u * u + v * v)), gz = g * image[row * side + col];
            s += g, su += g * u, sv += g * v, suu += g * u * u, suv += g * u * v, svv += g * v * v;
            z += gz, zu += gz * u, zv += gz * v;
        }
    const float a = suu * svv - suv * suv, b = sv * suv - su * svv, c = su * suv - sv * suu;
    out[y * side + x] = (a * z + b * zu + c * zv) / (a * s + b * su + c * sv);
}

template <typename T>
__global__ void mandelbrot(float* out, int side, int limit) {
    const int px = blockIdx.x * blockDim.x + threadIdx.x, py = blockIdx.y * blockDim.y + threadIdx.y;
    const T cx = T(3) * px / side - 2, cy = T(2) * py / side - 1;
    T x = 0, y = 0;
    int steps = 0;
    for (; steps < limit && x * x + y * y <= 4; ++steps) {
        const T next = x * x - y * y + cx;
        y = 2 * x * y + cy, x = next;
    }
    out[py * side + px] = steps;
}

__global__ void naiveProduct(const float* a, float* out, int side) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < side; ++k) sum += a[y * side + k] * a[k * side + x];
    out[y * side + x] = sum;
}

__global__ void tiledProduct(const float* a, float* out, int side) {
    __shared__ float left[16][16], right[16][16];
    const int tx = threadIdx.x, ty = threadIdx.y, x = blockIdx.x * 16 + tx, y = blockIdx.y * 16 + ty;
    float sum = 0;
    for (int base = 0; base < side; base += 16) {
        left[ty][tx] = a[y * side + base + tx], right[ty][tx] = a[(base + ty) * side + x];
        __syncthreads();
        for (int k = 0; k < 16; ++k) sum += left[ty][k] * right[k][tx];
        __syncthreads();
    }
    out[y * side + x] = sum;
}

__global__ void boxBlur(const float* image, float* out, int side, int radius) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int dy = -radius; dy <= radius; ++dy)
        for (int dx = -radius; dx <= radius; ++dx)
            sum += image[min(max(y + dy, 0), side - 1) * side + min(max(x + dx, 0), side - 1)];
    out[y * side + x] = sum;
}

__global__ void gravity(const float4* bodies, float* out, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const float4 me = bodies[i];
    float pull = 0;
    for (int j = 0; j < n; ++j) {
        const float dx = bodies[j].x - me.x, dy = bodies[j].y - me.y, dz = bodies[j].z - me.z;
        const float squared = dx * dx + dy * dy + dz * dz + 1;
        pull += dx * bodies[j].w / (squared * sqrtf(squared));
    }
    out[i] = pull;
}

__global__ void scale(const float* in, float* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = 2 * in[i];
}

__global__ void serialSum(const float* in, float* out, int n) {
    float sum = 0;
    for (int i = 0; i < n; ++i) sum += in[i];
    *out = sum;
}

__global__ void serialHash(float* out, int rounds) {
    unsigned state = threadIdx.x + 1;
    for (int i = 0; i < rounds; ++i) state = (state ^ state >> 15) * 2654435761u + i;
    out[threadIdx.x] = state;
}

__global__ void trialDivision(float* out) {
    const unsigned n = blockIdx.x * blockDim.x + threadIdx.x;
    int divisors = 0;
    for (unsigned d = 1; d <= n; ++d) divisors += n % d == 0;
    out[n] = divisors;
}

__global__ void oneCounter(const float* in, float* out) { atomicAdd(out, in[blockIdx.x * blockDim.x + threadIdx.x]); }

constexpr int kCount = 1 << 25;
float *in, *out;
const dim3 tile(16, 16);
dim3 tiles(int side) { return dim3(side / 16, side / 16); }

const struct {
    const char* name;
    void (*launch)();
} kWorkloads[] = {
    {"plane-fit-368", [] { planeFit<<<tiles(368), tile>>>(in, out, 368); }},
    {"plane-fit-768", [] { planeFit<<<tiles(768), tile>>>(in, out, 768); }},
    {"mandelbrot-f32", [] { mandelbrot<float><<<tiles(2048), tile>>>(out, 2048, 50000); }},
    {"mandelbrot-f64", [] { mandelbrot<double><<<tiles(2048), tile>>>(out, 2048, 50000); }},
    {"mandelbrot-small", [] { mandelbrot<float><<<tiles(96), tile>>>(out, 96, 10000000); }},
    {"naive-product", [] { naiveProduct<<<tiles(4096), tile>>>(in, out, 4096); }},
    {"tiled-product", [] { tiledProduct<<<tiles(4096), tile>>>(in, out, 4096); }},
    {"box-blur", [] { boxBlur<<<tiles(4096), tile>>>(in, out, 4096, 40); }},
    {"gravity", [] { gravity<<<1024, 256>>>((float4*)in, out, 1 << 18); }},
    {"trial-division", [] { trialDivision<<<2048, 256>>>(out); }},
    {"scale", [] { scale<<<kCount / 256, 256>>>(in, out); }},
    {"one-counter", [] { oneCounter<<<kCount / 256, 256>>>(in, out); }},
    {"serial-sum", [] { serialSum<<<1, 1>>>(in, out, 1 << 23); }},
    {"serial-hash", [] { serialHash<<<1, 32>>>(out, 20000000); }},
};

int main(int argc, char** argv) {
    cudaMalloc(&in, kCount * sizeof(float));
    cudaMalloc(&out, kCount * sizeof(float));
    cudaMemset(in, 0x3c, kCount * sizeof(float));
    cudaMemset(out, 0, kCount * sizeof(float));
    cudaEvent_t start, end;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    for (const auto& workload : kWorkloads) {
        if (argc > 1 && std::strcmp(argv[1], workload.name)) continue;
        workload.launch();  // loads the kernel
        cudaEventRecord(start);
        workload.launch();
        cudaEventRecord(end);
        if (cudaEventSynchronize(end) != cudaSuccess) return 1;
        float milliseconds;
        cudaEventElapsedTime(&milliseconds, start, end);
        std::printf("%s %.3f ms\n", workload.name, milliseconds);
    }
}
