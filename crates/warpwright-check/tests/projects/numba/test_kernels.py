"""Each test has one fault, unless FIXED is set."""

import os

import numpy as np
from numba import cuda, float32

FIXED = "FIXED" in os.environ
TILE = 32
BLOCK = 64
SPARE = 0 if FIXED else 1


@cuda.jit(device=True)
def store(array, index, value):
    array[index] = value  # <- out-of-bounds


@cuda.jit(cache=True)
def double(values, result):
    i = cuda.grid(1)
    if i < values.size + SPARE:
        store(result, i, 2 * values[min(i, values.size - 1)])


@cuda.jit
def reverse(values):
    tile = cuda.shared.array(BLOCK, float32)
    i = cuda.threadIdx.x
    tile[i] = values[i]  # <- race
    if FIXED:
        cuda.syncthreads()
    values[i] = tile[BLOCK - 1 - i]  # <- race


@cuda.jit
def count(values, counts):
    bins = cuda.shared.array(TILE, np.int32)
    i = cuda.threadIdx.x
    if FIXED:
        bins[i] = 0
    cuda.syncthreads()
    cuda.atomic.add(bins, values[i] % TILE, 1)  # <- uninitialized-read
    cuda.syncthreads()
    counts[i] = bins[i]  # <- uninitialized-read


@cuda.jit
def rotate(values):
    grid = cuda.cg.this_grid()
    i = cuda.grid(1)
    value = values[(i + TILE) % values.size]
    grid.sync()
    values[i] = value


def test_double():
    result = cuda.device_array(40, np.float32)
    double[2, TILE](cuda.to_device(np.ones(40, np.float32)), result)
    assert (result.copy_to_host() == 2).all()


def test_reverse():
    values = np.arange(BLOCK, dtype=np.float32)
    reverse[1, BLOCK](values)
    assert (values == np.arange(BLOCK)[::-1]).all()


def test_count():
    counts = np.zeros(TILE, np.int32)
    count[1, TILE](np.arange(TILE) * 3, counts)
    assert (counts == 1).all()


def test_download():
    stream = cuda.stream()
    result = cuda.pinned_array(TILE)
    cuda.to_device(np.ones(TILE), stream).copy_to_host(result, stream)
    if FIXED:
        stream.synchronize()
    assert result.sum() == TILE  # <- race


def test_rotate():
    values = cuda.to_device(np.arange(TILE * 3))
    for _ in range(2):
        rotate[3, TILE](values)
    assert (values.copy_to_host() == np.roll(np.arange(TILE * 3), TILE)).all()
