"""Cropping and projection, against NumPy and tifffile."""

import random

import dask.array as da
import numpy as np
import pytest
import tifffile

import warpwright as ww
from samples import assert_same_bits

TYPES = ["u1", "u2", "i2", "i4", "f2", "f4", "f8"]
OPS = ["max", "min", "mean", "sum"]


def noise(shape, dtype="u2"):
    values = np.random.default_rng(len(shape)).uniform(0 if np.dtype(dtype).kind == "u" else -1, 1, shape)
    return (values * (1 if np.dtype(dtype).kind == "f" else np.iinfo(dtype).max)).astype(dtype)


def run(*words):
    return ww._native.run_command(["warpwright", *map(str, words)])


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("op", OPS)
def test_a_projection_is_numpys_also_through_dask(op, dtype):
    chance = random.Random(op + dtype)
    for layout in ["zyx", "zyxc"]:
        shape = [chance.randint(1, 7) for _ in range(len(layout) + chance.randint(0, 2))]
        x = noise(shape, dtype)[..., :: chance.choice([1, -1])]
        result = ww.project(x, op, layout=layout)
        expected = getattr(x.astype("f8"), op)(axis=-len(layout))
        assert (result.dtype == x.dtype) if op in ("max", "min") else result.itemsize >= 4
        np.testing.assert_allclose(result, expected, rtol=1e-7 if result.dtype == "f4" else 0, atol=1e-15)
        chunked = da.from_array(x, [chance.randint(2, 4) for _ in shape])
        assert_same_bits(ww.project(chunked, op, layout=layout).compute(), result)


def test_a_projection_fills_out():
    x, out = noise((2, 3, 4, 5)), np.zeros((5, 4, 2), "u2").T
    assert ww.project(x, "mean", out, dtype="u16", device="sim") is out
    np.testing.assert_array_equal(out, np.rint(x.mean(axis=1)))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ww.project(noise((4, 5))), "at least the axes ZYX"),
        (lambda: ww.project(noise((0, 4, 5))), "no pixels"),
        (lambda: ww.project(noise((3, 4, 5)), "median"), "max, min, mean, sum"),
        (lambda: ww.project(noise((3, 4, 5)), layout="hwc"), "'zyx' or 'zyxc'"),
        (lambda: ww.project(noise((3, 4, 5)), out=np.zeros((5, 4), "u2")), "has the shape"),
        (lambda: ww.project(noise((3, 4, 5)), "sum", np.zeros((4, 5), "u2")), "int32"),
        (lambda: ww.Pipeline().project()(noise((3, 4, 5))), "one plane"),
        (lambda: ww.crop(noise((4, 5)), 3, (2, 0)), "rows 2 to 4 do not lie"),
        (lambda: ww.crop(noise((4, 5)), 0), "size"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("wrap", [np.asarray, lambda x: da.from_array(x, (2, 7, 5, 2))])
def test_a_crop_is_a_slice_also_in_a_pipeline(wrap):
    x = noise((5, 20, 17, 3))
    assert_same_bits(np.asarray(ww.crop(wrap(x), (9, 11), (6, 2))), x[:, 6:15, 2:13])
    assert_same_bits(np.asarray(ww.crop(wrap(x), 2, 1, layout="chw")), x[:, :, 1:3, 1:3])
    steps = ww.Pipeline().blur(1).crop(8, 3).project("min")
    assert_same_bits(np.asarray(steps(wrap(x))), ww.blur(x, 1)[:, 3:11, 3:11].min(axis=0, keepdims=True))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(4, 5, 6), (1, 4, 5, 6), (2, 3, 4, 5, 1)])
def test_the_command_projects_an_arrays_third_axis_from_the_end(tmp_path, capfd, shape, order):
    np.save(tmp_path / "a.npy", np.asarray(noise(shape), order=order))
    assert run("project", tmp_path / "a.npy", tmp_path / "b.npy", "--op", "sum") == 0
    assert_same_bits(np.load(tmp_path / "b.npy"), noise(shape).sum(axis=-3, dtype="i4"))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("axes", ["ZYX", "TZCYX", "CZTYX", "ZCTYX", "TCZYX", "TCYX", "ZYXS"])
def test_the_command_projects_a_stacks_z_and_keeps_its_other_axes(tmp_path, capfd, axes):
    x = noise([{"T": 4, "Z": 6, "C": 2, "Y": 9, "X": 7, "S": 3}[letter] for letter in axes])
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2}
    metadata = {"axes": axes, **sizes} | ({"Channel": {"Name": ["a", "b"]}} if "C" in axes else {})
    a, b, along = tmp_path / "a.ome.tif", tmp_path / "b.ome.tif", "Z" if "Z" in axes else "T"
    photometric = "rgb" if "S" in axes else "minisblack"
    tifffile.imwrite(a, x, metadata=metadata, photometric=photometric, compression="zlib", rowsperstrip=4)
    assert run("pipeline", a, b, "crop --size 5x4 --origin 3x1", "project") == 0
    assert ("T is projected" in capfd.readouterr().err) == (along == "T")
    with tifffile.TiffFile(b) as file:
        assert file.series[0].axes == axes.replace(along, "")
        kept = x[..., 3:8, 1:5, :] if "S" in axes else x[..., 3:8, 1:5]
        np.testing.assert_array_equal(file.asarray(), kept.max(axis=axes.index(along)))
    image = ww.read_image(b)
    assert image.channel_names == (("a", "b") if "C" in axes else ())
    assert image.spacing == {"Y": 5e-7, "X": 5e-7} | ({} if along == "Z" else {"Z": 2e-6})


def test_slabs_are_further_apart_and_a_crop_moves_imagejs_origin(tmp_path):
    a, b, x = tmp_path / "a.tif", tmp_path / "b.tif", noise((6, 2, 9, 7))
    tifffile.imwrite(a, x, imagej=True, metadata={"axes": "ZCYX", "unit": "um", "spacing": 2, "xorigin": 5})
    assert run("pipeline", a, b, "project --op min --depth 2", "crop --size 4 --origin 0x3") == 0
    with tifffile.TiffFile(b) as file:
        assert (file.imagej_metadata["spacing"], file.imagej_metadata["xorigin"]) == (4, 2)
        np.testing.assert_array_equal(file.asarray(), x.reshape(3, 2, 2, 9, 7).min(axis=1)[..., :4, 3:])


@pytest.mark.parametrize(
    ("axes", "words", "cause"),
    [
        ("CYX", ["project"], "only one plane along z"),
        ("ZYX", ["project", "--depth", 4], "does not divide the 6 planes"),
    ],
)
def test_the_command_refuses_what_is_no_projection(tmp_path, capfd, axes, words, cause):
    tifffile.imwrite(tmp_path / "a.tif", noise((6, 5, 7)), imagej=True, metadata={"axes": axes})
    assert run(*words, tmp_path / "a.tif", tmp_path / "b.tif") == 2
    assert cause in capfd.readouterr().err
