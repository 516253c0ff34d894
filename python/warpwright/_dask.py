"""Operations on Dask arrays, as tasks for Dask's own schedulers.

Each block of the result gathers just the input that it depends on, runs the operation on that, and keeps its
own part. Where that input ends at an edge of the image, the operation applies the border as it always does.
"""

import bisect
import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import dask.array as da
from dask.array.core import concatenate3
from dask.array.utils import meta_from_array
from dask.base import tokenize
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph

from . import _apply
from ._arrays import refuse_mask
from ._device import Device, DeviceLike, as_device
from ._native import Operation
from ._types import AnyArray, Progress


class Settings(NamedTuple):
    """How each block is run."""

    layout: Any
    device: DeviceLike
    verify: bool

    def device_for(self, block: AnyArray) -> Device:
        """Dask runs the blocks side by side, so each takes one thread unless the device says otherwise."""
        default = "cuda" if hasattr(block, "__cuda_array_interface__") else "cpu"
        device = as_device(default if self.device is None else self.device)
        return device if device.threads is not None else dataclasses.replace(device, threads=1)

    def after(self, operation: Operation) -> "Settings":
        """With the layout of its result."""
        return self._replace(layout="chw") if operation.gives_planes and self.layout == "hwc" else self

    def channel_axis(self, rank: int) -> int | None:
        return None if rank == 2 or self.layout == "zyx" else rank - (3 if self.layout == "chw" else 1)

    def spatial_axes(self, rank: int) -> list[int]:
        """Those of y and x, or of z, y and x."""
        axes = [axis for axis in range(rank) if axis != self.channel_axis(rank)]
        return axes[-3:] if self.layout in ("zyx", "zyxc") else axes[-2:]


def settings(layout: str, device: DeviceLike, verify: bool, progress: Progress | None) -> Settings:
    if progress is not None:
        raise TypeError("progress: a Dask result is lazy; use Dask's progress bar when it is computed")
    return Settings(layout.lower() if isinstance(layout, str) else layout, device, verify)


def check_array(x: da.Array, argument: str) -> None:
    refuse_mask(meta_from_array(x), argument)
    if any(math.isnan(size) for size in x.shape):
        raise ValueError(f"{argument}: has chunks of unknown size; call its compute_chunk_sizes method")


class _Footprint(NamedTuple):
    """What a pixel of an operation's result is made from, as the library declares it."""

    # "around" it, around it in whole "pairs" of rows and columns, anywhere in the "whole" image, what each of
    # the result's "parts" says that it reads, or the same place through the "depth" of the batch.
    kind: str
    # How many slices, rows and columns around it.
    reach: list[int]
    wraps: bool
    mixes_channels: bool
    # A block's input starts at multiples of these.
    steps: list[int]


class _Span(NamedTuple):
    """One block of the result, along one axis."""

    outputs: range
    # They pass an edge only where the border wraps.
    inputs: range
    # The block's place in the operation's result for these inputs.
    kept: slice = slice(None)


def apply(operation: Operation, x: da.Array, how: Settings, argument: str) -> da.Array:
    check_array(x, argument)
    shape, dtype = operation.describe(x.shape, (x.dtype.kind, x.dtype.itemsize), how.layout, argument)
    if operation.name == "pipeline":
        # Each step has its own halo and borders. Their results have the same bits as the fused steps'.
        for step in operation.options["steps"]:
            x, how = apply(step, x, how, argument), how.after(step)
        return x if x.shape == shape else x.reshape(shape)

    channel_axis, result_channel_axis = (
        how.channel_axis(x.ndim),
        how.after(operation).channel_axis(len(shape)),
    )
    spatial, result_spatial = how.spatial_axes(x.ndim), how.after(operation).spatial_axes(len(shape))
    footprint = _Footprint(*operation.footprint(len(spatial) == 3))
    if footprint.kind == "depth":
        from ._dask_volumes import project

        axis = spatial[0] if len(spatial) == 3 else 0
        return da.expand_dims(project(operation, x, axis, how), axis)

    spans = [[_Span(block, block) for block in _blocks(chunks)] for chunks in x.chunks]
    sizes = [x.shape[axis] for axis in spatial]
    for side, axis in enumerate(spatial):
        spans[axis] = _spans(operation, footprint, side, x.chunks[axis], sizes, shape[result_spatial[side]])

    chunks = [tuple(len(span.outputs) for span in along) for along in spans]
    if footprint.mixes_channels:
        if channel_axis is not None:
            channels = range(x.shape[channel_axis])
            spans[channel_axis] = [_Span(channels, channels)]
            del chunks[channel_axis]
        if result_channel_axis is not None:
            chunks.insert(result_channel_axis, (shape[result_channel_axis],))

    name = f"{operation.name}-{tokenize(x, operation, how)}"
    layer: dict[Any, Any] = {}
    # Both products run in C order, and differ only in axes of one block.
    keys = itertools.product([name], *(range(len(along)) for along in chunks))
    edges = [list(itertools.accumulate(along, initial=0)) for along in x.chunks]
    for key, block in zip(keys, itertools.product(*spans), strict=True):
        sides = [block[axis] for axis in spatial]
        kept = {axis: span.kept for axis, span in zip(result_spatial, sides, strict=True)}
        crop = tuple(kept.get(axis, slice(None)) for axis in range(len(shape)))
        outputs = [span.outputs for span in sides]
        part = _part(operation, sizes, outputs) if footprint.kind == "parts" else operation
        pieces = _gather(layer, x, edges, [span.inputs for span in block], f"halo-{name}")
        layer[key] = (functools.partial(_run, part, how, crop), pieces)
    graph = HighLevelGraph.from_collections(name, layer, dependencies=[x])
    return da.Array(graph, name, tuple(chunks), meta=meta_from_array(x, len(shape), dtype))


def _blocks(chunks: Sequence[int], shortest: int = 1) -> list[range]:
    """The chunks as ranges, joined until all but the last have the length `shortest`."""
    edges, size = [0], sum(chunks)
    for edge in itertools.accumulate(chunks):
        if edge - edges[-1] >= shortest or edges[-1] < edge == size:
            edges.append(edge)
    return [range(start, stop) for start, stop in itertools.pairwise(edges)]


def _spans(
    operation: Operation,
    footprint: _Footprint,
    side: int,
    chunks: Sequence[int],
    sizes: list[int],
    length: int,
) -> list[_Span]:
    """The blocks along one `side` of an input with these `sizes`, where the result has this `length`."""
    size, from_end = sizes[side], side - len(sizes)
    if footprint.kind == "parts":
        step = max(1, round(max(chunks) * length / size))
        blocks = [range(start, min(start + step, length)) for start in range(0, length, step)]
        boxes = ([block if axis == side else range(1) for axis in range(len(sizes))] for block in blocks)
        return [_Span(box[side], range(*_part(operation, sizes, box).reads[side])) for box in boxes]
    if footprint.kind == "whole" and from_end >= -2:
        return [_Span(range(length), range(size))]
    reach, step = footprint.reach[from_end], footprint.steps[from_end]
    if footprint.kind == "pairs" and from_end >= -2:
        return [_in_pairs(block, reach, size) for block in _blocks(chunks, 2)]
    # A block much shorter than its halo would spend nearly all its time on that.
    return [_with_halo(block, reach, step, size, footprint.wraps) for block in _blocks(chunks, max(reach, 1))]


def _with_halo(block: range, reach: int, step: int, size: int, wraps: bool) -> _Span:
    start, stop = (block.start - reach) // step * step, block.stop + reach
    if not wraps:
        start, stop = max(start, 0), min(stop, size)
    elif stop - start >= size:
        start, stop = 0, size
    return _Span(block, range(start, stop), slice(block.start - start, block.stop - start))


def _in_pairs(block: range, reach: int, size: int) -> _Span:
    start, stop = max(block.start - reach, 0), block.stop + reach
    start, stop = start - start % 2, min(stop + stop % 2, size)
    return _Span(block, range(start, stop), slice(block.start - start, block.stop - start))


def _part(operation: Operation, sizes: list[int], outputs: list[range]) -> Operation:
    """The operation that makes these outputs from their inputs."""
    part = [(size, along.start, along.stop) for size, along in zip(sizes, outputs, strict=True)]
    return Operation(operation.name, operation.options, part)


def _cuts(edges: list[int], inputs: range) -> Iterator[tuple[int, int, int]]:
    """The chunks that hold `inputs` along one axis, each with the start and the stop within it."""
    position = inputs.start
    while position < inputs.stop:
        wrapped = position % edges[-1]
        chunk = bisect.bisect_right(edges, wrapped) - 1
        length = min(edges[chunk + 1] - wrapped, inputs.stop - position)
        yield chunk, wrapped - edges[chunk], wrapped - edges[chunk] + length
        position += length


def _gather(
    layer: dict[Any, Any], x: da.Array, edges: list[list[int]], inputs: list[range], name: str
) -> Any:
    """Nested lists of the keys that hold `inputs`. Halos are cut where their chunks lie."""
    cuts = [list(_cuts(*along)) for along in zip(edges, inputs, strict=True)]

    def nest(chosen: tuple[tuple[int, int, int], ...]) -> Any:
        if len(chosen) < x.ndim:
            return [nest((*chosen, cut)) for cut in cuts[len(chosen)]]
        chunk = (x.name, *(index for index, _, _ in chosen))
        if all(
            stop - start == sizes[index] for sizes, (index, start, stop) in zip(x.chunks, chosen, strict=True)
        ):
            return chunk
        key = (name, *itertools.chain(*chosen))
        layer[key] = (functools.partial(_cut, tuple(slice(start, stop) for _, start, stop in chosen)), chunk)
        return key

    return nest(())


def _cut(where: tuple[slice, ...], block: AnyArray) -> AnyArray:
    # A view would keep the whole block in memory.
    return block[where].copy()


def _run(operation: Operation, how: Settings, crop: tuple[slice, ...], pieces: list[Any]) -> AnyArray:
    blocks = list(flatten(pieces))
    # An array's metadata need not show that its blocks have masks, and joining them would drop those.
    for block in blocks:
        refuse_mask(block, "x")
    x = blocks[0] if len(blocks) == 1 else concatenate3(pieces)
    result = _apply.apply(operation, x, None, how.layout, how.device_for(x), how.verify, None)
    return result if result[crop].shape == result.shape else _cut(crop, result)
