"""GPU arrays of other libraries, which lend their memory through DLPack or the CUDA array interface.

CuPy or PyTorch wraps them and holds the results. The lender knows nothing of that library's stream, so every
step that uses its memory waits.
"""

import functools
import importlib
import importlib.util

from ._cupy import CuPy
from ._library import Library
from ._torch import Torch
from ._types import AnyArray

# `kDLCUDA` and `kDLCUDAManaged` in dlpack.h.
_DLPACK_GPUS = (2, 13)


def is_on_gpu(x: AnyArray) -> bool:
    if hasattr(x, "__dlpack_device__"):
        return x.__dlpack_device__()[0] in _DLPACK_GPUS
    return hasattr(x, "__cuda_array_interface__")


class Lent(Library):
    name = "GPU"
    waits = True

    def wrap(self, x: AnyArray) -> AnyArray:
        """An array of `module` on the memory of an `x` that has only the CUDA array interface."""
        raise NotImplementedError

    def admit(self, x: AnyArray, argument: str) -> AnyArray:
        try:
            return self.module.from_dlpack(x) if hasattr(x, "__dlpack__") else self.wrap(x)
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            raise TypeError(f"{argument}: cannot be borrowed on its GPU ({error})") from error

    def admit_output(self, out: AnyArray) -> AnyArray:
        interface = getattr(out, "__cuda_array_interface__", None)
        if interface is not None and interface["data"][1]:
            raise ValueError("out: is read-only; give a writable array")
        return self.admit(out, "out")

    def assign(self, out: AnyArray, values: AnyArray) -> None:
        try:
            super().assign(out, values)
        finally:
            self.waiter(out)()


class _LentToCuPy(Lent, CuPy):
    def wrap(self, x: AnyArray) -> AnyArray:
        return self.module.asarray(x)


class _LentToTorch(Lent, Torch):
    def wrap(self, x: AnyArray) -> AnyArray:
        tensor = self.module.as_tensor(x)
        # PyTorch ignores the stream that the interface names.
        self.module.cuda.synchronize(tensor.device)
        return tensor


@functools.cache
def library() -> Library | None:
    for name, borrower in (("cupy", _LentToCuPy), ("torch", _LentToTorch)):
        if importlib.util.find_spec(name) is not None:
            importlib.import_module(name)
            return borrower()
    return None
