// Prints the results and the statuses of cuBLAS calls. blas_answers.txt is its output with NVIDIA's library on an H200.
// The values are small integers, so every order of summing gives the same bits.
// flags: -lcublas -lcublasLt
#include <cublasLt.h>
#include <cublas_v2.h>

#include <cstdio>
#include <vector>

#define SHOW(...) std::printf("%s: %s\n", #__VA_ARGS__, cublasGetStatusName(__VA_ARGS__))
#define RUN(...) (reset(), report(#__VA_ARGS__, (__VA_ARGS__)))

constexpr int kLength = 400;
constexpr cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T;
static cublasHandle_t blas;

// Three arrays, and for batches their second and first halves.
template <typename In, typename Out = In, typename Scalar = Out>
struct Operands {
    In *a, *b;
    Out* c;
    In **as, **bs;
    Out** cs;
    Scalar two = 2, minus = -1, zero = 0, result = 0;
    int index = 0;

    template <typename Element>
    static void make(Element** array, Element*** halves) {
        cudaMalloc(array, kLength * sizeof(Element));
        cudaMalloc(halves, 2 * sizeof *array);
        Element* const both[] = {*array + kLength / 2, *array};
        cudaMemcpy(*halves, both, sizeof both, cudaMemcpyHostToDevice);
    }

    template <typename Element>
    static void fill(Element* array, int seed) {
        std::vector<Element> values(kLength);
        for (int i = 0; i < kLength; ++i) values[i] = Element(float((i * i + i * seed + seed) % 11 % 7 - 3));
        cublasSetVector(kLength, sizeof(Element), values.data(), 1, array, 1);
    }

    template <typename Element>
    static double digest(const Element* array) {
        std::vector<Element> values(kLength);
        cublasGetVector(kLength, sizeof(Element), array, 1, values.data(), 1);
        double sum = 0;
        for (int i = 0; i < kLength; ++i) sum += double(float(values[i])) * (i * i % 1009 + 1);
        return sum;
    }

    Operands() { make(&a, &as), make(&b, &bs), make(&c, &cs); }
    void reset() { fill(a, 1), fill(b, 2), fill(c, 3), result = 0, index = -1; }
    void report(const char* call, cublasStatus_t status) {
        std::printf("%s: %d, %.0f %.0f %.4f %d\n", call, status, digest(a), digest(c), double(float(result)), index);
    }
};

struct Floats : Operands<float> {
    void run() {
        RUN(cublasSgemm(blas, N, N, 5, 7, 3, &two, a, 6, b, 4, &minus, c, 9));
        RUN(cublasSgemm(blas, T, N, 5, 7, 3, &two, a, 3, b, 4, &zero, c, 5));
        RUN(cublasSgemm(blas, N, T, 5, 7, 3, &two, a, 6, b, 8, &minus, c, 9));
        RUN(cublasSgemm(blas, CUBLAS_OP_C, T, 13, 11, 17, &minus, a, 19, b, 11, &two, c, 14));
        RUN(cublasSgemm(blas, N, N, 5, 7, 0, &two, a, 6, b, 4, &minus, c, 9));
        RUN(cublasSgemm(blas, N, N, 0, 7, 3, &two, a, 6, b, 4, &minus, c, 9));
        RUN(cublasSgemm(blas, N, N, -1, 7, 3, &two, a, 6, b, 4, &minus, c, 9));
        RUN(cublasSgemm(blas, N, N, 5, 7, 3, &two, a, 4, b, 4, &minus, c, 9));
        RUN(cublasSgemm(blas, N, T, 5, 7, 3, &two, a, 6, b, 4, &minus, c, 9));
        RUN(cublasSgemm(blas, N, N, 5, 7, 3, &two, a, 6, b, 4, &minus, c, 4));
        RUN(cublasSgemm(blas, N, N, 5, 7, 3, nullptr, a, 6, b, 4, &minus, c, 9));
        RUN(cublasSgemm(blas, (cublasOperation_t)9, N, 5, 7, 3, &two, a, 6, b, 4, &minus, c, 9));
        RUN(cublasSgemm(nullptr, N, N, 5, 7, 3, &two, a, 6, b, 4, &minus, c, 9));
        RUN(cublasSgemmBatched(blas, N, T, 5, 7, 3, &two, as, 6, bs, 8, &minus, cs, 9, 2));
        RUN(cublasSgemmStridedBatched(blas, T, N, 5, 7, 3, &two, a, 4, 21, b, 4, 0, &minus, c, 6, 50, 3));
        RUN(cublasSgemmStridedBatched(blas, T, N, 5, 7, 3, &two, a, 4, 21, b, 4, 0, &minus, c, 6, 50, -1));
        RUN(cublasGemmEx(blas, N, N, 5, 7, 3, &two, a, CUDA_R_32F, 6, b, CUDA_R_32F, 4, &minus, c, CUDA_R_32F, 9,
                         CUBLAS_COMPUTE_32F_FAST_TF32, CUBLAS_GEMM_DEFAULT_TENSOR_OP));
        RUN(cublasGemmEx(blas, N, N, 5, 7, 3, &two, a, CUDA_R_32F, 6, b, CUDA_R_16F, 4, &minus, c, CUDA_R_32F, 9,
                         CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
        RUN(cublasGemmEx(blas, N, N, 5, 7, 3, &two, a, CUDA_R_32F, 6, b, CUDA_R_32F, 4, &minus, c, CUDA_R_32F, 9,
                         CUBLAS_COMPUTE_16F, CUBLAS_GEMM_DEFAULT));
        RUN(cublasSgeam(blas, T, N, 5, 7, &two, a, 8, &minus, b, 6, c, 9));
        RUN(cublasSgeam(blas, T, N, 5, 7, &two, a, 8, &zero, nullptr, 5, c, 5));
        RUN(cublasSgemv(blas, N, 5, 7, &two, a, 6, b, 2, &minus, c, 3));
        RUN(cublasSgemv(blas, T, 5, 7, &two, a, 6, b, -2, &zero, c, -1));
        RUN(cublasSgemv(blas, N, 5, 0, &two, a, 6, b, 1, &minus, c, 1));
        RUN(cublasSgemv(blas, N, 5, 7, &two, a, 6, b, 0, &minus, c, 1));
        RUN(cublasSger(blas, 5, 7, &two, a, 2, b, -3, c, 6));
        RUN(cublasSaxpy(blas, 37, &two, a, 3, c, -2));
        RUN(cublasSaxpy(blas, 37, &two, a, 0, c, 1));
        RUN(cublasSaxpy(blas, -1, &two, a, 1, c, 1));
        RUN(cublasSscal(blas, 37, &minus, c, 2));
        RUN(cublasSscal(blas, 37, &minus, c, -2));
        RUN(cublasScopy(blas, 37, a, -1, c, 4));
        RUN(cublasSswap(blas, 37, a, 2, c, 1));
        RUN(cublasSdot(blas, 37, a, 2, b, -3, &result));
        RUN(result = 1, cublasSdot(blas, 0, a, 1, b, 1, &result));
        RUN(cublasSnrm2(blas, 37, a, 2, &result));
        RUN(cublasSasum(blas, 37, a, 2, &result));
        RUN(result = 1, cublasSasum(blas, 37, a, -2, &result));
        RUN(cublasIsamax(blas, 37, a, 2, &index));
        RUN(cublasIsamin(blas, 37, a, 2, &index));
        RUN(cublasIsamax(blas, 0, a, 1, &index));
        SHOW(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
        RUN(cublasSgemm(blas, N, N, 5, 7, 3, b + 1, a, 6, b, 4, b + 3, c, 9));
        RUN(cublasSdot(blas, 37, a, 2, b, 1, c + 5));
        SHOW(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST));
        float host[40] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
        RUN(cublasSetMatrix(2, 3, 4, host, 4, c, 5));
        RUN(cublasSetMatrix(2, 3, 4, host, 1, c, 5));
        RUN(cublasSetVector(3, 4, host, 2, c, 3));
        RUN(cublasSetVector(3, 4, host, 0, c, 1));
        RUN(cublasSetVector(0, 4, host, 1, c, 1));
        RUN(cublasGetMatrix(2, 3, 4, a, 7, host, 3), result = host[7] * 100 + host[2], CUBLAS_STATUS_SUCCESS);
    }
};

struct Doubles : Operands<double> {
    void run() {
        RUN(cublasDgemm(blas, T, T, 5, 7, 3, &two, a, 6, b, 8, &minus, c, 9));
        RUN(cublasDgemmBatched(blas, N, N, 5, 7, 3, &two, as, 6, bs, 8, &zero, cs, 9, 2));
        RUN(cublasDgemv(blas, T, 5, 7, &two, a, 6, b, 1, &minus, c, 1));
        RUN(cublasDaxpy(blas, 37, &two, a, 1, c, 1));
        RUN(cublasDdot(blas, 37, a, 1, b, 1, &result));
        RUN(cublasIdamax(blas, 37, b, 1, &index));
    }
};

struct Halves : Operands<__half> {
    void run() {
        RUN(cublasHgemm(blas, N, T, 5, 7, 3, &two, a, 6, b, 8, &minus, c, 9));
        RUN(cublasHgemmStridedBatched(blas, N, N, 5, 7, 3, &two, a, 6, 20, b, 4, 30, &zero, c, 5, 35, 4));
    }
};

struct HalvesToFloats : Operands<__half, float> {
    void run() {
        RUN(cublasSgemmEx(blas, N, N, 5, 7, 3, &two, a, CUDA_R_16F, 6, b, CUDA_R_16F, 4, &minus, c, CUDA_R_32F, 9));
        RUN(cublasGemmEx(blas, N, N, 5, 7, 3, &two, a, CUDA_R_16F, 6, b, CUDA_R_16F, 4, &minus, c, CUDA_R_32F, 9,
                         CUDA_R_32F, CUBLAS_GEMM_DEFAULT));
        RUN(cublasGemmBatchedEx(blas, N, N, 8, 8, 8, &two, (void**)as, CUDA_R_16F, 8, (void**)bs, CUDA_R_16F, 8, &minus,
                                (void**)cs, CUDA_R_32F, 8, 2, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    }
};

struct Brains : Operands<__nv_bfloat16, __nv_bfloat16, float> {
    void run() {
        RUN(cublasGemmStridedBatchedEx(blas, T, N, 5, 7, 3, &two, a, CUDA_R_16BF, 4, 20, b, CUDA_R_16BF, 4, 28, &minus, c,
                                       CUDA_R_16BF, 6, 50, 3, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    }
};

struct Integers : Operands<signed char, int> {
    void run() {
        RUN(cublasGemmEx(blas, T, N, 8, 4, 12, &two, a, CUDA_R_8I, 12, b, CUDA_R_8I, 16, &minus, c, CUDA_R_32I, 8,
                         CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT));
    }
};

int main() {
    std::setvbuf(stdout, nullptr, _IONBF, 0);
    cublasLtHandle_t light;
    SHOW(cublasCreate(&blas));
    SHOW(cublasLtCreate(&light));
    SHOW(cublasSetMathMode(blas, CUBLAS_TF32_TENSOR_OP_MATH));
    Floats().run(), Doubles().run(), Halves().run(), HalvesToFloats().run(), Brains().run(), Integers().run();
    SHOW(cublasLtDestroy(light));
    SHOW(cublasDestroy(blas));
    SHOW(cublasDestroy(nullptr));
    for (int status : {0, 1, 3, 7, 8, 11, 13, 14, 15, 16})
        std::printf("%s: %s\n", cublasGetStatusName((cublasStatus_t)status), cublasGetStatusString((cublasStatus_t)status));
}
