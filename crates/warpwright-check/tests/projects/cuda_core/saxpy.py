"""It has one fault in a kernel and one in its order of work, unless FIXED is set."""

import os

import numpy as np
from cuda.core import Device, LaunchConfig, LegacyPinnedMemoryResource, Program, ProgramOptions, launch

FIXED = "FIXED" in os.environ
COUNT = 100
SOURCE = f"""
template <typename T>
__global__ void saxpy(T a, const T* x, T* y, int count) {{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i {"<" if FIXED else "<="} count)
        y[i] = a * x[i] + 1;  // <- out-of-bounds
}}
"""

device = Device()
device.set_current()
work, transfers = device.create_stream(), device.create_stream()
program = Program(SOURCE, code_type="c++", options=ProgramOptions(std="c++17", arch=f"sm_{device.arch}"))
kernel = program.compile("cubin", name_expressions=("saxpy<float>",)).get_kernel("saxpy<float>")

host = LegacyPinnedMemoryResource().allocate(COUNT * 4)
values = np.from_dlpack(host).view(np.float32)
values[:] = np.arange(COUNT)
x = device.allocate(COUNT * 4, stream=transfers)
y = device.allocate(COUNT * 4, stream=work)
x.copy_from(host, stream=transfers)  # <- race
if FIXED:
    work.wait(transfers)
launch(work, LaunchConfig(grid=4, block=32), kernel, np.float32(2), x, y, np.int32(COUNT))
y.copy_to(host, stream=work)
device.sync()
print("ok" if (values == 2 * np.arange(COUNT) + 1).all() else values)
