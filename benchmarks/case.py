"""What the GPU and CPU comparisons share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

# An array of whichever library the comparison uses.
Array = Any
# Takes the input and a preallocated output, and returns the result, which may be elsewhere.
Call = Callable[[Array, Array], Any]

MATRIX = np.array([[0.9, 0.1, 0.05, 3.0], [0.05, 0.8, 0.1, -2.0], [0.1, 0.15, 0.7, 5.0]], np.float32)
# ImageNet's, for values from 0 to 255.
MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]


@dataclass
class Case:
    """One workload, with our call and each peer's."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    # None for a reduction.
    output_shape: tuple[int, ...] | None
    ours: Call
    peers: dict[str, Call]
    # The least speed-up over the fastest peer, the least share of the memory floor, or the most seconds.
    peer_target: float | None = None
    floor_target: float | None = None
    time_target: float | None = None
    # How far a peer's values may lie from ours, in all but `outliers` of the places.
    tolerance: float = 0.0
    outliers: float = 0.0
    output_dtype: str | None = None
    holes: float = 0.0
    # Of the input, that the result depends on.
    read_share: float = 1.0

    def least_bytes(self) -> int:
        """Each input read once and each output written once."""
        read = np.prod(self.shape) * np.dtype(self.dtype).itemsize * self.read_share
        written = np.prod(self.output_shape or 0) * np.dtype(self.output_dtype or self.dtype).itemsize
        return int(read + written)


def arbitrary_taps(count: int, seed: int) -> np.ndarray:
    """Positive taps that sum to one and have no symmetry to exploit."""
    taps = np.random.default_rng(seed).uniform(0.1, 1.0, count)
    return (taps / taps.sum()).astype(np.float32)


def arbitrary_kernel(side: int) -> np.ndarray:
    """The same for a kernel that is not separable."""
    return arbitrary_taps(side * side, 3).reshape(side, side)


def disk(side: int) -> np.ndarray:
    offsets = np.arange(side) - side // 2
    return np.asarray(offsets[:, None] ** 2 + offsets**2 <= (side // 2) ** 2, np.uint8)


def summary(stats: Any) -> list[float]:
    """The four figures that every peer's statistics give."""
    return [stats.mean, stats.std, stats.min, stats.max]
