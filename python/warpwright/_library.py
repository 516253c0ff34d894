"""What differs between array libraries: borrowing, allocating, copying, and the current stream.

No library but NumPy is imported. One whose array is passed in has been imported by the caller.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _native
from ._types import AnyArray

_AS_IT_IS = contextlib.nullcontext()


class Library:
    """NumPy, and the base of the others."""

    name = "NumPy"
    mutable = True
    # Whether a call on a GPU waits for its work. It must, unless the library releases memory in the order of
    # the stream that the work is on.
    waits = False
    module: Any = np
    view: Callable[[AnyArray, str], _native.View] = staticmethod(_native.numpy_view)

    def admit(self, x: AnyArray, argument: str) -> AnyArray:
        """An input as the other methods take it, or an error if a result from it would mislead."""
        return x

    def admit_output(self, out: AnyArray) -> AnyArray:
        """The same for an array that is about to be written."""
        return out

    def empty(self, like: AnyArray, shape: Sequence[int], dtype: str) -> AnyArray:
        """A new contiguous array on the device of `like`."""
        return np.empty(shape, dtype)

    def zeros(self, like: AnyArray, shape: Sequence[int], dtype: str) -> AnyArray:
        return self.module.zeros_like(self.empty(like, shape, dtype))

    def packed(self, x: AnyArray) -> AnyArray:
        """A contiguous, aligned copy in the machine's byte order."""
        return np.array(x, x.dtype.newbyteorder("="), order="C")

    def assign(self, out: AnyArray, values: AnyArray) -> None:
        out[...] = values.reshape(out.shape)

    def stream(self, x: AnyArray, ordinal: int) -> int:
        """The CUDA stream that work on `x` belongs on."""
        raise NotImplementedError

    def waiter(self, x: AnyArray) -> Callable[[], object]:
        """A function that waits, on any thread, for the stream that work on the GPU array `x` now goes on."""
        raise NotImplementedError

    def reader(self, x: AnyArray) -> Callable[[], AnyArray]:
        """A function that waits for the work enqueued so far, on any later stream, and gives `x` in NumPy."""
        return lambda: np.asarray(x)

    def wide(self) -> contextlib.AbstractContextManager[object]:
        """A context in which 64-bit types stay as they are."""
        return _AS_IT_IS


def after(wait: Callable[[], object], read: Callable[[], AnyArray]) -> Callable[[], AnyArray]:
    def wait_and_read() -> AnyArray:
        wait()
        return read()

    return wait_and_read
