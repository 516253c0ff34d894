"""Image files, with their axes, pixel sizes and channel names."""

import dataclasses
import math
import numbers
import operator
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _native
from ._arrays import adopt
from ._device import call_for
from ._types import AnyArray, Layout

_Path: TypeAlias = str | os.PathLike[str]
_Compression: TypeAlias = Literal["none", "lzw", "deflate", "zstd", "packbits"]

# What the other functions take an array's axes to be.
_USUAL_AXES = {2: "YX", 3: "YXC", 4: "IYXC"}


@dataclasses.dataclass(eq=False)
class Image:
    """Pixels, and what their file says of them.

    `dataclasses.replace(image, pixels=...)` keeps the rest, and also the orientation, colour profile and
    ImageJ's calibration of the values.

    pixels
        An array with an axis for each letter of `axes`.
    axes
        Such as "TZCYX": time, depth, channel, row and column. Interleaved channels come last, as "YXC", or as
        S beside a C of planes. I and Q have no known meaning. By default "YX", "YXC" or "IYXC".
    spacing
        Metres between pixels, for those of "Z", "Y" and "X" that are known.
    channel_names
        A name for each index along C, or none. The interleaved colours of one plane may share a single name.
    interval
        Seconds between frames, if known.
    notes
        What there is to know about how the file was read.
    """

    pixels: AnyArray
    axes: str = ""
    spacing: Mapping[str, float] = dataclasses.field(default_factory=dict)
    channel_names: Sequence[str] = ()
    interval: float | None = None
    notes: tuple[str, ...] = ()
    _description: str | None = dataclasses.field(default=None, repr=False)

    def in_pixels(self, length: str) -> Any:
        """A sigma such as "0.5um" or "0x2x2um" as pixels: (z, y, x) if there is a Z axis, and else (y, x)."""
        return tuple(self._sides(length, odd=False))

    def window(self, length: str) -> Any:
        """As `in_pixels`, but the nearest odd sizes, for the median and morphology."""
        return tuple(int(side) for side in self._sides(length, odd=True))

    def _sides(self, length: str, odd: bool) -> list[float]:
        spacing = _checked_spacing(self.spacing or {})
        along = [spacing.get(axis) for axis in "ZYX"]
        return _native.lengths_in_pixels(length, along, "Z" in self.axes.upper(), odd)


def read_image(
    path: _Path, *, series: int | None = None, upright: bool = False, layout: Layout = "hwc"
) -> Image:
    """Reads a TIFF, PNG, JPEG, BMP, PNM, WebP or .npy file. Axes of length one are left out, but for Y and X.

    Each of the image's notes is also a warning.

    series
        Which image of a TIFF that holds several, counted from 0. By default the first, with a note.
    upright
        Turns the pixels as the file's orientation says. Otherwise `write_image` copies that tag.
    layout
        The axes of a .npy array.
    """
    if series is not None and operator.index(series) < 0:
        raise ValueError(f"series: counts from 0, so it cannot be {series}")
    pixels, fields = _native.read_image(path, layout, series, bool(upright))
    _warn(path, fields["notes"])
    return Image(
        np.asarray(pixels),
        "".join(letter for letter, _ in fields["axes"]),
        dict(sorted(fields["spacing"].items(), reverse=True)),
        tuple(fields["channel_names"]),
        fields["interval"],
        tuple(fields["notes"]),
        fields["description"],
    )


def write_image(path: _Path, image: Image | AnyArray, *, compress: _Compression | None = None) -> None:
    """Writes an `Image` or a plain array as .tif, .ome.tif, .png, .jpg or .npy, whole or not at all.

    A .tif with axes or a spacing is an ImageJ hyperstack. What the format cannot hold gives a warning. A file
    of which `read_image` left something out is not overwritten with that image.
    """
    if not isinstance(image, Image):
        image = Image(image)
    if isinstance(image.channel_names, str):
        raise TypeError("channel_names: must be a list of names, not one string")
    pixels, stack = _as_batch(image)
    fields = {
        "axes": stack,
        "spacing": _checked_spacing(image.spacing or {}),
        "interval": None if image.interval is None else _positive(image.interval, "interval"),
        "channel_names": list(image.channel_names),
        "description": image._description,
        "notes": [],
    }
    pixels, library = adopt(pixels, "image")
    source = library.view(pixels, "image")
    call = call_for(library, pixels, source, None, False, None)
    _warn(path, _native.write_image(path, source, fields, compress or "none", call))


def _warn(path: _Path, notes: Sequence[str]) -> None:
    for note in notes:
        warnings.warn(f"{os.fspath(path)}: {note}", stacklevel=3)


def _as_batch(image: Image) -> tuple[AnyArray, list[tuple[str, int]]]:
    """Packed NHWC pixels, and the axes into which N divides."""
    if np.ma.is_masked(image.pixels):
        raise TypeError("image: a file has no place for a mask; fill the array first")
    pixels = np.asarray(image.pixels)
    if pixels.dtype.kind not in "buif":
        raise TypeError(f"image: must be an Image or an array of numbers, not {pixels.dtype}")
    axes = image.axes.upper() or _USUAL_AXES.get(pixels.ndim, "")
    if len(axes) != pixels.ndim:
        raise ValueError(
            f"axes: {axes!r} does not name the {pixels.ndim} axes of the pixels, as 'TZCYX' would"
        )
    if "Y" not in axes or "X" not in axes or any(axes.count(letter) > 1 for letter in "TZCYXS"):
        raise ValueError(f"axes: {axes!r} must have Y and X, and none of T, Z, C, Y, X and S twice")

    # Only planes have names, so interleaved channels have at most one together.
    interleaved = "S" if "S" in axes else "C" if axes.endswith("C") and len(image.channel_names) < 2 else ""
    inner = [axes.index(letter) for letter in "YX" + interleaved]
    outer = [axis for axis in range(pixels.ndim) if axis not in inner]
    stack = [(axes[axis], pixels.shape[axis]) for axis in outer]
    height, width, *channels = (pixels.shape[axis] for axis in inner)
    dtype = np.uint8 if pixels.dtype == bool else pixels.dtype.newbyteorder("=")
    packed = np.require(pixels.transpose(outer + inner), dtype, ["C_CONTIGUOUS", "ALIGNED"])
    return packed.reshape(math.prod(length for _, length in stack), height, width, math.prod(channels)), stack


def _checked_spacing(spacing: Mapping[str, float]) -> dict[str, float]:
    if not isinstance(spacing, Mapping) or not set(spacing) <= set("ZYX"):
        raise ValueError(f"spacing: must give metres for some of 'Z', 'Y' and 'X', not {spacing!r}")
    return {axis: _positive(size, "spacing") for axis, size in spacing.items()}


def _positive(value: object, argument: str) -> float:
    if not (isinstance(value, numbers.Real) and 0 < float(value) < math.inf):
        raise ValueError(f"{argument}: must be a finite number above zero, not {value!r}")
    return float(value)
