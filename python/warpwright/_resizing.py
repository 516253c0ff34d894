"""Resizing. The arguments that all functions share are described in `help(warpwright)`."""

from . import _steps
from ._apply import apply
from ._device import DeviceLike
from ._types import Array, DType, Layout, Numbers, PlaneSize, Progress, ResizeMethod


def resize(
    x: Array,
    size: PlaneSize | None = None,
    method: ResizeMethod = "linear",
    out: Array | None = None,
    *,
    scale: float | None = None,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """Each image at `size`, which is (height, width) or the side of a square; or at `scale` times its size.

    "nearest", "linear", "cubic" and "lanczos" are Pillow's, and so antialiased; for uint8 they give the bits
    of Pillow 13. "area" is the exact mean over each pixel's footprint. The type is kept, each channel stands
    alone, and a volume keeps its slices.
    """
    return apply(_steps.resize(size, method, scale=scale), x, out, layout, device, verify, progress)


def to_tensor(
    x: Array,
    size: PlaneSize,
    mean: Numbers = 0.0,
    std: Numbers = 1.0,
    dtype: DType = "f32",
    out: Array | None = None,
    *,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """`(resize(x, size) - mean) / std` with the channels first, in one pass with nothing rounded between.

    HW and HWC become CHW, and NHWC becomes NCHW. `mean` and `std` are one number or one for each channel, in
    the input's own units: for uint8, multiply figures that are meant for values from 0 to 1 by 255.
    """
    return apply(_steps.to_tensor(size, mean, std, dtype), x, out, layout, device, verify, progress)
