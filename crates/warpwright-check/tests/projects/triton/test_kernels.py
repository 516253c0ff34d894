"""Triton kernels with a fault each. FIXED=1 mends them."""

import os

import torch
import triton
import triton.language as tl

FIXED = tl.constexpr("FIXED" in os.environ)


@triton.jit
def double(values, result, size, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < size if FIXED else at <= size
    tl.store(result + at, 2 * tl.load(values + at, inside), at < size)
    tl.store(values + at, 0, inside)  # <- out-of-bounds


@triton.jit
def add_up(values, total, BLOCK: tl.constexpr):
    part = tl.sum(tl.load(values + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)))
    if FIXED:
        tl.atomic_add(total, part)
    else:
        tl.store(total, tl.load(total) + part)  # <- race


@triton.autotune([triton.Config({"BLOCK": 16}), triton.Config({"BLOCK": 32}, num_stages=3)], ["size"])
@triton.jit
def multiply(left, right, result, size, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, size, BLOCK):
        inner = start + tl.arange(0, BLOCK)
        a = tl.load(left + rows * size + inner[None, :], (rows < size) & (inner[None, :] < size), 0)
        b = tl.load(right + inner[:, None] * size + columns, (inner[:, None] < size) & (columns < size), 0)
        total += tl.dot(a, b)
    # The fault shows only with the candidate that the autotuner does not keep.
    inside = (rows < size) & (columns < size) if FIXED else columns < size
    tl.store(result + rows * size + columns, total, inside)  # <- out-of-bounds


def test_double():
    values = torch.arange(200.0, device="cuda")
    result = torch.empty_like(values)
    double[(2,)](values, result, 200, 128)  # <- out-of-bounds
    assert result.tolist() == list(range(0, 400, 2))


def test_add_up():
    values, total = torch.arange(512.0, device="cuda"), torch.zeros(1, device="cuda")
    add_up[(4,)](values, total, 128)
    assert total.item() == 511 * 256


def test_short_grid():
    values = torch.ones(200, device="cuda")
    result = torch.empty_like(values)
    double[(2 if FIXED else 1,)](values, result, 200, 128)
    assert result.sum().item() == 400  # <- use


def test_multiply():
    left, right = torch.randn(2, 48, 48, device="cuda", dtype=torch.half)
    result = torch.empty(48, 48, device="cuda")
    multiply[lambda meta: 2 * (triton.cdiv(48, meta["BLOCK"]),)](left, right, result, 48)
    torch.testing.assert_close(result, left.float() @ right.float(), atol=1e-3, rtol=1e-3)
