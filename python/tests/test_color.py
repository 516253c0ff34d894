"""Colour against OpenCV and NumPy."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import warpwright as ww
from samples import COLOR_TYPES, assert_rounds_to, assert_same_bits, images, noise

# OpenCV's code, and how far its f32 arithmetic and its rounded constants lie from the formulas.
OPENCV = {
    "bgr": (cv2.COLOR_RGB2BGR, 0),
    "rgba": (cv2.COLOR_RGB2RGBA, 0),
    "gray": (cv2.COLOR_RGB2GRAY, 1e-6),
    "xyz": (cv2.COLOR_RGB2XYZ, 1e-5),
    "ycbcr": (cv2.COLOR_RGB2YCrCb, 1e-3),
    "hsv": (cv2.COLOR_RGB2HSV, 0.05),
    "hls": (cv2.COLOR_RGB2HLS, 0.05),
    "lab": (cv2.COLOR_RGB2Lab, 0.6),
}


def pixels(x, sample):
    """A column of pixels, as OpenCV takes it."""
    x = x[..., None] if x.ndim == 2 else np.moveaxis(x, sample.channel_axis, -1)
    return x.reshape(-1, 1, x.shape[-1]).astype(x.dtype.name, order="C")


@given(images(["float32"], channels=3), st.sampled_from(list(OPENCV)))
def test_spaces_agree_with_opencv(sample, target):
    code, tolerance = OPENCV[target]
    ours = pixels(ww.color(sample.x, "rgb", target, layout=sample.layout), sample)
    theirs = cv2.cvtColor(pixels(sample.x, sample), code).reshape(ours.shape)
    np.testing.assert_allclose(
        ours, theirs[..., [0, 2, 1]] if target == "ycbcr" else theirs, rtol=0, atol=tolerance
    )


@given(images(COLOR_TYPES, channels=3), st.integers(0, 99))
def test_a_matrix_agrees_with_numpy(sample, seed):
    matrix = noise((3, 4), "float32", seed) - 0.3
    ours = pixels(ww.color_matrix(sample.x, matrix, layout=sample.layout), sample)
    exact = pixels(sample.x, sample).astype(float) @ matrix[:, :3].T + matrix[:, 3]
    assert_rounds_to(ours, exact, 1e-5 * max(float(sample.x.max()), 1))


def test_a_matrix_may_lack_its_offsets_or_be_flat():
    x, matrix = noise((4, 5, 3)), np.c_[noise((3, 3)), np.zeros(3)]
    assert_same_bits(ww.color_matrix(x, matrix[:, :3]), ww.color_matrix(x, matrix))
    assert_same_bits(ww.color_matrix(x, matrix.ravel().tolist()), ww.color_matrix(x, matrix))


def test_tables_agree_with_indexing():
    x, tables = noise((9, 11, 3), "uint8"), noise((3, 256), "uint8", 1)
    assert_same_bits(ww.color_tables(x, tables), tables[np.arange(3), x])
    assert_same_bits(ww.color_tables(x, tables[0]), tables[0][x])


def test_red_is_in_the_order_y_cb_cr():
    assert ww.color(np.uint8([[[255, 0, 0]]]), "rgb", "ycbcr").tolist() == [[[76, 85, 255]]]


@given(
    st.sampled_from(["rggb", "bggr", "grbg", "gbrg"]),
    st.sampled_from(["rgb", "bgr", "rgba"]),
    st.sampled_from(["uint8", "uint16"]),
    st.tuples(st.integers(3, 12), st.integers(3, 40) | st.integers(510, 516)),
    st.integers(0, 99),
)
def test_demosaicing_has_the_bits_of_opencv(mosaic, target, dtype, shape, seed):
    x = noise(shape, dtype, seed)
    theirs = cv2.cvtColor(x, getattr(cv2, f"COLOR_Bayer{mosaic.upper()}2{target.upper()}"))
    assert_same_bits(ww.color(x, f"bayer_{mosaic}", target), theirs)


@given(
    st.sampled_from(["nv12", "nv21", "i420", "yuyv", "uyvy"]),
    st.sampled_from(["rgb", "bgra"]),
    st.tuples(st.integers(1, 7), st.integers(1, 70)),
    st.integers(0, 99),
)
def test_yuv_agrees_with_opencv(source, target, pairs, seed):
    rows, width = pairs[0], 2 * pairs[1]
    shape = (rows, width, 2) if source in ("yuyv", "uyvy") else (3 * rows, width)
    # OpenCV takes Y under 16 as 16.
    frame = noise(shape, "uint8", seed).clip(16, None)
    theirs = cv2.cvtColor(frame, getattr(cv2, f"COLOR_YUV2{target.upper()}_{source.upper()}"))
    np.testing.assert_allclose(ww.color(frame, source, target).astype(int), theirs, rtol=0, atol=1)


@pytest.mark.parametrize(
    ("shape", "layout", "spaces", "expected"),
    [
        ((4, 5, 3), "hwc", ("rgb", "gray"), (4, 5)),
        ((2, 4, 5, 3), "hwc", ("rgb", "gray"), (2, 4, 5, 1)),
        ((3, 4, 5), "chw", ("rgb", "gray"), (1, 4, 5)),
        ((4, 5), "hwc", ("gray", "rgb"), (4, 5, 3)),
        ((4, 5), "chw", ("gray", "rgba"), (4, 4, 5)),
        ((4, 5, 1), "hwc", ("gray", "gray"), (4, 5, 1)),
    ],
)
def test_the_axes_of_a_result(shape, layout, spaces, expected):
    assert ww.color(noise(shape), *spaces, layout=layout).shape == expected
