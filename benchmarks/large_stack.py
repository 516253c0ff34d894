"""Runs the microscopy guide's pipeline on a stack of 3.2 GB, and prints the peak memory."""

import itertools
import math
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile

import warpwright as ww

SHAPE = (3, 1024, 2, 512, 512)
STEPS = ["median --size 3", "blur --sigma 0.5um", "morph --op tophat --shape disk --size 0x3x3um", "project"]


def write_input(path: Path, plane: np.ndarray) -> None:
    planes = itertools.repeat(plane, math.prod(SHAPE[:3]))
    scale = {"axes": "TZCYX", "spacing": 0.5, "unit": "um"}
    tifffile.imwrite(path, planes, shape=SHAPE, dtype="u2", imagej=True, resolution=(4, 4), metadata=scale)


def main() -> None:
    plane = np.random.default_rng(0).integers(0, 4096, SHAPE[3:], np.uint16)
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.tif"), Path(folder, "out.tif")
        write_input(source, plane)
        command = [
            sys.executable,
            "-m",
            "warpwright",
            "pipeline",
            str(source),
            str(target),
            "--layout",
            "zyx",
        ]
        subprocess.run([*command, *STEPS, *sys.argv[1:]], check=True)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
        # All slices are equal, so one of them says what the result is. The passes round in another order.
        expected = ww.tophat(ww.blur(ww.median(plane, 3), 2), 13, "disk")
        if np.abs(tifffile.imread(target).astype(int) - expected).max() > 1:
            sys.exit("the result is wrong")
    print(f"{2 * math.prod(SHAPE) / 1e9:.1f} GB, with a peak of {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
