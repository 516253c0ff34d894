"""The regression filter."""

import dataclasses
import warnings
from typing import Any, Generic

import numpy as np

from . import _lengths, _steps
from ._apply import apply, borrow
from ._arrays import DASK, adopt
from ._device import DeviceLike, call_for
from ._height_maps import HeightMap
from ._types import AnyArray, Array, DType, Layout, Length, Progress, Spacing


def in_one_unit(
    z: HeightMap | AnyArray, spacing: Spacing | None, cutoffs: dict[str, Length | None]
) -> tuple[AnyArray, dict[str, Any]]:
    """The heights, and the spacing and the cutoffs as numbers. A `HeightMap` brings its own spacing."""
    if not isinstance(z, HeightMap):
        return z, _lengths.in_one_unit(spacing, cutoffs)
    if spacing is not None:
        return z.heights, _lengths.in_one_unit(spacing, cutoffs)
    return z.heights, _lengths.in_one_unit(z.spacing, cutoffs, z.spacing_in_metres)


def warn_of_long_cutoffs(shape: tuple[int, ...], layout: str, lengths: dict[str, Any]) -> None:
    """For a result of this shape, whose lengths have been accepted."""
    rows, columns = shape[-3:-1] if len(shape) > 2 and layout.lower() in ("hwc", "zyxc") else (1, *shape)[-2:]
    dx, dy = np.broadcast_to(lengths["spacing"], 2)
    field = max(columns * dx * (columns > 1), rows * dy * (rows > 1))
    for name, cutoff in lengths.items():
        if name != "spacing" and cutoff is not None and cutoff > field:
            message = f"{name}: is longer than the field, so the filter separates little more than form"
            warnings.warn(message, RuntimeWarning, stacklevel=3)


def _like(z: HeightMap | AnyArray, heights: AnyArray) -> AnyArray:
    """Heights in the form that the input had."""
    return dataclasses.replace(z, heights=heights, notes=()) if isinstance(z, HeightMap) else heights


def regress(
    z: Array,
    cutoff: Length | None = None,
    order: int = 1,
    robust: bool = False,
    spacing: Spacing | None = None,
    out: Array | None = None,
    *,
    residual: bool = False,
    widths: tuple[float, float] | None = None,
    passes: int | None = None,
    fill: bool = False,
    dtype: DType = None,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Array:
    """The Gaussian regression filter: the mean surface of `z`, or with `residual` the heights minus that.

    At each pixel it fits a polynomial of `order` 0, 1 or 2 under a Gaussian weight. NaN is a hole, and stays
    one unless `fill`. The result is float32, or float64 for float64 and int32 input. A `HeightMap` brings
    its own spacing, and gives a `HeightMap`.

    cutoff
        The wavelength of which half the amplitude passes: a number in the unit of the spacing, or a string
        such as "0.8mm" or "80px".
    spacing
        The distance between points, or (dx, dy); 1 by default. Beside a cutoff such as "0.8mm" it is in
        metres.
    widths
        (cx, cy) in place of a cutoff, for the weight exp(-(dx**2 / cx + dy**2 / cy)).
    robust
        Repeats the fit, with less weight on outliers, until it settles. On a GPU the call waits to decide.
    passes
        Makes the filter robust with exactly this many fits, and never waits.
    """
    heights, lengths = in_one_unit(z, spacing, {"cutoff": cutoff})
    operation = _steps.regress(
        order=order, robust=robust, widths=widths, passes=passes, fill=fill, dtype=dtype, **lengths
    )
    if residual:
        operation = _steps.changed(operation, residual=True)
    result = apply(operation, heights, out, layout, device, verify, progress, "z")
    warn_of_long_cutoffs(result.shape, layout, lengths)
    return _like(z, result)


@dataclasses.dataclass(frozen=True, eq=False)
class Fit(Generic[Array]):
    """What `regress_fit` gives.

    mean, residual
        The wavelengths above the cutoff, and the heights minus those, formed before either is rounded.
    passes
        The fits made; for several channels or images, the most that one took.
    settled
        Whether a robust filter met its stop rule, or None if that was not in use.
    """

    mean: Array
    residual: Array
    passes: int
    settled: bool | None


def regress_fit(
    z: Array,
    cutoff: Length | None = None,
    order: int = 1,
    robust: bool = False,
    spacing: Spacing | None = None,
    *,
    widths: tuple[float, float] | None = None,
    passes: int | None = None,
    fill: bool = False,
    dtype: DType = None,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Fit[Array]:
    """Both results of `regress` from one run, and how many fits it took. It takes no Dask arrays."""
    heights, lengths = in_one_unit(z, spacing, {"cutoff": cutoff})
    operation = _steps.regress(
        order=order, robust=robust, widths=widths, passes=passes, fill=fill, dtype=dtype, **lengths
    )
    heights, library = adopt(heights, "z")
    if library is DASK:
        raise TypeError(
            "z: the passes of a Dask array are not known yet; use regress, with residual=True too"
        )
    source = borrow(library, heights, layout, "z")
    mean, residual = (library.empty(heights, *operation.result_for(source, layout)) for _ in range(2))
    call = call_for(library, heights, source, device, verify, progress)
    ending = operation.split(source, library.view(mean, "out"), library.view(residual, "out"), layout, call)
    warn_of_long_cutoffs(mean.shape, layout, lengths)
    return Fit(_like(z, mean), _like(z, residual), *ending)
