"""Blurs an 8 GB .npy with the command, and prints the peak memory. It needs 16 GB of disk."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import warpwright as ww

HEIGHT, WIDTH, BAND = 50_000, 40_000, 100


def write_input(path: Path, band: np.ndarray) -> None:
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (HEIGHT, WIDTH)}
        np.lib.format.write_array_header_1_0(file, header)
        for _ in range(HEIGHT // BAND):
            file.write(band.data)


def main() -> None:
    band = np.random.default_rng(0).random((BAND, WIDTH), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.npy"), Path(folder, "out.npy")
        write_input(source, band)
        begin = time.perf_counter()
        command = [sys.executable, "-m", "warpwright", "blur", str(source), str(target), "--sigma", "2"]
        subprocess.run([*command, *sys.argv[1:]], check=True)
        seconds = time.perf_counter() - begin
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
        if not np.array_equal(np.load(target, "r")[-BAND:], ww.blur(np.vstack([band, band]), 2)[BAND:]):
            sys.exit("the last rows are wrong")
    print(f"{HEIGHT * WIDTH * 4 / 1e9:.0f} GB in {seconds:.0f} s, with a peak of {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
