"""CuPy's arrays."""

import sys
from collections.abc import Callable, Sequence

from . import _native
from ._library import Library, after
from ._types import AnyArray

# `cudaStreamPerThread`, which names another stream on each thread.
_PER_THREAD_STREAM = 2


class CuPy(Library):
    name = "CuPy"

    def __init__(self) -> None:
        self.module = sys.modules["cupy"]

    def view(self, x: AnyArray, argument: str) -> _native.View:  # type: ignore[override]
        # Not through DLPack, where CuPy rounds strides to whole values and puts managed memory on card 0.
        memory = x.data
        return _native.device_view(x, memory.ptr, memory.device_id, x.shape, x.strides, x.dtype.str, argument)

    def empty(self, like: AnyArray, shape: Sequence[int], dtype: str) -> AnyArray:
        with like.device:
            return self.module.empty(shape, dtype)

    def zeros(self, like: AnyArray, shape: Sequence[int], dtype: str) -> AnyArray:
        with like.device:
            return self.module.zeros(shape, dtype)

    def packed(self, x: AnyArray) -> AnyArray:
        with x.device:
            return x.copy("C")

    def assign(self, out: AnyArray, values: AnyArray) -> None:
        with out.device:
            super().assign(out, values)

    def stream(self, x: AnyArray, ordinal: int) -> int:
        return int(self.module.cuda.get_current_stream(ordinal).ptr)

    def waiter(self, x: AnyArray) -> Callable[[], object]:
        stream = self.module.cuda.get_current_stream(x.device.id)
        wait: Callable[[], object] = (x.device if stream.ptr == _PER_THREAD_STREAM else stream).synchronize
        return wait

    def reader(self, x: AnyArray) -> Callable[[], AnyArray]:
        return after(self.waiter(x), x.get)
