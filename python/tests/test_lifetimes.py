"""On a real GPU: no memory is released while queued work uses it, whoever lent it and however a call ends."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import warpwright as ww
from samples import assert_same_bits, noise
from warpwright import _lent

torch = pytest.importorskip("torch")
cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def spin():
    """Keeps CuPy's current stream busy for about a tenth of a second."""
    body = "long long start = clock64(); while (clock64() - start < 200000000) {}"
    cupy.RawKernel(f'extern "C" __global__ void spin() {{ {body} }}', "spin")((1,), (1,), ())


@pytest.mark.parametrize("stop", [LookupError, KeyboardInterrupt])
def test_a_call_that_is_stopped_overwrites_no_later_jax_array(stop):
    jax = pytest.importorskip("jax")

    def progress(_):
        raise stop

    x = jax.numpy.ones((8192, 8192))
    for _ in range(15):
        with pytest.raises(stop):
            ww.blur(x, 200.0, progress=progress)
        later = [jax.numpy.full(x.shape, 5.0) for _ in range(2)]
        torch.cuda.synchronize()
        assert all(float(array.min()) == 5 for array in later)


def test_jax_may_donate_the_input_and_the_result():
    jax = pytest.importorskip("jax")
    double, host = jax.jit(lambda x: x * 2, donate_argnums=0), noise((2048, 2048))
    expected = ww.blur(host, 60.0)
    for _ in range(20):
        x = jax.numpy.asarray(host)
        result = ww.blur(x, 60.0)
        assert_same_bits(double(x), host * 2)
        assert_same_bits(double(result), expected * 2)


def test_statistics_from_a_per_thread_stream_are_read_on_another_thread():
    host = noise((500, 600), "uint8")

    def enqueue():
        with cupy.cuda.Stream.ptds:
            x = cupy.array(host)
            ww.stats(x + 1).compute()
            spin()
            return ww.stats(x)

    with ThreadPoolExecutor(1) as thread, cupy.cuda.Stream(non_blocking=True):
        assert thread.submit(enqueue).result().sum == host.sum()


def test_cupys_managed_memory_is_used_where_it_lies():
    host = noise((20, 30))
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        assert_same_bits(ww.blur(cupy.array(host), 1.0).get(), ww.blur(host, 1.0))


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OnlyInterface:
    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


@pytest.fixture(params=[_lent._LentToCuPy, _lent._LentToTorch])
def borrower(request, monkeypatch):
    monkeypatch.setattr(_lent, "library", request.param)


@pytest.mark.parametrize("lender", [OnlyDlpack, OnlyInterface])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[:, ::2]])
def test_an_array_with_only_a_protocol_is_used_on_its_gpu(borrower, lender, part):
    host = noise((40, 50))
    expected = ww.blur(host[part], 2.0)
    stream = cupy.cuda.Stream(non_blocking=True)
    with stream:
        values, x, out = cupy.array(host), cupy.zeros(host.shape, "f4"), cupy.zeros(host.shape, "f4")
        spin()
        x[...] = values
        lent, lent_out = lender(x[part]), lender(out[part])
        if lender is OnlyDlpack:
            # CuPy's `__dlpack__` orders the consumer after the stream that is current when it is called.
            result = ww.blur(lent, 2.0)
    if lender is OnlyInterface:
        result = ww.blur(lent, 2.0)
    assert ww.blur(lent, 2.0, out=lent_out) is lent_out
    with stream:
        assert_same_bits(out[part].get(), expected)
    assert_same_bits(cupy.from_dlpack(result).get(), expected)
    assert ww.stats(lent) == ww.stats(host[part])


def test_a_read_only_interface_is_no_output(borrower):
    x, out = (OnlyInterface(cupy.zeros((4, 4), "f4")) for _ in range(2))
    out.__cuda_array_interface__["data"] = (out.array.data.ptr, True)
    with pytest.raises(ValueError, match="^out: is read-only"):
        ww.blur(x, 1.0, out=out)


def long_blur(device):
    try:
        return ww.blur(noise((1500, 1500)), 400.0, device=ww.Device(device, threads=1))
    except ww.UnavailableError as error:
        return str(error)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_uses_the_cpu():
    expected = long_blur("cuda")
    # Enough calls for `auto` to have moved to the GPU.
    for _ in range(10):
        long_blur("auto")
    with multiprocessing.get_context("fork").Pool(1) as worker:
        automatic, named = worker.map(long_blur, ["auto", "cuda"])
    assert_same_bits(automatic, expected)
    assert "forked" in named
