"""Gives PyCUDA a cache of the checker's. It compiles with the nvcc on PATH, which is the stand-in."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .checker import private_cache, wrap


def move_cache(compiler: ModuleType) -> None:
    folder = os.environ["PYCUDA_CACHE_DIR"] = private_cache("pycuda")
    signature = inspect.signature(compiler.compile_plain)
    if "cache_dir" not in signature.parameters:
        raise TypeError("the cache is named in another way")

    # A program may name a folder of its own.
    def compile_plain(original: Callable[..., bytes], *arguments: Any, **keywords: Any) -> bytes:
        call = signature.bind(*arguments, **keywords)
        call.arguments["cache_dir"] = call.arguments["cache_dir"] and folder
        return original(*call.args, **call.kwargs)

    wrap(compiler, "compile_plain", compile_plain)
