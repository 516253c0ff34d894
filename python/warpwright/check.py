"""Checks one CUDA kernel on NumPy arrays, with no GPU and no `main`."""

import ctypes
import json
import operator
import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _native

__all__ = ["FindingError", "Kernel"]

_SOURCE_SUFFIXES = (".cu", ".cuh", ".h", ".ptx")


class FindingError(RuntimeError):
    """The kernel has a fault. The message is the report, and `findings` has it as `check --json` does."""

    def __init__(self, report: str, findings: Sequence[dict[str, Any]] = ()) -> None:
        super().__init__(report)
        self.findings = list(findings)


class Kernel:
    """A kernel that is called as CuPy's `RawKernel` is, and runs on the simulator with every check on.

    `source` is CUDA C++ or PTX, or the path of a file of either. `name` may have template arguments.
    `options` are nvcc's flags. `gpu` and `budget` are those of `warpwright check`.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        name: str,
        options: Iterable[str] = (),
        *,
        gpu: str | None = None,
        budget: float | None = None,
    ) -> None:
        if isinstance(options, str):
            raise TypeError(f"options: give a sequence of flags, such as ({options!r},)")
        is_code = isinstance(source, str) and ("\n" in source or not source.endswith(_SOURCE_SUFFIXES))
        text, path = (str(source), None) if is_code else ("", source)
        self._compiled = _native.CheckedKernel(text, path, name, list(options), gpu, budget)

    def __call__(
        self, grid: int | Sequence[int], block: int | Sequence[int], args: Sequence[Any], shared_mem: int = 0
    ) -> None:
        """Runs the kernel, which changes the arrays in place.

        An error raises `FindingError`, and a launch that could not be checked in full `UnavailableError`.
        The arrays are then left as they were. A report with only warnings is a `RuntimeWarning`.
        """
        if not isinstance(args, tuple | list):
            raise TypeError("args: give a tuple, such as (array,)")
        if shared_mem < 0:
            raise ValueError("shared_mem: must not be negative")
        shape = (_dimensions("grid", grid), _dimensions("block", block), shared_mem)
        buffers = _buffers_of(args)
        pointers = {
            position: (index, args[position].ctypes.data - buffer.start)
            for index, buffer in enumerate(buffers)
            for position in buffer.positions
        }
        sizes = dict(enumerate(self._compiled.parameter_bytes))
        passed = [
            pointers.get(position) or _bytes_of(value, position, sizes.get(position, 8))
            for position, value in enumerate(args)
        ]
        before = [
            (ctypes.c_char * (buffer.end - buffer.start)).from_address(buffer.start).raw for buffer in buffers
        ]
        caller = sys._getframe(1)
        line = (caller.f_code.co_filename, caller.f_lineno)

        text, as_json, printed, after = self._compiled.launch(shape, passed, before, line)

        print(printed, end="")
        report = json.loads(as_json)
        if any(finding["severity"] == "error" for finding in report["findings"]):
            raise FindingError(text, report["findings"])
        if report["incomplete"]:
            raise _native.UnavailableError(text)
        _store(
            args,
            [(buffer, new) for buffer, old, new in zip(buffers, before, after, strict=True) if old != new],
        )
        if report["findings"]:
            warnings.warn(text, RuntimeWarning, stacklevel=2)


@dataclass
class _Buffer:
    """The memory of some arrays that overlap, from its first byte to its last."""

    start: int
    end: int
    positions: list[int] = field(default_factory=list)


def _dimensions(name: str, size: int | Sequence[int]) -> list[int]:
    sides = [operator.index(side) for side in (size if isinstance(size, Iterable) else [size])]
    if not 1 <= len(sides) <= 3 or not all(0 <= side < 1 << 32 for side in sides):
        raise ValueError(f"{name}: give one to three sizes that fit an unsigned int, not {size}")
    return sides + [1] * (3 - len(sides))


def _buffers_of(args: Sequence[Any]) -> list[_Buffer]:
    arrays = [(position, value) for position, value in enumerate(args) if isinstance(value, np.ndarray)]
    for position, array in arrays:
        if array.dtype.hasobject or not array.dtype.isnative:
            raise TypeError(f"args[{position}]: a kernel cannot read {array.dtype}; convert it with astype")
    buffers: list[_Buffer] = []
    for start, end, position in sorted((*_bounds_of(array), position) for position, array in arrays):
        if not buffers or start >= buffers[-1].end:
            buffers.append(_Buffer(start, end))
        buffers[-1].end = max(buffers[-1].end, end)
        buffers[-1].positions.append(position)
    return buffers


def _bounds_of(array: np.ndarray) -> tuple[int, int]:
    first = array.ctypes.data
    if array.size == 0:
        return first, first
    reaches = [(length - 1) * stride for length, stride in zip(array.shape, array.strides, strict=True)]
    below, above = sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches)
    return first + below, first + above + array.itemsize


def _bytes_of(value: Any, position: int, size: int) -> bytes:
    """As CuPy passes it, but that a Python integer takes the size of its parameter."""
    if isinstance(value, np.generic):
        return value.tobytes()
    if isinstance(value, float | complex):
        return np.array(value).tobytes()
    if value is None:
        return bytes(8)
    if not isinstance(value, int):
        raise TypeError(f"args[{position}]: give a NumPy array or a number, not {type(value).__name__}")
    try:
        return value.to_bytes(size, sys.byteorder, signed=value < 0)
    except OverflowError:
        raise ValueError(f"args[{position}]: {value} does not fit in {size} bytes") from None


def _store(args: Sequence[Any], changed: list[tuple[_Buffer, bytes]]) -> None:
    for buffer, _ in changed:
        if not any(args[position].flags.writeable for position in buffer.positions):
            raise ValueError(f"args[{buffer.positions[0]}]: the kernel writes to it, and it is read-only")
    for buffer, contents in changed:
        ctypes.memmove(buffer.start, contents, len(contents))
