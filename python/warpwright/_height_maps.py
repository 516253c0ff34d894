"""Height maps, and their files."""

import dataclasses
import os
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _lengths, _native
from ._apply import borrow
from ._arrays import DASK, Library, adopt
from ._device import call_for
from ._types import AnyArray, Spacing

_Path: TypeAlias = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True, eq=False)
class HeightMap:
    """Heights on a regular grid. Columns run along x and rows along y.

    heights
        An array with two axes, with NaN where nothing was measured.
    spacing
        (dx, dy), or None if it is unknown.
    heights_in_metres, spacing_in_metres
        False where the numbers are the file's own, in a unit that nobody named.
    notes
        What there is to know about how the file was read.
    name
        What a report calls it. For a map that was read, the file's path.
    """

    heights: AnyArray
    spacing: Any = None
    heights_in_metres: bool = True
    spacing_in_metres: bool = True
    notes: tuple[str, ...] = ()
    name: str = ""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> AnyArray:
        """The heights, so that NumPy and Matplotlib take a map as it is."""
        return np.array(self.heights, dtype) if copy else np.asarray(self.heights, dtype)


def read_height_map(
    path: _Path,
    *,
    spacing: Spacing | None = None,
    xy_unit: str | None = None,
    z_unit: str | None = None,
    override_units: bool = False,
    no_data: float | None = None,
    channel: str | int | None = None,
    text_layout: Literal["matrix", "xyz", "axes", "labelled", "profile"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    empty_cells: Literal["holes", "padding"] | None = None,
    skip_lines: int = 0,
) -> HeightMap:
    """Reads a height map, with lengths in metres where its file has units.

    The file is X3P, SDF, SUR, GSF, text, TIFF, PNG or .npy, or one of Zygo MetroPro, Wyko, Sensofar, Alicona,
    Nanoscope, FRT or Gwyddion.

    `spacing` (in metres), `xy_unit` and `z_unit` (such as "um") fill what the file leaves unsaid, or replace
    what it says if `override_units`. `no_data` is a value that marks holes. `channel` picks another channel
    than the height, by its name or its number from 0. `text_layout`, `decimal`, `empty_cells` and
    `skip_lines` settle how a text file is read. The result's `notes` say what was left out or assumed.
    """
    options = {
        "spacing": _lengths.as_numbers(spacing),
        "xy_unit": xy_unit,
        "z_unit": z_unit,
        "override_units": bool(override_units),
        "no_data": no_data,
        "channel": None if channel is None else str(channel),
        "empty_cells": empty_cells,
        "text_layout": text_layout,
        "decimal": decimal,
        "skip_lines": skip_lines,
    }
    heights, steps, heights_in_metres, spacing_in_metres, notes = _native.read_height_map(path, options)
    name = os.fsencode(path).decode(errors="replace")
    return HeightMap(np.asarray(heights), steps, heights_in_metres, spacing_in_metres, tuple(notes), name)


def write_height_map(path: _Path, surface: HeightMap) -> None:
    """Writes .x3p, .sdf or .gsf with the spacing and the holes, or the heights alone as .tif or .npy.

    The file appears whole or not at all, also after Ctrl-C. A `RuntimeWarning` says if the format rounds.
    """
    if not isinstance(surface, HeightMap):
        raise TypeError("surface: must be a HeightMap, such as HeightMap(heights, spacing)")
    heights, library, source = in_memory(surface.heights, "hwc", "surface")
    options = {
        "spacing": _lengths.as_numbers(surface.spacing),
        "heights_in_metres": surface.heights_in_metres,
        "spacing_in_metres": surface.spacing_in_metres,
    }
    _native.write_height_map(path, source, options, call_for(library, heights, source, None, False, None))


def in_memory(z: AnyArray, layout: str, argument: str) -> tuple[AnyArray, Library, _native.View]:
    z, library = adopt(z, argument)
    if library is DASK:
        z, library = adopt(z.compute(), argument)
    return z, library, borrow(library, z, layout, argument)
