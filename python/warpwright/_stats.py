"""The result of `stats`, and how those of several pieces merge."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Position: TypeAlias = tuple[int, ...]


class Figures(NamedTuple):
    """Of a whole array, or of one channel."""

    size: int
    sum: float
    mean: float
    std: float
    min: float
    max: float
    min_position: Position | None
    max_position: Position | None


def merge(pieces: Sequence[list[Figures]]) -> list[Figures]:
    """Merges the pieces' figures channel by channel: counts and integer sums exactly, the rest in f64."""
    return [_merge(parts) for parts in zip(*pieces, strict=True)]


def _merge(parts: Sequence[Figures]) -> Figures:
    filled = [part for part in parts if part.size]
    if len(filled) < 2:
        return (filled or parts)[0]
    size, total = sum(part.size for part in filled), sum(part.sum for part in filled)
    low = min(filled, key=lambda part: (*_rank(part.min), part.min_position))
    high = min(filled, key=lambda part: (*_rank(-part.max), part.max_position))
    mean = total / size
    if math.isfinite(mean):
        # Rounding must not take the mean of equal values away from them.
        mean = float(min(max(mean, low.min), high.max))
    spreads = (math.sqrt(part.size / size) * math.hypot(part.std, part.mean - mean) for part in filled)
    std = math.hypot(*spreads) if all(math.isfinite(part.mean) for part in filled) else math.nan
    return Figures(size, total, mean, std, low.min, high.max, low.min_position, high.max_position)


def _rank(value: float) -> tuple[bool, float, float]:
    """NaN comes first, and -0 before +0."""
    return (False, 0, 0) if math.isnan(value) else (True, value, math.copysign(1, value))


_KEYS = ("count", *Figures._fields[1:])


def _figure(key: str, meaning: str) -> Any:
    return property(lambda stats: stats[key], doc=meaning)


class Stats(Mapping[str, Any]):
    """The statistics of an array, as attributes and by key.

    Each is a Python number, or with `per_channel` a NumPy array (positions: a list) over the channels.
    A NaN that is not skipped makes all but the count NaN, and the positions are those of the first.

    Those of a device array stay on the device, and each reading waits and fetches them. Those of a Dask
    array are computed at the first reading.
    """

    count = _figure("count", "How many values there are, without the NaNs if those were skipped.")
    sum = _figure("sum", "Exact for integers.")
    mean = _figure("mean", "The sum over the count.")
    std = _figure("std", "The standard deviation, which divides by the count.")
    min = _figure("min", "The least value.")
    max = _figure("max", "The greatest value.")
    min_position = _figure("min_position", "The index of the first least value, or None if none was counted.")
    max_position = _figure(
        "max_position", "The index of the first greatest value, or None if none was counted."
    )

    def __init__(self, read: Callable[[], list[Figures]], per_channel: bool) -> None:
        self._read = read
        self._per_channel = per_channel

    def __getitem__(self, key: str) -> Any:
        if key not in _KEYS:
            raise KeyError(key)
        values = [figures[_KEYS.index(key)] for figures in self._read()]
        if not self._per_channel:
            return values[0]
        return values if key.endswith("position") else np.array(values)

    def __contains__(self, key: object) -> bool:
        return key in _KEYS

    def __iter__(self) -> Iterator[str]:
        return iter(_KEYS)

    def __len__(self) -> int:
        return len(_KEYS)

    def __repr__(self) -> str:
        return f"Stats({', '.join(f'{key}={value}' for key, value in self.compute().items())})"

    def __reduce__(self) -> tuple[Any, ...]:
        return settled, (self._read(), self._per_channel)

    def compute(self) -> "Stats":
        """Statistics that have been read, and no longer depend on a device or a scheduler."""
        return settled(self._read(), self._per_channel)


def settled(figures: list[Figures], per_channel: bool) -> Stats:
    return Stats(lambda: figures, per_channel)
