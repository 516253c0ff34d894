// An operator with a choice of faults, so that one build serves every test.
#include <ATen/core/Tensor.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/library.h>

__global__ void scale_kernel(const float* values, float* result, int size) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < size) result[i] = 2 * values[i];  // <- access
}

at::Tensor scale(const at::Tensor& values, std::string fault) {
    TORCH_CHECK(fault == "host" || values.device().type() == at::kCUDA);
    const c10::cuda::CUDAGuard guard(0);
    at::Tensor result = values.new_empty(values.sizes(), values.options().device(at::kCUDA));
    const int size = values.numel() + (fault == "bounds"), blocks = (size + (fault == "grid" ? 0 : 63)) / 64;
    const cudaStream_t stream = fault == "stream" ? nullptr : at::cuda::getCurrentCUDAStream().stream();
    scale_kernel<<<blocks, 64, 0, stream>>>(values.data_ptr<float>(), result.data_ptr<float>(), size);
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return result;
}

TORCH_LIBRARY(example, library) { library.def("scale(Tensor values, str fault) -> Tensor"); }
TORCH_LIBRARY_IMPL(example, CUDA, library) { library.impl("scale", scale); }
TORCH_LIBRARY_IMPL(example, CPU, library) { library.impl("scale", scale); }
