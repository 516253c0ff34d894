"""Builds the checker's device for one installation of PyTorch, and makes extensions build against it."""

from __future__ import annotations

import fcntl
import functools
import hashlib
import os
import subprocess
from pathlib import Path
from types import ModuleType

import torch

from .checker import RUNTIME, TOOLKIT, private_cache, replace, wrap

SOURCES = TOOLKIT / "python/torch_device"
TORCH = Path(torch.__file__).parent
LIBRARY = "libwarpwright_torch.so"

# What each stand-in for one of PyTorch's headers holds.
CONTEXT = f'#include "{SOURCES}/context.h"\n'
ATEN_CONTEXT = CONTEXT + "#include <ATen/Context.h>\n#include <c10/util/Logging.h>\n"
HEADERS = {
    "ATen/cuda/CUDAContext.h": ATEN_CONTEXT,
    "ATen/cuda/CUDAContextLight.h": CONTEXT,
    "ATen/cuda/CUDAEvent.h": ATEN_CONTEXT + "#include <c10/cuda/CUDAGuard.h>\n",
    "ATen/cuda/Exceptions.h": ATEN_CONTEXT,
    "c10/cuda/CUDACachingAllocator.h": CONTEXT,
    "c10/cuda/CUDAEvent.h": CONTEXT,
    "c10/cuda/CUDAException.h": CONTEXT,
    "c10/cuda/CUDAFunctions.h": CONTEXT,
    "c10/cuda/CUDAStream.h": CONTEXT,
    "c10/cuda/impl/CUDAGuardImpl.h": CONTEXT,
    # A build for the CPU lacks it.
    "c10/cuda/impl/cuda_cmake_macros.h": "",
}


@functools.cache
def device_folder() -> Path:
    """It holds the device's library, the stand-in headers, and this installation's extensions."""
    installation = f"{TORCH} {torch.__version__} {torch.version.git_version}"
    folder = Path(private_cache("torch-" + hashlib.sha256(installation.encode()).hexdigest()[:16]))
    # The workers of a test suite all come here at once.
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / LIBRARY).exists():
            write_stand_ins(folder)
            compile_device(folder)
    return folder


def write_stand_ins(folder: Path) -> None:
    for name, text in HEADERS.items():
        header = folder / "include" / name
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_text(text)
    # Linker scripts. What the device lacks comes from the real libraries, whose use then gives status 3.
    for name in ["libc10_cuda.so", "libtorch_cuda.so"]:
        real = [f'"{path}"' for path in [TORCH / "lib" / name] if path.exists()]
        (folder / name).write_text(f'INPUT("{folder / LIBRARY}" {" ".join(real)})\n')
    (folder / "all.cpp").write_text('#include "device.cpp"\n#include "operators.cpp"\n')


def compile_device(folder: Path) -> None:
    # conda keeps the libraries and the headers at the top of its environment.
    libraries = (TORCH / "lib/libc10.so").resolve().parent
    includes = [folder / "include", SOURCES, libraries.parent / "include", TOOLKIT / "include"]
    command = ["c++", "-std=c++20", "-shared", "-fPIC", "-w", *(f"-I{path}" for path in includes)]
    command += [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}", str(folder / "all.cpp")]
    command += [str(RUNTIME), f"-L{libraries}", "-lc10", "-ltorch_cpu", "-o", str(folder / "draft")]
    command += ["-Xlinker", f"-soname={folder / LIBRARY}"]
    compiler = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if compiler.returncode != 0:
        errors = [line for line in compiler.stderr.splitlines() if "error" in line]
        raise RuntimeError(errors[0] if errors else compiler.stderr)
    (folder / "draft").rename(folder / LIBRARY)


def redirect_builds(extensions: ModuleType) -> None:
    folder = device_folder()
    os.environ["TORCH_EXTENSIONS_DIR"] = str(folder / "extensions")
    # Nothing of PyTorch's own CUDA code is used, so its version need not be nvcc's.
    replace(extensions, "_check_cuda_version", lambda *_: None)

    def put_first(function: str, ours: str) -> None:
        wrap(extensions, function, lambda theirs, *args, **keywords: [ours, *theirs(*args, **keywords)])

    put_first("include_paths", str(folder / "include"))
    put_first("library_paths", str(folder))
    put_first("_prepare_ldflags", f"-L{folder}")
