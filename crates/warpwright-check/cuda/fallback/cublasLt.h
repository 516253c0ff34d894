// cuBLASLt's handles, for a toolkit without NVIDIA's header. Programs that multiply with it need the real one to build.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "cublas_api.h"

typedef struct cublasLtContext* cublasLtHandle_t;

#ifdef __cplusplus
extern "C" {
#endif
cublasStatus_t cublasLtCreate(cublasLtHandle_t*);
cublasStatus_t cublasLtDestroy(cublasLtHandle_t);
#ifdef __cplusplus
}
#endif
