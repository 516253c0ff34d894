"""Gives cuda.core and the bindings, and so Numba, the stand-ins for NVRTC, nvJitLink and the runtime."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from .checker import TOOLKIT, private_cache, runtime, wrap

# Within the `nvidia` package, for CUDA 13 and 12.
NVRTC_FILES = ["cu13/lib/libnvrtc.so.13", "cuda_nvrtc/lib/libnvrtc.so.12"]


def load_compilers() -> None:
    """A library that is loaded already wins over the one in a wheel."""
    nvidia = importlib.util.find_spec("nvidia")
    folders = nvidia and nvidia.submodule_search_locations or []
    files = (Path(folder, name) for folder in folders for name in NVRTC_FILES)
    if nvrtc := next(filter(Path.exists, files), None):
        os.environ["WARPWRIGHT_NVRTC"] = str(nvrtc)
    for name in ["libnvrtc.so", "libnvJitLink.so"]:
        ctypes.CDLL(str(TOOLKIT / "lib64" / name), os.RTLD_GLOBAL)


def replace_runtime(module: ModuleType) -> None:
    """NVIDIA's runtime is linked into this module. The others call it through Cython's pointers."""
    version = ctypes.c_int()
    runtime().cudaRuntimeGetVersion(ctypes.byref(version))
    # Another version's structures differ. Left as it is, the runtime is named when the program reaches it.
    has_same_version = sys.modules["cuda.bindings"].__version__.startswith(f"{version.value // 1000}.")
    if not has_same_version or os.environ.get("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM", "0") != "0":
        return
    prototype = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)
    set_pointer = prototype(("PyCapsule_SetPointer", ctypes.pythonapi))
    for name, capsule in module.__pyx_capi__.items():
        if name.startswith("_cuda") and hasattr(runtime(), name[1:]):
            set_pointer(capsule, getattr(runtime(), name[1:]))


def move_cache(caches: ModuleType) -> None:
    def start(original: Callable[..., None], self: Any, path: object = None, **rest: Any) -> None:
        original(self, private_cache("cuda.core"), **rest)

    wrap(caches.FileStreamProgramCache, "__init__", start)
