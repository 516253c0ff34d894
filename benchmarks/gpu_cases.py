"""The GPU workloads, and how a call on the GPU is timed."""

import functools
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import cupy as cp
import numpy as np
import torch
from cupyx.scipy import fft, ndimage
from torch.nn import functional

import npp
import warpwright as ww
from case import MATRIX, MEAN, STD, Array, Call, Case, arbitrary_kernel, arbitrary_taps, disk

# Lets cuDNN pick its fastest convolution.
torch.backends.cudnn.benchmark = True

TURNS = 1
FRAME = (1080, 1920, 3)
BATCH = (32, *FRAME)
ALPHA = np.sqrt(np.log(2) / np.pi)
# The x and y exponents of the weights' moments. The first three serve the heights too.
MOMENTS = [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]


def describe() -> dict[str, str]:
    versions = f"CUDA {torch.version.cuda}, PyTorch {torch.__version__}, CuPy {cp.__version__}"
    return {"hardware": torch.cuda.get_device_name(), "software": versions}


def arrays(case: Case) -> list[tuple[Array, Array]]:
    """Enough inputs and outputs that no call finds its own in the L2 cache."""

    def one() -> tuple[Array, Array]:
        dtype = getattr(torch, case.dtype)
        if dtype.is_floating_point:
            x = torch.rand(case.shape, device="cuda")
            if case.holes:
                x[torch.rand_like(x) < case.holes] = torch.nan
        else:
            end = min(torch.iinfo(dtype).max + 1, 1 << 24)
            x = torch.randint(0, end, case.shape, dtype=torch.int32, device="cuda").to(dtype)
        return x, x.new_zeros(case.output_shape or (), dtype=getattr(torch, case.output_dtype or case.dtype))

    cache = torch.cuda.get_device_properties(0).L2_cache_size
    return [one() for _ in range(min(-(-4 * cache // case.least_bytes()), 256))]


def comparable(result: Any) -> Array:
    return torch.as_tensor(result, device="cuda").float()


def seconds(call: Callable[[], Any]) -> float:
    """Device time of a call: the median of five runs, each queued behind a spinning kernel."""
    call()
    torch.cuda.synchronize()
    begin = time.perf_counter()
    call()
    enqueuing = time.perf_counter() - begin
    torch.cuda.synchronize()
    calls = int(np.clip(0.005 / (time.perf_counter() - begin), 1, 50))
    times = []
    for _ in range(5):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        torch.cuda._sleep(int(2e9 * min(0.002 + 2 * calls * enqueuing, 0.05)))
        start.record()
        for _ in range(calls):
            call()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / 1e3 / calls)
    return statistics.median(times)


def copy_rate() -> float:
    x = torch.rand(1 << 28, device="cuda")
    out = torch.empty_like(x)
    return 2 * x.nbytes / seconds(lambda: out.copy_(x))


def with_cupy(call: Call) -> Call:
    return lambda x, out: call(cp.asarray(x), cp.asarray(out))


def pooling() -> Iterator[Case]:
    def windows(x: Array) -> Array:
        return x.reshape(x.shape[0] // 2, 2, x.shape[1] // 2, 2, -1)

    def amax(x: Array, _: Array) -> Array:
        return windows(x).amax((1, 3))

    def resnet(x: Array, _: Array) -> Array:
        return functional.max_pool2d(x.permute(0, 3, 1, 2), 3, 2, 1).permute(0, 2, 3, 1)

    def planar(x: Array, _: Array) -> Array:
        return functional.max_pool2d(x, 3, 2, 1)

    def halving(name: str, side: int, dtype: str, **target: Any) -> Case:
        peers = {
            "PyTorch": amax,
            "torch.compile": torch.compile(amax, dynamic=False),
            "CuPy": with_cupy(lambda x, out: windows(x).max((1, 3), out=out)),
        }
        half = (side // 2, side // 2, 4)
        return Case(
            name, (side, side, 4), dtype, half, lambda x, out: ww.pool(x, 2, out=out), peers, **target
        )

    yield halving("pool-small", 768, "int32", floor_target=0.75)
    yield halving("pool-image", 8192, "float32", peer_target=0.98)
    yield Case(
        "pool-resnet",
        (128, 112, 112, 64),
        "float32",
        (128, 56, 56, 64),
        lambda x, out: ww.pool(x, 3, stride=2, padding=1, out=out),
        {"PyTorch": resnet, "torch.compile": torch.compile(resnet, dynamic=False)},
        0.98,
    )
    yield Case(
        "pool-planar",
        (128, 64, 112, 112),
        "float32",
        (128, 64, 56, 56),
        lambda x, out: ww.pool(x, 3, stride=2, padding=1, layout="chw", out=out),
        {"PyTorch": planar, "torch.compile": torch.compile(planar, dynamic=False)},
        0.98,
    )
    yield Case(
        "pool-global",
        (128, 64, 112, 112),
        "float32",
        (128, 64, 1, 1),
        lambda x, out: ww.pool(x, 112, "mean", layout="chw", out=out),
        {"PyTorch": lambda x, _: functional.adaptive_avg_pool2d(x, 1)},
        0.98,
        tolerance=1e-5,
    )


def selections() -> Iterator[Case]:
    # PyTorch has no maximum of uint16.
    peers: dict[str, Call] = {
        "PyTorch": lambda x, out: torch.amax(x, 0, out=out),
        "CuPy": with_cupy(lambda x, out: x.max(0, out=out)),
    }
    yield Case(
        "project-max", (256, 1024, 1024), "int16", (1024, 1024), lambda x, _: ww.project(x), peers, 0.97
    )
    yield Case(
        "crop-batch",
        BATCH,
        "uint8",
        (32, 1080, 1080, 3),
        lambda x, out: ww.crop(x, 1080, (0, 420), out=out),
        {"PyTorch": lambda x, out: out.copy_(x[:, :, 420:1500])},
        0.97,
        read_share=1080 / 1920,
    )


def colour() -> Iterator[Case]:
    def convert(
        name: str, shape: tuple[int, ...], spaces: tuple[str, str], function: str, **rest: Any
    ) -> Case:
        result = (*shape[:-1], 1) if spaces[1] == "gray" else shape
        peers: dict[str, Call] = {"NPP": functools.partial(npp.color, function)}
        return Case(name, shape, "uint8", result, lambda x, out: ww.color(x, *spaces, out=out), peers, **rest)

    def matrix(name: str, shape: tuple[int, ...], **rest: Any) -> Case:
        peers: dict[str, Call] = {"NPP": functools.partial(npp.twist, matrix=MATRIX.ravel().tolist())}
        return Case(
            name, shape, "uint8", shape, lambda x, out: ww.color_matrix(x, MATRIX, out=out), peers, **rest
        )

    yield convert("gray-frame", FRAME, ("rgb", "gray"), "RGBToGray_8u_C3C1R", peer_target=1.7, tolerance=1)
    yield matrix("matrix-frame", FRAME, peer_target=1.7, tolerance=1)
    yield convert("gray-batch", BATCH, ("rgb", "gray"), "RGBToGray_8u_C3C1R", floor_target=0.95, tolerance=1)
    yield matrix("matrix-batch", BATCH, floor_target=0.95, tolerance=1)
    # NPP's hue has 255 steps a turn, and a hue just under a turn wraps to zero in ours.
    yield convert(
        "hsv-batch", BATCH, ("rgb", "hsv"), "RGBToHSV_8u_C3R", floor_target=0.95, tolerance=2, outliers=0.005
    )
    # NPP leaves out the sRGB curve, so its Lab is another function and takes less work.
    yield convert("lab-batch", BATCH, ("bgr", "lab"), "BGRToLab_8u_C3R", floor_target=0.85, tolerance=np.inf)
    # NPP interpolates green along edges, so only red and blue are the same function.
    yield Case(
        "bayer",
        (4320, 7680),
        "uint8",
        (4320, 7680, 3),
        lambda x, out: ww.color(x, "bayer_rggb", "rgb", out=out),
        {"NPP": npp.demosaic},
        floor_target=0.85,
        tolerance=1,
        outliers=0.2,
    )


def reductions() -> Iterator[Case]:
    def torch_statistics(x: Array, _: Array) -> list[Array]:
        deviation, mean = torch.std_mean(x, correction=0)
        return [mean, deviation, *torch.aminmax(x)]

    sums: dict[str, Call] = {
        "CUB": with_cupy(lambda x, _: x.sum()),
        "NPP": lambda x, _: npp.total(x),
        "PyTorch": lambda x, _: x.sum(),
    }
    for name, side, target in (("sum-small", 512, 1.3), ("sum-large", 16384, 0.98)):
        yield Case(
            name,
            (side, side),
            "float32",
            None,
            lambda x, _: ww.sum(x),
            sums,
            target,
            tolerance=1e-5 * side**2,
        )
    peers: dict[str, Call] = {"PyTorch": torch_statistics, "NPP": lambda x, _: npp.statistics(x)}
    yield Case(
        "stats-large",
        (16384, 16384),
        "float32",
        None,
        lambda x, _: ww.stats(x),
        peers,
        floor_target=0.95,
        tolerance=1e-3,
    )
    yield Case(
        "histogram-u8",
        (16384, 16384),
        "uint8",
        None,
        lambda x, _: ww.histogram(x, 256, (0, 256))[0],
        {"PyTorch": lambda x, _: torch.bincount(x.view(-1), minlength=256)},
        floor_target=0.85,
    )


def separable(name: str, shape: tuple[int, int], count: int, **target: Any) -> Case:
    rows, columns = arbitrary_taps(count, 1), arbitrary_taps(count, 2)
    row_taps, column_taps = (torch.as_tensor(taps, device="cuda") for taps in (rows, columns))
    row_kernel, column_kernel = row_taps.flip(0).view(1, 1, 1, -1), column_taps.flip(0).view(1, 1, -1, 1)
    cupy_rows, cupy_columns = cp.asarray(rows), cp.asarray(columns)

    def with_torch(x: Array, _: Array) -> Array:
        padded = functional.pad(x[None, None], (count // 2,) * 4, mode="replicate")
        return functional.conv2d(functional.conv2d(padded, row_kernel), column_kernel)

    def with_ndimage(x: Array, out: Array) -> Array:
        between = ndimage.convolve1d(x, cupy_rows, 1, mode="nearest")
        return ndimage.convolve1d(between, cupy_columns, 0, out, mode="nearest")

    peers: dict[str, Call] = {
        "NPP": lambda x, out: npp.separable(x, out, row_taps, column_taps),
        "CuPy": with_cupy(with_ndimage),
        "PyTorch": with_torch,
    }
    # cuDNN may multiply in TF32.
    return Case(
        name,
        shape,
        "float32",
        shape,
        lambda x, out: ww.convolve(x, rows, columns, out=out),
        peers,
        tolerance=2e-3,
        **target,
    )


def convolutions() -> Iterator[Case]:
    yield separable("sep17-small", (1536, 3072), 17, peer_target=6)
    yield separable("sep5-large", (8192, 8192), 5, floor_target=0.9)
    yield separable("sep17-large", (8192, 8192), 17, floor_target=0.93)
    yield separable("sep65-large", (8192, 8192), 65, peer_target=8.5)

    # NPP's 5×5 mask is fixed, and nearest to this σ.
    shape, sigma = (4320, 7680, 3), 1.4
    peers: dict[str, Call] = {
        "NPP": npp.gauss5,
        "CuPy": with_cupy(
            lambda x, out: ndimage.gaussian_filter(x, (sigma, sigma, 0), 0, out, "nearest", truncate=1.4)
        ),
    }
    yield Case(
        "blur5-rgb8",
        shape,
        "uint8",
        shape,
        lambda x, out: ww.blur(x, sigma, 2, out=out),
        peers,
        floor_target=0.82,
        tolerance=12,
        outliers=0.01,
    )

    gaussian = torch.exp(-0.5 * (torch.arange(-8.0, 9.0, device="cuda") / 2) ** 2)
    gaussian /= gaussian.sum()
    pipeline = ww.Pipeline().color("rgb", "gray").convert("f32").blur(2.0)

    def chain(x: Array, out: Array) -> Array:
        gray = npp.color("RGBToGray_8u_C3C1R", x, x.new_empty(x.shape[:-1]))
        return npp.separable(
            npp.to_float(gray, out.new_empty(gray.shape)), out.squeeze(-1), gaussian, gaussian
        )

    # As one tall image, NPP blurs across the joins between frames.
    yield Case(
        "fused-gray-blur",
        BATCH,
        "uint8",
        (*BATCH[:-1], 1),
        lambda x, out: pipeline(x, out=out),
        {"NPP": chain},
        tolerance=1,
        outliers=0.02,
        output_dtype="float32",
    )


def wide_filters() -> Iterator[Case]:
    large, kernel = (8192, 8192), arbitrary_kernel(7)
    torch_kernel, cupy_kernel = torch.as_tensor(kernel, device="cuda"), cp.asarray(kernel)
    flipped = torch_kernel.flip(0, 1)[None, None]

    def case(name: str, ours: Call, peers: dict[str, Call], target: float, tolerance: float) -> Case:
        return Case(name, large, "float32", large, ours, peers, floor_target=target, tolerance=tolerance)

    def with_torch(x: Array, _: Array) -> Array:
        return functional.conv2d(functional.pad(x[None, None], (3,) * 4, mode="replicate"), flipped)

    peers: dict[str, Call] = {
        "NPP": lambda x, out: npp.general(x, out, torch_kernel),
        "CuPy": with_cupy(lambda x, out: ndimage.convolve(x, cupy_kernel, out, "nearest")),
        "PyTorch": with_torch,
    }
    # cuDNN may multiply in TF32.
    yield case("filter7x7", lambda x, out: ww.convolve(x, kernel=kernel, out=out), peers, 0.8, 2e-3)

    peers = {"CuPy": with_cupy(lambda x, out: ndimage.uniform_filter(x, 101, out, "nearest"))}
    yield case("box101", lambda x, out: ww.box(x, 101, out=out), peers, 0.5, 1e-4)

    sigma, radius = 50, 200
    taps = cp.exp(-0.5 * (cp.arange(-radius, radius + 1, dtype="float32") / sigma) ** 2)
    padded = (fft.next_fast_len(large[0] + 2 * radius, real=True),) * 2
    spectrum = fft.rfft2(cp.outer(taps, taps) / taps.sum() ** 2, padded)

    def by_fft(x: Array, _: Array) -> Array:
        inside = slice(2 * radius, 2 * radius + large[0])
        return fft.irfft2(fft.rfft2(cp.pad(x, radius, "edge"), padded) * spectrum, padded)[inside, inside]

    peers = {
        "CuPy (FFT)": with_cupy(by_fft),
        "CuPy (direct)": with_cupy(lambda x, out: ndimage.gaussian_filter(x, sigma, 0, out, "nearest")),
    }
    yield case("blur-sigma50", lambda x, out: ww.blur(x, sigma, method="fast", out=out), peers, 0.45, 5e-4)

    # CuPy truncates after each pass.
    planes = (256, 1024, 1024)
    yield Case(
        "blur-planes",
        planes,
        "uint16",
        planes,
        lambda x, out: ww.blur(x, 2, out=out, layout="chw"),
        {"CuPy": with_cupy(lambda x, out: ndimage.gaussian_filter(x, (0, 2, 2), 0, out, "nearest"))},
        floor_target=0.7,
        tolerance=3,
    )


def neighbourhoods() -> Iterator[Case]:
    def case(name: str, shape: tuple[int, ...], ours: Call, with_ndimage: Call, **rest: Any) -> Case:
        return Case(name, shape, "uint16", shape, ours, {"CuPy": with_cupy(with_ndimage)}, **rest)

    def median(side: int, dtype: str, **target: Any) -> Case:
        def ours(x: Array, out: Array) -> Array:
            return ww.median(x, side, out=out)

        peers: dict[str, Call] = {"NPP": functools.partial(npp.median, side=side)}
        return Case(f"median{side}", (4096, 4096), dtype, (4096, 4096), ours, peers, **target)

    def max_pool3d(x: Array, _: Array) -> Array:
        return functional.max_pool3d(x[None], 2)

    # CuPy truncates after each pass.
    yield case(
        "blur3d",
        (256, 1024, 1024),
        lambda x, out: ww.blur(x, 2, out=out, layout="zyx"),
        lambda x, out: ndimage.gaussian_filter(x, 2, output=out, mode="nearest"),
        peer_target=20,
        tolerance=4,
    )
    yield Case(
        "pool3d",
        (256, 512, 512),
        "float32",
        (128, 256, 256),
        lambda x, out: ww.pool(x, 2, layout="zyx", out=out),
        {"PyTorch": max_pool3d, "torch.compile": torch.compile(max_pool3d, dynamic=False)},
        0.97,
    )
    yield case(
        "median3d",
        (64, 1024, 1024),
        lambda x, out: ww.median(x, 3, out=out, layout="zyx"),
        lambda x, out: ndimage.median_filter(x, 3, output=out, mode="nearest"),
        peer_target=25,
    )
    yield median(3, "uint16", floor_target=0.7)
    yield median(5, "uint16", peer_target=6)
    yield median(15, "uint16", peer_target=40)
    yield Case(
        "median31",
        (4096, 4096),
        "uint8",
        (4096, 4096),
        lambda x, out: ww.median(x, 31, out=out),
        {"CuPy": with_cupy(lambda x, out: ndimage.median_filter(x, 31, output=out, mode="nearest"))},
        time_target=3900e-6,
    )
    yield case(
        "dilate51",
        (8192, 8192),
        lambda x, out: ww.dilate(x, 51, out=out),
        lambda x, out: ndimage.grey_dilation(x, 51, output=out),
        floor_target=0.35,
    )
    footprint = cp.asarray(disk(51))
    yield case(
        "tophat-disk51",
        (4096, 4096),
        lambda x, out: ww.tophat(x, 51, "disk", out=out),
        lambda x, out: ndimage.white_tophat(x, footprint=footprint, output=out),
        peer_target=100,
    )


def resizing() -> Iterator[Case]:
    large = (4320, 7680, 3)
    mean, std = (torch.tensor(numbers, device="cuda")[:, None, None] for numbers in (MEAN, STD))

    def case(method: ww._types.ResizeMethod, peers: dict[str, Call], target: float) -> Case:
        def ours(x: Array, out: Array) -> Array:
            return ww.resize(x, FRAME[:2], method, out)

        return Case(f"resize-{method}", large, "uint8", FRAME, ours, peers, floor_target=target, tolerance=1)

    def cubic(x: Array, _: Array) -> Array:
        planes = x.permute(2, 0, 1)[None].float()
        small = functional.interpolate(planes, FRAME[:2], mode="bicubic", antialias=True)
        return small[0].permute(1, 2, 0).round().clamp(0, 255).byte()

    def normalised(x: Array, _: Array) -> Array:
        small = functional.interpolate(x.permute(0, 3, 1, 2).float(), 224, mode="bilinear", antialias=True)
        return ((small - mean) / std).half().contiguous()

    yield case("area", {"NPP": npp.shrink}, 0.8)
    yield case("cubic", {"PyTorch": cubic}, 0.4)
    yield Case(
        "to-tensor",
        BATCH,
        "uint8",
        (BATCH[0], 3, 224, 224),
        lambda x, out: ww.to_tensor(x, 224, MEAN, STD, "f16", out),
        {"PyTorch": normalised, "torch.compile": torch.compile(normalised, dynamic=False)},
        floor_target=0.5,
        tolerance=2e-3,
        output_dtype="float16",
    )


@cp.fuse()
def plane_height(
    w: Array, wx: Array, wy: Array, wxx: Array, wxy: Array, wyy: Array, z: Array, zx: Array, zy: Array
) -> Array:
    """The constant term, by Cramer's rule."""
    first, second, third = wxx * wyy - wxy * wxy, wy * wxy - wx * wyy, wx * wxy - wy * wxx
    return (z * first + zx * second + zy * third) / (w * first + wx * second + wy * third)


def regression(name: str, shape: tuple[int, ...], cutoff: int, seconds: float) -> Case:
    """Of square maps in the last two axes."""
    side = shape[-1]
    offsets = np.arange(-cutoff, cutoff + 1) / (ALPHA * cutoff)
    taps = [cp.asarray(np.exp(-np.pi * offsets**2) * offsets**power, "float32") for power in range(3)]
    padded = (fft.next_fast_len(side + cutoff),) * 2
    kernels = [cp.outer(taps[y], taps[x]) for x, y in MOMENTS]
    spectra = [fft.rfft2(kernel, padded) for kernel in kernels]

    def direct(image: Array, count: int) -> list[Array]:
        powers = {x for x, _ in MOMENTS[:count]}
        rows = {x: ndimage.correlate1d(image, taps[x], -1, mode="constant") for x in powers}
        return [ndimage.correlate1d(rows[x], taps[y], -2, mode="constant") for x, y in MOMENTS[:count]]

    def by_fft(image: Array, count: int) -> list[Array]:
        spectrum, inside = fft.rfft2(image, padded), slice(cutoff, cutoff + side)
        return [fft.irfft2(spectrum * kernel, padded)[..., inside, inside] for kernel in spectra[:count]]

    def fit(moments: Callable[[Array, int], list[Array]], z: Array, _: Array) -> Array:
        measured = ~cp.isnan(z)
        return plane_height(*moments(measured.astype("float32"), 6), *moments(cp.where(measured, z, 0), 3))

    peers = {
        f"CuPy ({way})": with_cupy(functools.partial(fit, moments))
        for way, moments in (("direct", direct), ("FFT", by_fft))
    }
    return Case(
        name,
        shape,
        "float32",
        shape,
        lambda z, out: ww.regress(z, cutoff, out=out, layout="chw"),
        peers,
        time_target=seconds,
        tolerance=2e-4,
        holes=0.02,
    )


def cases() -> Iterator[Case]:
    for family in (
        pooling,
        selections,
        colour,
        reductions,
        convolutions,
        wide_filters,
        neighbourhoods,
        resizing,
    ):
        yield from family()
    yield regression("regress1-holes-384", (384, 384), 80, 18e-6)
    yield regression("regress1-holes-4096", (4096, 4096), 320, 170e-6)
    yield regression("regress-short", (4096, 4096), 20, 750e-6)
    yield regression("regress-many", (256, 256, 256), 60, 500e-6)
