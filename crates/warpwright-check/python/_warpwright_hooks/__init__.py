"""Runs a hook when a framework is imported. Until then nothing else is loaded, so others pay little."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# By the name of a module: the file here, and its function that runs before that module. It takes nothing.
BEFORE: dict[str, str] = {
    "cuda.bindings": "cuda_python.load_compilers",
    "triton": "triton.set_environment",
}

# The same, for a function that runs after the module, and takes it.
AFTER: dict[str, str] = {
    "cuda.bindings._bindings.cyruntime": "cuda_python.replace_runtime",
    "cuda.bindings._internal.runtime": "cuda_python.replace_runtime",
    "cuda.core.utils._program_cache": "cuda_python.move_cache",
    "jax._src.xla_bridge": "jax.watch_backends",
    "numba.cuda.cudaimpl": "numba.keep_arrays_in_memory",
    "numba.cuda.dispatcher": "numba.compile_with_lines",
    "pycuda.compiler": "pycuda.move_cache",
    "torch": "torch.install",
    "torch.utils.cpp_extension": "torch_build.redirect_builds",
    "triton.backends.nvidia.compiler": "triton.hand_over_ptx",
    "triton.backends.nvidia.driver": "triton.limit_target",
    "triton.compiler.compiler": "triton.cache_by_file",
    "triton.runtime.cache": "triton.keep_cache_private",
    "triton.runtime.interpreter": "triton.watch_interpreter",
    "triton.testing": "triton.shorten_benchmarks",
}


def install() -> None:
    sys.meta_path.insert(0, Finder())


class Finder:
    """Lets the other finders find a module, and wraps its loader."""

    def __init__(self) -> None:
        # Another finder that works like this one asks it in turn.
        self.searches: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if (name not in BEFORE and name not in AFTER) or name in self.searches:
            return None
        self.searches.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self.searches.discard(name)
        # A bare folder of that name has no loader, and is no framework.
        if spec and spec.loader:
            spec.loader = Loader(name, spec.loader)  # type: ignore[assignment]
        return spec


class Loader:
    def __init__(self, name: str, loader: Any) -> None:
        self.hooked_name = name
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def create_module(self, spec: ModuleSpec) -> Any:
        run_hook(BEFORE, self.hooked_name)
        return self.loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        spec: Any = module.__spec__
        if spec and spec.loader is self:
            module.__loader__ = spec.loader = self.loader
        self.loader.exec_module(module)
        run_hook(AFTER, self.hooked_name, module)


def run_hook(hooks: dict[str, str], name: str, *arguments: ModuleType) -> None:
    if name not in hooks:
        return
    from importlib import import_module

    from .checker import cannot_check

    file, function = hooks[name].split(".")
    try:
        getattr(import_module(f"{__name__}.{file}"), function)(*arguments)
    except Exception as error:
        cannot_check(f"the checker's hook does not fit this version of `{name}`: {error!r}")
