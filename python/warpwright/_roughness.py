"""The parameters of a surface or a profile, and their report."""

import builtins
import dataclasses
import os
import warnings
from typing import Any, Literal

import numpy as np

from . import _lengths, _native
from ._arrays import adopt
from ._device import DeviceLike, call_for
from ._height_maps import HeightMap, in_memory
from ._surfaces import in_one_unit, warn_of_long_cutoffs
from ._types import AnyArray, Length, Progress, Spacing

# No instrument measures such a slope, while heights in µm beside a spacing in metres give far more.
_STEEPEST = 100


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Roughness:
    """Parameters over the measured points and about their mean. Heights and volumes are in the unit of the
    heights, `sal` and `rsm` in that of the spacing, ratios are fractions of 1, and `std` is in degrees.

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
        The heights that the areal parameters describe, as float64 in NumPy.
    sdq to vvv, ra to wt
        The other areal parameters, and those of profiles. Each is None if it was not asked for, or is
        undefined.
    undefined
        The reason for each parameter that is undefined, by its name.
    outliers, sections
        The spikes that were made holes, and the sections of each profile, where those apply.
    notes
        What there is to know about the figures.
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
    surface: AnyArray

    sdq: float | None = None
    sdr: float | None = None
    sal: float | None = None
    str: float | None = None
    std: float | None = None
    sk: float | None = None
    spk: float | None = None
    svk: float | None = None
    smrk1: float | None = None
    smrk2: float | None = None
    sdc: float | None = None
    vmp: float | None = None
    vmc: float | None = None
    vvc: float | None = None
    vvv: float | None = None

    ra: float | None = None
    rq: float | None = None
    rz: float | None = None
    rt: float | None = None
    rp: float | None = None
    rv: float | None = None
    rsk: float | None = None
    rku: float | None = None
    rsm: float | None = None
    rdq: float | None = None
    rk: float | None = None
    rpk: float | None = None
    rvk: float | None = None
    pa: float | None = None
    pt: float | None = None
    wa: float | None = None
    wt: float | None = None

    # In this class, `str` is the texture aspect ratio.
    undefined: dict[builtins.str, builtins.str] = dataclasses.field(default_factory=dict)
    outliers: int | None = None
    sections: int | None = None
    notes: tuple[builtins.str, ...] = ()

    def __repr__(self) -> builtins.str:
        given = ((name, value) for name, value in vars(self).items() if name != "surface")
        shown = (f"{name}={value!r}" for name, value in given if value not in (None, (), {}))
        return f"Roughness({', '.join(shown)})"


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
    crop: str | None = None,
    outliers: bool | float | None = None,
    parameters: Literal["height", "all"] | None = None,
    profiles: Literal["rows", "columns"] | None = None,
    sections: int | None = None,
    report: str | os.PathLike[str] | None = None,
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Roughness:
    """The parameters of one surface or profile, without its holes. The call waits, and computes a Dask array.

    In this order it crops, and takes out outliers, wavelengths below `s_filter`, the polynomial of degree
    `form` (up to 6; 0 is the mean), and wavelengths above `l_filter`. Cutoffs, `spacing` and `order` are as
    for `regress`; a `HeightMap` brings its own spacing. `robust` and `passes` apply to the L-filter. For
    slopes, a plain array's heights must be in the unit of the spacing: metres, if it or a cutoff has a unit.

    crop
        FROM:TO along x, then along y, from the first point: "468um:733um", or "0px:200px,1mm:".
    outliers
        Makes holes of spikes that lie this many deviations from their neighbours. True is 6.
    parameters
        "all" adds the other areal parameters of a surface, or the profile parameters of a single line.
        The default is "height", or "all" with `report`.
    profiles
        Adds the profile parameters, as the mean over a surface's "rows" or "columns".
    sections
        A profile's sections, each one cutoff long. The default is all that fit, or 5 with no L-filter.
    report
        The path of an HTML page to write, with the settings, the figures, maps and curves.
    """
    cutoffs = {"s_filter": s_filter, "l_filter": l_filter}
    heights, lengths = in_one_unit(z, spacing, cutoffs)
    heights, _ = adopt(heights, "z")
    if getattr(heights, "ndim", None) == 1:
        heights = heights[None]
    units = _units(z, spacing, cutoffs)
    if crop is not None:
        is_true = units["spacing_in_metres"] or spacing is not None
        heights = _cropped(heights, crop, units["spacing"] if is_true else None)
    if isinstance(outliers, bool | np.bool_):
        outliers = _native.USUAL_OUTLIERS if outliers else None
    if parameters is None:
        parameters = "height" if report is None else "all"
    steps = {"form": form, "order": order, "robust": bool(robust), "passes": passes}
    job = {"outliers": outliers, "parameters": parameters, "profiles": profiles, "sections": sections}
    page = None if report is None else _page(report, z, {"crop": crop} | cutoffs | steps | job)

    heights, library, source = in_memory(heights, "hwc", "z")
    call = call_for(library, heights, source, device, verify, progress)
    fields = _native.roughness(source, lengths | steps, job | units, page, call)
    fields["surface"], fields["notes"] = np.asarray(fields["surface"]), tuple(fields["notes"])
    found = Roughness(**fields)
    warn_of_long_cutoffs(found.surface.shape, "hwc", lengths)
    if units["spacing_in_metres"] and (found.sdq or found.rdq or 0) > _STEEPEST:
        message = f"z: has slopes above {_STEEPEST}; the spacing is in metres, so the heights must be too"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return found


def _units(z: HeightMap | AnyArray, spacing: Spacing | None, cutoffs: dict[str, Any]) -> dict[str, Any]:
    """The true spacing, whatever the cutoffs are counted in, and what is known of the units."""
    if isinstance(z, HeightMap):
        in_metres = bool(z.spacing_in_metres) or spacing is not None
        return {
            "spacing": _lengths.as_numbers(z.spacing if spacing is None else spacing),
            "heights_in_metres": bool(z.heights_in_metres),
            "spacing_in_metres": in_metres,
            "share_a_unit": in_metres and bool(z.heights_in_metres),
        }
    written = (_native.parse_length(text, name) for name, text in cutoffs.items() if isinstance(text, str))
    in_metres = isinstance(spacing, str) or any(is_true for _, is_true in written)
    return {
        "spacing": 1.0 if spacing is None else _lengths.as_numbers(spacing),
        "heights_in_metres": in_metres,
        "spacing_in_metres": in_metres,
        "share_a_unit": True,
    }


def _cropped(heights: AnyArray, crop: str, metres: Any) -> AnyArray:
    if not isinstance(crop, str):
        raise TypeError('crop: must be a string such as "0px:200px,1mm:2mm"')
    if getattr(heights, "ndim", None) != 2:
        raise ValueError("crop: takes heights with one or two axes")
    steps = None if metres is None else np.broadcast_to(metres, 2).tolist()
    rows, columns = heights.shape
    top, bottom, left, right = _native.crop_ranges(crop, rows, columns, steps)
    return heights[top:bottom, left:right]


def _page(path: str | os.PathLike[str], z: HeightMap | AnyArray, settings: dict[str, Any]) -> "_native._Page":
    shown = [(name, "none" if value is None else str(value)) for name, value in settings.items()]
    if isinstance(z, HeightMap):
        return path, z.name or "A height map", shown, list(z.notes)
    return path, "An array", shown, []
