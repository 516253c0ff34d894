"""Convolution against SciPy in f64, and against OpenCV."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import warpwright as ww
from samples import SCIPY_MODES, assert_rounds_to, assert_same_bits, borders, images, noise, taps


def allowed_error(x, gain=1.0):
    epsilon = 1e-12 if x.dtype.name in ("int32", "float64") else 1e-5
    return epsilon * gain * max(np.abs(x.astype(float)).max(), 1)


def per_axis(sample, along_y, along_x, elsewhere):
    values = [elsewhere] * sample.x.ndim
    values[sample.plane[0]], values[sample.plane[1]] = along_y, along_x
    return values


@given(images(), st.none() | taps, taps, borders, st.booleans())
def test_convolve_agrees_with_scipy(sample, rows, columns, border, correlate):
    x, constant = sample.x, 1.0 if border == "constant" else 0.0
    result = ww.convolve(
        x, rows, columns, border, constant=constant, correlate=correlate, layout=sample.layout
    )

    # The second pass sees the constant as the first has filtered it.
    filter_axis, mode = ndimage.correlate1d if correlate else ndimage.convolve1d, SCIPY_MODES[border]
    rows = rows or [1.0]
    exact = filter_axis(x.astype(float), columns, sample.plane[0], mode=mode, cval=constant)
    exact = filter_axis(exact, rows, sample.plane[1], mode=mode, cval=constant * sum(columns))
    assert result.dtype.name == (
        "float32" if x.dtype.kind == "u" and min(rows + columns) < 0 else x.dtype.name
    )
    assert_rounds_to(result, exact, allowed_error(x, np.abs(rows).sum() * np.abs(columns).sum()))


@given(images(), st.floats(0.3, 9), st.floats(0.3, 9), st.none() | st.integers(0, 12), borders)
def test_blur_agrees_with_scipy(sample, along_y, along_x, radius, border):
    result = ww.blur(sample.x, (along_y, along_x), radius, border, layout=sample.layout)
    sigmas = per_axis(sample, along_y, along_x, 0)
    exact = ndimage.gaussian_filter(sample.x.astype(float), sigmas, mode=SCIPY_MODES[border], radius=radius)
    assert_rounds_to(result, exact, allowed_error(sample.x))


@given(images(), st.integers(1, 9), st.integers(1, 9), borders)
def test_box_agrees_with_scipy(sample, height, width, border):
    result = ww.box(sample.x, (height, width), border, layout=sample.layout)
    sizes = per_axis(sample, height, width, 1)
    exact = ndimage.uniform_filter(sample.x.astype(float), sizes, mode=SCIPY_MODES[border])
    assert_rounds_to(result, exact, allowed_error(sample.x))


OPENCV_BORDERS = {
    "replicate": cv2.BORDER_REPLICATE,
    "constant": cv2.BORDER_CONSTANT,
    "reflect": cv2.BORDER_REFLECT,
    "mirror": cv2.BORDER_REFLECT_101,
}


@given(st.integers(20, 50), st.integers(20, 50), taps, taps, st.sampled_from(list(OPENCV_BORDERS)))
def test_the_calls_that_replace_opencv_agree_with_it(height, width, rows, columns, border):
    x, edge = noise((height, width, 3)), {"borderType": OPENCV_BORDERS[border]}
    pairs = [
        (
            ww.convolve(x, rows, columns, border, correlate=True),
            cv2.sepFilter2D(x, -1, np.array(rows), np.array(columns), **edge),
        ),
        (ww.blur(x, 1.5, 3, border), cv2.GaussianBlur(x, (7, 7), 1.5, **edge)),
        (ww.box(x, (len(columns), len(rows)), border), cv2.blur(x, (len(rows), len(columns)), **edge)),
        (ww.sobel(x, "x", border), cv2.Sobel(x, -1, 1, 0, **edge)),
        (ww.sobel(x, "y", border), cv2.Sobel(x, -1, 0, 1, **edge)),
    ]
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("dtype", ["f64", "float64", np.float64, np.dtype("float64"), float])
def test_a_type_can_be_named_in_each_usual_way(dtype):
    assert ww.blur(noise((4, 5), "uint8"), 1.0, dtype=dtype).dtype == np.float64


def test_convert_rounds_and_saturates():
    assert_same_bits(ww.convert(np.array([[-4, 2.5, 3.5, 300, np.nan]]), "u8"), np.uint8([[0, 2, 4, 255, 0]]))


@given(images(["uint8"], channels=3), borders)
def test_a_pipeline_gives_the_bits_of_its_steps(sample, border):
    x, layout = sample
    pipeline = ww.Pipeline().color("rgb", "gray").convert("f32").blur(2.0, border=border).pool(1, stride=2)
    expected = ww.convert(ww.color(x, "rgb", "gray", layout=layout), "f32", layout=layout)
    expected = ww.pool(ww.blur(expected, 2.0, border=border, layout=layout), 1, stride=2, layout=layout)
    assert_same_bits(pipeline(x, layout=layout), expected)


def test_adding_a_step_leaves_the_shorter_pipeline_as_it_was():
    x, soft = noise((6, 8)), ww.Pipeline().blur(1.0)
    assert soft.pool(2)(x).shape == (3, 4)
    assert_same_bits(soft(x), ww.blur(x, 1.0))
