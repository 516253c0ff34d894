// One mistake with cuBLAS in each function, which the argument chooses. With a second argument, it is mended.
// flags: -lcublas
#include <cublas_v2.h>

#include <cstdio>
#include <cstring>

constexpr int kRows = 8, kColumns = 6, kInner = 4;
constexpr cublasOperation_t N = CUBLAS_OP_N;
static const float kOne = 1, kZero = 0;
static bool mended;
static cublasHandle_t blas;
static cudaStream_t stream;
static float *a, *b, *c;

__global__ void ones(float* to) { to[threadIdx.x] = 1; }

static void multiply(const float* beta = &kZero) {
    cublasSgemm(blas, N, N, kRows, kColumns, kInner, &kOne, a, kRows, b, kInner, beta, c, kRows);  // <- unwritten uninitialized-read
}

static bool isProduct() {
    float sum = 0;
    cublasSasum(blas, kRows * kColumns, c, 1, &sum);
    return sum == kRows * kColumns * kInner;
}

static bool overrun() {
    cublasSgemm(blas, N, N, kRows, kColumns, kInner, &kOne, a, kRows, b, mended ? kInner : kColumns, &kZero, c, kRows);  // <- overrun out-of-bounds
    return isProduct();
}

static bool leading() {
    cublasSgemm(blas, N, N, kRows, kColumns, kInner, &kOne, a, mended ? kRows : kInner, b, kInner, &kZero, c, kRows);  // <- leading api-error
    return mended && isProduct();
}

static bool unwritten() { return multiply(mended ? &kZero : &kOne), isProduct(); }

static bool order() {
    ones<<<1, kRows * kInner, 0, stream>>>(a);  // <- order race
    if (mended) cublasSetStream(blas, stream);
    return multiply(), isProduct();
}

static bool mode() {
    multiply();
    cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE);
    cublasSscal(blas, kRows, mended ? a : &kOne, c, 1);  // <- mode invalid-pointer
    cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST);
    return isProduct();
}

static bool batch() {
    float *pointers[] = {a, b, c}, **onDevice;
    cudaMalloc(&onDevice, sizeof pointers);
    cudaMemcpy(onDevice, pointers, sizeof pointers, cudaMemcpyHostToDevice);
    float** all = mended ? onDevice : pointers;
    cublasSgemmBatched(blas, N, N, kRows, kColumns, kInner, &kOne, all, kRows, all + 1, kInner, &kZero, all + 2, kRows, 1);  // <- batch invalid-pointer
    return isProduct();
}

static bool inPlace() {
    cublasSgemm(blas, N, N, kInner, kInner, kInner, &kOne, a, kInner, b, kInner, &kZero, mended ? c : b, kInner);  // <- in-place race
    return true;
}

// A graph holds the product, but not a sum that the host waits for.
static bool captured() {
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    float sum;
    cublasSetStream(blas, stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    multiply();
    if (!mended) cublasSasum(blas, kRows, c, 1, &sum);  // <- captured api-error
    if (cudaStreamEndCapture(stream, &graph) != cudaSuccess) return false;
    cudaGraphInstantiate(&exec, graph);
    cudaGraphLaunch(exec, stream);
    return isProduct();
}

// Halves take up half the bytes of floats.
static bool types() {
    const float three = 3;
    __half dot, norm;
    const __half values[] = {1.f, 1.f, 1.f, 1.f};
    cublasSetVector(4, sizeof *values, values, 1, c, 1);
    cublasScalEx(blas, 4, &three, CUDA_R_32F, c, mended ? CUDA_R_16F : CUDA_R_32F, 1, CUDA_R_32F);  // <- types uninitialized-read
    cublasAxpyEx(blas, 4, &kOne, CUDA_R_32F, c, CUDA_R_16F, 1, c, CUDA_R_16F, 1, CUDA_R_32F);
    cublasDotEx(blas, 4, c, CUDA_R_16F, 1, c, CUDA_R_16F, 1, &dot, CUDA_R_16F, CUDA_R_32F);
    cublasNrm2Ex(blas, 4, c, CUDA_R_16F, 1, &norm, CUDA_R_16F, CUDA_R_32F);
    return float(dot) == 144 && float(norm) == 12;
}

static bool other() { return cublasSsyrk(blas, CUBLAS_FILL_MODE_LOWER, N, kInner, kInner, &kOne, a, kInner, &kZero, c, kInner); }

int main(int argc, char** argv) {
    mended = argc > 2;
    cublasCreate(&blas);
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaMalloc(&a, kRows * kInner * sizeof(float));
    cudaMalloc(&b, kInner * kColumns * sizeof(float));
    cudaMalloc(&c, kRows * kColumns * sizeof(float));
    ones<<<1, kRows * kInner>>>(a);
    ones<<<1, kInner * kColumns>>>(b);
    cudaDeviceSynchronize();
    const auto is = [&](const char* name) { return std::strcmp(argv[1], name) == 0; };
    const bool ok = is("overrun") ? overrun() : is("leading") ? leading() : is("unwritten") ? unwritten()
                  : is("order") ? order() : is("mode") ? mode() : is("batch") ? batch() : is("in-place") ? inPlace()
                  : is("captured") ? captured() : is("types") ? types() : other();
    std::puts(ok ? "ok" : "mismatch");
}
