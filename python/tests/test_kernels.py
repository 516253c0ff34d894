"""General kernels and the fast blur, against SciPy in f64."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import warpwright as ww
from samples import SCIPY_MODES, assert_rounds_to, assert_same_bits, borders, images, noise, volumes

NUMPY_MODES = {"replicate": "edge", "reflect": "symmetric", "mirror": "reflect", "wrap": "wrap"}


def per_axis(sample, values, elsewhere):
    along = dict(zip(sample.plane, values, strict=True))
    return [along.get(axis, elsewhere) for axis in range(-sample.x.ndim, 0)]


def with_scipy(apply, x, kernel, border, constant):
    """SciPy's own borders go wrong where a kernel is several times the image's size, so NumPy pads it."""
    margins = [(side // 2, side // 2) for side in kernel.shape]
    if border == "constant":
        padded = np.pad(x.astype(float), margins, constant_values=constant)
    else:
        padded = np.pad(x.astype(float), margins, NUMPY_MODES[border])
    inside = tuple(slice(margin, margin + size) for (margin, _), size in zip(margins, x.shape, strict=True))
    return apply(padded, kernel)[inside]


@given(images(largest=20) | volumes(), st.data(), borders, st.booleans())
def test_kernels_agree_with_scipy(sample, data, border, correlate):
    x, constant = sample.x, 1.0 if border == "constant" else 0.0
    sides = [data.draw(st.integers(1, 18 if len(sample.plane) == 2 else 4)) for _ in sample.plane]
    kernel = (noise(sides, "float64", data.draw(st.integers(0, 99))) - 0.3).round(1) / np.prod(sides)
    options = {"border": border, "constant": constant, "correlate": correlate, "layout": sample.layout}
    result = ww.convolve(x, kernel=kernel, **options)

    apply = ndimage.correlate if correlate else ndimage.convolve
    exact = with_scipy(apply, x, kernel.reshape(per_axis(sample, sides, 1)), border, constant)
    assert result.dtype.name == ("float32" if x.dtype.kind == "u" and kernel.min() < 0 else x.dtype.name)
    epsilon = 1e-12 if x.dtype.name in ("int32", "float64") else 2e-5
    assert_rounds_to(result, exact, epsilon * max(np.abs(x.astype(float)).max(), 1))


@pytest.mark.parametrize("border", SCIPY_MODES)
def test_borders_and_nans_are_scipys(border):
    x, kernel = noise((9, 12), "float64"), noise((4, 5), "float64") * (noise((4, 5), seed=1) < 0.6)
    x[1, 10] = np.nan
    expected = ndimage.convolve(x, kernel, mode=SCIPY_MODES[border])
    np.testing.assert_allclose(ww.convolve(x, kernel=kernel, border=border), expected, rtol=1e-13)


def test_a_kernel_of_two_axes_takes_each_slice_alone():
    x, kernel = noise((3, 6, 7)), [[1, 2], [3, 4]]
    assert_same_bits(ww.convolve(x, kernel=kernel, layout="zyx"), ww.convolve(x, kernel=kernel, layout="chw"))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"kernel": [1, 2, 1]}, ValueError, "kernel: has one axis"),
        ({"kernel": np.ones((3, 3, 3))}, ValueError, "kernel: has three axes, which need the layout zyx"),
        ({"kernel": np.ones((1, 1, 3, 3))}, ValueError, "kernel: must have 2 or 3 axes, not 4"),
        ({"kernel": np.ones((3, 0))}, ValueError, "kernel: has 0 weights"),
        ({"kernel": np.ones((0, 3))}, ValueError, "kernel: has 0 weights"),
        ({"kernel": [[1, np.nan]]}, ValueError, "kernel: has the weight NaN"),
        ({"kernel": [[1, 2], [3]]}, TypeError, "kernel: must be real numbers, in rows of one length"),
        ({"kernel": [[1j]]}, TypeError, "kernel: must be real numbers"),
        ({"kernel": [[1]], "rows": [1, 1]}, ValueError, "kernel: does not go with rows"),
    ],
)
def test_bad_kernels_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        ww.convolve(noise((4, 4)), **options)


@given(images(largest=70) | volumes(), st.data(), borders)
def test_the_fast_blur_is_near_scipys(sample, data, border):
    x, constant = sample.x, 1.0 if border == "constant" else 0.0
    sigmas = tuple(data.draw(st.sampled_from([0, 0.7, 11.5, 14, 25, 200])) for _ in sample.plane)
    result = ww.blur(x, sigmas, border=border, method="fast", constant=constant, layout=sample.layout)
    wide = x.astype(float)
    exact = ndimage.gaussian_filter(
        wide, per_axis(sample, sigmas, 0), mode=SCIPY_MODES[border], cval=constant
    )
    span = np.ptp(np.append(wide, constant) if border == "constant" else wide)
    assert_rounds_to(result, exact, 5e-4 * span + 1e-5 * np.abs(wide).max())


@pytest.mark.parametrize("border", SCIPY_MODES)
def test_the_fast_blur_of_steps_and_impulses(border):
    x = np.zeros((300, 500), np.float32)
    x[100:, 250:] = x[0, :] = x[:, -1] = x[50, 50] = 1
    exact = ndimage.gaussian_filter(x.astype(float), (20, 50), mode=SCIPY_MODES[border])
    assert np.abs(ww.blur(x, (20, 50), border=border, method="fast") - exact).max() < 5e-4


@pytest.mark.parametrize("border", SCIPY_MODES)
def test_dask_gives_the_bits_of_the_whole(border):
    def check(x, chunks, apply):
        assert_same_bits(apply(da.from_array(x, chunks)).compute(scheduler="sync"), apply(x))

    kernel = noise((3, 4, 2))
    check(noise((7, 9, 8)), (2, 3, 5), lambda x: ww.convolve(x, kernel=kernel, border=border, layout="zyx"))
    check(noise((190, 301)), (53, 79), lambda x: ww.blur(x, (12, 18), border=border, method="fast"))
    check(
        noise((170, 9, 30)),
        (55, 4, 7),
        lambda x: ww.blur(x, (12, 0.6, 40), border=border, method="fast", layout="zyx"),
    )
    check(noise((190, 301)), (53, 79), lambda x: ww.box(x, (35, 50), border))
    check(noise((150, 40, 30)), (55, 9, 7), lambda x: ww.box(x, (41, 3, 44), border, layout="zyx"))


@pytest.mark.parametrize("border", SCIPY_MODES)
@pytest.mark.parametrize("size", [(1, 21, 21), (45, 2, 100), (3, 600, 401)])
def test_long_boxes_agree_with_scipy(border, size):
    x, constant = noise((50, 37, 210)), 0.5 if border == "constant" else 0.0
    exact = ndimage.uniform_filter(x.astype(float), size, mode=SCIPY_MODES[border], cval=constant)
    assert_rounds_to(ww.box(x, size, border, constant=constant, layout="zyx"), exact, 1e-5 * np.abs(x).max())


def test_both_are_steps_of_a_pipeline():
    x, kernel = noise((60, 70, 3), "uint8"), [[0, 1, 0], [1, -4, 1], [0, 1, 0]]
    steps = ww.Pipeline().blur(12, border="wrap", method="fast").convolve(kernel=kernel)
    assert_same_bits(steps(x), ww.convolve(ww.blur(x, 12, border="wrap", method="fast"), kernel=kernel))
