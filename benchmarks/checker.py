"""The speed and memory of `warpwright check`, beside an older build of the command.

python benchmarks/checker.py NEW_COMMAND OLD_COMMAND NVCC [WORD]

It prints a Markdown table. With WORD, only the groups of rows whose function has it in its name are run.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
SMALL_PROGRAM = HERE.parent / "crates/warpwright-check/tests/cases/clean_vertical_difference.cu"
KERNELS = {"convolve": 1024, "multiply": 384, "reduce": 1 << 22, "histogram": 1 << 23}
CORES = sorted(os.sched_getaffinity(0))
RUNS = 3
MIB = 1 << 20


class Run(NamedTuple):
    status: int
    # Of the CUDA work alone, as the program timed it. NaN if it was stopped.
    seconds: float
    peak_bytes: int


class Row(NamedTuple):
    measure: str
    new: str
    old: str


@dataclass
class Checker:
    command: str
    cache: Path

    def start(self, arguments: list[str], cores: int) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            [self.command, "check", *arguments],
            env={**os.environ, "WARPWRIGHT_CACHE_DIR": str(self.cache)},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            preexec_fn=lambda: os.sched_setaffinity(0, CORES[:cores]),
        )

    def run(self, workload: str, size: int, cores: int = 1) -> Run:
        process = self.start([str(HERE / "checker.cu"), "--", workload, str(size)], cores)
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        return Run(os.waitstatus_to_exitcode(status), float(printed or "nan"), usage.ru_maxrss << 10)

    def best(self, workload: str, size: int, cores: int = 1) -> float:
        first = self.run(workload, size, cores).seconds
        more = RUNS - 1 if first < 10 else 0
        return min([first] + [self.run(workload, size, cores).seconds for _ in range(more)])


def ratio(many: float, one: float) -> str:
    return f"{many / one:.1f}× ({many:.3g} s against {one:.3g} s)" if many >= 0 else "not finished"


def kernels(new: Checker, old: Checker) -> Iterator[Row]:
    times = {name: (new.best(name, size), old.best(name, size)) for name, size in KERNELS.items()}
    for name, (now, before) in times.items():
        yield Row(f"One core: {name}", f"{now:.2f} s", f"{before:.2f} s")
    speed = statistics.geometric_mean(before / now for now, before in times.values())
    yield Row("One core: speed, in the geometric mean", f"{speed:.2f}×", "1×")


def cores(new: Checker, _: Checker) -> Iterator[Row]:
    alone = {name: new.best(name, size) for name, size in KERNELS.items()}
    for count in sorted({2, len(CORES)} - {1}):
        gains = {name: alone[name] / new.best(name, size, count) for name, size in KERNELS.items()}
        each = ", ".join(f"{name} {gain:.1f}" for name, gain in gains.items())
        mean = statistics.geometric_mean(gains.values())
        yield Row(f"{count} cores against one", f"{mean:.2f}× ({each})", "It uses one")


def memory(*checkers: Checker) -> Iterator[Row]:
    """From the growth of the peak between two sizes, both of which outweigh the compiler."""
    small, large = 128 * MIB, 256 * MIB
    for pixel in ("u8", "f32"):
        peaks = [[checker.run(pixel, size, 2).peak_bytes for size in (small, large)] for checker in checkers]
        shares = [(high - low) / (2 * (large - small)) - 1 for low, high in peaks]
        yield Row(f"Bytes of shadow for each byte, {pixel}", *(f"{share:.2f}" for share in shares))


def repeats(*checkers: Checker) -> Iterator[Row]:
    cells = [ratio(each.best("repeat", 300), each.best("repeat", 1)) for each in checkers]
    yield Row("300 identical launches against one", *cells)


def streams(*checkers: Checker) -> Iterator[Row]:
    cells = [ratio(each.best("streams", 1000), each.best("streams", 100)) for each in checkers]
    yield Row("1,000 streams and 2,000 buffers against a tenth", *cells)
    cells = [ratio(each.best("slices", 4000), each.best("slices", 400)) for each in checkers]
    yield Row("4,000 streams on parts of two buffers against a tenth", *cells)


def real_sizes(*checkers: Checker) -> Iterator[Row]:
    for measure, workload, size in [
        ("1080p pipeline", "pipeline", 1080),
        ("1024³ product", "multiply", 1024),
    ]:
        runs = [checker.run(workload, size, 2) for checker in checkers]
        cells = [f"{run.seconds:.1f} s" if run.status == 0 else f"status {run.status}" for run in runs]
        yield Row(f"{measure}, on two cores", *cells)


def builds(*checkers: Checker) -> Iterator[Row]:
    nvcc = Path(shutil.which(sys.argv[3]) or sys.argv[3])
    source = checkers[0].cache / SMALL_PROGRAM.name
    shutil.copy(SMALL_PROGRAM, source)

    def seconds(start: Callable[[], "subprocess.Popen[str]"], edits: bool) -> float:
        times = []
        for _ in range(RUNS):
            if edits:
                source.write_text(source.read_text() + "// edited\n")
            begin = time.perf_counter()
            process = start()
            process.communicate()
            assert process.returncode == 0
            times.append(time.perf_counter() - begin)
        return min(times)

    build: list[str | Path] = [nvcc, source, "-o", source.with_suffix(""), "-L", nvcc.parents[1] / "lib"]
    plain = seconds(lambda: subprocess.Popen(build, text=True), edits=False)
    for measure, edits in [("after an edit", True), ("of an unchanged program", False)]:
        times = [seconds(partial(checker.start, [str(source)], 2), edits) for checker in checkers]
        yield Row(f"A check {measure}, against a plain build", *(ratio(each, plain) for each in times))


def main() -> None:
    print("| Measure | Now | Before |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as cache:
        new, old = (Checker(command, Path(cache)) for command in sys.argv[1:3])
        for group in (kernels, cores, memory, repeats, streams, real_sizes, builds):
            if "".join(sys.argv[4:]) in group.__name__:
                for row in group(new, old):
                    print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
