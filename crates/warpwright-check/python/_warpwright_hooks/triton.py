"""Makes Triton hand over PTX, and run each candidate of an autotuner once."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .checker import TOOLKIT, private_cache, refuse, replace, wrap

# From Hopper on, Triton emits `wgmma` and TMA copies, which the simulator lacks. Ada's code runs there too.
NEWEST_ARCHITECTURE = 89


def set_environment() -> None:
    os.environ["TRITON_CACHE_DIR"] = private_cache("triton")
    os.environ["TRITON_LIBCUDA_PATH"] = str(TOOLKIT / "lib64/stubs")
    for name in ["TRITON_DISABLE_LINE_INFO", "TRITON_CACHE_MANAGER"]:
        os.environ.pop(name, None)


def keep_cache_private(cache: ModuleType) -> None:
    def start(original: Callable[..., None], *arguments: Any, **keywords: Any) -> None:
        # A project may have named its own since the import.
        set_environment()
        original(*arguments, **keywords)

    wrap(cache.FileCacheManager, "__init__", start)


def cache_by_file(compiler: ModuleType) -> None:
    """Triton would reuse the PTX of an equal kernel in another file, which the findings would then name."""

    def key(original: Callable[[Any], str], source: Any) -> str:
        file = os.path.abspath(source.fn.fn.__code__.co_filename)
        return hashlib.sha256(os.fsencode(original(source) + file)).hexdigest()

    wrap(compiler.ASTSource, "hash", key)


def watch_interpreter(interpreter: ModuleType) -> None:
    reason = "a kernel was not checked: it ran in Triton's interpreter. Unset TRITON_INTERPRET"
    refuse(interpreter.InterpretedFunction, "run", reason)


def hand_over_ptx(compiler: ModuleType) -> None:
    wrap(compiler.CUDABackend, "make_cubin", make_cubin)


def make_cubin(original: Callable[..., bytes], backend: Any, ptx: str, *arguments: Any) -> bytes:
    # The assembler still has its say: an autotuner skips what it refuses.
    original(backend, ptx, *arguments)
    return ptx.encode() + b"\0"


def limit_target(driver: ModuleType) -> None:
    def current_target(original: Callable[[Any], Any], active: Any) -> Any:
        target = original(active)
        return type(target)(target.backend, min(target.arch, NEWEST_ARCHITECTURE), target.warp_size)

    wrap(driver.CudaDriver, "get_current_target", current_target)


def shorten_benchmarks(testing: ModuleType) -> None:
    for name in ["do_bench", "do_bench_cudagraph"]:
        replace(testing, name, run_once)


def run_once(fn: Callable[[], Any], *_: Any, quantiles: Any = None, return_mode: str = "", **__: Any) -> Any:
    """Simulated times say little, so all are 1 ms. An autotuner then keeps its first candidate that ran."""
    fn()
    if quantiles is not None and len(quantiles) > 1:
        return [1.0] * len(quantiles)
    return [1.0] if return_mode == "all" else 1.0
