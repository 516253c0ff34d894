"""PyTorch, CuPy and JAX arrays give NumPy's bits, in their own kind and on their own device."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import warpwright as ww
from samples import TYPES, assert_same_bits, noise


class Kind(NamedTuple):
    put: Callable
    get: Callable
    mutable: bool = True


def torch_kind(device):
    torch = pytest.importorskip("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return Kind(lambda x: torch.tensor(x, device=device), lambda x: x.cpu().numpy())


def cupy_kind(_):
    cupy = pytest.importorskip("cupy")
    if not cupy.cuda.is_available():
        pytest.skip("needs a GPU")
    return Kind(cupy.array, cupy.asnumpy)


def jax_kind(platform):
    jax = pytest.importorskip("jax")
    if platform == "cuda" and jax.default_backend() != "gpu":
        pytest.skip("needs a GPU")

    def put(x):
        with jax.enable_x64(True):
            return jax.device_put(x, jax.devices(platform)[0])

    return Kind(put, np.asarray, mutable=False)


@pytest.fixture(params=["torch cpu", "torch cuda", "cupy cuda", "jax cpu", "jax cuda"])
def kind(request):
    library, device = request.param.split()
    return {"torch": torch_kind, "cupy": cupy_kind, "jax": jax_kind}[library](device)


def assert_beside(kind, result, x, expected):
    assert type(result) is type(x) and result.device == x.device
    assert_same_bits(kind.get(result), expected)


CALLS = {
    "pool": lambda x: ww.pool(x, 3, "mean", 2, 1),
    "indices": lambda x: ww.pool_indices(x, 2),
    "convolve": lambda x: ww.convolve(x, [1, 0, -1], [1, 2, 1], "wrap"),
    "gray": lambda x: ww.color(x, "rgb", "gray"),
    "pipeline": ww.Pipeline().color("rgb", "gray").convert("f32").blur(2.0),
    "regress": lambda x: ww.regress(x, 12),
    "fit": lambda x: ww.regress_fit(x, 12).residual,
    "sums": lambda x: ww.sum(x, per_channel=True),
    "histogram": lambda x: ww.histogram(x, 7, (0, 256), per_channel=True)[0],
}


@pytest.mark.parametrize("name", CALLS)
def test_each_operation(kind, name):
    host = noise((2, 37, 41, 3), "uint8")
    x = kind.put(host)
    assert_beside(kind, CALLS[name](x), x, CALLS[name](host))


@pytest.mark.parametrize("dtype", TYPES)
def test_each_type(kind, dtype):
    host = noise((9, 11), dtype)
    x = kind.put(host)
    assert_beside(kind, ww.pool(x, 2), x, ww.pool(host, 2))


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_reductions_are_exact_and_each_has_its_own_result(kind, dtype):
    hosts = [noise(1000, dtype, seed) for seed in range(2)]
    arrays = [kind.put(host) for host in hosts]
    sums, stats = [ww.sum(x) for x in arrays], [ww.stats(x) for x in arrays]
    for host, x, total, found in zip(hosts, arrays, sums, stats, strict=True):
        assert_beside(kind, total, x, np.array(ww.sum(host)))
        assert found == ww.stats(host)


def test_roughness(kind):
    host = noise((20, 30))
    assert ww.roughness(kind.put(host), form=1).sq == ww.roughness(host, form=1).sq


@pytest.mark.parametrize("where", [np.s_[1:, 3:-1], np.s_[::2], np.s_[:, ::3], np.s_[..., :2], np.s_[..., 1]])
def test_views_as_input_and_output(kind, where):
    host = noise((21, 30, 3), "uint8")
    x, canvas, expected = kind.put(host), kind.put(host * 0), host * 0
    expected[where] = ww.blur(host[where], 1.0)
    assert_beside(kind, ww.blur(x[where], 1.0), x, expected[where])
    if kind.mutable:
        out = canvas[where]
        assert ww.blur(x[where], 1.0, out=out) is out
        assert_beside(kind, canvas, x, expected)


def test_in_place_is_handled_or_refused(kind):
    host = noise((200, 300))
    x = kind.put(host)
    if kind.mutable:
        assert_beside(kind, ww.blur(x, 1.0, out=x), x, ww.blur(host, 1.0))
    else:
        with pytest.raises(TypeError, match="^out: JAX arrays are immutable"):
            ww.blur(x, 1.0, out=x)


def test_kinds_are_not_mixed(kind):
    host = noise((4, 5))
    with pytest.raises(TypeError, match="^out: "):
        ww.blur(kind.put(host), 1.0, out=host)
    with pytest.raises(TypeError, match="^out: "):
        ww.blur(host, 1.0, out=kind.put(host))
    with pytest.raises(TypeError, match="^x: must hold"):
        ww.blur(kind.put(host.astype("int8")), 1.0)


@pytest.mark.parametrize(("dtype", "total"), [("uint8", "int64"), ("float32", "float64")])
def test_the_sum_of_nothing_is_zero(kind, dtype, total):
    host = noise((0, 5, 3), dtype)
    x = kind.put(host)
    assert_beside(kind, ww.sum(x), x, np.zeros((), total))
    assert_beside(kind, ww.sum(x, per_channel=True), x, np.zeros(3, total))
    assert_same_bits(ww.sum(host), np.zeros((), total))


@pytest.mark.parametrize("platform", ["cpu", "cuda"])
@pytest.mark.parametrize("memory_kind", ["device", "pinned_host"])
@pytest.mark.parametrize("on_mesh", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_jax_arrays_on_one_device_however_they_are_placed(platform, memory_kind, on_mesh, dtype):
    x = jax_kind(platform).put(noise((8, 9), dtype))
    jax = pytest.importorskip("jax")
    mesh = jax.sharding.Mesh(list(x.devices()), "rows")
    sharding = jax.NamedSharding(mesh, jax.P("rows")) if on_mesh else x.sharding
    with jax.enable_x64(True):
        placed = jax.device_put(x, sharding.with_memory_kind(memory_kind))
    result = ww.blur(placed, 1.0)
    assert result.devices() == x.devices()
    assert_same_bits(result, ww.blur(np.asarray(x), 1.0))
    assert_same_bits(ww.sum(placed), ww.sum(x))


def test_traced_arrays_are_refused():
    jax = pytest.importorskip("jax")
    with pytest.raises(TypeError, match="^x: is being traced"):
        jax.jit(lambda x: ww.blur(x, 1.0))(noise((4, 4)))
