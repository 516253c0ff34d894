"""It has one fault, unless FIXED is set."""

import os

import numpy as np
import pycuda.autoinit  # noqa: F401
from pycuda import gpuarray
from pycuda.compiler import SourceModule

SOURCE = """
__global__ void transpose(const float* image, float* result) {
    __shared__ float tile[8][8];
    const int x = threadIdx.x, y = threadIdx.y;
    tile[y][x] = image[y * 8 + x];  // <- race
    %(barrier)s
    result[y * 8 + x] = tile[x][y];  // <- race
}
"""

module = SourceModule(SOURCE % {"barrier": "__syncthreads();" if "FIXED" in os.environ else ""})
image = np.arange(64, dtype=np.float32).reshape(8, 8)
result = gpuarray.empty((8, 8), np.float32)
module.get_function("transpose")(gpuarray.to_gpu(image), result, block=(8, 8, 1))
print("ok" if ((result + 1).get() == image.T + 1).all() else result)
