"""Volumes, the median and morphology, against SciPy and NumPy."""

import dataclasses

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import warpwright as ww
from samples import SCIPY_MODES, assert_rounds_to, assert_same_bits, borders, images, noise, taps, volumes

odd = st.integers(0, 5).map(lambda radius: 2 * radius + 1)
either = images(largest=20) | volumes()


def along(sample, values, elsewhere):
    """A value for every axis of the array."""
    spread = [elsewhere] * sample.x.ndim
    for axis, value in zip(sample.plane, values, strict=True):
        spread[axis] = value
    return spread


def one_for_each(sample, values):
    return st.tuples(*[values] * len(sample.plane))


def error_of(x):
    return 1e-5 * np.abs(x.astype(float)).max()


@given(volumes(), st.tuples(*[st.sampled_from([0, 0.6, 1.3, 4])] * 3), borders)
def test_blur(sample, sigmas, border):
    x, constant = sample.x, 3 * (border == "constant")
    exact = ndimage.gaussian_filter(
        x.astype(float), along(sample, sigmas, 0), mode=SCIPY_MODES[border], cval=constant
    )
    result = ww.blur(x, sigmas, None, border, constant=constant, layout=sample.layout)
    assert_rounds_to(result, exact, error_of(x) + 1e-5 * constant)


@given(volumes(), taps, borders)
def test_taps_along_z(sample, slices, border):
    exact = ndimage.convolve1d(sample.x.astype(float), slices, sample.plane[0], mode=SCIPY_MODES[border])
    result = ww.convolve(sample.x, slices=slices, border=border, layout=sample.layout)
    assert_rounds_to(result, exact, 10 * error_of(sample.x))


def test_one_size_holds_along_every_axis():
    x = noise((6, 7, 8), "float64")
    assert_rounds_to(ww.blur(x, 1.5, layout="zyx"), ndimage.gaussian_filter(x, 1.5, mode="nearest"), 0)
    assert_rounds_to(ww.box(x, 4, "reflect", layout="zyx"), ndimage.uniform_filter(x, 4), 0)
    for axis, name in enumerate("zyx"):
        assert_rounds_to(ww.sobel(x, name, "reflect", layout="zyx"), ndimage.sobel(x, axis), 0)


@pytest.mark.parametrize("op", ["max", "min", "mean"])
def test_pool(op):
    x = noise((2, 3, 7, 9, 8), "uint8")
    exact = getattr(np, op)(x[:, :, :6].reshape(2, 3, 3, 2, 3, 3, 4, 2), (3, 5, 7))
    assert_same_bits(ww.pool(x, (2, 3, 2), op, layout="zyx"), np.rint(exact).astype(np.uint8))


@given(st.data(), either, borders)
def test_median(data, sample, border):
    x, size = sample.x, data.draw(one_for_each(sample, odd))
    constant = 3 * (border == "constant")
    # NumPy repeats a border as far as a window reaches, however small the array.
    reach = [side // 2 for side in along(sample, size, 1)]
    mode = {"replicate": "edge", "reflect": "symmetric", "mirror": "reflect"}.get(border, border)
    value = {"constant_values": constant} if constant else {}
    padded = np.pad(x.astype(float), [(side, side) for side in reach], mode, **value)
    inside = tuple(slice(side, side + length) for side, length in zip(reach, x.shape, strict=True))
    exact = ndimage.median_filter(padded, along(sample, size, 1))[inside]
    result = ww.median(x, size, border, constant=constant, layout=sample.layout)
    assert_same_bits(result, exact.astype(x.dtype.name))


@given(st.data(), either, st.sampled_from(["box", "disk"]))
def test_morphology(data, sample, shape):
    x, size = sample.x.astype(float), data.draw(one_for_each(sample, odd))
    radii = [side // 2 for side in along(sample, size, 1)]
    shares = [np.arange(-radius, radius + 1) / max(radius, 1) for radius in radii]
    offsets = np.meshgrid(*shares, indexing="ij")
    footprint = sum(offset**2 for offset in offsets) <= (1 + 1e-12 if shape == "disk" else np.inf)

    def erode(x):
        return ndimage.grey_erosion(x, footprint=footprint, mode="constant", cval=np.inf)

    def dilate(x):
        return ndimage.grey_dilation(x, footprint=footprint, mode="constant", cval=-np.inf)

    exact = {ww.erode: erode(x), ww.dilate: dilate(x)}
    exact |= {ww.opening: dilate(exact[ww.erode]), ww.closing: erode(exact[ww.dilate])}
    dtype = np.dtype(sample.x.dtype.name)
    exact[ww.tophat] = np.minimum(x - exact[ww.opening], np.inf if dtype.kind == "f" else np.iinfo(dtype).max)
    for function, expected in exact.items():
        assert_same_bits(function(sample.x, size, shape, layout=sample.layout), expected.astype(dtype))


def test_a_nan_spoils_just_its_windows():
    x = noise((30, 30))
    x[15, 15] = np.nan
    for size in (3, 11):
        spoiled = ndimage.binary_dilation(np.isnan(x), np.ones((size, size)))
        for function in (ww.median, ww.erode, ww.dilate):
            assert_same_bits(np.isnan(function(x, size)), spoiled)


def test_a_pipeline_gives_the_bits_of_its_steps():
    x = noise((2, 9, 20, 24), "uint16")
    steps = [("median", 3), ("pool", 2), ("convert", "f32"), ("blur", (1, 2, 2)), ("tophat", 5, "disk")]
    pipeline, expected = ww.Pipeline(), x
    for name, *options in steps:
        pipeline = getattr(pipeline, name)(*options)
        expected = getattr(ww, name)(expected, *options, layout="zyx")
    assert_same_bits(pipeline(x, layout="zyx"), expected)


@pytest.mark.parametrize("wrap", [np.asarray, lambda x: da.from_array(x, 3)])
def test_a_pipeline_crops_and_projects_each_volume(wrap):
    x = noise((2, 5, 8, 9))
    result = ww.Pipeline().crop((4, 5), 1).median(3).project("max")(wrap(x), layout="zyx")
    assert_same_bits(result, ww.median(x[..., 1:5, 1:6], 3, layout="zyx").max(1, keepdims=True))


def test_an_image_turns_lengths_into_pixels():
    stack = ww.Image(noise((2, 3, 4)), "ZYX", {"Z": 0.5e-6, "Y": 0.1e-6, "X": 0.2e-6})
    assert stack.in_pixels("0.6um") == (1.2, 6, 3)
    assert stack.window("0x0.7x1.1um") == stack.window("0x700nmx1.1um") == (1, 7, 5)
    assert dataclasses.replace(stack, axes="TYX").in_pixels("1um") == (10, 5)
    for text in ("3", "1x5umx5um"):
        with pytest.raises(ValueError, match="is no length"):
            stack.window(text)
    with pytest.raises(ValueError, match="no spacing along Z"):
        dataclasses.replace(stack, spacing={"Y": 1e-6, "X": 1e-6}).in_pixels("1um")
    with pytest.raises(TypeError, match=r"^sigma: must be in pixels.*in_pixels"):
        ww.blur(stack.pixels, "0.5um", layout="zyx")


def test_planes_and_figures_take_any_leading_axes():
    x = noise((2, 3, 2, 8, 9), "uint8")
    assert_same_bits(ww.pool(x, 2, layout="chw"), np.stack([ww.pool(one, 2, layout="chw") for one in x]))
    assert_same_bits(ww.sum(x, per_channel=True, layout="chw"), x.sum((0, 1, 3, 4), np.int64))
    assert ww.sum(x, layout="zyx") == ww.sum(x[0], layout="zyx") + ww.sum(x[1], layout="zyxc") == x.sum()


@pytest.mark.parametrize(
    ("start", "call"),
    [
        ("size: must be odd", lambda x: ww.median(x, 4)),
        ("size: must be odd", lambda x: ww.tophat(x, (3, 0))),
        ("shape: ", lambda x: ww.erode(x, 3, "star")),
        ("sigma: has three", lambda x: ww.blur(x, (1, 1, 1))),
        ("sigma: needs one number", lambda x: ww.blur(x, (1, 1), layout="zyx")),
        ("slices: need the layout", lambda x: ww.convolve(x, slices=[1, 1])),
        ("slices: has the tap", lambda x: ww.convolve(x, slices=[np.nan], layout="zyx")),
        ("window: spans 5", lambda x: ww.pool(x, 5, layout="zyx")),
        ("indices: ", lambda x: ww.pool_indices(x, 2, layout="zyx")),
        ("x: must have 3 or more axes", lambda x: ww.median(x[0], 3, layout="zyx")),
        ("x: must have 4 or more axes", lambda x: ww.median(x, 3, layout="zyxc")),
        ("layout: zyx has no axis", lambda x: ww.color(x, "gray", "rgb", layout="zyx")),
        ("out: has the shape", lambda x: ww.pool(x, 2, layout="zyx", out=np.empty((4, 3, 3), "f4"))),
    ],
)
def test_what_does_not_fit_is_refused(start, call):
    with pytest.raises(ValueError, match=f"^{start}"):
        call(noise((4, 6, 6)))
