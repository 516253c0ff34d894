"""Window sizes, types and batch shapes beside the GPU's workloads, each against its fastest peer."""

import functools
from collections.abc import Iterator

import cupy as cp
import numpy as np
import torch
from cupyx.scipy import ndimage
from torch.nn import functional

import npp
import warpwright as ww
from case import Array, Call, Case, arbitrary_kernel, disk
from gpu_cases import separable, with_cupy

TURNS = 1
IMAGE = (4096, 4096)


def beside_cupy(name: str, dtype: str, ours: Call, peer: Call, tolerance: float = 0) -> Case:
    return Case(name, IMAGE, dtype, IMAGE, ours, {"CuPy": with_cupy(peer)}, tolerance=tolerance)


def box(side: int) -> Case:
    return beside_cupy(
        f"box{side}",
        "float32",
        lambda x, out: ww.box(x, side, out=out),
        lambda x, out: ndimage.uniform_filter(x, side, out, "nearest"),
        1e-4,
    )


def dilate(side: int, shape: ww._types.MorphShape) -> Case:
    footprint = cp.asarray(disk(side) if shape == "disk" else np.ones((side, side)))
    window = {"footprint": footprint} if shape == "disk" else {"size": side}
    return beside_cupy(
        f"dilate-{shape}{side}",
        "uint8",
        lambda x, out: ww.dilate(x, side, shape, out),
        lambda x, out: ndimage.grey_dilation(x, output=out, mode="nearest", **window),
    )


def general(side: int) -> Case:
    kernel = arbitrary_kernel(side)
    on_device = torch.as_tensor(kernel, device="cuda")
    peers: dict[str, Call] = {"NPP": lambda x, out: npp.general(x, out, on_device)}

    def ours(x: Array, out: Array) -> Array:
        return ww.convolve(x, kernel=kernel, out=out)

    return Case(f"filter{side}", IMAGE, "float32", IMAGE, ours, peers, tolerance=1e-4)


def median(side: int) -> Case:
    peers: dict[str, Call] = {"NPP": functools.partial(npp.median, side=side)}
    return Case(f"median{side}", IMAGE, "uint8", IMAGE, lambda x, out: ww.median(x, side, out=out), peers)


def pool(shape: tuple[int, int, int, int], window: int, op: ww._types.PoolOp) -> Case:
    function = functional.max_pool2d if op == "max" else functional.avg_pool2d
    peers: dict[str, Call] = {"PyTorch": lambda x, _: function(x, window)}
    if (window, op) == (shape[-1], "mean"):
        peers = {"PyTorch": lambda x, _: x.mean((2, 3))}
    return Case(
        f"pool-{op}{window}-{'x'.join(map(str, shape))}",
        shape,
        "float32",
        (*shape[:2], shape[2] // window, shape[3] // window),
        lambda x, out: ww.pool(x, window, op, layout="chw", out=out),
        peers,
        tolerance=1e-4,
    )


def resize(shape: tuple[int, int, int, int], side: int) -> Case:
    def with_torch(x: Array, _: Array) -> Array:
        return functional.interpolate(x, side, mode="bilinear", antialias=side < shape[-1])

    return Case(
        f"resize-{shape[-1]}-to-{side}",
        shape,
        "float32",
        (*shape[:2], side, side),
        lambda x, out: ww.resize(x, side, "linear", out, layout="chw"),
        {"PyTorch": with_torch},
        tolerance=1e-3,
    )


def project(shape: tuple[int, int, int], op: ww._types.ProjectOp) -> Case:
    function = torch.amax if op == "max" else torch.mean
    peers: dict[str, Call] = {"PyTorch": lambda x, _: function(x, 0)}
    name = f"project-{op}-{'x'.join(map(str, shape))}"
    return Case(name, shape, "float32", shape[1:], lambda x, _: ww.project(x, op), peers, tolerance=1e-5)


def cases() -> Iterator[Case]:
    yield from (separable(f"sep{count}", IMAGE, count) for count in (3, 33, 129))
    yield from map(box, (9, 33, 257, 1001))
    yield from map(general, (3, 15, 31))
    yield from map(median, (3, 7))
    yield from (dilate(side, "box") for side in (3, 15, 201))
    yield from (dilate(side, "disk") for side in (5, 21))
    yield pool((16384, 3, 32, 32), 2, "max")
    yield pool((256, 2048, 7, 7), 7, "mean")
    yield pool((4, 3, 2048, 2048), 16, "max")
    yield pool((4, 3, 2048, 2048), 2048, "mean")
    yield from (resize(*sizes) for sizes in [((4096, 3, 32, 32), 64), ((64, 3, 512, 512), 224)])
    for shape in [(4, 4096, 4096), (1024, 256, 256), (4096, 128, 128), (100_000, 16, 16)]:
        yield from (project(shape, op) for op in ("max", "mean"))
