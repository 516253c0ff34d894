"""The regression filter and roughness."""

import dataclasses
import warnings
from typing import Any, Generic

import numpy as np

from . import _lengths, _native, _steps
from ._apply import apply, borrow
from ._arrays import DASK, adopt
from ._device import DeviceLike, call_for
from ._height_maps import HeightMap, in_memory
from ._types import AnyArray, Array, DType, Layout, Length, Progress, Spacing


def _in_one_unit(
    z: HeightMap | AnyArray, spacing: Spacing | None, cutoffs: dict[str, Length | None]
) -> tuple[AnyArray, dict[str, Any]]:
    """The heights, and the spacing and the cutoffs as numbers. A `HeightMap` brings its own spacing."""
    if not isinstance(z, HeightMap):
        return z, _lengths.in_one_unit(spacing, cutoffs)
    if spacing is not None:
        return z.heights, _lengths.in_one_unit(spacing, cutoffs)
    return z.heights, _lengths.in_one_unit(z.spacing, cutoffs, z.spacing_in_metres)


def _warn_of_long_cutoffs(shape: tuple[int, ...], layout: str, lengths: dict[str, Any]) -> None:
    """For a result of this shape, whose lengths have been accepted."""
    rows, columns = shape[-3:-1] if len(shape) > 2 and layout.lower() == "hwc" else (1, *shape)[-2:]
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
    heights, lengths = _in_one_unit(z, spacing, {"cutoff": cutoff})
    operation = _steps.regress(
        order=order, robust=robust, widths=widths, passes=passes, fill=fill, dtype=dtype, **lengths
    )
    if residual:
        operation = _steps.changed(operation, residual=True)
    result = apply(operation, heights, out, layout, device, verify, progress, "z")
    _warn_of_long_cutoffs(result.shape, layout, lengths)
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
    heights, lengths = _in_one_unit(z, spacing, {"cutoff": cutoff})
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
    _warn_of_long_cutoffs(mean.shape, layout, lengths)
    return Fit(_like(z, mean), _like(z, residual), *ending)


@dataclasses.dataclass(frozen=True, eq=False)
class Roughness:
    """Height parameters, in the unit of the heights, over the measured points and about their mean.

    sa, sq
        The mean magnitude and the root mean square.
    sz, sp, sv
        The whole range, the highest peak, and the depth of the deepest pit as a positive number.
    ssk, sku
        Skewness and kurtosis. They are NaN for a perfectly flat surface.
    measured, non_measured
        The points that count, and the holes.
    passes
        The fits that the L-filter made, if there was one.
    surface
        The heights that the parameters describe, as float64 in NumPy.
    """

    sa: float
    sq: float
    sz: float
    sp: float
    sv: float
    ssk: float
    sku: float
    measured: int
    non_measured: int
    passes: int | None
    surface: AnyArray = dataclasses.field(repr=False)


def roughness(
    z: HeightMap | AnyArray,
    s_filter: Length | None = None,
    form: int = 0,
    l_filter: Length | None = None,
    *,
    spacing: Spacing | None = None,
    order: int = 1,
    robust: bool = False,
    passes: int | None = None,
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Roughness:
    """The height parameters of one surface, without its holes. The call waits, and computes a Dask array.

    In this order it takes out wavelengths below `s_filter`, the polynomial of degree `form` (up to 6; 0 is
    the mean), and wavelengths above `l_filter`. Cutoffs, `spacing` and `order` are as for `regress`; a
    `HeightMap` brings its own spacing. `robust` and `passes` apply to the L-filter.
    """
    heights, lengths = _in_one_unit(z, spacing, {"s_filter": s_filter, "l_filter": l_filter})
    options = lengths | {"form": form, "order": order, "robust": bool(robust), "passes": passes}
    heights, library, source = in_memory(heights, "hwc", "z")
    call = call_for(library, heights, source, device, verify, progress)
    (sa, sq, sz, sp, sv, ssk, sku), measured, holes, fits, surface = _native.roughness(source, options, call)
    _warn_of_long_cutoffs(np.asarray(surface).shape, "hwc", lengths)
    return Roughness(sa, sq, sz, sp, sv, ssk, sku, measured, holes, fits, np.asarray(surface))
