"""Pooling against a loop in NumPy, and against PyTorch where it is installed."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import warpwright as ww
from samples import assert_rounds_to, assert_same_bits, images, poolings


def windows(size, side, options):
    """The pixels of each window along one axis."""
    window, stride, padding, dilation = (
        options[name][side] for name in ("window", "stride", "padding", "dilation")
    )
    steps = (size + 2 * padding - dilation * (window - 1) - 1) / stride
    count = (math.ceil if options["ceil"] else math.floor)(steps) + 1
    starts = [start for start in np.arange(count) * stride - padding if start < size]
    return [[at for at in start + dilation * np.arange(window) if 0 <= at < size] for start in starts]


@given(st.data(), images(), st.sampled_from(["max", "min", "mean"]))
def test_pool_agrees_with_numpy(data, sample, op):
    options, exact = data.draw(poolings(sample)), sample.x.astype(float)
    for side, axis in enumerate(sample.plane):
        found = windows(exact.shape[axis], side, options)
        exact = np.stack([getattr(exact.take(pixels, axis), op)(axis) for pixels in found], axis)
    result = ww.pool(sample.x, op=op, **options)
    assert result.dtype.name == sample.x.dtype.name
    assert_rounds_to(result, exact, 1e-5 * np.abs(exact).max() if op == "mean" else 0)


@given(st.data(), images(), st.sampled_from(["max", "min"]))
def test_indices_point_at_the_values(data, sample, op):
    options = data.draw(poolings(sample))

    def planes(x):
        x = np.moveaxis(x, sample.plane, (-2, -1))
        return x.reshape(*x.shape[:-2], -1)

    pointed_at = np.take_along_axis(planes(sample.x), planes(ww.pool_indices(sample.x, op=op, **options)), -1)
    np.testing.assert_array_equal(pointed_at, planes(ww.pool(sample.x, op=op, **options)))


def test_pool_agrees_with_pytorch():
    torch = pytest.importorskip("torch")

    @given(st.data(), images(["float32"]).filter(lambda sample: sample.layout == "chw" and sample.x.ndim > 2))
    def check(data, sample):
        options = data.draw(poolings(sample))
        x = torch.from_numpy((sample.x * 4).round().astype("float32", order="C"))
        sizes = [options[name] for name in ("window", "stride", "padding", "dilation")]
        values, indices = torch.nn.functional.max_pool2d(x, *sizes, options["ceil"], return_indices=True)
        assert_same_bits(ww.pool(x, **options), values)
        assert_same_bits(ww.pool_indices(x, **options), indices.int())

    check()


def test_a_mean_divides_by_the_real_pixels():
    assert ww.pool(np.float32([[1, 2, 3, 4, 5]]), (1, 2), "mean", ceil=True).tolist() == [[1.5, 3.5, 5]]
