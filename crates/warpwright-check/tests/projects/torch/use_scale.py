"""Runs the installed operator on a side stream, with the fault that its argument names."""

import importlib.util
import sys

import torch

torch.ops.load_library(importlib.util.find_spec("scale").origin)
fault = sys.argv[1]
with torch.cuda.stream(torch.cuda.Stream()):
    values = torch.arange(100.0, device="cpu" if fault == "host" else "cuda")
    result = torch.ops.example.scale(values, fault)  # <- launch
    assert torch.equal(result, 2 * values)  # <- use
print("ok")
