"""Runs an operation on an array, with no copy where its strides allow."""

from . import _native
from ._arrays import DASK, adopt, adopt_output
from ._device import Call, DeviceLike, call_for
from ._library import Library
from ._types import AnyArray, Progress


def apply(
    operation: _native.Operation,
    x: AnyArray,
    out: AnyArray,
    layout: str,
    device: DeviceLike,
    verify: bool,
    progress: Progress | None,
    argument: str = "x",
) -> AnyArray:
    x, library = adopt(x, argument)
    if library is DASK:
        from . import _dask

        if out is not None:
            raise TypeError("out: a Dask result is lazy; write it with its store or to_zarr method")
        return _dask.apply(operation, x, _dask.settings(layout, device, verify, progress), argument)
    return apply_adopted(operation, library, x, out, layout, device, verify, progress, argument)


def apply_adopted(
    operation: _native.Operation,
    library: Library,
    x: AnyArray,
    out: AnyArray,
    layout: str,
    device: DeviceLike,
    verify: bool,
    progress: Progress | None,
    argument: str = "x",
) -> AnyArray:
    source = library.view(x, argument)
    transposed = False
    if not source.is_image(layout, False):
        transposed = library.mutable and source.is_image(layout, True)
        if not transposed:
            x = library.packed(x)
            source = library.view(x, argument)
    call = call_for(library, x, source, device, verify, progress)
    target = None if out is None else adopt_output(out, library)
    if target is not None and operation.apply(source, library.view(target, "out"), layout, call):
        return out

    result = _new_result(operation, library, x, source, layout, transposed)
    _fill(operation, source, library.view(result, "out"), layout, call)
    if out is None:
        return result
    library.assign(target, result)
    return out


def borrow(library: Library, x: AnyArray, layout: str, argument: str) -> _native.View:
    """A view of `x`, or of a copy, whose memory is in `layout`."""
    source = library.view(x, argument)
    return source if source.is_image(layout, False) else library.view(library.packed(x), argument)


def _new_result(
    operation: _native.Operation,
    library: Library,
    x: AnyArray,
    source: _native.View,
    layout: str,
    transposed: bool,
) -> AnyArray:
    """An array whose memory has the input's order, as `channels_last` tensors expect."""
    shape, dtype = operation.result_for(source, layout)
    if not transposed or len(shape) == 2 or operation.gives_planes:
        return library.empty(x, shape, dtype)
    stored, shown = (-1, -3) if layout.lower() == "chw" else (-3, -1)
    sizes = list(shape)
    sizes.insert(len(shape) + stored, sizes.pop(shown))
    return library.module.moveaxis(library.empty(x, sizes, dtype), stored, shown)


def _fill(
    operation: _native.Operation, source: _native.View, new: _native.View, layout: str, call: Call
) -> None:
    if not operation.apply(source, new, layout, call):
        raise RuntimeError("the array library returned a new array that is not contiguous")
