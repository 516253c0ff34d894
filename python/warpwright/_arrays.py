"""What differs between array libraries: borrowing, allocating, copying, and the current stream.

No library but NumPy is imported here. One whose array is passed in has been imported by the caller.
"""

import contextlib
import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._types import AnyArray

_AS_IT_IS = contextlib.nullcontext()


class Library:
    """NumPy, and the base of the others."""

    name = "NumPy"
    mutable = True
    module: Any = np
    view: Callable[[AnyArray, str], _native.View] = staticmethod(_native.numpy_view)

    def empty(self, like: AnyArray, shape: Sequence[int], dtype: str) -> AnyArray:
        """A new contiguous array on the device of `like`."""
        return np.empty(shape, dtype)

    def packed(self, x: AnyArray) -> AnyArray:
        """A contiguous, aligned copy in the machine's byte order."""
        return np.array(x, x.dtype.newbyteorder("="), order="C")

    def assign(self, out: AnyArray, values: AnyArray) -> None:
        out[...] = values.reshape(out.shape)

    def stream(self, x: AnyArray, ordinal: int) -> int:
        """The CUDA stream that work on `x` belongs on."""
        raise NotImplementedError

    def finish(self, result: AnyArray, source: _native.View) -> AnyArray:
        """Makes an array from `empty` fit to be used, once the work that fills it has been enqueued."""
        return result

    def reader(self, x: AnyArray) -> Callable[[], AnyArray]:
        """A function that waits for the work enqueued so far, on any later stream, and gives `x` in NumPy."""
        return lambda: np.asarray(x)

    def wide(self) -> contextlib.AbstractContextManager[object]:
        """A context in which 64-bit types stay as they are."""
        return _AS_IT_IS


class Torch(Library):
    name = "PyTorch"

    def __init__(self) -> None:
        self.module = sys.modules["torch"]
        # `Tensor.__dlpack__` is written in Python, and takes several times as long.
        self._export = self.module.utils.dlpack.to_dlpack

    def view(self, x: AnyArray, argument: str) -> _native.View:  # type: ignore[override]
        if x.requires_grad and self.module.is_grad_enabled():
            raise ValueError(
                f"{argument}: requires a gradient, which is not computed; pass {argument}.detach()"
            )
        if x.is_neg():
            raise ValueError(f"{argument}: is negated lazily; pass {argument}.resolve_neg()")
        try:
            capsule = self._export(x)
        except (BufferError, RuntimeError) as error:
            raise TypeError(f"{argument}: must be a dense tensor on the CPU or an NVIDIA GPU") from error
        return _native.dlpack_view(capsule, argument)

    def empty(self, like: AnyArray, shape: Sequence[int], dtype: str) -> AnyArray:
        return like.new_empty(shape, dtype=getattr(self.module, dtype))

    def packed(self, x: AnyArray) -> AnyArray:
        return x.clone(memory_format=self.module.contiguous_format)

    def stream(self, x: AnyArray, ordinal: int) -> int:
        # What PyTorch's own compiled code calls; the public way builds a Stream object each time.
        return int(self.module._C._cuda_getCurrentRawStream(ordinal))

    def reader(self, x: AnyArray) -> Callable[[], AnyArray]:
        if not x.is_cuda:
            return lambda: x.numpy()
        return _after(self.module.cuda.current_stream(x.device), lambda: x.cpu().numpy())


class CuPy(Library):
    name = "CuPy"

    def __init__(self) -> None:
        self.module = sys.modules["cupy"]

    def view(self, x: AnyArray, argument: str) -> _native.View:  # type: ignore[override]
        try:
            # The work goes on the current stream, so no other needs to wait for it.
            capsule = x.__dlpack__(stream=-1)
        except BufferError as error:
            raise TypeError(f"{argument}: {error}") from error
        return _native.dlpack_view(capsule, argument)

    def empty(self, like: AnyArray, shape: Sequence[int], dtype: str) -> AnyArray:
        with like.device:
            return self.module.empty(shape, dtype)

    def packed(self, x: AnyArray) -> AnyArray:
        with x.device:
            return x.copy("C")

    def assign(self, out: AnyArray, values: AnyArray) -> None:
        with out.device:
            super().assign(out, values)

    def stream(self, x: AnyArray, ordinal: int) -> int:
        return int(self.module.cuda.get_current_stream(ordinal).ptr)

    def reader(self, x: AnyArray) -> Callable[[], AnyArray]:
        return _after(self.module.cuda.get_current_stream(x.device.id), x.get)


def _after(stream: Any, read: Callable[[], AnyArray]) -> Callable[[], AnyArray]:
    def wait_and_read() -> AnyArray:
        stream.synchronize()
        return read()

    return wait_and_read


class _Pending(NamedTuple):
    """Exports an array that work on `stream` has yet to fill."""

    array: AnyArray
    ordinal: int
    stream: int

    def __dlpack_device__(self) -> object:
        return self.array.__dlpack_device__()

    def __dlpack__(self, *, stream: int, **options: object) -> object:
        _native.order_streams(self.ordinal, self.stream, stream)
        return self.array.__dlpack__(stream=stream, **options)


class Jax(Library):
    """JAX has no current stream. Work goes on one of those that it keeps for other libraries' arrays."""

    name = "JAX"
    mutable = False

    def __init__(self) -> None:
        from concurrent.futures import ThreadPoolExecutor

        self._jax = sys.modules["jax"]
        self.module = self._jax.numpy
        self._keeper = ThreadPoolExecutor(1, "warpwright-jax")
        self._streams: dict[object, int] = {}

    def view(self, x: AnyArray, argument: str) -> _native.View:  # type: ignore[override]
        if isinstance(x, self._jax.core.Tracer):
            raise TypeError(f"{argument}: is being traced; call warpwright outside jit, vmap and grad")
        if len(x.devices()) > 1:
            raise ValueError(f"{argument}: is spread over several devices; put it on one with jax.device_put")
        on_gpu = x.device.platform == "gpu"
        return _native.dlpack_view(x.__dlpack__(stream=self.stream(x, 0) if on_gpu else None), argument)

    def empty(self, like: AnyArray, shape: Sequence[int], dtype: str) -> AnyArray:
        with self.wide():
            return self.module.zeros(shape, dtype, device=like.device)

    def packed(self, x: AnyArray) -> AnyArray:
        with self.wide():
            return x.reshape(-1).reshape(x.shape)

    def stream(self, x: AnyArray, ordinal: int) -> int:
        # JAX hands these out in turn, and all parts of a call must agree on one.
        return self._streams.setdefault(x.device, x.device.get_stream_for_external_ready_events())

    def finish(self, result: AnyArray, source: _native.View) -> AnyArray:
        if source.ordinal is None:
            return result
        pending = _Pending(result, source.ordinal, self.stream(result, source.ordinal))
        with self.wide():
            # An imported array shares the memory, and is ready once our stream has come this far.
            finished, marker = (self._jax.dlpack.from_dlpack(pending) for _ in range(2))
        # JAX reuses freed memory in the order of its own stream, so the input must outlive our work.
        self._keeper.submit(lambda: (marker.block_until_ready(), source))
        return finished

    def wide(self) -> contextlib.AbstractContextManager[object]:
        context: contextlib.AbstractContextManager[object] = self._jax.enable_x64(True)
        return context


NUMPY = Library()
DASK = Library()
DASK.name = "Dask"
_OTHERS = (("torch", "Tensor", Torch), ("cupy", "ndarray", CuPy), ("jax", "Array", Jax))
_KNOWN_TYPES: dict[type, Library] = {np.ndarray: NUMPY}


@functools.cache
def _instance(library: type[Library]) -> Library:
    return library()


def library_of(x: object) -> Library | None:
    """The library whose array `x` is."""
    library = _KNOWN_TYPES.get(type(x))
    if library is None and (library := _identify(x)) is not None:
        _KNOWN_TYPES[type(x)] = library
    return library


def _identify(x: object) -> Library | None:
    def is_a(module: str, name: str) -> bool:
        return isinstance(x, getattr(sys.modules.get(module), name, ()))

    if isinstance(x, np.ndarray):
        return None if is_a("numpy.ma", "MaskedArray") or isinstance(x, np.matrix) else NUMPY
    if is_a("dask.array", "Array"):
        return DASK
    return next((_instance(library) for module, name, library in _OTHERS if is_a(module, name)), None)


def adopt(x: object, argument: str) -> tuple[AnyArray, Library]:
    """An input and its library. What belongs to none is taken as NumPy would take it."""
    library = library_of(x)
    if library is not None:
        return x, library
    if isinstance(x, np.ma.MaskedArray):
        raise TypeError(f"{argument}: its mask would be ignored; pass {argument}.filled(numpy.nan)")
    try:
        foreign: Any = x
        only_dlpack = hasattr(x, "__dlpack__") and not hasattr(x, "__array__")
        array = np.from_dlpack(foreign) if only_dlpack else np.asarray(x)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise TypeError(f"{argument}: is no array of NumPy, PyTorch, CuPy, JAX or Dask ({error})") from error
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{argument}: must be an array of numbers, not {type(x).__name__}")
    return array, NUMPY
