"""Pooling, filters and colour. The arguments that all share are described in `help(warpwright)`."""

from typing import Literal

from . import _steps
from ._apply import apply
from ._device import DeviceLike
from ._types import Array, BlurMethod, Border, DType, Layout, Numbers, PoolOp, Progress, Sigma, Size


def pool(
    x: Array,
    window: Size,
    op: PoolOp = "max",
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil: bool = False,
    layout: Layout = "hwc",
    out: Array | None = None,
    *,
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """The maximum, minimum or mean of each window, with the options and sizes of PyTorch's `max_pool2d`.

    Sizes are one number or (height, width), and `stride` defaults to the window. Padding is never a value, so
    a mean divides by the pixels that lie in the image. `ceil` keeps a last window that is cut short. A NaN
    makes its windows NaN. The type is kept.
    """
    operation = _steps.pool(window, op, stride, padding, dilation, ceil)
    return apply(operation, x, out, layout, device, verify, progress)


def pool_indices(
    x: Array,
    window: Size,
    op: Literal["max", "min"] = "max",
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil: bool = False,
    layout: Layout = "hwc",
    out: Array | None = None,
    *,
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """Where each value of `pool` lies in its image, as `row * width + column`.

    As in PyTorch, that is the first of equal values, or the last NaN. The type is int32, or float64 for an
    image of more than 2**31 pixels.
    """
    operation = _steps.changed(_steps.pool(window, op, stride, padding, dilation, ceil), indices=True)
    return apply(operation, x, out, layout, device, verify, progress)


def crop(
    x: Array,
    size: Size,
    origin: Size = 0,
    out: Array | None = None,
    *,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """A copy of the rectangle of `size`, (height, width), whose first pixel is at `origin`, (row, column).

    Unlike a slice, it refuses a rectangle that reaches past the image.
    """
    return apply(_steps.crop(size, origin), x, out, layout, device, verify, progress)


def convolve(
    x: Array,
    rows: Numbers = None,
    columns: Numbers = None,
    border: Border = "replicate",
    out: Array | None = None,
    *,
    slices: Numbers = None,
    kernel: Numbers = None,
    constant: float = 0.0,
    correlate: bool = False,
    dtype: DType = None,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """Convolves each channel with the taps `rows` along x and `columns` along y, as `scipy.ndimage` does.

    In a volume, `slices` run along z. Any may be left out, and each may have any length. In their place,
    `kernel` is any array of two axes, or of three in a volume. `correlate` applies the weights unreversed.
    `constant` is the value past the edges for the border "constant". The result has the input's type, or
    float32 if negative taps meet an unsigned input. Nothing is rounded to that type between the passes.
    """
    operation = _steps.convolve(
        rows,
        columns,
        border,
        slices=slices,
        kernel=kernel,
        constant=constant,
        correlate=correlate,
        dtype=dtype,
    )
    return apply(operation, x, out, layout, device, verify, progress)


def blur(
    x: Array,
    sigma: Sigma,
    radius: int | None = None,
    border: Border = "replicate",
    out: Array | None = None,
    *,
    method: BlurMethod = "exact",
    constant: float = 0.0,
    dtype: DType = None,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """A Gaussian blur of `sigma` pixels, or (along y, along x). Channels are never mixed.

    The taps end at `radius`, by default floor(4 sigma + 0.5), and sum to one. The `method` "fast" takes no
    radius. It is within 5e-4 of the input's range of "exact", at a cost that does not grow with sigma.
    """
    operation = _steps.blur(sigma, radius, border, method=method, constant=constant, dtype=dtype)
    return apply(operation, x, out, layout, device, verify, progress)


def box(
    x: Array,
    size: Size,
    border: Border = "replicate",
    out: Array | None = None,
    *,
    constant: float = 0.0,
    dtype: DType = None,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """The mean of a window of `size` or (height, width) pixels, as in `scipy.ndimage.uniform_filter`."""
    operation = _steps.box(size, border, constant=constant, dtype=dtype)
    return apply(operation, x, out, layout, device, verify, progress)


def sobel(
    x: Array,
    axis: Literal["x", "y", "z"],
    border: Border = "replicate",
    out: Array | None = None,
    *,
    constant: float = 0.0,
    dtype: DType = None,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """Sobel's unscaled derivative, positive where values rise to the right ("x") or downwards ("y").

    In a volume it also smooths along z, or takes the axis "z". Unsigned input gives float32.
    """
    operation = _steps.sobel(axis, border, constant=constant, dtype=dtype)
    return apply(operation, x, out, layout, device, verify, progress)


def color(
    x: Array,
    source: str,
    target: str,
    out: Array | None = None,
    *,
    dtype: DType = None,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """Converts a uint8, uint16 or float32 image from one colour space to another.

    The spaces are rgb, bgr, rgba, bgra, gray, hsv, hls, ycbcr, ycbcr-video, ycbcr709, ycbcr709-video, xyz,
    lab and linear. With another `dtype` a space takes its range in that type, so that uint8 white becomes
    1.0. One HWC image in gray has the axes HW.

    These frames of an H by W picture can only be sources: bayer_rggb, bayer_bggr, bayer_grbg and bayer_gbrg,
    of the shape (H, W) and named by their top left pixels; nv12, nv12-709, nv12-full, nv21 and i420, of
    (3 * H // 2, W); and yuyv and uyvy, of (H, W, 2). A batch needs its axis of channels, as in (N, H, W, 1).
    """
    return apply(_steps.color(source, target, dtype=dtype), x, out, layout, device, verify, progress)


def color_matrix(
    x: Array,
    matrix: Numbers,
    out: Array | None = None,
    *,
    dtype: DType = None,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """Makes channel i from row i of a 3x4 matrix: three weights, then an offset, which may be left out.

    The matrix works on values as they are stored, such as 0 to 255. A fourth channel is alpha, and is kept.
    """
    return apply(_steps.color_matrix(matrix, dtype=dtype), x, out, layout, device, verify, progress)


def color_tables(
    x: Array,
    tables: Numbers,
    out: Array | None = None,
    *,
    dtype: DType = None,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """Looks each value up in one table, or in its channel's row of `tables`.

    The 2 to 65,536 entries lie evenly over the input's range, with straight lines between them, so 256 give
    each uint8 value its own.
    """
    return apply(_steps.color_tables(tables, dtype=dtype), x, out, layout, device, verify, progress)


def convert(
    x: Array,
    dtype: DType,
    out: Array | None = None,
    *,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """Changes the type without scaling. Integers round to nearest, saturate, and take NaN as zero."""
    return apply(_steps.convert(dtype), x, out, layout, device, verify, progress)
