"""An extension in a string, bound by pybind11. It needs `mended` among its arguments to be right."""

import sys

import torch
from torch.utils.cpp_extension import load_inline

KERNEL = """
__global__ void reverse_kernel(float* values, bool waits) {
    __shared__ float copy[64];
    copy[threadIdx.x] = values[threadIdx.x];  // <- race
    if (waits) __syncthreads();
    values[threadIdx.x] = copy[63 - threadIdx.x];
}
"""
LAUNCHER = """
void reverse(torch::Tensor values, bool waits) {
    TORCH_CHECK(values.is_cuda());
    reverse_kernel<<<1, 64>>>(values.data_ptr<float>(), waits);
}
"""

extension = load_inline("reverse", "void reverse(torch::Tensor, bool);", KERNEL + LAUNCHER, "reverse")
values = torch.arange(64.0).cuda()
extension.reverse(values, "mended" in sys.argv)
print(values[0].item())
