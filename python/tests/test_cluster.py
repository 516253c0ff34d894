"""Two worker processes filter a Zarr array of four times their memory, and one is killed on the way."""

import math
import os
import signal
import subprocess
import sys
import time

import dask
import dask.array as da
import numpy as np
import pytest

import warpwright as ww
from samples import assert_same_bits, noise

distributed = pytest.importorskip("distributed")
zarr = pytest.importorskip("zarr")

CHUNK = (1024, 512)
WIDTH = 2 * CHUNK[1]
# The rows repeat, out of step with the chunks, so that a small array says what all of the result must be.
PERIOD = 1021


def repeated(period, start, stop):
    return period[np.arange(start, stop) % PERIOD]


def worker_bytes():
    """A small limit that leaves room beside the imports, which grow if Dask finds CuPy or pandas."""
    code = "import dask.array, distributed, psutil, zarr; print(psutil.Process().memory_info().rss)"
    return int(subprocess.check_output([sys.executable, "-c", code])) + (150 << 20)


def test_a_cluster_survives_a_killed_worker(tmp_path):
    limit = worker_bytes()
    height = math.ceil(4 * 2 * limit / (8 * WIDTH * CHUNK[0])) * CHUNK[0]
    # Long runs of equal values keep the files small.
    period = noise((PERIOD, 5), "float64").repeat(250, axis=1)[:, :WIDTH]
    options = {
        "shape": (height, WIDTH),
        "chunks": CHUNK,
        "dtype": "f8",
        "compressors": zarr.codecs.BloscCodec(cname="lz4", shuffle="noshuffle"),
        "config": {"write_empty_chunks": True},
    }
    source, target = (zarr.create_array(tmp_path / name, **options) for name in ("source", "target"))
    assert source.nbytes >= 4 * 2 * limit
    strips = [(start, min(start + 4 * CHUNK[0], height)) for start in range(0, height, 4 * CHUNK[0])]
    for start, stop in strips:
        source[start:stop] = repeated(period, start, stop)

    workers = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "memory_limit": limit,
        "local_directory": tmp_path,
    }
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        distributed.LocalCluster(**workers, **loopback) as cluster,
        distributed.Client(cluster) as client,
    ):
        victim = min(client.run(os.getpid).values())
        writing = ww.blur(da.from_zarr(source), 0.5).store(target, lock=False, compute=False)
        future = client.compute(writing)
        written = tmp_path / "target" / "c"
        while len(list(written.glob("*"))) < 32 and not future.done():
            time.sleep(0.2)
        os.kill(victim, signal.SIGKILL)
        assert not future.done()
        future.result()
        assert victim not in client.run(os.getpid).values()

    edge = 2
    expected = ww.blur(repeated(period, -edge, PERIOD + edge), 0.5)[edge:-edge]
    for start, stop in strips:
        start, stop = max(start, edge), min(stop, height - edge)
        assert np.array_equal(target[start:stop], repeated(expected, start, stop))
    assert_same_bits(target[:edge], ww.blur(source[: 2 * edge], 0.5)[:edge])
    assert_same_bits(target[-edge:], ww.blur(source[-2 * edge :], 0.5)[edge:])
