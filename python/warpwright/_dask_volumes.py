"""Projection of Dask arrays.

The blocks along z pass through a running result in their order, so no task holds more than one of them, and
the bits are those of the whole array's projection.
"""

import functools
import itertools
import math
from typing import Any

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from . import _apply, _steps
from ._arrays import refuse_mask
from ._dask import Settings, check_array
from ._native import Operation
from ._types import AnyArray


def project(operation: Operation, x: da.Array, axis: int, how: Settings) -> da.Array:
    """`x` without `axis`. Each value depends on its own line along z, so the other axes may mean anything."""
    check_array(x, "x")
    if x.size == 0:
        raise ValueError(f"x: an array of the shape {x.shape} has no pixels to project")
    if any(0 in along for along in x.chunks):
        x = x.rechunk(tuple(tuple(size for size in along if size > 0) for along in x.chunks))
    depth, op = x.shape[axis], str(operation.options["op"]).lower()
    line = (depth, 1, 1, 1)
    _, dtype = _steps.changed(operation, depth=depth).describe(
        line, (x.dtype.kind, x.dtype.itemsize), "hwc", "x"
    )

    name = f"project-{tokenize(x, operation, axis, how)}"
    chunks = x.chunks[:axis] + x.chunks[axis + 1 :]
    layer: dict[Any, Any] = {}
    for place in itertools.product(*(range(len(along)) for along in chunks)):
        earlier: list[Any] = []
        for index in range(len(x.chunks[axis])):
            key, block = (f"running-{name}", *place, index), (x.name, *place[:axis], index, *place[axis:])
            layer[key] = (functools.partial(_take_in, op, axis, how), block, *earlier)
            earlier = [key]
        layer[(name, *place)] = (
            functools.partial(_finish, depth if op == "mean" else 1, dtype, how),
            *earlier,
        )
    graph = HighLevelGraph.from_collections(name, layer, dependencies=[x])
    return da.Array(graph, name, chunks, meta=meta_from_array(x, x.ndim - 1, dtype))


def _take_in(op: str, axis: int, how: Settings, block: AnyArray, running: AnyArray = None) -> AnyArray:
    """The running result after this block. A sum is held in float64."""
    refuse_mask(block, "x")
    is_sum = op in ("mean", "sum")
    operation = _steps.project("sum", dtype="f64") if is_sum else Operation("project", {"op": op})
    planes = np.moveaxis(block, axis, 0)
    if running is not None:
        # Only a sum of floats depends on the order.
        if not (is_sum and block.dtype.kind == "f"):
            planes = _through_planes(operation, planes, how)[None]
        planes = np.concatenate([running[None], planes])
    return _through_planes(operation, planes, how)


def _finish(divisor: int, dtype: str, how: Settings, running: AnyArray) -> AnyArray:
    values = running if divisor == 1 else running / divisor
    return _through_planes(_steps.project("max", dtype=dtype), values[None], how)


def _through_planes(operation: Operation, planes: AnyArray, how: Settings) -> AnyArray:
    """Projects along the first axis."""
    depth, *shape = planes.shape
    images = planes.reshape(depth, math.prod(shape[:-1]), shape[-1], 1)
    operation = _steps.changed(operation, depth=depth)
    return _apply.apply(operation, images, None, "hwc", how.device_for(images), how.verify, None).reshape(
        shape
    )
