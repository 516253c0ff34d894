"""JAX cannot be checked. Without a card it runs on the CPU and never calls CUDA, so the hook says so."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

from .checker import cannot_check, replace, wrap

REASON = (
    "JAX was not checked: its GPU code cannot run here. If it is meant for the CPU, set JAX_PLATFORMS=cpu"
)


def watch_backends(bridge: ModuleType) -> None:
    platforms = bridge.config.jax_platforms
    is_told = False

    def backends(original: Callable[[], Any]) -> Any:
        nonlocal is_told
        if not is_told and platforms.value != "cpu":
            is_told = True
            cannot_check(REASON)
        return original()

    wrap(bridge, "backends", backends)
    # The plugin for CUDA loads NVIDIA's profiling library, which crashes on the stand-in driver.
    replace(bridge, "discover_pjrt_plugins", lambda: None)
