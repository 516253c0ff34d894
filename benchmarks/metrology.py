"""Roughness beside surfalize: the time from a file to all areal parameters, and how far the figures differ.

Without arguments it times a 2048² surface with 2% holes. With height-map files, it compares their figures.
"""

import argparse
import functools
import json
import os
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import surfalize
from scipy import ndimage

SIZE, STEP_UM, CUTOFF_UM, RUNS = 2048, 0.5, 250.0, 3
# From surfalize's micrometres and percentages to metres and fractions.
FACTORS = dict.fromkeys(["Sa", "Sq", "Sz", "Sp", "Sv", "Sal", "Sk", "Spk", "Svk", "Sdc"], 1e-6)
FACTORS |= dict.fromkeys(["Vmp", "Vmc", "Vvc", "Vvv"], 1e-6)
FACTORS |= dict.fromkeys(["Sdr", "Smrk1", "Smrk2"], 0.01)
FACTORS |= dict.fromkeys(["Ssk", "Sku", "Sdq", "Str", "Std"], 1.0)
PROFILE_FACTORS = dict.fromkeys(["Ra", "Rq", "Rz", "Rt", "Rp", "Rv", "Rk", "Rpk", "Rvk"], 1e-6)
PROFILE_FACTORS |= dict.fromkeys(["Rsk", "Rku", "Rdq"], 1.0)

Figures = dict[str, float]


def ours(command: str, path: Path, *flags: str) -> Figures:
    line = [command, "roughness", str(path), "--device", "cpu", "--parameters", "all", "--json", *flags]
    return json.loads(subprocess.run(line, capture_output=True, check=True).stdout)


def theirs(item: surfalize.Surface | surfalize.Profile, factors: Figures) -> Figures:
    return {name: float(getattr(item, name)()) * factor for name, factor in factors.items()}


def timed(jobs: list[Callable[[], Figures]]) -> list[float]:
    """Each job's median time. They take turns, so that a change in the machine's load meets them all."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(RUNS):
        for job, own in zip(jobs, times, strict=True):
            begin = time.perf_counter()
            job()
            own.append(time.perf_counter() - begin)
    return [statistics.median(own) for own in times]


def time_both(command: str, folder: Path) -> None:
    random, path = np.random.default_rng(0), folder / "surface.sur"

    def whole_job() -> Figures:
        # surfalize computes nothing over holes, and this is its default way to fill them.
        surface = surfalize.Surface.load(path).level().fill_nonmeasured()
        return theirs(surface.filter("highpass", CUTOFF_UM), FACTORS)

    noise = random.normal(size=(SIZE, SIZE))
    # Along a lay the autocorrelation never falls, so every lag is needed.
    lay = 0.3 * np.sin(np.arange(SIZE) / 7)
    print(f"{len(os.sched_getaffinity(0))} cores, surfalize {surfalize.__version__}")
    for name, heights in [("ground", ndimage.gaussian_filter(noise, (9, 3))), ("turned", lay + 0.02 * noise)]:
        heights[random.random(heights.shape) < 0.02] = np.nan
        surfalize.Surface(heights, STEP_UM, STEP_UM).save(path)
        flags = ["--form", "1", "--l-filter", f"{CUTOFF_UM}um"]
        own, peer = timed([functools.partial(ours, command, path, *flags), whole_job])
        print(f"{name}: {own:.2f} s, surfalize {peer:.1f} s, {peer / own:.1f} times as fast")


def compare(command: str, file: Path, folder: Path) -> None:
    """Both get the same heights: levelled, and with their holes filled."""
    path = folder / "levelled.npy"
    read = ours(command, file, "--form", "1", "--surface", str(path))
    surface = surfalize.Surface(np.load(path) * 1e6, read["dx"] * 1e6, read["dy"] * 1e6).fill_nonmeasured()
    profile = surfalize.Profile(surface.data[surface.size.y // 2], surface.step_x)
    flags = ["--z-unit", "um", "--spacing", f"{read['dx']}m,{read['dy']}m"]
    differences = []
    for item, factors in [(surface, FACTORS), (profile, PROFILE_FACTORS)]:
        np.save(path, item.data)
        found = ours(command, path, *flags)
        for name, expected in theirs(item, factors).items():
            own = np.nan if found[name.lower()] is None else found[name.lower()]
            if not np.isclose(own, expected, rtol=0.01, atol=0, equal_nan=True):
                differences.append(f"{name} {own:.4g} for {expected:.4g}")
    print(f"{file.name}: {', '.join(differences) or 'all within 1%'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--command", default="warpwright", help="the program to run")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for file in arguments.files:
            compare(arguments.command, file, Path(folder))
        if not arguments.files:
            time_both(arguments.command, Path(folder))


if __name__ == "__main__":
    main()
