"""The CPU workloads, and how a call on the CPU is timed."""

import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import cykooz_resizer
import numpy as np
import scipy
import torch
from PIL import Image
from scipy import ndimage
from torch.nn import functional

import warpwright as ww
from case import MATRIX, Array, Call, Case, arbitrary_kernel, arbitrary_taps, disk

TURNS = 7
FRAME = (1080, 1920, 3)
FIELD = (1536, 3072)
# σ over the cutoff, for a regression of order 2.
SIGMA_PER_CUTOFF = 0.29159227


def use_threads(threads: int) -> None:
    for library in (cv2.setNumThreads, torch.set_num_threads, ww.set_num_threads):
        library(threads)


def describe() -> dict[str, str]:
    fields = dict(
        line.split("\t: ", 1) for line in Path("/proc/cpuinfo").read_text().splitlines() if "\t: " in line
    )
    level = "AVX-512" if "avx512bw" in fields.get("flags\t", "") else "AVX2"
    return {
        "hardware": f"{fields.get('model name', 'CPU')}, {level}, threads: {cv2.getNumThreads()}",
        "software": f"OpenCV {cv2.__version__}, PyTorch {torch.__version__}, SciPy {scipy.__version__}",
    }


def arrays(case: Case) -> list[tuple[Array, Array]]:
    random = np.random.default_rng(0)
    if case.dtype == "float32":
        x = random.random(case.shape, np.float32)
        x[random.random(case.shape) < case.holes] = np.nan
    else:
        x = random.integers(0, 65536 if case.dtype == "uint16" else 256, case.shape).astype(case.dtype)
    return [(x, np.ones(case.output_shape or (), case.output_dtype or case.dtype))]


def comparable(result: Any) -> Array:
    return np.array(np.asarray(result), np.float64)


def seconds(call: Callable[[], Any]) -> float:
    """The median of the calls in 30 ms, once other libraries stop spinning their threads."""
    if cv2.getNumThreads() > 1:
        time.sleep(0.03)
    times: list[float] = []
    while sum(times) < 0.03:
        begin = time.perf_counter()
        call()
        times.append(time.perf_counter() - begin)
    return statistics.median(times)


def copy_rate() -> float:
    threads = cv2.getNumThreads()
    x = np.random.default_rng(0).random((threads, (1 << 26) // threads), np.float32)
    out = np.ones_like(x)
    with ThreadPoolExecutor(threads) as pool:
        return 2 * x.nbytes / seconds(lambda: list(pool.map(np.copyto, out, x)))


def opencv_statistics(x: Array, _: Array) -> list[float]:
    mean, deviation = cv2.meanStdDev(x)
    return [mean[0, 0], deviation[0, 0], *cv2.minMaxLoc(x)[:2]]


def beside_opencv() -> Iterator[Case]:
    def case(name: str, shape: Any, result: Any, ours: Call, peer: Call, **rest: Any) -> Case:
        return Case(
            name,
            shape,
            "uint8" if shape == FRAME else "float32",
            result,
            ours,
            {"OpenCV": peer},
            0.95,
            **rest,
        )

    def convert(space: str, code: int, **rest: Any) -> Case:
        result = FRAME[:2] if space == "gray" else FRAME
        return case(
            f"{space}-frame",
            FRAME,
            result,
            lambda x, out: ww.color(x, "rgb", space, out=out),
            lambda x, out: cv2.cvtColor(x, code, out),
            **rest,
        )

    yield convert("gray", cv2.COLOR_RGB2GRAY, tolerance=1)
    # A hue just under a turn wraps to zero.
    yield convert("hsv", cv2.COLOR_RGB2HSV_FULL, tolerance=1, outliers=0.005)
    yield convert("lab", cv2.COLOR_RGB2Lab, tolerance=3)
    yield case(
        "matrix-frame",
        FRAME,
        FRAME,
        lambda x, out: ww.color_matrix(x, MATRIX, out=out),
        lambda x, out: cv2.transform(x, MATRIX, out),
        tolerance=1,
    )
    yield case(
        "blur5-frame",
        FRAME,
        FRAME,
        lambda x, out: ww.blur(x, 1.0, 2, out=out),
        lambda x, out: cv2.GaussianBlur(x, (5, 5), 1.0, out, borderType=cv2.BORDER_REPLICATE),
        tolerance=2,
    )
    rows, columns = arbitrary_taps(17, 1), arbitrary_taps(17, 2)
    flipped = rows[::-1].copy(), columns[::-1].copy()
    yield case(
        "sep17-small",
        FIELD,
        FIELD,
        lambda x, out: ww.convolve(x, rows, columns, out=out),
        lambda x, out: cv2.sepFilter2D(x, -1, *flipped, out, borderType=cv2.BORDER_REPLICATE),
        tolerance=1e-5,
    )
    kernel = arbitrary_kernel(7)
    yield case(
        "filter7x7",
        FIELD,
        FIELD,
        lambda x, out: ww.convolve(x, kernel=kernel, correlate=True, out=out),
        lambda x, out: cv2.filter2D(x, -1, kernel, out, borderType=cv2.BORDER_REPLICATE),
        tolerance=1e-5,
    )
    yield case(
        "blur-sigma50",
        FIELD,
        FIELD,
        lambda x, out: ww.blur(x, 50, method="fast", out=out),
        lambda x, out: cv2.GaussianBlur(x, (401, 401), 50, out, borderType=cv2.BORDER_REPLICATE),
        tolerance=5e-4,
    )
    yield case("sum", FIELD, None, lambda x, _: ww.sum(x), lambda x, _: cv2.sumElems(x)[0], tolerance=3)
    yield case("stats", FIELD, None, lambda x, _: ww.stats(x), opencv_statistics, tolerance=1e-6)


def camera_frames() -> Iterator[Case]:
    def case(name: str, source: str, shape: tuple[int, ...], code: int, target: float, **rest: Any) -> Case:
        def ours(x: Array, out: Array) -> Array:
            return ww.color(x, source, "rgb", out=out)

        peers: dict[str, Call] = {"OpenCV": lambda x, out: cv2.cvtColor(x, code, out)}
        return Case(name, shape, "uint8", FRAME, ours, peers, target, **rest)

    height, width, _ = FRAME
    yield case("bayer", "bayer_rggb", (height, width), cv2.COLOR_BayerRGGB2RGB, 0.95)
    # OpenCV takes Y under 16 as 16, and a sixteenth of noise lies there.
    near = {"tolerance": 1, "outliers": 1 / 16}
    yield case("nv12", "nv12", (height * 3 // 2, width), cv2.COLOR_YUV2RGB_NV12, 1, **near)
    yield case("i420", "i420", (height * 3 // 2, width), cv2.COLOR_YUV2RGB_I420, 1, **near)
    yield case("yuyv", "yuyv", (height, width, 2), cv2.COLOR_YUV2RGB_YUYV, 1, **near)


def pooling(name: str, shape: tuple[int, int, int, int], dtype: str, window: int, padding: int) -> Case:
    def with_torch(x: Array, _: Array) -> Array:
        return functional.max_pool2d(torch.from_numpy(x).permute(0, 3, 1, 2), window, 2, padding).permute(
            0, 2, 3, 1
        )

    def ours(x: Array, out: Array) -> Array:
        return ww.pool(x, window, stride=2, padding=padding, out=out)

    return Case(
        name,
        shape,
        dtype,
        (shape[0], shape[1] // 2, shape[2] // 2, shape[3]),
        ours,
        {"PyTorch": with_torch},
        2,
    )


def neighbourhoods() -> Iterator[Case]:
    def median(side: int, dtype: str) -> Case:
        peers: dict[str, Call] = {"OpenCV": lambda x, out: cv2.medianBlur(x, side, out)}
        return Case(
            f"median{side}", FIELD, dtype, FIELD, lambda x, out: ww.median(x, side, out=out), peers, 0.95
        )

    def morph(name: str, ours: Call, code: int, footprint: Array) -> Case:
        peers: dict[str, Call] = {"OpenCV": lambda x, out: cv2.morphologyEx(x, code, footprint, out)}
        return Case(name, FIELD, "uint16", FIELD, ours, peers, 0.95)

    def beside_scipy(name: str, shape: Any, ours: Call, peer: Call, target: float, **rest: Any) -> Case:
        return Case(name, shape, "uint16", shape, ours, {"SciPy": peer}, target, **rest)

    yield median(3, "uint16")
    yield median(5, "uint16")
    yield median(31, "uint8")
    square = np.ones((51, 51), np.uint8)
    yield morph("dilate51", lambda x, out: ww.dilate(x, 51, out=out), cv2.MORPH_DILATE, square)
    yield morph("tophat-disk51", lambda x, out: ww.tophat(x, 51, "disk", out), cv2.MORPH_TOPHAT, disk(51))
    yield beside_scipy(
        "median15",
        (512, 512),
        lambda x, out: ww.median(x, 15, out=out),
        lambda x, out: ndimage.median_filter(x, 15, output=out, mode="nearest"),
        50,
    )
    yield beside_scipy(
        "median3d",
        (16, 256, 256),
        lambda x, out: ww.median(x, 3, out=out, layout="zyx"),
        lambda x, out: ndimage.median_filter(x, 3, output=out, mode="nearest"),
        50,
    )
    # SciPy truncates after each pass.
    yield beside_scipy(
        "blur3d",
        (32, 512, 512),
        lambda x, out: ww.blur(x, 2, out=out, layout="zyx"),
        lambda x, out: ndimage.gaussian_filter(x, 2, output=out, mode="nearest"),
        10,
        tolerance=4,
    )


def resizing() -> Iterator[Case]:
    large, size = (4320, 7680, 3), FRAME[1::-1]

    def case(name: str, method: ww._types.ResizeMethod, peers: dict[str, Call], target: float | None) -> Case:
        return Case(
            name,
            large,
            "uint8",
            FRAME,
            lambda x, out: ww.resize(x, FRAME[:2], method, out),
            peers,
            target,
            tolerance=1,
        )

    def in_own_type(convert: Callable[[Array], Any], resize: Callable[[Any], Any]) -> Call:
        """A peer that has a type of its own for images. Converting its input is not timed."""
        converted: dict[int, Any] = {}

        def call(x: Array, _: Array) -> Any:
            if id(x) not in converted:
                converted[id(x)] = convert(x)
            return resize(converted[id(x)])

        return call

    def to_cykooz(x: Array) -> Any:
        return cykooz_resizer.ImageData(x.shape[1], x.shape[0], cykooz_resizer.PixelType.U8x3, x.tobytes())

    resizer, result = cykooz_resizer.Resizer(), to_cykooz(np.zeros(FRAME, np.uint8))
    algorithm = cykooz_resizer.ResizeAlg.convolution(cykooz_resizer.FilterType.catmull_rom)
    options = cykooz_resizer.ResizeOptions(
        algorithm, thread_pool=cykooz_resizer.ResizerThreadPool(cv2.getNumThreads())
    )

    def with_cykooz(image: Any) -> Array:
        resizer.resize(image, result, options)
        return np.frombuffer(result.get_buffer(), np.uint8)

    def opencv(x: Array, out: Array) -> Array:
        return cv2.resize(x, size, out, interpolation=cv2.INTER_AREA)

    pillow = in_own_type(Image.fromarray, lambda image: image.resize(size, Image.Resampling.BICUBIC))
    yield case("resize-area", "area", {"OpenCV": opencv}, 0.95)
    yield case("resize-cubic", "cubic", {"Pillow": pillow}, 4)
    yield case("resize-cubic-cykooz", "cubic", {"cykooz.resizer": in_own_type(to_cykooz, with_cykooz)}, None)


def cases() -> Iterator[Case]:
    yield from beside_opencv()
    yield from camera_frames()
    yield pooling("pool-small", (1, 768, 768, 4), "int32", 2, 0)
    yield pooling("pool-image", (1, 2048, 2048, 4), "float32", 2, 0)
    yield pooling("pool-resnet", (8, 112, 112, 64), "float32", 3, 1)
    yield from neighbourhoods()
    yield from resizing()
    # A plain Gaussian is a yardstick for the time only: it has no fit and no holes.
    peers: dict[str, Call] = {
        "SciPy": lambda z, out: ndimage.gaussian_filter(z, 320 * SIGMA_PER_CUTOFF, output=out)
    }
    shape = (2048, 2048)
    yield Case(
        "regress2-holes-2048",
        shape,
        "float32",
        shape,
        lambda z, out: ww.regress(z, 320, order=2, out=out),
        peers,
        10,
        tolerance=np.inf,
        holes=0.02,
    )
