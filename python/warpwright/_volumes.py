"""Operations on volumes. The arguments that all share are described in `help(warpwright)`."""

import math
from typing import Literal

from . import _steps
from ._apply import apply_adopted
from ._arrays import DASK, adopt, adopt_output
from ._device import DeviceLike
from ._types import Array, DType, Progress, ProjectOp


def project(
    x: Array,
    op: ProjectOp = "max",
    out: Array | None = None,
    *,
    dtype: DType = None,
    layout: Literal["zyx", "zyxc"] = "zyx",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """The maximum, minimum, mean or sum along z, which is the third axis from the end. NaN propagates.

    Any axes before z, such as time, stay. With the layout "zyxc" interleaved channels come last.

    A maximum or minimum keeps the type. A sum of 8 or 16-bit integers is int32, or float64 for over 32,768
    planes. Other sums and means are float32, or float64 for int32 and float64.
    """
    operation = _steps.project(op, dtype=dtype)
    if not isinstance(layout, str) or layout.lower() not in ("zyx", "zyxc"):
        raise ValueError(f"layout: must be 'zyx' or 'zyxc', not {layout!r}")
    volumes, library = adopt(x, "x")
    sizes = tuple(volumes.shape)
    axis = len(sizes) - len(layout)
    if axis < 0:
        raise ValueError(f"x: must have at least the axes {layout.upper()}, not {len(sizes)} axes")

    if library is DASK:
        from . import _dask, _dask_volumes

        if out is not None:
            raise TypeError("out: a Dask result is lazy; write it with its store or to_zarr method")
        return _dask_volumes.project(
            operation, volumes, axis, _dask.settings("hwc", device, verify, progress)
        )

    if 0 in sizes:
        raise ValueError(f"x: an array of the shape {sizes} has no pixels to project")
    target = None if out is None else adopt_output(out, library)
    shape = sizes[:axis] + sizes[axis + 1 :]
    if target is not None and tuple(target.shape) != shape:
        raise ValueError(f"out: has the shape {tuple(target.shape)}, but the result has {shape}")
    operation = _steps.changed(operation, depth=sizes[axis])
    with library.wide():
        height, width, *channels = sizes[axis + 1 :]
        planes = volumes.reshape(-1, height, width, math.prod(channels))
        result = apply_adopted(operation, library, planes, None, "hwc", device, verify, progress).reshape(
            shape
        )
    if out is None or target is None:
        return result
    if target.dtype != result.dtype:
        raise ValueError(f"out: holds {target.dtype}, but the result is {result.dtype}; project takes dtype=")
    library.assign(target, result)
    return out
