"""Dask arrays give the bits of the whole array, however they are cut."""

import itertools
import pickle

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import warpwright as ww
from samples import COLOR_TYPES, assert_same_bits, borders, images, noise, poolings, taps, volumes


@pytest.fixture(autouse=True, scope="module")
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def chunked(data, x):
    """Cuts each axis anywhere, which leaves some chunks empty."""

    def along(size):
        cuts = sorted(data.draw(st.lists(st.integers(0, size), max_size=3 if size > 5 else 1)))
        return tuple(stop - start for start, stop in itertools.pairwise([0, *cuts, size]))

    return da.from_array(x, tuple(map(along, x.shape)), name=False)


def assert_lazy_twin(call, lazy, x):
    result, expected = call(lazy), call(x)
    assert isinstance(result, da.Array) and (result.shape, result.dtype) == (expected.shape, expected.dtype)
    assert_same_bits(result.compute(), expected)
    last = result.blocks[(-1,) * result.ndim]
    assert last.compute().shape == last.shape


@given(st.data(), images(), taps, st.none() | taps, borders, st.booleans())
def test_convolve(data, sample, rows, columns, border, correlate):
    options = {"constant": 3 * (border == "constant"), "correlate": correlate, "layout": sample.layout}
    assert_lazy_twin(
        lambda x: ww.convolve(x, rows, columns, border, **options), chunked(data, sample.x), sample.x
    )


@given(st.data(), images(largest=90), st.floats(0.5, 15), borders)
def test_blur_with_a_halo_past_chunks_and_edges(data, sample, sigma, border):
    assert_lazy_twin(
        lambda x: ww.blur(x, sigma, None, border, layout=sample.layout), chunked(data, sample.x), sample.x
    )


@given(st.data(), volumes(), borders, st.sampled_from([ww.blur, ww.median, ww.tophat, ww.pool]))
def test_volumes(data, sample, border, function):
    options = {
        ww.blur: {"sigma": (0.6, 0.3, 1), "border": border},
        ww.median: {"size": (3, 1, 5), "border": border},
        ww.tophat: {"size": 3, "shape": "disk"},
        ww.pool: data.draw(poolings(sample)) | {"op": "mean"},
    }[function] | {"layout": sample.layout}
    assert_lazy_twin(lambda x: function(x, **options), chunked(data, sample.x), sample.x)


@given(st.data(), images(), st.sampled_from([ww.median, ww.erode, ww.closing]))
def test_neighbourhoods(data, sample, function):
    assert_lazy_twin(lambda x: function(x, (5, 3), layout=sample.layout), chunked(data, sample.x), sample.x)


@given(st.data(), images(), st.sampled_from([(ww.pool, "max"), (ww.pool, "mean"), (ww.pool_indices, "min")]))
def test_pool(data, sample, choice):
    (function, op), options = choice, data.draw(poolings(sample))
    assert_lazy_twin(lambda x: function(x, op=op, **options), chunked(data, sample.x), sample.x)


@given(st.data(), images(COLOR_TYPES, channels=3), st.sampled_from(["gray", "lab", "bgra"]))
def test_color(data, sample, target):
    assert_lazy_twin(
        lambda x: ww.color(x, "rgb", target, layout=sample.layout), chunked(data, sample.x), sample.x
    )


@given(
    st.data(), st.sampled_from(["bayer_rggb", "bayer_gbrg", "yuyv"]), st.integers(3, 11), st.integers(3, 11)
)
def test_chunks_keep_the_phase_of_a_camera_frame(data, source, height, width):
    x = noise((height, 2 * width, 2) if source == "yuyv" else (height, width), "uint8")
    assert_lazy_twin(lambda x: ww.color(x, source, "rgb"), chunked(data, x), x)


@pytest.mark.parametrize(
    ("shape", "call"),
    [
        ((18, 14), lambda x: ww.color(x, "nv12", "rgb")),
        ((18, 14), lambda x: ww.color(x, "i420", "gray")),
        ((18, 14), lambda x: ww.color(x, "gray", "rgb", layout="chw")),
        ((18, 14, 3), lambda x: ww.color_tables(x, noise((3, 16)), dtype="f32")),
        ((18, 14, 3), lambda x: ww.color_matrix(x, noise((3, 4)))),
        ((18, 14, 3), lambda x: ww.sobel(ww.box(x, (4, 2), "mirror"), "y")),
        ((18, 14, 3), ww.Pipeline().color("rgb", "gray").convert("f32").blur(2.0, border="wrap").pool(2)),
        ((18, 14), ww.Pipeline().color("gray", "rgb").color("rgb", "gray")),
        ((18, 14), lambda x: ww.regress(x, 9, passes=3, residual=True)),
    ],
)
def test_other_operations(shape, call):
    x = noise(shape, "uint8")
    assert_lazy_twin(call, da.from_array(x, (5, 3, 2)[: x.ndim]), x)


@pytest.mark.parametrize(
    "options", [{"cutoff": 12}, {"cutoff": 24, "order": 2, "spacing": (2, 3)}, {"widths": (9, 20)}]
)
def test_regress_works_in_blocks_within_its_tolerance(options):
    z = noise((120, 150), "float64")
    z[z < 0.02] = np.nan
    z += np.arange(150) * 30.0
    result = ww.regress(da.from_array(z, 40), **options)
    assert result.numblocks == (3, 4)
    np.testing.assert_allclose(result.compute(), ww.regress(z, **options), rtol=0, atol=1e-4)


@given(st.data(), images(), st.booleans(), st.booleans(), st.sampled_from([0, 0.01, 0.7]))
def test_reductions(data, sample, per_channel, skip_nan, holes):
    x = sample.x.copy()
    if x.dtype.kind == "f":
        x[noise(x.shape) < holes] = np.nan
    lazy, scope = chunked(data, x), {"per_channel": per_channel, "layout": sample.layout}
    results = ww.stats(lazy, skip_nan=skip_nan, **scope), ww.sum(lazy, skip_nan=skip_nan, **scope)
    stats, total, counts = dask.compute(*results, ww.histogram(lazy, 9, (0, 200), **scope)[0])

    expected = ww.stats(x, skip_nan=skip_nan, **scope)
    for key in ("count", "min", "max", "min_position", "max_position"):
        np.testing.assert_equal(stats[key], expected[key])
    for key in ("sum", "mean", "std"):
        np.testing.assert_allclose(
            stats[key], expected[key], rtol=0 if key == "sum" and x.dtype.kind != "f" else 1e-9
        )
    assert_same_bits(total, stats.sum)
    assert_same_bits(counts, ww.histogram(x, 9, (0, 200), **scope)[0])


def test_a_deviation_far_below_the_mean_survives_many_merges():
    x = 1e6 + noise((2,) * 5 + (40,), "float64")
    stats = ww.stats(da.from_array(x, (1,) * 5 + (9,)))
    assert stats.std == pytest.approx(x.std(), rel=1e-8)
    assert stats.persist().max_position == np.unravel_index(x.argmax(), x.shape)
    assert ww.stats(da.full(1000, 0.1, chunks=7)).std == 0


def test_chunks_are_kept_unless_the_halo_is_longer():
    x = da.ones((25, 25), chunks=(10, 3))
    assert ww.blur(x, 2.0).chunks == ((10, 10, 5), (9, 9, 7))


def test_nothing_is_read_until_it_is_needed():
    reads = []

    def block(block_id=None):
        reads.append(block_id)
        return noise((10, 10))

    x = da.map_blocks(block, chunks=((10,) * 5,) * 2, meta=np.empty((0, 0), "float32"))
    result, stats, _ = ww.pool(ww.blur(x, 1.0), 2), ww.stats(x), ww.sum(x)
    assert not reads
    result[:5, :5].compute()
    assert sorted(reads) == [(0, 0), (0, 1), (1, 0), (1, 1)]
    assert stats.count == 2500 and stats.mean > 0 and len(reads) == 4 + 25


def test_equal_calls_share_their_tasks_and_keep_their_options():
    x, rows = da.from_array(noise((8, 8)), 4), np.array([1.0, 2.0])
    first = ww.convolve(x, rows)
    assert first.name == ww.convolve(x, [1, 2]).name != ww.convolve(x, [2, 1]).name
    rows[:] = 0
    assert_same_bits(pickle.loads(pickle.dumps(first)).compute(), ww.convolve(x.compute(), [1, 2]))


def test_refusals_come_before_any_computing():
    x = da.ones((8, 8), dtype="float32", chunks=4)
    for kind, argument, call in [
        (TypeError, "out", lambda: ww.blur(x, 1.0, out=x)),
        (TypeError, "progress", lambda: ww.blur(x, 1.0, progress=print)),
        (TypeError, "x", lambda: ww.blur(x.astype("int64"), 1.0)),
        (TypeError, "x", lambda: ww.sum(x.astype("int64"))),
        (ValueError, "x", lambda: ww.blur(x[x[:, 0] > 0], 1.0)),
        (ValueError, "window", lambda: ww.pool(x, 9)),
        (ValueError, "range", lambda: ww.histogram(x)),
        (ValueError, "bins", lambda: ww.histogram(x, 0, (0, 1))),
    ]:
        with pytest.raises(kind, match=f"^{argument}: "):
            call()


def test_masked_blocks_are_refused():
    masked = da.ma.masked_less(da.from_array(noise((8, 8)), 4), 0.5)
    with pytest.raises(TypeError, match="^x: its mask"):
        ww.blur(masked, 1.0)
    undeclared = masked.map_blocks(lambda block: block, meta=np.empty((0, 0), "float32"))
    for lazy in (ww.blur(undeclared, 1.0), ww.sum(undeclared)):
        with pytest.raises(TypeError, match="^x: its mask"):
            lazy.compute()


def test_the_sum_of_an_empty_dask_array_is_zero():
    total = ww.sum(da.zeros((0, 4, 3), dtype="uint8"), per_channel=True)
    assert_same_bits(total.compute(), np.zeros(3, "int64"))
