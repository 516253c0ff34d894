// The common part of cuBLAS's interface, for a toolkit without NVIDIA's header. Names and numbers are the manual's.
#ifndef CUBLAS_API_H_
#define CUBLAS_API_H_

#include <cuComplex.h>
#include <driver_types.h>
#include <library_types.h>
#include <stdint.h>

#define CUBLAS_VER_MAJOR 13
#define CUBLAS_VER_MINOR 0
#define CUBLAS_VER_PATCH 0
#define CUBLAS_VERSION 130000

typedef struct cublasContext* cublasHandle_t;
typedef cudaDataType cublasDataType_t;

typedef enum {
    CUBLAS_STATUS_SUCCESS = 0,
    CUBLAS_STATUS_NOT_INITIALIZED = 1,
    CUBLAS_STATUS_ALLOC_FAILED = 3,
    CUBLAS_STATUS_INVALID_VALUE = 7,
    CUBLAS_STATUS_ARCH_MISMATCH = 8,
    CUBLAS_STATUS_MAPPING_ERROR = 11,
    CUBLAS_STATUS_EXECUTION_FAILED = 13,
    CUBLAS_STATUS_INTERNAL_ERROR = 14,
    CUBLAS_STATUS_NOT_SUPPORTED = 15,
    CUBLAS_STATUS_LICENSE_ERROR = 16
} cublasStatus_t;

typedef enum { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C, CUBLAS_OP_HERMITAN = CUBLAS_OP_C } cublasOperation_t;
typedef enum { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE } cublasPointerMode_t;
typedef enum { CUBLAS_ATOMICS_NOT_ALLOWED, CUBLAS_ATOMICS_ALLOWED } cublasAtomicsMode_t;
typedef enum { CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER, CUBLAS_FILL_MODE_FULL } cublasFillMode_t;
typedef enum { CUBLAS_DIAG_NON_UNIT, CUBLAS_DIAG_UNIT } cublasDiagType_t;
typedef enum { CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT } cublasSideMode_t;

typedef enum {
    CUBLAS_DEFAULT_MATH,
    CUBLAS_TENSOR_OP_MATH,
    CUBLAS_PEDANTIC_MATH,
    CUBLAS_TF32_TENSOR_OP_MATH,
    CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16
} cublasMath_t;

typedef enum {
    CUBLAS_COMPUTE_16F = 64,
    CUBLAS_COMPUTE_16F_PEDANTIC,
    CUBLAS_COMPUTE_32F = 68,
    CUBLAS_COMPUTE_32F_PEDANTIC,
    CUBLAS_COMPUTE_64F,
    CUBLAS_COMPUTE_64F_PEDANTIC,
    CUBLAS_COMPUTE_32I,
    CUBLAS_COMPUTE_32I_PEDANTIC,
    CUBLAS_COMPUTE_32F_FAST_16F,
    CUBLAS_COMPUTE_32F_FAST_16BF,
    CUBLAS_COMPUTE_32F_FAST_TF32 = 77,
    CUBLAS_COMPUTE_32F_EMULATED_16BFX9
} cublasComputeType_t;

#define CUBLAS_FOUR(a, b, c, d, end) CUBLAS_GEMM_ALGO##a##end, CUBLAS_GEMM_ALGO##b##end, CUBLAS_GEMM_ALGO##c##end, CUBLAS_GEMM_ALGO##d##end
#define CUBLAS_SIXTEEN(end) CUBLAS_FOUR(0, 1, 2, 3, end), CUBLAS_FOUR(4, 5, 6, 7, end), CUBLAS_FOUR(8, 9, 10, 11, end), CUBLAS_FOUR(12, 13, 14, 15, end)
typedef enum {
    CUBLAS_GEMM_DFALT = -1,
    CUBLAS_GEMM_DEFAULT = -1,
    CUBLAS_SIXTEEN(),
    CUBLAS_FOUR(16, 17, 18, 19, ),
    CUBLAS_FOUR(20, 21, 22, 23, ),
    CUBLAS_GEMM_DFALT_TENSOR_OP = 99,
    CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99,
    CUBLAS_SIXTEEN(_TENSOR_OP)
} cublasGemmAlgo_t;
#undef CUBLAS_SIXTEEN
#undef CUBLAS_FOUR

#ifdef __cplusplus
struct __half;
extern "C" {
#endif

cublasStatus_t cublasCreate_v2(cublasHandle_t*);
cublasStatus_t cublasDestroy_v2(cublasHandle_t);
cublasStatus_t cublasGetVersion_v2(cublasHandle_t, int*);
cublasStatus_t cublasGetProperty(libraryPropertyType, int*);
cublasStatus_t cublasSetStream_v2(cublasHandle_t, cudaStream_t);
cublasStatus_t cublasGetStream_v2(cublasHandle_t, cudaStream_t*);
cublasStatus_t cublasSetPointerMode_v2(cublasHandle_t, cublasPointerMode_t);
cublasStatus_t cublasGetPointerMode_v2(cublasHandle_t, cublasPointerMode_t*);
cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t);
cublasStatus_t cublasGetMathMode(cublasHandle_t, cublasMath_t*);
cublasStatus_t cublasSetAtomicsMode(cublasHandle_t, cublasAtomicsMode_t);
cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t, void*, size_t);
cublasStatus_t cublasLoggerConfigure(int, int, int, const char*);
const char* cublasGetStatusName(cublasStatus_t);
const char* cublasGetStatusString(cublasStatus_t);

#define CUBLAS_COPIES(verb)                                                                     \
    cublasStatus_t cublas##verb##Vector(int, int, const void*, int, void*, int);                \
    cublasStatus_t cublas##verb##Matrix(int, int, int, const void*, int, void*, int);           \
    cublasStatus_t cublas##verb##VectorAsync(int, int, const void*, int, void*, int, cudaStream_t); \
    cublasStatus_t cublas##verb##MatrixAsync(int, int, int, const void*, int, void*, int, cudaStream_t);
CUBLAS_COPIES(Set)
CUBLAS_COPIES(Get)
#undef CUBLAS_COPIES

// The handle, two transpositions, m, n and k.
#define CUBLAS_GEMM cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int
#define CUBLAS_PRODUCTS(plain, L, T)                                                                                  \
    cublasStatus_t plain(CUBLAS_GEMM, const T*, const T*, int, const T*, int, const T*, T*, int);                     \
    cublasStatus_t cublas##L##gemmBatched(CUBLAS_GEMM, const T*, const T* const[], int, const T* const[], int, const T*, \
                                          T* const[], int, int);                                                      \
    cublasStatus_t cublas##L##gemmStridedBatched(CUBLAS_GEMM, const T*, const T*, int, long long, const T*, int, long long, \
                                                 const T*, T*, int, long long, int);
// The last five are declared so that programs build. The checker names them when they are reached.
#define CUBLAS_ROUTINES(L, l, T)                                                                                       \
    CUBLAS_PRODUCTS(cublas##L##gemm_v2, L, T)                                                                          \
    cublasStatus_t cublas##L##geam(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, const T*, const T*, int, \
                                   const T*, const T*, int, T*, int);                                                  \
    cublasStatus_t cublas##L##gemv_v2(cublasHandle_t, cublasOperation_t, int, int, const T*, const T*, int, const T*, int, \
                                      const T*, T*, int);                                                              \
    cublasStatus_t cublas##L##axpy_v2(cublasHandle_t, int, const T*, const T*, int, T*, int);                          \
    cublasStatus_t cublas##L##scal_v2(cublasHandle_t, int, const T*, T*, int);                                         \
    cublasStatus_t cublas##L##copy_v2(cublasHandle_t, int, const T*, int, T*, int);                                    \
    cublasStatus_t cublas##L##swap_v2(cublasHandle_t, int, T*, int, T*, int);                                          \
    cublasStatus_t cublasI##l##amax_v2(cublasHandle_t, int, const T*, int, int*);                                      \
    cublasStatus_t cublasI##l##amin_v2(cublasHandle_t, int, const T*, int, int*);                                      \
    cublasStatus_t cublas##L##syrk_v2(cublasHandle_t, cublasFillMode_t, cublasOperation_t, int, int, const T*, const T*, \
                                      int, const T*, T*, int);                                                         \
    cublasStatus_t cublas##L##trsm_v2(cublasHandle_t, cublasSideMode_t, cublasFillMode_t, cublasOperation_t,           \
                                      cublasDiagType_t, int, int, const T*, const T*, int, T*, int);                   \
    cublasStatus_t cublas##L##dgmm(cublasHandle_t, cublasSideMode_t, int, int, const T*, int, const T*, int, T*, int); \
    cublasStatus_t cublas##L##getrfBatched(cublasHandle_t, int, T* const[], int, int*, int*, int);                     \
    cublasStatus_t cublas##L##getriBatched(cublasHandle_t, int, const T* const[], int, const int*, T* const[], int, int*, int);
#define CUBLAS_REAL_ROUTINES(L, l, T)                                                                        \
    CUBLAS_ROUTINES(L, l, T)                                                                                 \
    cublasStatus_t cublas##L##ger_v2(cublasHandle_t, int, int, const T*, const T*, int, const T*, int, T*, int); \
    cublasStatus_t cublas##L##dot_v2(cublasHandle_t, int, const T*, int, const T*, int, T*);                 \
    cublasStatus_t cublas##L##nrm2_v2(cublasHandle_t, int, const T*, int, T*);                               \
    cublasStatus_t cublas##L##asum_v2(cublasHandle_t, int, const T*, int, T*);
CUBLAS_REAL_ROUTINES(S, s, float)
CUBLAS_REAL_ROUTINES(D, d, double)
CUBLAS_ROUTINES(C, c, cuComplex)
CUBLAS_ROUTINES(Z, z, cuDoubleComplex)
#ifdef __cplusplus
CUBLAS_PRODUCTS(cublasHgemm, H, __half)
#endif

cublasStatus_t cublasAxpyEx(cublasHandle_t, int, const void*, cudaDataType, const void*, cudaDataType, int, void*,
                            cudaDataType, int, cudaDataType);
cublasStatus_t cublasScalEx(cublasHandle_t, int, const void*, cudaDataType, void*, cudaDataType, int, cudaDataType);
cublasStatus_t cublasDotEx(cublasHandle_t, int, const void*, cudaDataType, int, const void*, cudaDataType, int, void*,
                           cudaDataType, cudaDataType);
cublasStatus_t cublasNrm2Ex(cublasHandle_t, int, const void*, cudaDataType, int, void*, cudaDataType, cudaDataType);
cublasStatus_t cublasSgemmEx(CUBLAS_GEMM, const float*, const void*, cudaDataType, int, const void*, cudaDataType, int,
                             const float*, void*, cudaDataType, int);
cublasStatus_t cublasGemmEx(CUBLAS_GEMM, const void*, const void*, cudaDataType, int, const void*, cudaDataType, int,
                            const void*, void*, cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);
cublasStatus_t cublasGemmBatchedEx(CUBLAS_GEMM, const void*, const void* const[], cudaDataType, int, const void* const[],
                                   cudaDataType, int, const void*, void* const[], cudaDataType, int, int,
                                   cublasComputeType_t, cublasGemmAlgo_t);
cublasStatus_t cublasGemmStridedBatchedEx(CUBLAS_GEMM, const void*, const void*, cudaDataType, int, long long, const void*,
                                          cudaDataType, int, long long, const void*, void*, cudaDataType, int, long long,
                                          int, cublasComputeType_t, cublasGemmAlgo_t);
#undef CUBLAS_REAL_ROUTINES
#undef CUBLAS_ROUTINES
#undef CUBLAS_PRODUCTS
#undef CUBLAS_GEMM

#ifdef __cplusplus
}

// Older code names the type of the arithmetic as it does that of an element.
inline cublasComputeType_t warpwright_compute_type(cudaDataType type) {
    return type == CUDA_R_16F ? CUBLAS_COMPUTE_16F : type == CUDA_R_32I ? CUBLAS_COMPUTE_32I
         : type == CUDA_R_64F || type == CUDA_C_64F ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
}
#define CUBLAS_GEMM cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const void* alpha
inline cublasStatus_t cublasGemmEx(CUBLAS_GEMM, const void* a, cudaDataType a_type, int lda, const void* b,
                                   cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                                   cudaDataType type, cublasGemmAlgo_t algorithm) {
    return cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc,
                        warpwright_compute_type(type), algorithm);
}
inline cublasStatus_t cublasGemmBatchedEx(CUBLAS_GEMM, const void* const a[], cudaDataType a_type, int lda,
                                          const void* const b[], cudaDataType b_type, int ldb, const void* beta,
                                          void* const c[], cudaDataType c_type, int ldc, int batches, cudaDataType type,
                                          cublasGemmAlgo_t algorithm) {
    return cublasGemmBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc,
                               batches, warpwright_compute_type(type), algorithm);
}
inline cublasStatus_t cublasGemmStridedBatchedEx(CUBLAS_GEMM, const void* a, cudaDataType a_type, int lda, long long a_stride,
                                                 const void* b, cudaDataType b_type, int ldb, long long b_stride,
                                                 const void* beta, void* c, cudaDataType c_type, int ldc, long long c_stride,
                                                 int batches, cudaDataType type, cublasGemmAlgo_t algorithm) {
    return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, a_stride, b, b_type, ldb, b_stride,
                                      beta, c, c_type, ldc, c_stride, batches, warpwright_compute_type(type), algorithm);
}
#undef CUBLAS_GEMM
#endif

#endif
