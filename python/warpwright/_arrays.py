"""Which library an array belongs to."""

import functools
import sys

import numpy as np

from . import _lent
from ._cupy import CuPy
from ._jax import Jax
from ._library import Library
from ._torch import Torch
from ._types import AnyArray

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


def refuse_mask(x: object, argument: str) -> None:
    if isinstance(x, np.ma.MaskedArray):
        raise TypeError(f"{argument}: its mask would be ignored; pass {argument}.filled(numpy.nan)")


def adopt(x: object, argument: str) -> tuple[AnyArray, Library]:
    """An input and its library. What belongs to none is taken as NumPy would take it, or lent by its GPU."""
    library = library_of(x)
    if library is NUMPY:
        return x, library
    if library is None:
        refuse_mask(x, argument)
        try:
            return _as_numpy(x, argument), NUMPY
        except TypeError:
            if not _lent.is_on_gpu(x):
                raise
        library = _lent.library()
        if library is None:
            raise TypeError(f"{argument}: is on a GPU, where the result needs CuPy or PyTorch; install one")
    return library.admit(x, argument), library


def adopt_output(out: object, library: Library) -> AnyArray:
    """An array for the result of an input from `library`."""
    if not library.mutable:
        raise TypeError(f"out: {library.name} arrays are immutable; use the result that is returned")
    owner = library_of(out)
    if owner is library:
        return library.admit_output(out)
    if isinstance(library, _lent.Lent) and owner is not DASK and _lent.is_on_gpu(out):
        return library.admit_output(out if owner is None else adopt_output(out, owner))
    raise TypeError(f"out: must be a {library.name} array like the input, not {type(out).__name__}")


def _as_numpy(x: AnyArray, argument: str) -> AnyArray:
    try:
        only_dlpack = hasattr(x, "__dlpack__") and not hasattr(x, "__array__")
        array = np.from_dlpack(x) if only_dlpack else np.asarray(x)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise TypeError(f"{argument}: is no array of NumPy, PyTorch, CuPy, JAX or Dask ({error})") from error
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{argument}: must be an array of numbers, not {type(x).__name__}")
    return array
