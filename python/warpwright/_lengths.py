"""Cutoffs and spacings, which may be written with units."""

from typing import Any

import numpy as np

from . import _native
from ._types import Length, Spacing


def as_numbers(spacing: Spacing | None) -> Any:
    return _native.parse_spacing(spacing) if isinstance(spacing, str) else spacing


def in_one_unit(
    spacing: Spacing | None, lengths: dict[str, Length | None], in_metres: bool = True
) -> dict[str, Any]:
    """The spacing and the lengths as numbers in one unit. Beside "1mm", a bare spacing is in metres."""
    steps = 1.0 if spacing is None else as_numbers(spacing)
    numbers: dict[str, Any] = {"spacing": steps, **lengths}
    written = {
        name: _native.parse_length(text, name) for name, text in lengths.items() if isinstance(text, str)
    }
    if not written:
        return numbers
    in_pixels = {name: size for name, (size, is_true) in written.items() if not is_true}
    if all(name in in_pixels or length is None for name, length in lengths.items()):
        return numbers | in_pixels | {"spacing": 1.0}

    for name, (size, is_true) in written.items():
        if is_true and not (in_metres and (isinstance(spacing, str) or np.any(np.not_equal(steps, 1)))):
            raise ValueError(f"{name}: {lengths[name]} needs a true spacing, such as spacing='2.5um'")
        if not is_true and np.ptp(steps) != 0:
            raise ValueError(f"{name}: these pixels are not square; give all cutoffs in px, or none")
        numbers[name] = size if is_true else size * np.max(steps)
    return numbers
