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
void reverse(at::Tensor values, bool waits) {
    TORCH_CHECK(values.is_cuda());
    reverse_kernel<<<1, 64>>>(values.data_ptr<float>(), waits);
}
"""
BINDING = """
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>
void reverse(at::Tensor, bool);
"""

# The usual headers take minutes to compile.
extension = load_inline(
    "reverse",
    BINDING,
    ["#include <ATen/core/Tensor.h>", KERNEL, LAUNCHER],
    functions="reverse",
    no_implicit_headers=True,
)
values = torch.arange(64.0).cuda()
extension.reverse(values, "mended" in sys.argv)
print(values[0].item())
