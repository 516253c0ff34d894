// cuBLAS's handles, its copies and the texts of its statuses.
#include "blas.h"
#include "memory.h"

using namespace warpwright;

namespace {

// The turn guards it.
cublasContext* live_handles;

cublasStatus_t create_handle(const char* api, cublasHandle_t* result) {
    if (!result) return blas_refuse(api, CUBLAS_STATUS_INVALID_VALUE, "the pointer for the handle is null");
    if (blas_request(api, Status{})) return CUBLAS_STATUS_NOT_INITIALIZED;
    const Turn turn;
    *result = live_handles = new cublasContext{.device = current_device, .next = live_handles};
    return CUBLAS_STATUS_SUCCESS;
}

// The manual promises that it waits for the device.
cublasStatus_t destroy_handle(const char* api, cublasHandle_t handle) {
    if (const cublasStatus_t status = check_handle(api, handle)) return status;
    const int caller_device = current_device;
    current_device = handle->device;
    blas_request(api, SynchronizeDevice{});
    current_device = caller_device;
    const Turn turn;
    cublasContext** link = &live_handles;
    while (*link != handle) link = &(*link)->next;
    *link = handle->next;  // it is not deleted, so that no later handle has its address
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t copy_columns(const char* api, int rows, int columns, int element_bytes, const void* from, int from_step,
                            void* to, int to_step, Direction direction, Queue queue) {
    if (rows < 0 || columns < 0 || element_bytes <= 0 || from_step <= 0 || to_step <= 0)
        return blas_refuse(api, CUBLAS_STATUS_INVALID_VALUE, "a count is negative, or a size or a step is not above 0");
    const u64 size = element_bytes;
    const bool is_packed = columns == 1 || (from_step == rows && to_step == rows);
    const Extent extent = is_packed ? Extent{size * rows * columns, 1, 1} : Extent{size * rows, (u64)columns, 1};
    const auto side = [&](const void* start, int step) { return Side{start, is_packed ? extent.width : size * step}; };
    queue.stream = queue.stream ?: cudaStreamLegacy;
    const CopyMemory copy = {.to = side(to, to_step), .from = side(from, from_step), .size = extent, .direction = direction, .queue = queue};
    return blas_request(api, copy) ? CUBLAS_STATUS_MAPPING_ERROR : CUBLAS_STATUS_SUCCESS;
}

struct StatusText {
    cublasStatus_t status;
    const char *name, *text;
};

#define STATUS(name, text) {CUBLAS_STATUS_##name, "CUBLAS_STATUS_" #name, text}
const StatusText kStatuses[] = {
    STATUS(SUCCESS, "success"),
    STATUS(NOT_INITIALIZED, "the library was not initialized"),
    STATUS(ALLOC_FAILED, "the resource allocation failed"),
    STATUS(INVALID_VALUE, "an unsupported value or parameter was passed to the function"),
    STATUS(ARCH_MISMATCH, "the function requires an architectural feature absent from the device"),
    STATUS(MAPPING_ERROR, "an access to GPU memory space failed"),
    STATUS(EXECUTION_FAILED, "the function failed to launch on the GPU"),
    STATUS(INTERNAL_ERROR, "an internal operation failed"),
    STATUS(NOT_SUPPORTED, "the requested functionality is not supported"),
    STATUS(LICENSE_ERROR, "the license check failed"),
};
#undef STATUS

StatusText text_of(cublasStatus_t status) {
    for (const StatusText& known : kStatuses)
        if (known.status == status) return known;
    return {status, "<unknown>", "<unknown>"};
}

}  // namespace

cublasStatus_t warpwright::check_handle(const char* api, cublasHandle_t handle) {
    const Turn turn;
    for (const cublasContext* live = live_handles; live; live = live->next)
        if (live == handle) return CUBLAS_STATUS_SUCCESS;
    return blas_refuse(api, CUBLAS_STATUS_NOT_INITIALIZED, "the handle was never created, or has been destroyed");
}

// The body of a function that only reads or changes its handle.
#define WITH_HANDLE(name, effect) return check_handle(name, handle) ?: (effect, CUBLAS_STATUS_SUCCESS)

extern "C" {

cublasStatus_t cublasCreate_v2(cublasHandle_t* result) { return create_handle("cublasCreate", result); }
cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) { return destroy_handle("cublasDestroy", handle); }
// A handle of cuBLAS may be used as one of cuBLASLt.
cublasStatus_t cublasLtCreate(cublasHandle_t* result) { return create_handle(__func__, result); }
cublasStatus_t cublasLtDestroy(cublasHandle_t handle) { return destroy_handle(__func__, handle); }

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
    WITH_HANDLE("cublasSetStream", handle->stream = stream);
}
cublasStatus_t cublasGetStream_v2(cublasHandle_t handle, cudaStream_t* result) {
    WITH_HANDLE("cublasGetStream", *result = handle->stream);
}
cublasStatus_t cublasSetPointerMode_v2(cublasHandle_t handle, cublasPointerMode_t mode) {
    WITH_HANDLE("cublasSetPointerMode", handle->pointer_mode = mode);
}
cublasStatus_t cublasGetPointerMode_v2(cublasHandle_t handle, cublasPointerMode_t* result) {
    WITH_HANDLE("cublasGetPointerMode", *result = handle->pointer_mode);
}
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t math) { WITH_HANDLE(__func__, handle->math = math); }
cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t* result) { WITH_HANDLE(__func__, *result = handle->math); }
cublasStatus_t cublasGetVersion_v2(cublasHandle_t, int* result) { return *result = CUBLAS_VERSION, CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasGetProperty(libraryPropertyType type, int* result) {
    return *result = type == MAJOR_VERSION ? CUBLAS_VER_MAJOR : 0, CUBLAS_STATUS_SUCCESS;
}

// These change no result here.
cublasStatus_t cublasSetAtomicsMode(cublasHandle_t handle, cublasAtomicsMode_t) { return check_handle(__func__, handle); }
cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void*, size_t) { return check_handle("cublasSetWorkspace", handle); }
cublasStatus_t cublasLoggerConfigure(int, int, int, const char*) { return CUBLAS_STATUS_SUCCESS; }

const char* cublasGetStatusName(cublasStatus_t status) { return text_of(status).name; }
const char* cublasGetStatusString(cublasStatus_t status) { return text_of(status).text; }

#define COPIES(verb, direction)                                                                                          \
    cublasStatus_t cublas##verb##Vector(int n, int size, const void* from, int from_step, void* to, int to_step) {       \
        return copy_columns(__func__, 1, n, size, from, from_step, to, to_step, direction, kBlocking);                   \
    }                                                                                                                    \
    cublasStatus_t cublas##verb##VectorAsync(int n, int size, const void* from, int from_step, void* to, int to_step,    \
                                             cudaStream_t stream) {                                                      \
        return copy_columns(__func__, 1, n, size, from, from_step, to, to_step, direction, on(stream));                  \
    }                                                                                                                    \
    cublasStatus_t cublas##verb##Matrix(int rows, int columns, int size, const void* from, int from_step, void* to,      \
                                        int to_step) {                                                                   \
        return copy_columns(__func__, rows, columns, size, from, from_step, to, to_step, direction, kBlocking);          \
    }                                                                                                                    \
    cublasStatus_t cublas##verb##MatrixAsync(int rows, int columns, int size, const void* from, int from_step, void* to, \
                                             int to_step, cudaStream_t stream) {                                         \
        return copy_columns(__func__, rows, columns, size, from, from_step, to, to_step, direction, on(stream));         \
    }
COPIES(Set, Direction::HostToDevice)
COPIES(Get, Direction::DeviceToHost)
#undef COPIES
#undef WITH_HANDLE

}
