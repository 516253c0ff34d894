"""Image kernels that are fast, and give the same bits on every CPU and GPU.

NumPy, PyTorch, CuPy, JAX and Dask arrays go in; the same kind comes out, on the same device. An image has the
axes HW, HWC or NHWC, and holds uint8, uint16, int16, int32, float16, float32 or float64.

The functions share these arguments:

out
    An array for the result, of the input's kind and on its device. It may overlap the input.
layout
    "hwc"; "chw" for CHW after any leading axes; "zyx" or "zyxc" for volumes after any leading axes. In a
    volume one size or sigma holds for all three axes, and three are (z, y, x).
dtype
    The result's type: "u8", "f32" and so on, or the array library's own. Integers round and saturate.
device
    Where a host array is processed: "cpu" (the default), "auto", "cuda", "cuda:N", "sim" or a `Device`.
    An array on a GPU is processed there, on the current stream, and the call does not wait.
    With JAX, and with libraries other than the five above, it waits.
verify
    Computes the result on the CPU too, and raises `MismatchError` if any bit differs.
progress
    Called now and then with the share that is done. An exception that it raises stops the call.
"""

import os
import sys

from . import _native
from ._device import Device, set_num_threads
from ._height_maps import HeightMap, read_height_map, write_height_map
from ._image_files import Image, read_image, write_image
from ._images import (
    blur,
    box,
    color,
    color_matrix,
    color_tables,
    convert,
    convolve,
    crop,
    pool,
    pool_indices,
    sobel,
)
from ._native import MismatchError, UnavailableError
from ._neighbourhoods import closing, dilate, erode, median, opening, tophat
from ._pipeline import Pipeline
from ._reductions import histogram, stats, sum
from ._resizing import resize, to_tensor
from ._roughness import Roughness, roughness
from ._stats import Stats
from ._surfaces import Fit, regress, regress_fit
from ._volumes import project

__version__ = _native.VERSION
__all__ = [
    "Device",
    "Fit",
    "HeightMap",
    "Image",
    "MismatchError",
    "Pipeline",
    "Roughness",
    "Stats",
    "UnavailableError",
    "blur",
    "box",
    "closing",
    "color",
    "color_matrix",
    "color_tables",
    "convert",
    "convolve",
    "crop",
    "dilate",
    "erode",
    "histogram",
    "median",
    "opening",
    "pool",
    "pool_indices",
    "project",
    "read_height_map",
    "read_image",
    "regress",
    "regress_fit",
    "resize",
    "roughness",
    "set_num_threads",
    "sobel",
    "stats",
    "sum",
    "to_tensor",
    "tophat",
    "write_height_map",
    "write_image",
]

for _folder in sys.path:
    if isinstance(_folder, str):
        _native.add_package_folder(os.path.abspath(_folder))
