"""The checker's "cuda" device gives what the CPU gives."""

import copy
import io
import random

import pytest
import torch
from torch import nn


def view_of(tensor, seed):
    """Sliced, with steps, and permuted."""
    draw = random.Random(seed)
    view = tensor[tuple(slice(draw.randrange(2), None, draw.randint(1, 2)) for _ in tensor.shape)]
    return view.permute(draw.sample(range(view.dim()), view.dim()))


@pytest.mark.parametrize("seed", range(20))
def test_views_are_read_and_written_in_place(seed):
    host = torch.arange(4 * 5 * 6 * 7.0).view(4, 5, 6, 7)
    device = host.cuda()
    for tensor in [host, device]:
        view = view_of(tensor, seed)
        view += view.unfold(0, 2, 1).sum() % 7 + view[:1].expand_as(view)
    assert device.is_cuda and torch.equal(device.cpu(), host)


def test_a_network_trains():
    layers = nn.Conv2d(2, 2, 3, groups=2), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(18, 4), nn.RMSNorm(4)
    host = nn.Sequential(*layers)
    device = copy.deepcopy(host).cuda()
    images, labels = torch.randn(3, 2, 5, 5), torch.tensor([0, 1, 2])
    for network, place in [(host, "cpu"), (device, "cuda")]:
        nn.functional.cross_entropy(network(images.to(place)), labels.to(place)).backward()
        torch.optim.SGD(network.parameters(), 0.1).step()
    torch.testing.assert_close(device.state_dict(), host.state_dict(), check_device=False)


def test_attention():
    values, mask = torch.randn(1, 2, 8, 16), torch.ones(8, 8).tril().bool()
    attend = nn.functional.scaled_dot_product_attention
    expected = attend(values, values, values, is_causal=True)
    torch.testing.assert_close(attend(*[values.cuda()] * 3, mask.cuda()).cpu(), expected)


def test_a_partly_written_tensor_is_read_only_where_it_was_written():
    values = torch.empty(4, 8, device="cuda")
    values[:, :3] = 1
    assert values[:, :3].sum().item() == 12


def test_streams_and_events():
    stream, (start, end) = torch.cuda.Stream(), (torch.cuda.Event(enable_timing=True) for _ in range(2))
    values = torch.ones(10, device="cuda")
    start.record()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        doubled = 2 * values
    values.record_stream(stream)
    del values
    torch.cuda.current_stream().wait_stream(stream)
    end.record()
    assert doubled.sum().item() == 20 and start.elapsed_time(end) > 0


def test_tensors_are_copied_and_stored():
    values, file = torch.randn(4, 5, device="cuda"), io.BytesIO()
    torch.save(copy.deepcopy(values), file)
    file.seek(0)
    assert torch.equal(torch.load(file), values)


def test_devices_do_not_mix():
    with pytest.raises(RuntimeError, match="same device"):
        torch.ones(2, device="cuda") + torch.ones(2)


def test_a_compiled_function_runs_under_the_profiler():
    with torch.profiler.profile():
        result = torch.compile(lambda values: torch.add(values, 1), fullgraph=True)(
            torch.ones(2, device="cuda")
        )
    assert result.tolist() == [2, 2]
