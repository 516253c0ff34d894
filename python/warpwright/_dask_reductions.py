"""Reductions of Dask arrays: one task for each block, and a tree of merges."""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.base import DaskMethodsMixin, tokenize
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph

from . import _reductions
from ._dask import Settings, check_array
from ._stats import Figures, Position, Stats, merge, settled
from ._types import AnyArray

_FAN_IN = 32


def _reduce(
    name: str, x: da.Array, of_block: Callable[[Position, AnyArray], Any], combine: Callable[[list[Any]], Any]
) -> Delayed:
    """Calls `of_block` with each block's origin and values, and combines the results in a fixed order."""
    name = f"{name}-{tokenize(x, of_block)}"
    origins = [list(itertools.accumulate(along, initial=0)) for along in x.chunks]
    layer: dict[Any, Any] = {}
    for index in np.ndindex(x.numblocks):
        if all(along[block] for along, block in zip(x.chunks, index, strict=True)):
            origin = tuple(along[block] for along, block in zip(origins, index, strict=True))
            layer[name, 0, len(layer)] = (functools.partial(of_block, origin), (x.name, *index))
    keys: list[Any] = list(layer)
    while len(keys) > _FAN_IN:
        groups = [keys[start : start + _FAN_IN] for start in range(0, len(keys), _FAN_IN)]
        keys = [(name, keys[0][1] + 1, number) for number in range(len(groups))]
        layer.update((key, (combine, group)) for key, group in zip(keys, groups, strict=True))
    layer[name] = (combine, keys)
    return Delayed(name, HighLevelGraph.from_collections(name, layer, dependencies=[x]))


def _prepared(
    x: da.Array, options: dict[str, Any], how: Settings, reduce: Callable[..., Any]
) -> tuple[da.Array, tuple[int, ...]]:
    """`x` with its channels in one chunk if each is reduced, and the axis that the result then has."""
    check_array(x, "x")
    # A sample shows now what every block would refuse later.
    reduce(np.zeros([min(size, 1) for size in x.shape], x.dtype), layout=how.layout, **options)
    if not options["per_channel"]:
        return x, ()
    axis = how.channel_axis(x.ndim)
    return (x, (1,)) if axis is None else (x.rechunk({axis: -1}), (x.shape[axis],))


def _run(reduce: Callable[..., Any], options: dict[str, Any], how: Settings, block: AnyArray) -> Any:
    return reduce(block, layout=how.layout, device=how.device_for(block), verify=how.verify, **options)


def _block_figures(
    options: dict[str, Any], how: Settings, origin: Position, block: AnyArray
) -> list[Figures]:
    def moved(position: Position | None) -> Position | None:
        return None if position is None else tuple(map(operator.add, origin, position))

    return [
        figures._replace(min_position=moved(figures.min_position), max_position=moved(figures.max_position))
        for figures in _run(_reductions.stats, options, how, block)._read()
    ]


class LazyStats(DaskMethodsMixin, Stats):  # type: ignore[misc]
    """A Dask collection, so that `dask.compute` can share its reads with other results."""

    def __init__(self, figures: Delayed, channels: tuple[int, ...], sum_type: str) -> None:
        Stats.__init__(self, functools.cache(figures.compute), bool(channels))
        self._figures, self._channels, self._sum_type = figures, channels, sum_type
        self.__dask_graph__, self.__dask_layers__ = figures.__dask_graph__, figures.__dask_layers__
        self.__dask_keys__, self.__dask_tokenize__ = figures.__dask_keys__, figures.__dask_tokenize__

    __dask_optimize__ = staticmethod(da.Array.__dask_optimize__)
    __dask_scheduler__ = staticmethod(da.Array.__dask_scheduler__)

    def __dask_postcompute__(self) -> tuple[Callable[..., Stats], tuple[Any, ...]]:
        return _first_settled, (self._per_channel,)

    def __dask_postpersist__(self) -> tuple[Callable[..., "LazyStats"], tuple[Any, ...]]:
        rebuild, arguments = self._figures.__dask_postpersist__()

        def persisted(graph: Any, **keywords: Any) -> LazyStats:
            return LazyStats(rebuild(graph, *arguments, **keywords), self._channels, self._sum_type)

        return persisted, ()

    def __repr__(self) -> str:
        return f"<Stats of a Dask array: {self._figures.key}>"

    def lazy_sum(self) -> da.Array:
        total = delayed(_sums, pure=True)(self._figures, self._channels, self._sum_type)
        return da.from_delayed(total, self._channels, self._sum_type)


def _first_settled(results: Sequence[list[Figures]], per_channel: bool) -> Stats:
    return settled(results[0], per_channel)


def _sums(channels: list[Figures], shape: tuple[int, ...], dtype: str) -> AnyArray:
    # NumPy raises OverflowError for a sum that int64 cannot hold.
    return np.array([figures.sum for figures in channels], dtype).reshape(shape)


def stats(x: da.Array, options: dict[str, Any], how: Settings) -> LazyStats:
    x, channels = _prepared(x, options, how, _reductions.stats)
    figures = _reduce("stats", x, functools.partial(_block_figures, options, how), merge)
    return LazyStats(figures, channels, "float64" if x.dtype.kind == "f" else "int64")


def _block_counts(options: dict[str, Any], how: Settings, _origin: Position, block: AnyArray) -> AnyArray:
    return _run(_reductions.histogram, options, how, block)[0]


def histogram(x: da.Array, options: dict[str, Any], how: Settings) -> da.Array:
    x, channels = _prepared(x, options, how, _reductions.histogram)
    counts = _reduce("histogram", x, functools.partial(_block_counts, options, how), sum)
    shape = (*channels, options["bins"])
    return da.from_delayed(counts, shape, meta=meta_from_array(x, len(shape), "int64"))
