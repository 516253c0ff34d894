"""The regression filter and roughness."""

import dataclasses
from typing import Generic

import numpy as np

from . import _lengths, _native, _steps
from ._apply import apply, borrow
from ._arrays import DASK, adopt
from ._device import DeviceLike, call_for
from ._height_maps import HeightMap, in_memory
from ._types import AnyArray, Array, DType, Layout, Length, Progress, Spacing


def regress(
    z: Array,
    cutoff: Length | None = None,
    order: int = 1,
    robust: bool = False,
    spacing: Spacing = 1.0,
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
    one unless `fill`. The result is float32, or float64 for float64 and int32 input.

    cutoff
        The wavelength of which half the amplitude passes: a number in the unit of the spacing, or a string
        such as "0.8mm" or "80px".
    spacing
        The distance between points, or (dx, dy). Beside a cutoff such as "0.8mm" it is in metres.
    widths
        (cx, cy) in place of a cutoff, for the weight exp(-(dx**2 / cx + dy**2 / cy)).
    robust
        Repeats the fit, with less weight on outliers, until it settles. On a GPU the call waits to decide.
    passes
        Makes the filter robust with exactly this many fits, and never waits.
    """
    operation = _steps.regress(
        cutoff, order, robust, spacing, widths=widths, passes=passes, fill=fill, dtype=dtype
    )
    if residual:
        operation = _steps.changed(operation, residual=True)
    return apply(operation, z, out, layout, device, verify, progress, "z")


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
    spacing: Spacing = 1.0,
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
    operation = _steps.regress(
        cutoff, order, robust, spacing, widths=widths, passes=passes, fill=fill, dtype=dtype
    )
    heights, library = adopt(z, "z")
    if library is DASK:
        raise TypeError(
            "z: the passes of a Dask array are not known yet; use regress, with residual=True too"
        )
    source = borrow(library, heights, layout, "z")
    mean, residual = (library.empty(heights, *operation.result_for(source, layout)) for _ in range(2))
    call = call_for(library, heights, source, device, verify, progress)
    ending = operation.split(source, library.view(mean, "out"), library.view(residual, "out"), layout, call)
    return Fit(mean, residual, *ending)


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
    in_metres = True
    if isinstance(z, HeightMap):
        if spacing is None:
            spacing, in_metres = z.spacing, z.spacing_in_metres
        z = z.heights
    options = _lengths.in_one_unit(spacing, {"s_filter": s_filter, "l_filter": l_filter}, in_metres)
    options.update(form=form, order=order, robust=bool(robust), passes=passes)
    heights, library, source = in_memory(z, "hwc", "z")
    call = call_for(library, heights, source, device, verify, progress)
    (sa, sq, sz, sp, sv, ssk, sku), measured, holes, fits, surface = _native.roughness(source, options, call)
    return Roughness(sa, sq, sz, sp, sv, ssk, sku, measured, holes, fits, np.asarray(surface))
