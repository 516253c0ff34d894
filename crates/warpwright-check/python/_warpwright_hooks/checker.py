"""What the checker offers to the hooks."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

# The stand-in toolkit, which holds this package.
TOOLKIT = Path(__file__).parents[2]
RUNTIME = TOOLKIT / "lib64/libcudart.so"


@functools.cache
def runtime() -> ctypes.CDLL:
    """The stand-in CUDA runtime. Loading it connects this process to the checker."""
    return ctypes.CDLL(str(RUNTIME))


def cannot_check(reason: str) -> None:
    """Gives the check status 3, at the user's present line. The program goes on."""
    runtime().warpwright_cannot_check(reason.encode(errors="replace"))


def private_cache(name: str) -> str:
    """A folder in place of a framework's own cache, so that neither gets the other's builds."""
    folder = Path(os.environ["WARPWRIGHT_FRAMEWORK_CACHE"], name)
    folder.mkdir(parents=True, exist_ok=True)
    return str(folder)


def replace(owner: Any, name: str, value: Any) -> None:
    """Sets an attribute that must exist. A version that lacks it fails the hook, which gives status 3."""
    getattr(owner, name)
    setattr(owner, name, value)


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Sends the calls of a function or a method to `wrapper`, which gets the original first."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        return wrapper(original, *arguments, **keywords)

    setattr(owner, name, wrapped)


def refuse(owner: Any, name: str, reason: str) -> None:
    """Makes a call of a function or a method give status 3. It still does its work."""

    def refused(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        cannot_check(reason)
        return original(*arguments, **keywords)

    wrap(owner, name, refused)
