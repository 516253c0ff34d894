"""Tensors that are more, or less, than their memory, and PyTorch's modes."""

import re
import warnings
from pathlib import Path

import pytest

import warpwright as ww
from samples import assert_same_bits

torch = pytest.importorskip("torch")

CALLS = [lambda x: ww.blur(x, 1.0), ww.sum, ww.stats, ww.roughness, lambda x: ww.regress_fit(x, 5)]


def assert_refused_everywhere(x):
    for call in CALLS:
        with pytest.raises(TypeError, match="^[xz]: "):
            call(x)
    with pytest.raises(TypeError, match="^out: "):
        ww.blur(torch.rand(x.shape), 1.0, out=x)


def test_channels_last_tensors_stay_so():
    x = torch.rand(2, 3, 8, 10)
    result = ww.blur(x.to(memory_format=torch.channels_last), 1.0, layout="chw", dtype=torch.float64)
    assert result.is_contiguous(memory_format=torch.channels_last)
    assert_same_bits(result, ww.blur(x, 1.0, layout="chw", dtype="f64"))


def test_tensors_that_would_mislead_are_refused():
    x = torch.rand(4, 4, requires_grad=True)
    with pytest.raises(ValueError, match=r"^x: .*x\.detach\(\)"):
        ww.blur(x, 1.0)
    with torch.no_grad():
        assert_same_bits(ww.blur(x, 1.0), ww.blur(x.detach(), 1.0))
    with pytest.raises(ValueError, match="^x: is negated"):
        ww.sum(torch.rand(4, 4, dtype=torch.complex64).conj().imag)
    for other in (x.detach().bfloat16(), x.detach().to_sparse(), x.detach().to("meta")):
        with pytest.raises(TypeError, match="^x: "):
            ww.blur(other, 1.0)


def test_a_masked_tensor_is_refused():
    x = torch.rand(6, 6)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert_refused_everywhere(torch.masked.masked_tensor(x, x > 0.5))


@pytest.mark.filterwarnings("ignore")
def test_a_nested_tensor_is_refused():
    x = torch.nested.nested_tensor([torch.rand(6, 6), torch.rand(5, 6)])
    for call in CALLS:
        with pytest.raises(TypeError, match="^[xz]: is a nested tensor"):
            call(x)


def test_a_distributed_tensor_is_refused():
    from torch import distributed
    from torch.distributed import tensor

    distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
    try:
        x = tensor.distribute_tensor(torch.rand(6, 6), tensor.init_device_mesh("cpu", (1,)))
        assert_refused_everywhere(x)
        assert_same_bits(ww.blur(x.full_tensor(), 1.0), ww.blur(x.to_local(), 1.0))
    finally:
        distributed.destroy_process_group()


def test_tensors_with_no_memory_are_refused():
    whole = torch.rand(600, 600)
    part = whole[500:]
    whole.untyped_storage().resize_(0)
    with torch._subclasses.FakeTensorMode():
        fake = torch.empty(6, 6)
    for x in (whole, part, fake, torch._efficientzerotensor((6, 6))):
        assert_refused_everywhere(x)


def test_a_subclass_that_only_adds_methods_is_kept():
    class Photo(torch.Tensor):
        pass

    x = torch.rand(6, 6)
    result = ww.blur(x.as_subclass(Photo), 1.0)
    assert type(result) is Photo
    assert_same_bits(result, ww.blur(x, 1.0))


@pytest.mark.parametrize("part", [slice(None), slice(None, None, 2)])
def test_autograd_notices_that_a_saved_tensor_was_overwritten(part):
    weights, saved = torch.rand(6, 6, requires_grad=True), torch.rand(6, 6)
    loss = (weights * saved).sum()
    out = saved[:, part]
    ww.blur(torch.zeros(out.shape), 1.0, out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_inference_mode_takes_an_output():
    x = torch.rand(6, 6)
    with torch.inference_mode():
        assert_same_bits(ww.blur(x, 1.0, out=torch.empty(6, 6)), ww.blur(x, 1.0))


def test_a_forward_gradient_is_refused():
    forward_ad, x = torch.autograd.forward_ad, torch.rand(6, 6)
    with forward_ad.dual_level():
        assert_same_bits(ww.blur(x, 1.0), ww.blur(x.numpy(), 1.0))
        with pytest.raises(ValueError, match="^x: requires a gradient"):
            ww.blur(forward_ad.make_dual(x, torch.ones(6, 6)), 1.0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("call", CALLS)
def test_transforms_that_would_miss_the_call_are_refused(call):
    from torch.fx.experimental.proxy_tensor import make_fx

    x = torch.rand(6, 6)
    for record in (lambda: torch.jit.trace(call, x), lambda: make_fx(lambda x: call(x))(x)):
        with pytest.raises(TypeError, match="^[xz]: is being traced"):
            record()
    with pytest.raises(TypeError, match="^[xz]: "):
        torch.vmap(call)(x[None])
    with pytest.raises(TypeError, match="^[xz]: "):
        torch.func.functionalize(call)(x)


@pytest.mark.filterwarnings("ignore")
def test_a_compiled_function_makes_the_call_each_time():
    compiled = torch.compile(lambda x: ww.blur(x + 1, 1.0) * 2, backend="aot_eager")
    for x in torch.rand(2, 6, 6):
        assert_same_bits(compiled(x), ww.blur(x + 1, 1.0) * 2)


def test_the_camera_guide_makes_a_batch_with_numpys_bits(tmp_path, monkeypatch):
    guide, made = (Path(__file__).parents[2] / "docs/camera.md").read_text(), {}
    monkeypatch.chdir(tmp_path)
    exec("".join(re.findall(r"```python\n(.*?)```", guide, re.DOTALL)), made)
    assert_same_bits(made["batch"].cpu(), made["prepare"](made["frames"]))
