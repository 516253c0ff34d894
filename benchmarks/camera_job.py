"""Times the job of docs/camera.md, from a folder of frames to a PyTorch batch, beside torchvision and OpenCV.

The batch is on the GPU if there is one. Times are by the wall clock, and end when the batch is complete.
"""

import functools
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.nn import functional
from torchvision.transforms.v2 import functional as transforms

import warpwright as ww
from case import MEAN, STD, Array

FRAMES, HEIGHT, WIDTH, SIDE = 32, 1080, 1920, 224
LEFT = (WIDTH - HEIGHT) // 2
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
OPENCV_CODES = {"bayer_rggb": cv2.COLOR_BayerRGGB2RGB, "nv12": cv2.COLOR_YUV2RGB_NV12}
# Of the mean difference from our batch, in deviations. OpenCV's filter is a box, and the others' a triangle.
TOLERANCE = 0.02


def write_frames(folder: Path, source: str) -> None:
    """Smooth pictures with a sensor's noise, as uncompressed TIFF."""
    random = np.random.default_rng(0)
    rows = HEIGHT * 3 // 2 if source == "nv12" else HEIGHT
    for index in range(FRAMES):
        scene = cv2.resize(random.uniform(60, 190, (9, 16)).astype("f4"), (WIDTH, rows))
        frame = scene.astype("u1") + random.integers(0, 12, scene.shape, "u1")
        ww.write_image(folder / f"{index:03}.tif", ww.Image(frame))


def read_frames(folder: Path) -> Array:
    return np.stack([ww.read_image(path).pixels for path in sorted(folder.iterdir())])


def upload(values: Array) -> Array:
    return torch.from_numpy(values).to(DEVICE)


def with_warpwright(source: str, frames: Array) -> Array:
    steps = ww.Pipeline().color(source, "rgb").crop(HEIGHT, (0, LEFT)).to_tensor(SIDE, MEAN, STD, "f16")
    return steps(frames[..., None])


@functools.cache
def mosaic_filters() -> tuple[Array, Array]:
    """Where an RGGB mosaic has each colour, and the kernels that fill in the rest."""
    cell = torch.tensor([[[1, 0], [0, 0]], [[0, 1], [1, 0]], [[0, 0], [0, 1]]])
    sparse, dense = [[1, 2, 1], [2, 4, 2], [1, 2, 1]], [[0, 1, 0], [1, 4, 1], [0, 1, 0]]
    kernels = torch.tensor([sparse, dense, sparse])[:, None] / 4
    return cell.repeat(1, HEIGHT // 2, WIDTH // 2).float().to(DEVICE), kernels.to(DEVICE)


def with_torchvision(source: str, frames: Array) -> Array:
    """torchvision reads neither format, so PyTorch converts them."""
    if source == "nv12":
        luma = 1.164 * (frames[:, :HEIGHT].float() - 16)
        chroma = frames[:, HEIGHT:].unflatten(2, (-1, 2)).permute(0, 3, 1, 2).float() - 128
        blue, red = functional.interpolate(chroma, scale_factor=2).unbind(1)
        rgb = torch.stack([luma + 1.596 * red, luma - 0.392 * blue - 0.813 * red, luma + 2.017 * blue], 1)
        rgb.clamp_(0, 255)
    else:
        places, kernels = mosaic_filters()
        rgb = functional.conv2d(frames[:, None] * places, kernels, padding=1, groups=3)
    small = transforms.resize(transforms.center_crop(rgb, [HEIGHT, HEIGHT]), [SIDE, SIDE], antialias=True)
    return transforms.normalize(small, MEAN, STD).half()


def with_opencv(source: str, frames: Array) -> Array:
    """On the host, since OpenCV's wheels have no CUDA. Only the batch is uploaded."""
    squares = (cv2.cvtColor(frame, OPENCV_CODES[source])[:, LEFT : LEFT + HEIGHT] for frame in frames)
    small = np.stack([cv2.resize(square, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for square in squares])
    return transforms.normalize(upload(small).permute(0, 3, 1, 2).float(), MEAN, STD).half().contiguous()


def milliseconds(call: Callable[[], Array]) -> float:
    """The median of nine calls, after one that warms up."""
    times = []
    for _ in range(10):
        begin = time.perf_counter()
        call()
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - begin))
    return statistics.median(times[1:])


def compare(source: str, folder: Path) -> None:
    write_frames(folder, source)
    frames = read_frames(folder)
    resident = upload(frames)
    expected = with_warpwright(source, resident).float()

    def report(name: str, job: Callable[[str, Array], Array], on_host: bool) -> None:
        place = np.asarray if on_host else upload
        difference = float((job(source, place(frames)) - expected).abs().mean())
        if not difference < TOLERANCE:
            raise SystemExit(f"{source}: {name}'s batch differs from ours by {difference:.3f} on average")
        from_files = milliseconds(lambda: job(source, place(read_frames(folder))))
        from_host = milliseconds(lambda: job(source, place(frames)))
        from_device = "" if on_host else f"{milliseconds(lambda: job(source, resident)):.2f}"
        print(f"| {source} | {name} | {from_files:.1f} | {from_host:.1f} | {from_device} |", flush=True)

    report("Warpwright", with_warpwright, False)
    report("torchvision", with_torchvision, False)
    report("OpenCV", with_opencv, True)


def main() -> None:
    print(torch.cuda.get_device_name() if DEVICE == "cuda" else "CPU", f"and {cv2.getNumThreads()} threads")
    print("| Frames | With | From files, ms | From host memory, ms | After the upload, ms |")
    print("|---|---|---|---|---|")
    for source in OPENCV_CODES:
        with tempfile.TemporaryDirectory() as folder:
            compare(source, Path(folder))


if __name__ == "__main__":
    main()
