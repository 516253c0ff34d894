"""The median and morphology. The arguments that all share are described in `help(warpwright)`."""

from . import _steps
from ._apply import apply
from ._device import DeviceLike
from ._types import Array, Border, Layout, MorphShape, Progress, Size


def median(
    x: Array,
    size: Size,
    border: Border = "replicate",
    out: Array | None = None,
    *,
    constant: float = 0.0,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """The middle value of each window, as `scipy.ndimage.median_filter`. The type is kept.

    Sizes are odd. A NaN makes its windows NaN.
    """
    return apply(_steps.median(size, border, constant=constant), x, out, layout, device, verify, progress)


def erode(
    x: Array,
    size: Size,
    shape: MorphShape = "box",
    out: Array | None = None,
    *,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """The least value of each window, as `scipy.ndimage.grey_erosion`. The type is kept.

    Sizes are odd. A "disk" holds the offsets within (size - 1) / 2, and is a ball in a volume. Pixels outside
    the image are no values, and a NaN makes its windows NaN.
    """
    return apply(_steps.erode(size, shape), x, out, layout, device, verify, progress)


def dilate(
    x: Array,
    size: Size,
    shape: MorphShape = "box",
    out: Array | None = None,
    *,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """The greatest value of each window. The options are those of `erode`."""
    return apply(_steps.dilate(size, shape), x, out, layout, device, verify, progress)


def opening(
    x: Array,
    size: Size,
    shape: MorphShape = "box",
    out: Array | None = None,
    *,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """`erode` and then `dilate`, which removes bright details that are smaller than the window."""
    return apply(_steps.opening(size, shape), x, out, layout, device, verify, progress)


def closing(
    x: Array,
    size: Size,
    shape: MorphShape = "box",
    out: Array | None = None,
    *,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """`dilate` and then `erode`, which removes dark details that are smaller than the window."""
    return apply(_steps.closing(size, shape), x, out, layout, device, verify, progress)


def tophat(
    x: Array,
    size: Size,
    shape: MorphShape = "box",
    out: Array | None = None,
    *,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """`x` less its `opening`, which removes the background. A difference too large for the type saturates."""
    return apply(_steps.tophat(size, shape), x, out, layout, device, verify, progress)
