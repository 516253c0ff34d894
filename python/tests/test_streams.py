"""On a real GPU: calls join the caller's stream, never wait, and can be captured in a graph."""

import contextlib

import numpy as np
import pytest

import warpwright as ww
from samples import assert_same_bits, noise

torch = pytest.importorskip("torch")
cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

FRAMES = [noise((240, 320, 3), "uint8", seed) for seed in range(3)]
PIPELINE = ww.Pipeline().color("rgb", "gray").convert("f32").blur(2.0)
SPIN = "long long start = clock64(); while (clock64() - start < 1000000000) {}"


def work(x, out):
    """Every family, with a result that is allocated, a copied input, scratch memory and a table."""
    gray = PIPELINE(x, out=out)
    arrays = [
        gray,
        ww.pool(x[:, ::2], 2),
        ww.blur(gray, 40.0),
        ww.color_tables(x, np.arange(256)[::-1]),
        ww.regress(gray, 40, passes=2),
        ww.sum(gray),
        ww.histogram(x, 16, (0, 256))[0],
    ]
    return arrays, ww.stats(gray)


def assert_made_from(frame, results):
    arrays, stats = work(frame, None)
    assert results[1] == stats
    for actual, expected in zip(results[0], arrays, strict=True):
        assert_same_bits(cupy.asarray(actual).get(), expected)


class PyTorch:
    def __init__(self):
        self.stream = torch.cuda.Stream()
        self.current = lambda: torch.cuda.stream(self.stream)
        self.put = lambda x: torch.tensor(x, device="cuda")
        self.spin = lambda: torch.cuda._sleep(10**9)
        self.is_idle = self.stream.query

    @contextlib.contextmanager
    def capture(self):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self.stream):
            yield
        self.replay = graph.replay


class CuPy:
    def __init__(self):
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self.current = lambda: self.stream
        self.put = cupy.array
        kernel = cupy.RawKernel(f'extern "C" __global__ void spin() {{ {SPIN} }}', "spin")
        self.spin = lambda: kernel((1,), (1,), ())
        self.is_idle = lambda: self.stream.done

    @contextlib.contextmanager
    def capture(self):
        with self.stream:
            self.stream.begin_capture()
            yield
            self.replay = self.stream.end_capture().launch


@pytest.fixture(params=[PyTorch, CuPy])
def warm(request):
    """A library whose stream has run everything once, with an input, an output and the frames."""
    library = request.param()
    with library.current():
        frames = [library.put(frame) for frame in FRAMES]
        x, out = library.put(FRAMES[0]), library.put(noise((240, 320)))
        x[...] = frames[0]
        work(x, out)
    torch.cuda.synchronize()
    return library, x, out, frames


def test_calls_follow_the_current_stream_and_do_not_wait(warm):
    library, x, out, frames = warm
    with library.current():
        library.spin()
        x[...] = frames[1]
        results = work(x, out)
        x[...] = frames[2]
    assert not library.is_idle()
    # The statistics are read first, from another stream, and must wait for their own.
    assert_made_from(FRAMES[1], results)


def test_a_captured_graph_replays_on_new_input(warm):
    library, x, out, frames = warm
    with library.capture():
        results = work(x, out)
    for number in (1, 2):
        x[...] = frames[number]
        library.replay()
        assert_made_from(FRAMES[number], results)


def test_jax_orders_its_work_around_ours():
    jax = pytest.importorskip("jax")
    host = noise((2048, 2048))
    expected = ww.blur(host + 1, 60.0) * 2
    x = jax.numpy.asarray(host)
    # Each input is dropped at once, and JAX would gladly reuse its memory.
    results = [(ww.blur(x + 1, 60.0), x - 1)[0] * 2 for _ in range(20)]
    for result in results:
        assert_same_bits(result, expected)


def test_jax_orders_reductions_too():
    jax = pytest.importorskip("jax")
    hosts = [noise(1 << 22, seed=seed) for seed in range(9)]
    sums = [ww.sum(jax.numpy.asarray(host)) for host in hosts]
    assert [float(total) for total in sums] == [ww.sum(host) for host in hosts]


def test_dask_arrays_of_cupy_blocks_stay_on_the_gpu():
    da = pytest.importorskip("dask.array")
    x = da.from_array(cupy.array(FRAMES[0]), (100, 90, 2), asarray=False)
    result = PIPELINE(x).compute()
    assert isinstance(result, cupy.ndarray)
    assert_same_bits(result.get(), PIPELINE(FRAMES[0]))
    assert ww.sum(x).compute() == ww.sum(FRAMES[0])
    assert_same_bits(
        ww.histogram(x, 16, (0, 256))[0].compute().get(), ww.histogram(FRAMES[0], 16, (0, 256))[0]
    )


def test_host_and_device_are_not_mixed():
    x = torch.rand(8, 8, device="cuda")
    with pytest.raises(ValueError, match="^out: is on the CPU, but x is on cuda:0"):
        ww.blur(x, 1.0, out=torch.empty(8, 8))
    with pytest.raises(ValueError, match="^device: "):
        ww.blur(x, 1.0, device="cpu")
    with pytest.raises(ValueError, match="^range: "):
        ww.histogram(x)


def test_options_work_on_a_gpu():
    host, shares = noise((300, 400)), []
    expected, device = ww.blur(host, 2.0), ww.Device("cuda", launch_budget=1e-6, memory=1 << 20)
    assert_same_bits(ww.blur(host, 2.0, device=device, verify=True), expected)
    x = torch.tensor(host, device="cuda")
    assert_same_bits(ww.blur(x, 2.0, device=device, verify=True, progress=shares.append).cpu(), expected)
    assert len(shares) > 2 and shares[-1] == 1
    assert_same_bits(ww.blur(x.cpu().pin_memory(), 2.0, device=x.device), expected)
