// cuBLAS's routines, each as one of the few formulas that the checker computes.
#include "blas.h"

using namespace warpwright;

namespace {

// A program's factor must not be null, and the formula's own ones have no address.
constexpr Scalar kZero = {nullptr, 0}, kOne = {nullptr, 1}, kMissing = {nullptr, -1};
Scalar factor_at(const void* address) { return address ? Scalar{address} : kMissing; }

constexpr Matrix kNoOperand = {.is_vector = true};

// `rows` and `columns` are those in the formula.
Matrix matrix(char name, Element element, const void* start, int rows, int columns, int leading,
              cublasOperation_t operation = CUBLAS_OP_N, long long stride = 0) {
    const bool is_transposed = operation != CUBLAS_OP_N;
    return {(u32)name, start, element, is_transposed ? columns : rows, is_transposed ? rows : columns, leading, false,
            is_transposed, (u64)stride};
}

// A vector routine does nothing for a negative length.
Matrix row(char name, Element element, const void* start, int length, int increment) {
    return {(u32)name, start, element, 1, length < 0 ? 0 : length, increment, true};
}

Matrix column(char name, Element element, const void* start, int length, int increment) {
    Matrix vector = row(name, element, start, length, increment);
    vector.is_transposed = true;
    return vector;
}

cublasStatus_t call_blas(const char* api, cublasHandle_t handle, CallBlas call,
                         std::initializer_list<cublasOperation_t> operations = {}) {
    if (const cublasStatus_t status = check_handle(api, handle)) return status;
    for (const cublasOperation_t operation : operations)
        if ((unsigned)operation > CUBLAS_OP_C)
            return blas_refuse(api, CUBLAS_STATUS_INVALID_VALUE, "a transposition is not a cublasOperation_t");
    if (call.alpha.otherwise == kMissing.otherwise || call.beta.otherwise == kMissing.otherwise)
        return blas_refuse(api, CUBLAS_STATUS_INVALID_VALUE, "the pointer to alpha or beta is null");
    call.has_device_scalars = handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE;
    call.returns_to_host = call.c.name == 'r' && !call.has_device_scalars;
    // cuBLAS is not built for per-thread default streams.
    call.stream = handle->stream ?: cudaStreamLegacy;
    call.ordinal = handle->device;
    return blas_request(api, call);
}

CallBlas formula(Routine routine, Matrix c, Scalar alpha, Matrix a, Scalar beta = kZero, Matrix b = kNoOperand) {
    return {routine, a, b, c, alpha, beta, a.element, 1};
}

struct Operand {
    const void* start;
    cudaDataType type;
    int leading;
    long long stride;
};

Element element_of(cudaDataType type) {
    const cudaDataType types[] = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_64F, CUDA_R_8I, CUDA_R_32I};
    for (const cudaDataType& known : types)
        if (type == known) return (Element)(&known - types);
    return (Element)unsupported("cuBLAS on elements of this type");
}

// The type of alpha and beta, if the manual's table for cublasGemmEx has this row.
bool scalars_for(cublasComputeType_t compute, Element input, Element output, Element* scalars) {
    const auto are = [&](Element in, Element out) { return input == in && output == out; };
    switch (compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC: return *scalars = Element::Half, are(Element::Half, Element::Half);
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC: return *scalars = Element::Double, are(Element::Double, Element::Double);
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC: return *scalars = Element::Integer, are(Element::Byte, Element::Integer);
    default:
        *scalars = Element::Single;
        return are(Element::Half, Element::Half) || are(Element::Brain, Element::Brain) ||
               (output == Element::Single && input != Element::Double && input != Element::Integer);
    }
}

cublasStatus_t gemm(const char* api, cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,
                    int k, const void* alpha, Operand a, Operand b, const void* beta, Operand c,
                    cublasComputeType_t compute, int batches = 1, bool is_indirect = false) {
    const Element input = element_of(a.type), output = element_of(c.type);
    Element scalars;
    if (a.type != b.type || !scalars_for(compute, input, output, &scalars))
        return blas_refuse(api, CUBLAS_STATUS_NOT_SUPPORTED, "cuBLAS has no product of these types with this type of arithmetic");
    CallBlas call = formula(Routine::Product, matrix('C', output, c.start, m, n, c.leading, CUBLAS_OP_N, c.stride),
                            factor_at(alpha), matrix('A', input, a.start, m, k, a.leading, op_a, a.stride),
                            factor_at(beta), matrix('B', input, b.start, k, n, b.leading, op_b, b.stride));
    call.scalars = scalars, call.batches = batches, call.is_indirect = is_indirect;
    return call_blas(api, handle, call, {op_a, op_b});
}

cublasStatus_t gemv(const char* api, Element element, cublasHandle_t handle, cublasOperation_t operation, int m, int n,
                    const void* alpha, const void* a, int lda, const void* x, int x_step, const void* beta, void* y,
                    int y_step) {
    const int rows = operation == CUBLAS_OP_N ? m : n, columns = operation == CUBLAS_OP_N ? n : m;
    // Unlike a GEMM, it leaves the result alone if there is nothing to sum.
    const Matrix result = column('y', element, y, columns == 0 ? 0 : rows, y_step);
    const CallBlas call = formula(Routine::Product, result, factor_at(alpha), matrix('A', element, a, rows, columns, lda, operation),
                                  factor_at(beta), column('x', element, x, columns, x_step));
    return call_blas(api, handle, call, {operation});
}

// The routines on one vector pass over it unless its increment is positive.
Matrix forwards(Element element, const void* x, int n, int step) { return row('x', element, x, step > 0 ? n : 0, step); }

CallBlas axpy(Element scalars, const void* alpha, Matrix x, Matrix y) {
    CallBlas call = formula(Routine::Sum, y, factor_at(alpha), x, kOne, y);
    return call.scalars = scalars, call;
}

CallBlas scal(Element scalars, const void* alpha, Matrix x) {
    CallBlas call = formula(Routine::Sum, x, factor_at(alpha), x);
    return call.scalars = scalars, call;
}

CallBlas dot(Matrix x, Matrix y, Element element, void* result) {
    return formula(Routine::Product, row('r', element, result, 1, 1), kOne, x, kZero, y);
}

CallBlas reduction(Routine routine, Matrix x, Element element, void* result) {
    return formula(routine, row('r', element, result, 1, 1), kOne, x);
}

}  // namespace

extern "C" {

#define GEMM_HEAD cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k
#define GEMM(name, ...) return gemm(name, handle, op_a, op_b, m, n, k, alpha, __VA_ARGS__)

#define PRODUCTS(plain, L, T, type, compute)                                                                             \
    cublasStatus_t plain(GEMM_HEAD, const T* alpha, const T* a, int lda, const T* b, int ldb, const T* beta, T* c, int ldc) { \
        GEMM("cublas" #L "gemm", {a, type, lda}, {b, type, ldb}, beta, {c, type, ldc}, compute);                         \
    }                                                                                                                    \
    cublasStatus_t cublas##L##gemmBatched(GEMM_HEAD, const T* alpha, const T* const a[], int lda, const T* const b[],    \
                                          int ldb, const T* beta, T* const c[], int ldc, int batches) {                  \
        GEMM(__func__, {a, type, lda}, {b, type, ldb}, beta, {c, type, ldc}, compute, batches, true);                    \
    }                                                                                                                    \
    cublasStatus_t cublas##L##gemmStridedBatched(GEMM_HEAD, const T* alpha, const T* a, int lda, long long a_stride,     \
                                                 const T* b, int ldb, long long b_stride, const T* beta, T* c, int ldc,  \
                                                 long long c_stride, int batches) {                                      \
        GEMM(__func__, {a, type, lda, a_stride}, {b, type, ldb, b_stride}, beta, {c, type, ldc, c_stride}, compute, batches); \
    }
PRODUCTS(cublasHgemm, H, __half, CUDA_R_16F, CUBLAS_COMPUTE_16F)
PRODUCTS(cublasSgemm_v2, S, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)
PRODUCTS(cublasDgemm_v2, D, double, CUDA_R_64F, CUBLAS_COMPUTE_64F)

cublasStatus_t cublasSgemmEx(GEMM_HEAD, const float* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
                             cudaDataType b_type, int ldb, const float* beta, void* c, cudaDataType c_type, int ldc) {
    GEMM(__func__, {a, a_type, lda}, {b, b_type, ldb}, beta, {c, c_type, ldc}, CUBLAS_COMPUTE_32F);
}
cublasStatus_t cublasGemmEx(GEMM_HEAD, const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t) {
    GEMM(__func__, {a, a_type, lda}, {b, b_type, ldb}, beta, {c, c_type, ldc}, compute);
}
cublasStatus_t cublasGemmBatchedEx(GEMM_HEAD, const void* alpha, const void* const a[], cudaDataType a_type, int lda,
                                   const void* const b[], cudaDataType b_type, int ldb, const void* beta, void* const c[],
                                   cudaDataType c_type, int ldc, int batches, cublasComputeType_t compute, cublasGemmAlgo_t) {
    GEMM(__func__, {a, a_type, lda}, {b, b_type, ldb}, beta, {c, c_type, ldc}, compute, batches, true);
}
cublasStatus_t cublasGemmStridedBatchedEx(GEMM_HEAD, const void* alpha, const void* a, cudaDataType a_type, int lda,
                                          long long a_stride, const void* b, cudaDataType b_type, int ldb,
                                          long long b_stride, const void* beta, void* c, cudaDataType c_type, int ldc,
                                          long long c_stride, int batches, cublasComputeType_t compute, cublasGemmAlgo_t) {
    GEMM(__func__, {a, a_type, lda, a_stride}, {b, b_type, ldb, b_stride}, beta, {c, c_type, ldc, c_stride}, compute, batches);
}

cublasStatus_t cublasAxpyEx(cublasHandle_t handle, int n, const void* alpha, cudaDataType alpha_type, const void* x,
                            cudaDataType x_type, int x_step, void* y, cudaDataType y_type, int y_step, cudaDataType) {
    const Matrix sum = row('y', element_of(y_type), y, n, y_step);
    return call_blas(__func__, handle, axpy(element_of(alpha_type), alpha, row('x', element_of(x_type), x, n, x_step), sum));
}
cublasStatus_t cublasScalEx(cublasHandle_t handle, int n, const void* alpha, cudaDataType alpha_type, void* x,
                            cudaDataType x_type, int step, cudaDataType) {
    return call_blas(__func__, handle, scal(element_of(alpha_type), alpha, forwards(element_of(x_type), x, n, step)));
}
cublasStatus_t cublasDotEx(cublasHandle_t handle, int n, const void* x, cudaDataType x_type, int x_step, const void* y,
                           cudaDataType y_type, int y_step, void* result, cudaDataType result_type, cudaDataType) {
    const Matrix left = row('x', element_of(x_type), x, n, x_step), right = column('y', element_of(y_type), y, n, y_step);
    return call_blas(__func__, handle, dot(left, right, element_of(result_type), result));
}
cublasStatus_t cublasNrm2Ex(cublasHandle_t handle, int n, const void* x, cudaDataType x_type, int step, void* result,
                            cudaDataType result_type, cudaDataType) {
    const Matrix vector = forwards(element_of(x_type), x, n, step);
    return call_blas(__func__, handle, reduction(Routine::Norm, vector, element_of(result_type), result));
}

// `L` and `l` are the letter of the type `T`, and `E` its `Element`.
#define ROUTINES(L, l, T, E)                                                                                             \
    cublasStatus_t cublas##L##geam(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,  \
                                   const T* alpha, const T* a, int lda, const T* beta, const T* b, int ldb, T* c, int ldc) { \
        const CallBlas call = formula(Routine::Sum, matrix('C', E, c, m, n, ldc), factor_at(alpha),                      \
                                      matrix('A', E, a, m, n, lda, op_a), factor_at(beta), matrix('B', E, b, m, n, ldb, op_b)); \
        return call_blas(__func__, handle, call, {op_a, op_b});                                                          \
    }                                                                                                                    \
    cublasStatus_t cublas##L##gemv_v2(cublasHandle_t handle, cublasOperation_t operation, int m, int n, const T* alpha,  \
                                      const T* a, int lda, const T* x, int x_step, const T* beta, T* y, int y_step) {    \
        return gemv("cublas" #L "gemv", E, handle, operation, m, n, alpha, a, lda, x, x_step, beta, y, y_step);          \
    }                                                                                                                    \
    cublasStatus_t cublas##L##ger_v2(cublasHandle_t handle, int m, int n, const T* alpha, const T* x, int x_step,        \
                                     const T* y, int y_step, T* a, int lda) {                                            \
        return call_blas("cublas" #L "ger", handle,                                                                      \
                         formula(Routine::Product, matrix('A', E, a, m, n, lda), factor_at(alpha),                       \
                                 column('x', E, x, m, x_step), kOne, row('y', E, y, n, y_step)));                        \
    }                                                                                                                    \
    cublasStatus_t cublas##L##dot_v2(cublasHandle_t handle, int n, const T* x, int x_step, const T* y, int y_step, T* result) {\
        return call_blas("cublas" #L "dot", handle, dot(row('x', E, x, n, x_step), column('y', E, y, n, y_step), E, result));\
    }                                                                                                                    \
    cublasStatus_t cublas##L##axpy_v2(cublasHandle_t handle, int n, const T* alpha, const T* x, int x_step, T* y, int y_step) {\
        return call_blas("cublas" #L "axpy", handle, axpy(E, alpha, row('x', E, x, n, x_step), row('y', E, y, n, y_step)));\
    }                                                                                                                    \
    cublasStatus_t cublas##L##scal_v2(cublasHandle_t handle, int n, const T* alpha, T* x, int step) {                    \
        return call_blas("cublas" #L "scal", handle, scal(E, alpha, forwards(E, x, n, step)));                           \
    }                                                                                                                    \
    cublasStatus_t cublas##L##copy_v2(cublasHandle_t handle, int n, const T* x, int x_step, T* y, int y_step) {          \
        return call_blas("cublas" #L "copy", handle, formula(Routine::Copy, row('y', E, y, n, y_step), kOne, row('x', E, x, n, x_step))); \
    }                                                                                                                    \
    cublasStatus_t cublas##L##swap_v2(cublasHandle_t handle, int n, T* x, int x_step, T* y, int y_step) {                \
        return call_blas("cublas" #L "swap", handle, formula(Routine::Swap, row('y', E, y, n, y_step), kOne, row('x', E, x, n, x_step))); \
    }                                                                                                                    \
    REDUCTION(L##nrm2, Norm, T, E, T, E)                                                                                 \
    REDUCTION(L##asum, Total, T, E, T, E)                                                                                \
    REDUCTION(I##l##amax, Largest, T, E, int, Element::Integer)                                                          \
    REDUCTION(I##l##amin, Smallest, T, E, int, Element::Integer)
#define REDUCTION(name, routine, T, E, Result, R)                                                           \
    cublasStatus_t cublas##name##_v2(cublasHandle_t handle, int n, const T* x, int step, Result* result) { \
        return call_blas("cublas" #name, handle, reduction(Routine::routine, forwards(E, x, n, step), R, result)); \
    }
ROUTINES(S, s, float, Element::Single)
ROUTINES(D, d, double, Element::Double)
#undef REDUCTION
#undef ROUTINES
#undef PRODUCTS
#undef GEMM
#undef GEMM_HEAD

}
