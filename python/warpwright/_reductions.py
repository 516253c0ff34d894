"""Sums, statistics and histograms. The arguments that all functions share are in `help(warpwright)`."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._apply import borrow
from ._arrays import DASK, NUMPY, adopt
from ._device import DeviceLike, call_for
from ._library import Library
from ._stats import Figures, Position, Stats, merge
from ._types import AnyArray, Array, Layout, Progress

_MOST_CHANNELS = 65_535
_LONGEST_ROW = 1 << 30
# An array too long for one row is folded into rows of this length.
_FOLD = 1 << 20


class _Job(NamedTuple):
    """A reduction's array and options."""

    x: AnyArray
    library: Library
    options: dict[str, Any]
    layout: str
    device: DeviceLike
    verify: bool
    progress: Progress | None

    def channels(self) -> int:
        shape: tuple[int, ...] = self.x.shape
        layout = str(self.layout).lower()
        return shape[-3 if layout == "chw" else -1] if len(shape) > 2 and layout != "zyx" else 1

    def pieces(self) -> Iterator[tuple[int, AnyArray]]:
        """Images that hold the values between them, each with the flat index of its first."""
        shape = self.x.shape
        if self.options["per_channel"] or (2 <= len(shape) <= 4 and self.channels() <= _MOST_CHANNELS):
            yield 0, self.x
            return
        size, flat = math.prod(shape), self.x.reshape(-1)
        folded = size // _FOLD * _FOLD if size > _LONGEST_ROW else 0
        if folded:
            yield 0, flat[:folded].reshape(-1, _FOLD)
        if size > folded or size == 0:
            yield folded, flat[folded:].reshape(1, size - folded)

    def record(self, name: str, piece: AnyArray) -> tuple[_native.Reduction, AnyArray]:
        """Enqueues the reduction of one piece. Its record is a row of 64-bit words beside the piece."""
        library = self.library
        # An array that has been flattened is no volume any more.
        is_flat = piece is not self.x and str(self.layout).lower() in ("zyx", "zyxc")
        layout = "hwc" if is_flat else self.layout
        source = borrow(library, piece, layout, "x")
        reduction = _native.Reduction(name, self.options, source, layout)
        dtype = "float64" if name == "sum" and reduction.has_floats else "int64"
        record = library.empty(piece, (reduction.words,), dtype)
        call = call_for(library, piece, source, self.device, self.verify, self.progress)
        reduction.apply(source, library.view(record, "record"), call)
        return reduction, record

    def total(self, name: str) -> tuple[_native.Reduction, AnyArray]:
        """The pieces' records added up word by word."""
        total = None
        for _, piece in self.pieces():
            reduction, record = self.record(name, piece)
            total = record if total is None else total + record
        return reduction, total


def sum(
    x: AnyArray,
    *,
    per_channel: bool = False,
    skip_nan: bool = False,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Any:
    """The sum of an array of any rank, or of each channel of an image: exact for integers, in f64 for floats.

    A NumPy array gives a Python number. Others give an int64 or float64 array with no axes, of their own kind
    and on their device, without waiting. With `per_channel`, all give an array with one axis.
    """
    x, library = adopt(x, "x")
    options = {"per_channel": bool(per_channel), "skip_nan": bool(skip_nan)}
    job = _Job(x, library, options, layout, device, verify, progress)
    if 0 in x.shape:
        return _empty_sum(job)
    if library is DASK:
        return _lazy_stats(job).lazy_sum()
    if math.prod(x.shape) > 1 << 32 and str(x.dtype).endswith(("int32", "i4")):
        if library is NUMPY:
            return _stats(job).sum
        raise ValueError("x: the sum of over 2**32 int32 values may not fit int64; stats(x).sum is exact")
    with library.wide():
        reduction, words = job.total("sum")
        if per_channel:
            # An integer sum has two words, of which the first is enough.
            return words if reduction.has_floats else words[::2]
        return words.item(0) if library is NUMPY else words[0]


def _empty_sum(job: _Job) -> Any:
    shape = (job.channels(),) if job.options["per_channel"] else ()
    dtype = "float64" if "float" in str(job.x.dtype) else "int64"
    if job.library is DASK:
        return np.zeros_like(job.x, dtype, shape=shape)
    zeros = job.library.zeros(job.x, shape, dtype)
    return zeros.item() if job.library is NUMPY and not shape else zeros


def stats(
    x: AnyArray,
    *,
    per_channel: bool = False,
    skip_nan: bool = False,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Stats:
    """In one pass: the count, sum, mean, standard deviation, extremes and their first positions.

    They are of a whole array of any rank, or of each channel of an image. The call does not wait for a device
    or for Dask; reading a figure does.
    """
    x, library = adopt(x, "x")
    options = {"per_channel": bool(per_channel), "skip_nan": bool(skip_nan)}
    job = _Job(x, library, options, layout, device, verify, progress)
    return _lazy_stats(job) if library is DASK else _stats(job)


def _stats(job: _Job) -> Stats:
    with job.library.wide():
        readers = [_reader(job, start, piece) for start, piece in job.pieces()]

    stats = Stats(lambda: merge([reader() for reader in readers]), job.options["per_channel"])
    # A record on the host cannot change, so one reading serves every figure.
    return stats.compute() if job.library is NUMPY else stats


def _reader(job: _Job, start: int, piece: AnyArray) -> Callable[[], list[Figures]]:
    """Enqueues the statistics of a piece, and returns what reads them. That does not hold on to the array."""
    reduction, record = job.record("stats", piece)
    fetch, shape = job.library.reader(record), tuple(job.x.shape)
    number = float if reduction.has_floats else int

    def position(index: int | None) -> Position | None:
        return None if index is None else _unravel(start + index, shape)

    def read() -> list[Figures]:
        found = reduction.figures(_native.numpy_view(fetch(), "record"))
        return [
            Figures(size, total, mean, std, number(low), number(high), position(lowest), position(highest))
            for size, total, mean, std, low, high, lowest, highest in found
        ]

    return read


def _unravel(index: int, shape: tuple[int, ...]) -> Position:
    position: Position = ()
    for size in reversed(shape):
        index, within = divmod(index, size)
        position = (within, *position)
    return position


def _lazy_stats(job: _Job) -> Any:
    from . import _dask, _dask_reductions

    return _dask_reductions.stats(job.x, job.options, _dask.settings(*job[3:]))


def histogram(
    x: Array,
    bins: int = 10,
    range: tuple[float, float] | None = None,
    *,
    per_channel: bool = False,
    layout: Layout = "hwc",
    device: DeviceLike = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> tuple[Array, np.ndarray[Any, np.dtype[np.float64]]]:
    """Counts the values in `bins` equal bins over `range`, as `numpy.histogram` does in f64.

    Returns the counts, as int64 of the input's kind with a row for each channel if `per_channel`, and the
    edges in NumPy. NaNs and values outside the range are left out. The range defaults to the extremes; a
    device or Dask array needs it given, since finding them would wait.
    """
    array, library = adopt(x, "x")
    options: dict[str, Any] = {"per_channel": bool(per_channel), "bins": bins, "range": range}
    job = _Job(array, library, options, layout, device, verify, progress)
    if range is None:
        options["range"] = _extremes(job)
    if library is DASK:
        from . import _dask, _dask_reductions

        counts = _dask_reductions.histogram(array, options, _dask.settings(*job[3:]))
    else:
        with library.wide():
            counts = job.total("histogram")[1]
            counts = counts.reshape(-1, bins) if per_channel else counts
    low, high = map(float, options["range"])
    return counts, np.linspace(low, high, bins + 1)


def _extremes(job: _Job) -> tuple[float, float]:
    if job.library is DASK or job.library.view(job.x, "x").ordinal is not None:
        raise ValueError("range: is needed for a device or Dask array; stats(x) gives the extremes")
    found = _stats(job._replace(options={"per_channel": False, "skip_nan": True}, progress=None))
    if found.count == 0:
        return 0.0, 1.0
    return (found.min, found.max) if found.min < found.max else (found.min - 0.5, found.max + 0.5)
