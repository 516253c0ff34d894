"""Host time of a warm call from Python, with `out=` where the function takes it. The images are tiny."""

import importlib
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import warpwright as ww

# Few enough that the driver's queue of launches never fills, which would make the host wait for the GPU.
CALLS = 200
RUNS = 25


class Library(NamedTuple):
    name: str
    put: Callable[[np.ndarray], Any]
    synchronize: Callable[[], object]


def libraries() -> Iterator[Library]:
    yield Library("NumPy", np.array, lambda: None)
    try:
        torch, cupy = (importlib.import_module(name) for name in ("torch", "cupy"))
    except ImportError as error:
        print(f"skipped: the GPU columns need PyTorch and CuPy ({error})")
        return
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__, "and CuPy", cupy.__version__)
    yield Library("PyTorch", lambda x: torch.tensor(x, device="cuda"), torch.cuda.synchronize)
    yield Library("CuPy", cupy.array, cupy.cuda.runtime.deviceSynchronize)


def calls(library: Library) -> dict[str, Callable[[], object]]:
    rgb, new_rgb = (library.put(np.ones((4, 16, 3), np.uint8)) for _ in range(2))
    field, new_field = (library.put(np.ones((4, 16), np.float32)) for _ in range(2))
    gray, half = library.put(np.ones((4, 16), np.uint8)), library.put(np.ones((2, 8), np.float32))
    taps, matrix = np.full(17, 1 / 17), np.eye(3, 4)
    pipeline = ww.Pipeline().color("rgb", "gray").convert("f32").blur(2.0)
    return {
        "pool": lambda: ww.pool(field, 2, out=half),
        "color": lambda: ww.color(rgb, "rgb", "gray", out=gray),
        "color_matrix": lambda: ww.color_matrix(rgb, matrix, out=new_rgb),
        "blur": lambda: ww.blur(field, 1.0, out=new_field),
        "convolve, 17 + 17 taps": lambda: ww.convolve(field, taps, taps, out=new_field),
        "pipeline of gray, f32, blur": lambda: pipeline(rgb, out=new_field),
        "regress": lambda: ww.regress(field, 8, out=new_field),
        "sum (allocates its result)": lambda: ww.sum(field),
    }


def microseconds(library: Library, call: Callable[[], object]) -> float:
    times = []
    for _ in range(RUNS):
        library.synchronize()
        begin = time.perf_counter()
        for _ in range(CALLS):
            call()
        times.append((time.perf_counter() - begin) / CALLS * 1e6)
    return statistics.median(times)


def main() -> None:
    columns = {
        library.name: {name: microseconds(library, call) for name, call in calls(library).items()}
        for library in libraries()
    }
    print("| Call |", " | ".join(f"{name}, µs" for name in columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    for name in columns["NumPy"]:
        print(f"| {name} |", " | ".join(f"{column[name]:.1f}" for column in columns.values()), "|")


if __name__ == "__main__":
    main()
