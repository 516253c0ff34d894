"""JAX's arrays."""

import contextlib
import sys
from collections.abc import Sequence
from typing import Any

from . import _native
from ._library import Library
from ._types import AnyArray


def _device(x: AnyArray) -> Any:
    """`x.device` is a sharding for an array on a mesh, even a mesh of one device."""
    (device,) = x.devices()
    return device


class Jax(Library):
    """JAX has no current stream, so work goes on one of those that it keeps for other libraries' arrays.

    It reuses freed memory in the order of its own stream, and cannot donate an array that is borrowed.
    A call therefore waits, and has given everything back when it returns.
    """

    name = "JAX"
    mutable = False
    waits = True

    def __init__(self) -> None:
        self._jax = sys.modules["jax"]
        self.module = self._jax.numpy
        self._streams: dict[object, int] = {}

    def admit(self, x: AnyArray, argument: str) -> AnyArray:
        self._refuse_tracer(x, argument)
        if len(x.devices()) > 1:
            raise ValueError(f"{argument}: is spread over several devices; put it on one with jax.device_put")
        device = _device(x)
        memory_kind = device.default_memory().kind
        if x.sharding.memory_kind in (None, memory_kind):
            return x
        # DLPack cannot export JAX's other kinds of memory, such as "pinned_host".
        with self.wide():
            return self._jax.device_put(x, x.sharding.with_memory_kind(memory_kind))

    def _refuse_tracer(self, x: AnyArray, argument: str) -> None:
        if isinstance(x, self._jax.core.Tracer):
            raise TypeError(f"{argument}: is being traced; call warpwright outside jit, vmap and grad")

    def view(self, x: AnyArray, argument: str) -> _native.View:  # type: ignore[override]
        # Inside `jit`, even the result for a concrete input is traced.
        self._refuse_tracer(x, argument)
        on_gpu = _device(x).platform == "gpu"
        return _native.dlpack_view(x.__dlpack__(stream=self.stream(x, 0) if on_gpu else None), argument)

    def empty(self, like: AnyArray, shape: Sequence[int], dtype: str) -> AnyArray:
        return self.zeros(like, shape, dtype)

    def zeros(self, like: AnyArray, shape: Sequence[int], dtype: str) -> AnyArray:
        with self.wide():
            return self.module.zeros(shape, dtype, device=_device(like))

    def packed(self, x: AnyArray) -> AnyArray:
        with self.wide():
            return x.reshape(-1).reshape(x.shape)

    def stream(self, x: AnyArray, ordinal: int) -> int:
        # JAX hands these out in turn, and all parts of a call must agree on one.
        device = _device(x)
        return self._streams.setdefault(device, device.get_stream_for_external_ready_events())

    def wide(self) -> contextlib.AbstractContextManager[object]:
        context: contextlib.AbstractContextManager[object] = self._jax.enable_x64(True)
        return context
