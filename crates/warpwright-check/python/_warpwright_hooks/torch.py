"""Gives PyTorch the checker's "cuda" device, whether it was built for CUDA or for the CPU alone.

`torch_device` is the C++ half. This half replaces what `torch.cuda` asks of PyTorch's own CUDA libraries.
"""

from __future__ import annotations

import atexit
import ctypes
import functools
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

import torch

from .checker import cannot_check, replace, runtime, wrap
from .torch_build import LIBRARY, device_folder

CUDA = torch.device("cuda", 0)
# Of `c10::DeviceType`.
CUDA_TYPE = 1

# The fields of `torch.cuda.get_device_properties`, by their numbers in `cudaDeviceAttr`.
ATTRIBUTES = {
    "max_threads_per_block": 1,
    "shared_memory_per_block": 8,
    "warp_size": 10,
    "clock_rate": 13,
    "multi_processor_count": 16,
    "is_integrated": 18,
    "memory_clock_rate": 36,
    "memory_bus_width": 37,
    "L2_cache_size": 38,
    "max_threads_per_multi_processor": 39,
    "major": 75,
    "minor": 76,
    "shared_memory_per_multiprocessor": 81,
    "regs_per_multiprocessor": 82,
    "is_multi_gpu_board": 84,
    "shared_memory_per_block_optin": 97,
}


@functools.cache
def device() -> ctypes.CDLL:
    library = ctypes.CDLL(str(device_folder() / LIBRARY))
    library.warpwright_torch_current_stream.restype = ctypes.c_size_t
    library.warpwright_torch_set_stream.argtypes = [ctypes.c_size_t]
    library.warpwright_torch_device_name.restype = ctypes.c_char_p
    return library


def call(function: str, *arguments: Any) -> None:
    if status := getattr(runtime(), function)(*arguments):
        describe = runtime().cudaGetErrorString
        describe.restype = ctypes.c_char_p
        raise RuntimeError(f"CUDA error: {describe(status).decode()}")


def memory_info(_device: Any = None) -> tuple[int, int]:
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    call("cudaMemGetInfo", ctypes.byref(free), ctypes.byref(total))
    return free.value, total.value


@functools.cache
def properties(_index: int = 0) -> SimpleNamespace:
    def attribute(number: int) -> int:
        value = ctypes.c_int()
        call("cudaDeviceGetAttribute", ctypes.byref(value), number, 0)
        return value.value

    fields = {name: attribute(number) for name, number in ATTRIBUTES.items()}
    name = device().warpwright_torch_device_name().decode()
    return SimpleNamespace(name=name, gcnArchName=name, total_memory=memory_info()[1], **fields)


def set_device(index: int) -> int:
    """Returns the device that was current, or -1 if `index` names none."""
    if index > 0:
        raise RuntimeError("CUDA error: invalid device ordinal")
    return index


class Stream(torch.Stream):
    def __new__(cls, device: Any = None, priority: int = 0, **identity: int) -> Any:
        return super().__new__(cls, **(identity or {"device": CUDA}))

    @property
    def cuda_stream(self) -> int:
        return int(self.stream_id)

    @property
    def _as_parameter_(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.cuda_stream)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.cuda_stream

    def record_event(self, event: Any = None) -> Any:
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Any) -> None:
        event.wait(self)


class ExternalStream(Stream):
    def __new__(cls, stream_ptr: int, device: Any = None) -> Any:
        return super().__new__(cls, stream_id=stream_ptr, device_index=0, device_type=CUDA_TYPE)


class Event:
    """It holds a `torch.Event`, since that cannot time an instance of a subclass."""

    def __init__(self, enable_timing: bool = False, *_: bool, **__: bool) -> None:
        self.event = torch.Event(CUDA, enable_timing=enable_timing)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.event, name)

    def elapsed_time(self, end_event: Event) -> float:
        return float(self.event.elapsed_time(end_event.event))


def new_storage(original: Callable[..., Any], kind: type, *arguments: Any, **keywords: Any) -> Any:
    """PyTorch would take a storage that belongs to no tensor from its own allocator."""
    if torch.device(keywords.get("device") or "cpu").type != "cuda":
        return original(kind, *arguments, **keywords)
    return torch.ByteTensor(*arguments).cuda().untyped_storage()


def refuse_graph(*_: Any, **__: Any) -> NoReturn:
    reason = "the checker does not support PyTorch's CUDA graphs"
    cannot_check(reason)
    raise NotImplementedError(reason)


def attend(
    query: Any,
    key: Any,
    value: Any,
    mask: Any = None,
    dropout: float = 0,
    is_causal: bool = False,
    **options: Any,
) -> Any:
    """`scaled_dot_product_attention`, which would ask the real runtime which kernel suits the card."""
    if mask is not None and mask.dtype == torch.bool:
        mask = torch.zeros_like(mask, dtype=query.dtype).masked_fill(~mask, -torch.inf)
    plainly = torch.ops.aten._scaled_dot_product_attention_math
    return plainly(query, key, value, mask, dropout, is_causal, **options)[0]


def compile_eagerly(_backend: Any, model: Any, inputs: Any, **_: Any) -> Any:
    """In place of Inductor, whose kernels are not the user's, and which launches them by the real runtime."""
    return torch._dynamo.lookup_backend("aot_eager")(model, inputs)


def silence_profiler() -> None:
    """It records nothing, since it needs the real driver and would only time the simulator."""
    trace = SimpleNamespace(
        events=list,
        experimental_event_tree=list,
        trace_start_ns=int,
        save=lambda path: Path(path).write_text('{"traceEvents": []}'),
    )
    for name in ["_prepare_profiler", "_enable_profiler", "_kineto_step"]:
        replace(torch.autograd.profiler, name, lambda *_, **__: None)
    replace(torch.autograd.profiler, "_disable_profiler", lambda: trace)


@functools.cache
def overrides() -> Any:
    """Its kernels last as long as it does."""
    return torch.library.Library("aten", "IMPL")


def install(_torch: ModuleType) -> None:
    device().warpwright_torch_install_device()
    device().warpwright_torch_install_operators()
    atexit.register(device().warpwright_torch_stop_freeing)
    for key in ["CUDA", "AutogradCUDA"]:
        overrides().impl("scaled_dot_product_attention", attend, key)
    # A backward pass then has the Python line that started it.
    torch._C._set_multithreading_enabled(False)
    replace(torch._TorchCompileInductorWrapper, "__call__", compile_eagerly)
    torch.version.cuda = torch.version.cuda or f"{device().warpwright_torch_cuda_major()}.0"
    wrap(torch.UntypedStorage, "__new__", new_storage)
    silence_profiler()
    replace_bindings()
    replace_cuda_module()


def replace_bindings() -> None:
    """A build for the CPU has none of these."""
    current_stream = device().warpwright_torch_current_stream
    set_stream = device().warpwright_torch_set_stream
    bindings = {
        "getDeviceCount": lambda: 1,
        "getDevice": lambda: 0,
        "setDevice": set_device,
        "hasPrimaryContext": lambda _: True,
        "getArchFlags": lambda: f"sm_{properties().major}{properties().minor}",
        "synchronize": lambda: call("cudaDeviceSynchronize"),
        "getCurrentRawStream": lambda _: current_stream(),
        "getCurrentStream": lambda _: (current_stream(), 0, CUDA_TYPE),
        "getDefaultStream": lambda _: (0, 0, CUDA_TYPE),
        "setStream": lambda stream_id, **_: set_stream(stream_id),
        "memoryStats": lambda _: {},
    }
    idle = ["init", "sleep", "emptyCache", "resetPeakMemoryStats", "resetAccumulatedMemoryStats"]
    bindings |= dict.fromkeys([*idle, "clearCublasWorkspaces", "ipc_collect"], lambda *_: None)
    for name, function in bindings.items():
        setattr(torch._C, f"_cuda_{name}", function)


def replace_cuda_module() -> None:
    cuda = torch.cuda
    replace(cuda, "_initialized", True)
    # Triton counts on this to start the driver.
    replace(cuda, "_lazy_init", functools.cache(lambda: call("cudaSetDevice", 0)))
    replace(cuda, "_cached_device_count", 1)
    replace(cuda, "_is_in_bad_fork", lambda: False)
    # Dynamo tells these apart by their identity.
    replace(cuda, "_exchange_device", lambda index: set_device(index))
    replace(cuda, "_maybe_exchange_device", lambda index: set_device(index))
    replace(cuda, "default_generators", (torch.default_generator,))
    replace(cuda.graphs, "_cuda_isCurrentStreamCapturing", lambda: False)
    replace(cuda.CUDAGraph, "__new__", refuse_graph)
    cuda._get_device_properties = properties
    for owner in [cuda, cuda.streams]:
        for kind in [Stream, ExternalStream, Event]:
            replace(owner, kind.__name__, kind)
    for owner in [cuda, cuda.memory]:
        replace(owner, "mem_get_info", memory_info)
        replace(owner, "memory_stats", lambda device=None: defaultdict(int))
    # Its marks are for a profiler.
    marks = dict.fromkeys(["rangePushA", "rangePop", "rangeStartA", "rangeEnd", "markA"], lambda *_: 0)
    replace(cuda.nvtx, "_nvtx", SimpleNamespace(**marks))
    replace(torch.backends.cudnn, "is_available", lambda: False)
    replace(torch.backends.cudnn, "version", lambda: None)
    torch._C._set_cudnn_enabled(False)
