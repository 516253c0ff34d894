"""NVIDIA's NPP on PyTorch tensors, on the default stream. A batch goes as one tall image."""

import ctypes
import functools
import os
from collections.abc import Sequence
from ctypes import c_float, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

import torch

REPLICATE = 2
MASK_5_BY_5 = 201
SUPERSAMPLING = 8
BAYER_RGGB = 1


class Pair(ctypes.Structure):
    """NppiSize or NppiPoint."""

    _fields_ = (("x", c_int), ("y", c_int))


class Rectangle(ctypes.Structure):
    """NppiRect."""

    _fields_ = (("origin", Pair), ("size", Pair))


class Context(ctypes.Structure):
    """NppStreamContext."""

    _fields_ = (
        ("stream", c_void_p),
        ("device", c_int),
        ("multiprocessors", c_int),
        ("threads_per_multiprocessor", c_int),
        ("threads_per_block", c_int),
        ("shared_bytes_per_block", c_size_t),
        ("major", c_int),
        ("minor", c_int),
        ("stream_flags", c_uint),
        ("reserved", c_int),
    )


@functools.cache
def context() -> Context:
    card = torch.cuda.get_device_properties(0)
    threads = card.max_threads_per_multi_processor
    return Context(None, 0, card.multi_processor_count, threads, 1024, 48 << 10, card.major, card.minor, 0, 0)


@functools.cache
def library(part: str) -> ctypes.CDLL:
    return ctypes.CDLL(str(Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "lib64", f"libnpp{part}.so")))


def call(part: str, name: str, *arguments: Any) -> None:
    plain = [c_void_p(a.data_ptr()) if isinstance(a, torch.Tensor) else a for a in arguments]
    status = getattr(library(part), f"nppi{name}_Ctx")(*plain, context())
    if status < 0:
        raise RuntimeError(f"nppi{name} failed with status {status}")


def geometry(image: torch.Tensor, channels: int) -> tuple[int, Pair]:
    """The bytes in a row, and the size."""
    width = image.shape[-2 if channels > 1 else -1]
    return width * channels * image.element_size(), Pair(width, image.numel() // (width * channels))


def color(name: str, rgb: torch.Tensor, out: torch.Tensor, *extra: Any) -> torch.Tensor:
    step, size = geometry(rgb, 3)
    call("icc", name, rgb, step, out, out.numel() // size.y, size, *extra)
    return out


def twist(rgb: torch.Tensor, out: torch.Tensor, matrix: Sequence[float]) -> torch.Tensor:
    return color("ColorTwist32f_8u_C3R", rgb, out, (c_float * 12)(*matrix))


def demosaic(mosaic: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
    step, size = geometry(mosaic, 1)
    whole = Rectangle(Pair(0, 0), size)
    call("icc", "CFAToRGB_8u_C1C3R", mosaic, step, size, whole, out, 3 * step, BAYER_RGGB, 0)
    return out


def to_float(gray: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
    step, size = geometry(gray, 1)
    call("idei", "Convert_8u32f_C1R", gray, step, out, 4 * step, size)
    return out


def separable(x: torch.Tensor, out: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    step, size = geometry(x, 1)
    between = torch.empty_like(x)
    for name, source, target, taps in (("Row", x, between, rows), ("Column", between, out, columns)):
        border = (size, Pair(0, 0), target, step, size, taps, len(taps), len(taps) // 2, REPLICATE)
        call("if", f"Filter{name}Border_32f_C1R", source, step, *border)
    return out


def general(x: torch.Tensor, out: torch.Tensor, kernel: torch.Tensor) -> torch.Tensor:
    step, size = geometry(x, 1)
    height, width = kernel.shape
    window = (kernel, Pair(width, height), Pair(width // 2, height // 2), REPLICATE)
    call("if", "FilterBorder_32f_C1R", x, step, size, Pair(0, 0), out, step, size, *window)
    return out


def gauss5(rgb: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
    step, size = geometry(rgb, 3)
    call(
        "if", "FilterGaussBorder_8u_C3R", rgb, step, size, Pair(0, 0), out, step, size, MASK_5_BY_5, REPLICATE
    )
    return out


def median(x: torch.Tensor, out: torch.Tensor, side: int) -> torch.Tensor:
    """Only where the whole window lies in the image."""
    step, size = geometry(x, 1)
    inner, reach = Pair(size.x - side + 1, size.y - side + 1), side // 2
    kind, mask, needed = f"{8 * x.element_size()}u_C1R", Pair(side, side), c_uint()
    call("if", f"FilterMedianGetBufferSize_{kind}", inner, mask, ctypes.byref(needed))
    scratch = torch.empty(max(needed.value, 1), dtype=torch.uint8, device="cuda")
    images = (x[reach:, reach:], step, out[reach:, reach:], step)
    call("if", f"FilterMedian_{kind}", *images, inner, mask, Pair(reach, reach), scratch)
    return out


def shrink(rgb: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
    def whole(image: torch.Tensor) -> tuple[Any, ...]:
        step, size = geometry(image, 3)
        return image, step, size, Rectangle(Pair(0, 0), size)

    call("ig", "Resize_8u_C3R", *whole(rgb), *whole(out), SUPERSAMPLING)
    return out


def reduction(
    name: str, sizing: str, x: torch.Tensor, results: torch.Tensor, scratch_first: bool
) -> torch.Tensor:
    step, size = geometry(x, 1)
    needed = c_size_t()
    call("ist", f"{sizing}GetBufferHostSize_32f_C1R", size, ctypes.byref(needed))
    scratch = torch.empty(needed.value, dtype=torch.uint8, device="cuda")
    tail = (scratch, *results) if scratch_first else (*results, scratch)
    call("ist", f"{name}_32f_C1R", x, step, size, *tail)
    return results


def total(x: torch.Tensor) -> torch.Tensor:
    return reduction("Sum", "Sum", x, x.new_empty(1, dtype=torch.float64), scratch_first=True)[0]


def statistics(x: torch.Tensor) -> list[torch.Tensor]:
    moments = reduction(
        "Mean_StdDev", "MeanStdDev", x, x.new_empty(2, dtype=torch.float64), scratch_first=True
    )
    return [*moments, *reduction("MinMax", "MinMax", x, x.new_empty(2), scratch_first=False)]
