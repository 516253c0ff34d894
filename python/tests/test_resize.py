"""Resizing beside Pillow, OpenCV and NumPy, on every kind of array, and through the command."""

import numpy as np
import pytest

import warpwright as ww
from samples import assert_same_bits, noise
from test_package import command

Picture = pytest.importorskip("PIL.Image")

FILTERS = {"nearest": "NEAREST", "linear": "BILINEAR", "cubic": "BICUBIC", "lanczos": "LANCZOS"}
MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]


def sizes(seed, count, most=300):
    """Pairs of an input's and a result's size. Small sides are as likely as large ones, and some are kept."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        before, after = (most ** random.random((2, 2))).astype(int)
        yield tuple(before.tolist()), tuple(np.where(random.random(2) < 0.15, before, after).tolist())


def by_pillow(x, size, method):
    picture, resample = Picture.fromarray(x), Picture.Resampling[FILTERS[method]]
    if int(Picture.__version__.split(".")[0]) < 13:
        # The order of Pillow 13's passes.
        y_first = x.shape[0] - size[0] > max(0, 2 * (x.shape[1] - size[1]))
        picture = picture.resize((x.shape[1], size[0]) if y_first else (size[1], x.shape[0]), resample)
    return np.asarray(picture.resize(size[::-1], resample))


def area_sums(x, size):
    """The sums over each footprint, times the result's height and width."""
    for axis, count in enumerate(size):
        fine = np.moveaxis(np.repeat(x, count, axis), axis, 0)
        x = np.moveaxis(fine.reshape(count, -1, *fine.shape[1:]).sum(1), 0, axis)
    return x


@pytest.mark.parametrize("method", FILTERS)
def test_bytes_are_pillows_to_the_bit(method):
    extreme = [((3, 20_000), (2, 3)), ((9001, 2), (1, 7)), ((1, 2), (3, 9000)), ((540, 960), (224, 224))]
    for case, (shape, size) in enumerate([*sizes(1, 120), *extreme]):
        x = noise(shape + (3,) * (case % 2), "uint8")
        # Hard edges make the filters overshoot.
        x = x // 128 * 255 if case % 3 == 0 else x
        np.testing.assert_array_equal(
            ww.resize(x, size, method), by_pillow(x, size, method), f"{shape} {size}"
        )


@pytest.mark.parametrize("method", FILTERS)
def test_floats_agree_with_pillow(method):
    for shape, size in sizes(2, 30):
        x = noise(shape, "float32")
        tolerance = 2e-6 * np.abs(x).max()
        np.testing.assert_allclose(ww.resize(x, size, method), by_pillow(x, size, method), 0, tolerance)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "int32"])
def test_area_is_the_exact_mean_rounded_to_even(dtype):
    for shape, size in sizes(3, 40, most=60):
        x = noise((*shape, 2), dtype)
        exact = area_sums(x.astype(np.int64), size) / (shape[0] * shape[1])
        assert_same_bits(ww.resize(x, size, "area"), (np.rint(exact) + 0).astype(dtype))


def test_area_agrees_with_opencv_where_it_shrinks():
    cv2 = pytest.importorskip("cv2")
    for shape, size in sizes(4, 30):
        x, size = noise((*shape, 3), "uint8"), tuple(map(min, shape, size))
        theirs = cv2.resize(x, size[::-1], interpolation=cv2.INTER_AREA)
        assert np.abs(ww.resize(x, size, "area").astype(int) - theirs).max() <= 1


def test_batches_planes_and_volumes_are_resized_image_by_image():
    x = noise((2, 20, 30, 3), "uint8")
    expected = np.stack([ww.resize(image, (10, 15), "cubic") for image in x])
    assert_same_bits(ww.resize(x, scale=0.5, method="cubic"), expected)
    assert_same_bits(ww.resize(x, (10, 15), "cubic", layout="zyxc"), expected)
    for planes in (x.transpose(0, 3, 1, 2), x.transpose(0, 3, 1, 2).copy()):
        assert_same_bits(ww.resize(planes, (10, 15), "cubic", layout="chw"), expected.transpose(0, 3, 1, 2))


def test_a_tensor_is_pillows_float_resize_normalised():
    for shape, size in sizes(5, 20):
        x = noise((*shape, 3), "uint8")
        planes = np.stack([by_pillow(x[..., c].astype("f4"), size, "linear") for c in range(3)])
        expected = (planes - np.reshape(MEAN, (3, 1, 1))) / np.reshape(STD, (3, 1, 1))
        np.testing.assert_allclose(ww.to_tensor(x, size, MEAN, STD), expected, 0, 1e-5)


def test_a_tensor_is_planar_however_its_input_lies():
    x = noise((2, 20, 30, 3), "uint8")
    tensor = ww.to_tensor(x, (8, 9), MEAN, STD)
    assert tensor.shape == (2, 3, 8, 9)
    planes = x.transpose(0, 3, 1, 2)
    for same, layout in [
        (planes, "chw"),
        (planes.copy(), "chw"),
        (planes.copy().transpose(0, 2, 3, 1), "hwc"),
    ]:
        result = ww.to_tensor(same, (8, 9), MEAN, STD, layout=layout)
        assert result.flags.c_contiguous
        assert_same_bits(result, tensor)
    channels_last = np.zeros((2, 8, 9, 3), "f4").transpose(0, 3, 1, 2)
    assert_same_bits(ww.to_tensor(x, (8, 9), MEAN, STD, out=channels_last), tensor)
    assert_same_bits(ww.to_tensor(x, (8, 9), MEAN, STD, "f16"), tensor.astype("f2"))
    assert_same_bits(ww.to_tensor(x[1, ..., 2], (8, 9), MEAN[2], STD[2]), tensor[1, 2:])
    assert_same_bits(ww.Pipeline().to_tensor((8, 9), MEAN, STD).pool(2)(x), ww.pool(tensor, 2, layout="chw"))


@pytest.mark.parametrize("library", ["torch", "jax.numpy", "cupy"])
def test_other_libraries_get_their_own_arrays(library):
    module, x = pytest.importorskip(library), noise((2, 20, 30, 3), "uint8")
    for call in (lambda x: ww.resize(x, (7, 41), "lanczos"), lambda x: ww.to_tensor(x, 8, MEAN, STD)):
        theirs = module.asarray(x)
        result = call(theirs)
        assert type(result) is type(theirs)
        assert result.tolist() == call(x).tolist()


def test_dask_gives_the_same_bits_for_any_chunks():
    da = pytest.importorskip("dask.array")
    for case, (shape, size) in enumerate(sizes(6, 10, most=50)):
        x = noise((2, *shape, 3), ["uint8", "float32"][case % 2])
        lazy, method = da.from_array(x, (1, 17, 23, 2)), [*FILTERS, "area"][case % 5]
        assert_same_bits(ww.resize(lazy, size, method).compute(), ww.resize(x, size, method))
    pipeline = ww.Pipeline().resize(scale=1.5).to_tensor((9, 11), MEAN, STD).box(3)
    assert_same_bits(pipeline(lazy).compute(), pipeline(x))
    assert_same_bits(ww.to_tensor(lazy[0, ..., 0], 5).compute(), ww.to_tensor(x[0, ..., 0], 5))
    volume = ww.resize(lazy[..., 0], 5, layout="zyx")
    assert_same_bits(volume.compute(), ww.resize(x[..., 0], 5, layout="zyx"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ww.resize(x), "size: must be given, or else a scale"),
        (lambda x: ww.resize(x, 4, scale=2), "scale: cannot go with a size"),
        (lambda x: ww.resize(x, (0, 4)), "size: must be from 1"),
        (lambda x: ww.resize(x, (2, 4, 4)), "size: takes one number, or two"),
        (lambda x: ww.resize(x, 0.5), "size: must be a whole number"),
        (lambda x: ww.resize(x, scale=1e12), "scale: the result must have"),
        (lambda x: ww.resize(x, 4, "bicubic"), "use one of nearest, linear, cubic, lanczos, area"),
        (lambda x: ww.to_tensor(x, 4, [1, 2]), "mean: has 2 numbers, for 6×5×3"),
        (lambda x: ww.to_tensor(x, 4, 0, 0), "std: must be above zero"),
        (lambda x: ww.to_tensor(x, 4, dtype="u8"), "dtype: must be f16, f32 or f64"),
        (lambda x: ww.to_tensor(x[None], 4, layout="zyxc"), "layout: zyxc has no planar form"),
    ],
)
def test_bad_options_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(noise((6, 5, 3), "uint8"))


def test_the_command_scales_a_files_spacing(tmp_path):
    x, spacing = noise((3, 20, 30), "uint16"), {"Z": 2e-6, "Y": 1e-6, "X": 1e-6}
    ww.write_image(tmp_path / "in.tif", ww.Image(x, "ZYX", spacing))
    for flags, size in [(["--size", "8x60"], (8, 60)), (["--scale", "0.33"], (7, 10))]:
        ran = command("resize", tmp_path / "in.tif", tmp_path / "out.tif", *flags, "--method", "area")
        assert ran.returncode == 0, ran.stderr
        result = ww.read_image(tmp_path / "out.tif")
        assert_same_bits(result.pixels, ww.resize(x, size, "area", layout="zyx"))
        assert result.spacing == pytest.approx(
            {"Z": 2e-6, "Y": 20e-6 / size[0], "X": 30e-6 / size[1]}, 1e-6, 0
        )


@pytest.mark.parametrize(("shape", "step"), [((20, 30, 3), "to-tensor"), ((2, 20, 30, 3), "to_tensor")])
def test_the_command_writes_a_tensor_with_its_channels_first(tmp_path, shape, step):
    x = noise(shape, "uint8")
    np.save(tmp_path / "in.npy", x)
    steps = ["crop --size 16 --origin 2x7", f"{step} --size 5x6 --mean 1,2,3 --std 4 --dtype f16"]
    ran = command("pipeline", tmp_path / "in.npy", tmp_path / "out.npy", *steps)
    assert ran.returncode == 0, ran.stderr
    expected = ww.to_tensor(x[..., 2:18, 7:23, :], (5, 6), [1, 2, 3], 4, "f16")
    assert_same_bits(np.load(tmp_path / "out.npy"), expected)
