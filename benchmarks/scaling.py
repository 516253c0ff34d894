"""Time and extra memory of each family on the CPU, from ten times fewer pixels to ten times more."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import warpwright as ww

SIDES = (648, 2048, 6476)
CALLS: dict[str, Callable[[Any, Any], Any]] = {
    "max pool 3×3": lambda x, out: ww.pool(x, 3, stride=1, padding=1, out=out),
    "blur, 17 taps": lambda x, out: ww.blur(x, 2.0, out=out),
    "RGB to Lab": lambda x, out: ww.color(x, "rgb", "lab", out=out),
    "stats": lambda x, _: ww.stats(x),
    "regress, order 2, holes": lambda x, out: ww.regress(x, 320, order=2, out=out),
}


def peak_bytes() -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM"))


def measure(name: str, side: int) -> str:
    ww.set_num_threads(1)
    x = np.random.default_rng(0).random((side, side, 3) if "RGB" in name else (side, side), np.float32)
    if "holes" in name:
        x.reshape(-1)[::47] = np.nan
    out = np.ones_like(x)
    before, times = peak_bytes(), []
    for _ in range(3):
        begin = time.perf_counter()
        CALLS[name](x, out)
        times.append(time.perf_counter() - begin)
    return f"{min(times) / side**2 * 1e9:.2f} ns, {(peak_bytes() - before) / 1e6:.1f} MB"


def main() -> None:
    print(
        "| Operation | " + " | ".join(f"{side}²" for side in SIDES) + " |\n" + "|---" * (1 + len(SIDES)) + "|"
    )
    # A process for each figure, since the peak of memory never falls.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in CALLS:
            print(f"| {name} | " + " | ".join(pool.map(measure, [name] * len(SIDES), SIDES)) + " |")


if __name__ == "__main__":
    main()
