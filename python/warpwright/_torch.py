"""PyTorch's tensors."""

import sys
from collections.abc import Callable, Sequence

from . import _native
from ._library import Library, after
from ._types import AnyArray


class Torch(Library):
    name = "PyTorch"

    def __init__(self) -> None:
        self.module = sys.modules["torch"]
        # `Tensor.__dlpack__` is written in Python, and takes several times as long.
        self._export = self.module.utils.dlpack.to_dlpack
        self._plain_dispatch = self.module.Tensor.__torch_dispatch__
        self._forward_ad = self.module.autograd.forward_ad

    def admit(self, x: AnyArray, argument: str) -> AnyArray:
        if self._is_recording():
            raise TypeError(
                f"{argument}: is being traced, and the trace would leave this call out; "
                "call warpwright outside torch.jit.trace and make_fx"
            )
        return self._plain(x, argument)

    def admit_output(self, out: AnyArray) -> AnyArray:
        self._plain(out, "out")
        # Autograd then objects if it has saved the values that are overwritten.
        self.module.autograd.graph.increment_version(out)
        return out

    def _is_recording(self) -> bool:
        if self.module._C._is_tracing():
            return True
        if not self.module._C._len_torch_dispatch_stack():
            return False
        proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
        return proxies is not None and proxies.get_proxy_mode() is not None

    def _plain(self, x: AnyArray, argument: str) -> AnyArray:
        """Refuses a tensor that is more, or less, than the values in its memory."""
        if type(x).__torch_dispatch__ is not self._plain_dispatch:
            raise TypeError(
                f"{argument}: is a {type(x).__name__}, whose values are not simply its memory; pass a plain "
                "tensor, as a DTensor's full_tensor() or a MaskedTensor's to_tensor(fill) gives"
            )
        if x.is_nested:
            raise TypeError(f"{argument}: is a nested tensor; pass each of {argument}.unbind()")
        has_tangent = self._forward_ad._current_level >= 0 and self._forward_ad.unpack_dual(x)[1] is not None
        if has_tangent or (x.requires_grad and self.module.is_grad_enabled()):
            raise ValueError(
                f"{argument}: requires a gradient, which is not computed; pass {argument}.detach()"
            )
        if x.is_neg():
            raise ValueError(f"{argument}: is negated lazily; pass {argument}.resolve_neg()")
        return x

    def view(self, x: AnyArray, argument: str) -> _native.View:  # type: ignore[override]
        try:
            capsule = self._export(x)
            # Sharded training frees the storage under live tensors. An offset hides their null pointer.
            is_freed = x.storage_offset() and x.numel() and not x.untyped_storage().nbytes()
        except (BufferError, RuntimeError) as error:
            raise TypeError(f"{argument}: must be a dense tensor on the CPU or an NVIDIA GPU") from error
        if is_freed:
            raise TypeError(f"{argument}: has no memory of its own; pass a plain array")
        return _native.dlpack_view(capsule, argument)

    def empty(self, like: AnyArray, shape: Sequence[int], dtype: str) -> AnyArray:
        return like.new_empty(shape, dtype=getattr(self.module, dtype))

    def packed(self, x: AnyArray) -> AnyArray:
        return x.clone(memory_format=self.module.contiguous_format)

    def stream(self, x: AnyArray, ordinal: int) -> int:
        # What PyTorch's own compiled code calls; the public way builds a Stream object each time.
        return int(self.module._C._cuda_getCurrentRawStream(ordinal))

    def waiter(self, x: AnyArray) -> Callable[[], object]:
        wait: Callable[[], object] = self.module.cuda.current_stream(x.device).synchronize
        return wait

    def reader(self, x: AnyArray) -> Callable[[], AnyArray]:
        return after(self.waiter(x), lambda: x.cpu().numpy()) if x.is_cuda else x.numpy
