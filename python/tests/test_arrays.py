"""NumPy arrays as inputs and outputs, and what is refused."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given

import warpwright as ww
from samples import ARRANGEMENTS, arrangements, assert_same_bits, images, noise


@given(images(), arrangements)
def test_any_strides_give_the_bits_of_a_packed_copy(sample, arrangement):
    x, layout = sample
    expected = ww.blur(x.astype(x.dtype.name, order="C"), 1.5, layout=layout)
    assert_same_bits(ww.blur(x, 1.5, layout=layout), expected)
    out = ARRANGEMENTS[arrangement](np.zeros_like(expected))
    assert ww.blur(x, 1.5, out=out, layout=layout) is out
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("arrangement", ["packed", "pitched", "channels first"])
def test_images_are_not_copied(arrangement):
    x, out = (ARRANGEMENTS[arrangement](noise((200, 300, 3))) for _ in range(2))
    tracemalloc.start()
    ww.blur(x[5:, 7:], 1.0, out=out[:-5, :-7])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


def test_nothing_beside_a_cropped_output_is_written():
    x, canvas = noise((5, 7, 3), "uint8"), np.full((9, 12, 3), 77, np.uint8)
    expected = canvas.copy()
    expected[2:7, 1:8] = ww.blur(x, 1.0)
    ww.blur(x, 1.0, out=canvas[2:7, 1:8])
    assert_same_bits(canvas, expected)


@pytest.mark.parametrize("where", [np.s_[:300], np.s_[1:301], np.s_[299:599], np.s_[300:], np.s_[299::-1]])
def test_an_output_may_overlap_the_input(where):
    memory = noise((600, 400))
    expected = ww.blur(memory[:300], 3.0)
    assert_same_bits(ww.blur(memory[:300], 3.0, out=memory[where]), expected)


@pytest.mark.parametrize(
    ("shape", "out_shape"), [((4, 5, 3), (4, 5)), ((4, 5, 3), (4, 5, 1)), ((2, 4, 5, 3), (2, 4, 5))]
)
@pytest.mark.parametrize("arrangement", ["packed", "reversed"])
def test_the_axis_of_a_single_channel_is_optional(shape, out_shape, arrangement):
    x, out = noise(shape), ARRANGEMENTS[arrangement](noise(out_shape))
    assert_same_bits(ww.color(x, "rgb", "gray", out=out), ww.color(x, "rgb", "gray").reshape(out_shape))


def test_other_inputs_are_taken_as_numpy_takes_them(tmp_path):
    x = np.broadcast_to(noise(6, "float64"), (4, 6))
    np.save(tmp_path / "x.npy", x)

    class OnlyDlpack:
        __dlpack__, __dlpack_device__ = x.copy().__dlpack__, x.__dlpack_device__

    for other in (
        x,
        x.tolist(),
        np.load(tmp_path / "x.npy", mmap_mode="r"),
        memoryview(x.copy()),
        OnlyDlpack(),
    ):
        result = ww.blur(other, 1.0)
        assert type(result) is np.ndarray
        assert_same_bits(result, ww.blur(x.copy(), 1.0))


X = noise((6, 8, 3))
SHARED = np.lib.stride_tricks.as_strided(X.copy(), strides=(0, 12, 4))
REFUSALS = [
    (TypeError, "x: .* not int64", lambda: ww.blur(X.astype("int64"), 1)),
    (TypeError, "x: .* not bool", lambda: ww.sum(X > 0)),
    (TypeError, "x: must hold", lambda: ww.pool(X.astype("complex64"), 2)),
    (TypeError, "x: .* not str", lambda: ww.blur("photo.png", 1)),
    (TypeError, "x: .* not NoneType", lambda: ww.stats(None)),
    (TypeError, "x: its mask", lambda: ww.sum(np.ma.masked_less(X, 0.5))),
    (ValueError, "x: must have 2 to 4 axes", lambda: ww.blur(X.ravel(), 1)),
    (ValueError, "x: must have 2 to 4 axes", lambda: ww.blur(X[None, None], 1)),
    (ValueError, "x: .* no pixels", lambda: ww.blur(X[:0], 1)),
    (ValueError, "x: .* no pixels", lambda: ww.stats(X.ravel()[:0])),
    (ValueError, "x: rgba has 4 channels", lambda: ww.color(X, "rgba", "gray")),
    (ValueError, "z: ", lambda: ww.regress(X[:0], 5)),
    (ValueError, r"out: has the shape \(6, 8, 3\), .* \(3, 4, 3\)", lambda: ww.pool(X, 2, out=X.copy())),
    (ValueError, "out: holds float64", lambda: ww.blur(X, 1, out=X.astype(float))),
    (ValueError, "out: is read-only", lambda: ww.blur(X, 1, out=np.broadcast_to(X.copy(), X.shape))),
    (ValueError, "out: .* share memory", lambda: ww.blur(X, 1, out=SHARED)),
    (TypeError, "out: must be a NumPy array", lambda: ww.blur(X, 1, out=X.tolist())),
    (ValueError, "layout: ", lambda: ww.blur(X, 1, layout="whc")),
    (TypeError, "layout: ", lambda: ww.blur(X, 1, layout=None)),
    (ValueError, "window: ", lambda: ww.pool(X, 0)),
    (ValueError, "window: ", lambda: ww.pool(X, -2)),
    (ValueError, "window: ", lambda: ww.pool(X, (2, 2, 2))),
    (ValueError, "window: ", lambda: ww.pool(X, 2**70)),
    (TypeError, "window: ", lambda: ww.pool(X, 2.5)),
    (ValueError, "stride: ", lambda: ww.pool(X, 2, stride=0)),
    (ValueError, "padding: ", lambda: ww.pool(X, 2, padding=2)),
    (ValueError, "op: .*max, min, mean", lambda: ww.pool(X, 2, "median")),
    (ValueError, "sigma: ", lambda: ww.blur(X, -1)),
    (ValueError, "sigma: ", lambda: ww.blur(X, float("nan"))),
    (TypeError, "sigma: ", lambda: ww.blur(X, "wide")),
    (ValueError, "radius: ", lambda: ww.blur(X, 1, -1)),
    (ValueError, "border: ", lambda: ww.blur(X, 1, border="nearest")),
    (ValueError, "dtype: ", lambda: ww.blur(X, 1, dtype=np.int64)),
    (ValueError, "rows: ", lambda: ww.convolve(X)),
    (ValueError, "columns: ", lambda: ww.convolve(X, columns=[])),
    (TypeError, "rows: ", lambda: ww.convolve(X, np.ones((3, 3)))),
    (TypeError, "rows: ", lambda: ww.convolve(X, [1j])),
    (ValueError, "axis: ", lambda: ww.sobel(X, "z")),
    (ValueError, "source: ", lambda: ww.color(X, "cmyk", "rgb")),
    (ValueError, "target: ", lambda: ww.color(X, "rgb", "cmyk")),
    (ValueError, "matrix: ", lambda: ww.color_matrix(X, np.eye(2))),
    (ValueError, "tables: ", lambda: ww.color_tables(X, np.ones((2, 256)))),
    (ValueError, "bins: ", lambda: ww.histogram(X, 0)),
    (ValueError, "range: ", lambda: ww.histogram(X, 4, (1, 0))),
    (ValueError, "cutoff: ", lambda: ww.regress(X, 0)),
    (ValueError, "cutoff: .* true spacing", lambda: ww.regress(X, "0.8mm")),
    (ValueError, "cutoff: .* unknown unit", lambda: ww.regress(X, "8 furlongs")),
    (ValueError, "order: ", lambda: ww.regress(X, 5, 3)),
    (ValueError, "spacing: ", lambda: ww.regress(X, 5, spacing=0)),
    (ValueError, "device: ", lambda: ww.blur(X, 1, device="tpu")),
    (ValueError, "launch_budget: ", lambda: ww.blur(X, 1, device=ww.Device("cpu", launch_budget=-1))),
    (TypeError, "progress: ", lambda: ww.blur(X, 1, progress=True)),
    (ValueError, "n: ", lambda: ww.set_num_threads(-1)),
]


@pytest.mark.parametrize(("kind", "message", "call"), REFUSALS, ids=[message for _, message, _ in REFUSALS])
def test_a_refusal_names_its_argument(kind, message, call):
    with pytest.raises(kind, match=f"^{message}"):
        call()
