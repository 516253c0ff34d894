"""Where calls run."""

import dataclasses
import functools
import operator
from typing import TypeAlias

from . import _native
from ._library import Library
from ._types import AnyArray, Progress


@dataclasses.dataclass(frozen=True)
class Device:
    """A processor with settings, for `device=`. It is opened on first use.

    name
        "cpu", "cuda", "cuda:N", "sim", "sim:CARD", or "auto" for whichever should finish each call sooner.
    threads
        The most CPU threads for a call; 0 means one for each core. The default is `set_num_threads`'s.
    launch_budget
        Seconds that one kernel launch may take. The default is 0.05.
    memory
        The most bytes of device memory that Warpwright allocates. Host arrays are streamed to fit.
    """

    name: str = "auto"
    _: dataclasses.KW_ONLY
    threads: int | None = None
    launch_budget: float | None = None
    memory: int | None = None


DeviceLike: TypeAlias = Device | str | None
Call: TypeAlias = tuple[_native.Device, int, bool, bool, Progress | None]

_threads = 0


def set_num_threads(n: int) -> None:
    """Sets the most CPU threads for each later call in this process. 0, the default, means one for each core.

    Results do not depend on it.
    """
    global _threads
    if not hasattr(n, "__index__"):
        raise TypeError(f"n: must be a whole number, not {n!r}")
    if n < 0:
        raise ValueError(f"n: must be 0 or more, not {n}")
    _threads = min(operator.index(n), 1024)
    _opened.cache_clear()


def as_device(device: DeviceLike) -> Device:
    """Takes `torch.device` too, by its name."""
    return device if isinstance(device, Device) else Device(str(device))


@functools.lru_cache(maxsize=64)
def _opened(device: DeviceLike, ordinal: int | None) -> _native.Device:
    """The device for an array that is on the GPU `ordinal`, or on the host."""
    here = "cpu" if ordinal is None else f"cuda:{ordinal}"
    chosen = as_device(here if device is None else device)
    if ordinal is not None and chosen.name not in ("auto", "cuda", here):
        raise ValueError(
            f"device: is {chosen.name!r}, but the array is on {here}; move it, or leave device out"
        )
    return _native.Device(
        {
            "device": chosen.name if ordinal is None else here,
            "threads": _threads if chosen.threads is None else chosen.threads,
            "launch_budget": chosen.launch_budget,
            "memory": chosen.memory,
        }
    )


def call_for(
    library: Library,
    x: AnyArray,
    source: _native.View,
    device: DeviceLike,
    verify: bool,
    progress: Progress | None,
) -> Call:
    """How the compiled part is to run on `x`."""
    if progress is not None and not callable(progress):
        raise TypeError(f"progress: must be a function of the share that is done, not {progress!r}")
    ordinal = source.ordinal
    opened = _opened(device, ordinal)
    stream = 0 if ordinal is None else library.stream(x, ordinal)
    return opened, stream, library.waits, bool(verify), progress
