"""Runs the guides as they are written, and checks what they make."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import warpwright as ww
from samples import assert_same_bits

ROOT = Path(__file__).parents[2]


def code(guide, language):
    """All of a guide's blocks in one language, in their order."""
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / guide).read_text(), re.DOTALL)
    assert blocks
    return "".join(blocks)


def python(folder, *arguments):
    ran = subprocess.run(
        [sys.executable, *arguments], cwd=folder, capture_output=True, text=True, check=False
    )
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def run_commands(guide, folder):
    """Returns what they print."""
    lines = code(guide, "sh").replace("\\\n", "").splitlines()
    return "".join(python(folder, "-m", *shlex.split(line)) for line in lines)


def run_script(guide, folder):
    """Runs the guide's Python as one program, and returns what it prints."""
    (folder / "guide.py").write_text(code(guide, "python"))
    return python(folder, "guide.py")


@pytest.fixture(scope="module")
def microscopy(tmp_path_factory):
    """The folder in which the guide's commands have run, and what they printed."""
    folder = tmp_path_factory.mktemp("microscopy")
    shutil.copy(ROOT / "crates/warpwright-cli/tests/microscopy/hyper16.tif", folder / "cells.tif")
    return folder, run_commands("microscopy.md", folder)


def test_the_microscopists_commands_agree_with_scipy(microscopy):
    folder, printed = microscopy
    stack = tifffile.imread(folder / "cells.tif")
    clean = ndimage.median_filter(stack.astype(float), (1, 3, 1, 3, 3), mode="nearest")
    soft = ndimage.gaussian_filter(clean, (0, 0.5 / 0.3, 0, 0.5 / 0.108, 0.5 / 0.108), mode="nearest")
    rounded = tifffile.imread(folder / "soft.tif")
    np.testing.assert_allclose(rounded, soft, rtol=0, atol=0.501)
    disk = np.hypot(*np.ogrid[-13:14, -13:14]) <= 13
    spots = ndimage.white_tophat(rounded, footprint=disk[None, None, None]).max(1)

    for name in ("spots.tif", "spots.ome.tif"):
        with tifffile.TiffFile(folder / name) as file:
            assert file.series[0].axes == "TCYX"
            assert_same_bits(file.asarray(), spots)
        result = ww.read_image(folder / name)
        assert (result.spacing["Y"], result.spacing["X"], result.interval) == pytest.approx(
            (108e-9, 108e-9, 2)
        )
    (sums,) = re.findall(r"^sum +\d+ +(\d+) +(\d+)$", printed, re.MULTILINE)
    assert [int(total) for total in sums] == spots.sum((0, 2, 3)).tolist()


def test_the_microscopists_python_gives_the_commands_bits(microscopy):
    pytest.importorskip("distributed")
    zarr = pytest.importorskip("zarr")
    folder, _ = microscopy
    printed = run_script("microscopy.md", folder)

    spots, ours = ww.read_image(folder / "spots.tif"), ww.read_image(folder / "spots-python.tif")
    assert (ours.axes, ours.spacing["X"], ours.interval) == (spots.axes, spots.spacing["X"], spots.interval)
    assert_same_bits(ours.pixels, spots.pixels)
    assert_same_bits(zarr.open_array(folder / "spots.zarr")[:], spots.pixels)
    assert printed.splitlines() == [str(spots.pixels.mean((0, 2, 3)))] * 2


def test_the_camera_job_agrees_with_opencv_and_pillow(tmp_path, monkeypatch):
    cv2, pictures = pytest.importorskip("cv2"), pytest.importorskip("PIL.Image")
    monkeypatch.chdir(tmp_path)
    # test_torch.py runs the rest.
    made = {}
    exec(code("camera.md", "python").split("import torch")[0], made)
    run_commands("camera.md", tmp_path)

    for path, tensor in zip(made["paths"], made["prepare"](made["frames"]), strict=True):
        square = cv2.cvtColor(tifffile.imread(path), cv2.COLOR_BayerRGGB2RGB)[:, 80:560].astype("f4")
        planes = [pictures.fromarray(square[..., channel]) for channel in range(3)]
        small = np.dstack([plane.resize((224, 224), pictures.Resampling.BILINEAR) for plane in planes])
        expected = (small - made["mean"]) / made["std"]
        np.testing.assert_allclose(tensor.transpose(1, 2, 0), expected, rtol=1e-3, atol=1e-5)
        assert_same_bits(np.load(f"tensors/{path.stem}.npy"), tensor)
