"""Sums, statistics and histograms against NumPy in f64."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import warpwright as ww
from samples import ARRANGEMENTS, TYPES, arrangements, images, noise
from warpwright import _reductions

shapes = st.lists(st.integers(1, 7), max_size=6).map(tuple)


def assert_describes(stats, x):
    wide = x.astype(float)
    assert stats["count"] == x.size
    assert stats["sum"] == (
        pytest.approx(wide.sum(), rel=1e-9) if x.dtype.kind == "f" else sum(x.ravel().tolist())
    )
    assert (stats["mean"], stats["std"]) == pytest.approx((wide.mean(), wide.std()), rel=1e-7)
    assert (stats["min"], stats["max"]) == (x.min(), x.max())


@given(shapes, st.sampled_from(TYPES), arrangements, st.sampled_from(["hwc", "chw"]))
def test_arrays_of_any_rank_agree_with_numpy(shape, dtype, arrangement, layout):
    packed = noise(shape, dtype)
    x = ARRANGEMENTS[arrangement](packed) if shape else packed
    stats = ww.stats(x, layout=layout)
    assert_describes(stats, x)
    assert stats.min_position == np.unravel_index(x.argmin(), shape)
    assert stats.max_position == np.unravel_index(x.argmax(), shape)
    assert ww.sum(x, layout=layout) == stats.sum == ww.sum(packed, layout=layout)
    assert type(ww.sum(x)) is type(stats.min) is (float if x.dtype.kind == "f" else int)


@given(images().filter(lambda sample: sample.x.ndim > 2))
def test_each_channel_agrees_with_numpy(sample):
    x, layout = sample
    stats = ww.stats(x, per_channel=True, layout=layout)
    np.testing.assert_array_equal(ww.sum(x, per_channel=True, layout=layout), stats.sum, strict=True)
    for number, channel in enumerate(np.moveaxis(x, sample.channel_axis, 0)):
        assert_describes({key: values[number] for key, values in stats.items()}, channel)
        position = list(stats.max_position[number])
        assert position.pop(sample.channel_axis) == number
        assert tuple(position) == np.unravel_index(channel.argmax(), channel.shape)


def test_nan_propagates_or_is_skipped():
    x = np.float32([[1, np.nan], [5, 3]])
    assert math.isnan(ww.sum(x)) and math.isnan(ww.stats(x).max)
    assert ww.sum(x, skip_nan=True) == 9
    skipped = ww.stats(x, skip_nan=True)
    assert (skipped.count, skipped.mean, skipped.max_position) == (3, 3, (1, 0))
    assert ww.stats(x * np.nan, skip_nan=True).min_position is None


def test_sums_do_not_overflow_or_stall():
    assert ww.sum(np.full(8, 2**31 - 1, np.int32)) == 17179869176
    assert ww.sum(np.full(8, -(2**31), np.int32)) == -(2**34)
    assert ww.sum(np.broadcast_to(np.ones(2**12, np.float32), (2**13, 2**12))) == 2**25


def test_a_last_axis_too_long_for_channels_is_reduced():
    x = noise((2, 1, 70_000), "uint8")
    assert_describes(ww.stats(x), x)


@pytest.mark.parametrize("size", [128, 150])
def test_an_array_too_long_for_a_row_is_folded(monkeypatch, size):
    monkeypatch.setattr(_reductions, "_LONGEST_ROW", 100)
    monkeypatch.setattr(_reductions, "_FOLD", 32)
    x = np.arange(-100, size - 100, dtype=np.int32)
    assert_describes(ww.stats(x), x)
    assert (ww.sum(x), ww.stats(x).max_position) == (x.sum(), (size - 1,))
    np.testing.assert_array_equal(ww.histogram(x)[0], np.histogram(x)[0])


def test_stats_are_a_mapping_that_outlives_changes_to_the_array():
    x = np.uint8([[2, 6], [6, 2]])
    stats = ww.stats(x)
    x[:] = 0
    expected = {"count": 4, "sum": 16, "mean": 4, "std": 2, "min": 2, "max": 6}
    assert dict(stats) == expected | {"min_position": (0, 0), "max_position": (0, 1)}
    assert pickle.loads(pickle.dumps(stats)) == stats
    assert "std=2.0" in repr(stats) and "median" not in stats


@given(images(), st.integers(1, 300), st.sampled_from([None, (0, 1), (-7.5, 200), (0, 65536)]))
def test_histograms_agree_with_numpy(sample, bins, limits):
    counts, edges = ww.histogram(sample.x, bins, limits, layout=sample.layout)
    expected_counts, expected_edges = np.histogram(sample.x.astype(float), bins, limits)
    np.testing.assert_array_equal(counts, expected_counts, strict=True)
    np.testing.assert_array_equal(edges, expected_edges)


def test_a_histogram_for_each_channel():
    x = noise((9, 11, 3), "uint8")
    expected = [np.bincount(x[..., channel].ravel(), minlength=256) for channel in range(3)]
    np.testing.assert_array_equal(ww.histogram(x, 256, (0, 256), per_channel=True)[0], expected)
