"""Window sizes, types and shapes beside the CPU's workloads, each against OpenCV or PyTorch."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

import warpwright as ww
from case import Array, Call, Case, arbitrary_kernel, disk
from cpu_cases import FRAME, opencv_statistics, pooling

TURNS = 7
GRAY = FRAME[:2]
IMAGES = {"u8": (GRAY, "uint8"), "rgb8": (FRAME, "uint8"), "u16": (GRAY, "uint16"), "f32": (GRAY, "float32")}
REPLICATE = {"borderType": cv2.BORDER_REPLICATE}


def case(name: str, kind: str, ours: Call, peer: Call, **rest: Any) -> Case:
    shape, dtype = IMAGES[kind]
    result = rest.pop("result", shape)
    return Case(f"{name}-{kind}", shape, dtype, result, ours, {"OpenCV": peer}, **rest)


def rounding(kind: str) -> float:
    """OpenCV filters integers in fixed point."""
    return {"f32": 1e-4, "u16": 16}.get(kind, 2)


def blur(side: int, kind: str) -> Case:
    sigma = side / 6
    return case(
        f"blur{side}",
        kind,
        lambda x, out: ww.blur(x, sigma, side // 2, out=out),
        lambda x, out: cv2.GaussianBlur(x, (side, side), sigma, out, **REPLICATE),
        tolerance=rounding(kind),
    )


def box(side: int, kind: str) -> Case:
    return case(
        f"box{side}",
        kind,
        lambda x, out: ww.box(x, side, out=out),
        lambda x, out: cv2.blur(x, (side, side), out, **REPLICATE),
        tolerance=rounding(kind),
    )


def general(side: int, kind: str) -> Case:
    kernel = arbitrary_kernel(side)
    return case(
        f"filter{side}",
        kind,
        lambda x, out: ww.convolve(x, kernel=kernel, correlate=True, out=out),
        lambda x, out: cv2.filter2D(x, -1, kernel, out, **REPLICATE),
        tolerance=rounding(kind),
    )


def median(side: int, kind: str) -> Case:
    return case(
        f"median{side}",
        kind,
        lambda x, out: ww.median(x, side, out=out),
        lambda x, out: cv2.medianBlur(x, side, out),
    )


def dilate(side: int, shape: ww._types.MorphShape, kind: str) -> Case:
    footprint = disk(side) if shape == "disk" else np.ones((side, side), np.uint8)
    return case(
        f"dilate-{shape}{side}",
        kind,
        lambda x, out: ww.dilate(x, side, shape, out),
        lambda x, out: cv2.dilate(x, footprint, out),
    )


def resize(scale: float, method: ww._types.ResizeMethod, code: int, kind: str) -> Case:
    height, width, *channels = IMAGES[kind][0]
    size = (round(height * scale), round(width * scale))
    return case(
        f"resize-{method}-{scale}",
        kind,
        lambda x, out: ww.resize(x, size, method, out),
        lambda x, out: cv2.resize(x, size[::-1], out, interpolation=code),
        result=(*size, *channels),
        # OpenCV's cubic is another curve than Pillow's.
        tolerance=np.inf if method == "cubic" else rounding(kind),
    )


def windows(kind: str) -> Iterator[Case]:
    yield from (blur(side, kind) for side in (3, 9, 33))
    yield from (box(side, kind) for side in (3, 9, 21, 33, 101, 401))
    yield from (general(side, kind) for side in (3, 9, 21))
    # OpenCV's larger medians take only bytes.
    yield from (median(side, kind) for side in ((3, 5, 9, 21) if kind.endswith("8") else (3, 5)))
    yield from (dilate(side, "box", kind) for side in (3, 9, 101))
    yield from (dilate(side, "disk", kind) for side in (5, 21))
    yield resize(0.5, "area", cv2.INTER_AREA, kind)
    yield resize(0.3, "area", cv2.INTER_AREA, kind)
    yield resize(2, "linear", cv2.INTER_LINEAR, kind)
    yield resize(2, "cubic", cv2.INTER_CUBIC, kind)
    yield resize(2, "nearest", cv2.INTER_NEAREST, kind)


def reductions(kind: str, side: int) -> Iterator[Case]:
    def reduction(name: str, ours: Call, peer: Call, tolerance: float) -> Case:
        shape, dtype = (side, side), IMAGES[kind][1]
        return Case(f"{name}-{side}-{kind}", shape, dtype, None, ours, {"OpenCV": peer}, tolerance=tolerance)

    def histogram(x: Array, _: Array) -> Array:
        return cv2.calcHist([x], [0], None, [256], [0, end])

    end = {"u8": 256, "u16": 65536, "f32": 1}[kind]
    yield reduction("sum", lambda x, _: ww.sum(x), lambda x, _: cv2.sumElems(x)[0], 3)
    yield reduction("stats", lambda x, _: ww.stats(x), opencv_statistics, 1e-3)
    yield reduction("histogram", lambda x, _: ww.histogram(x, 256, (0, end))[0], histogram, 0)


def float_colour(space: str, code: int, tolerance: float) -> Case:
    return Case(
        f"{space}-f32",
        FRAME,
        "float32",
        GRAY if space == "gray" else FRAME,
        lambda x, out: ww.color(x, "rgb", space, out=out),
        {"OpenCV": lambda x, out: cv2.cvtColor(x, code, out)},
        tolerance=tolerance,
    )


def cases() -> Iterator[Case]:
    for kind in IMAGES:
        yield from windows(kind)
    for kind in ("u8", "u16", "f32"):
        for side in (512, 2048, 8192):
            yield from reductions(kind, side)
    yield float_colour("gray", cv2.COLOR_RGB2GRAY, 1e-5)
    # OpenCV's hue is in degrees.
    yield float_colour("hsv", cv2.COLOR_RGB2HSV, np.inf)
    yield pooling("pool-1-map", (1, 112, 112, 64), "float32", 3, 1)
    yield pooling("pool-deep-maps", (8, 14, 14, 512), "float32", 2, 0)
    yield pooling("pool-thumbnails", (512, 32, 32, 3), "float32", 2, 0)
