"""torch's tensors, on the CPU and, if there is one, on a GPU."""

import gc

import pytest
from support import ECHO

pytestmark = pytest.mark.torch


@pytest.fixture(scope="module")
def torch():
    import torch

    return torch


@pytest.fixture
def devices(torch):
    return ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float8_e4m3fn", "bool"])
def test_a_tensor_is_used_in_place(torch, devices, server, client, peer, dtype):
    for device in devices:
        theirs = (torch.arange(64, device=device) % 5).to(getattr(torch, dtype)).reshape(8, 8)
        ours = torch.zeros(4, 8, device=device).to(theirs.dtype)
        assert not ours.float().any()  # On a GPU, this also waits for the kernels above.
        key = server.register(theirs, read=True).key
        client.register(ours)
        pages = {"local": torch.tensor([2, 0], device=device), "remote": torch.tensor([7, 3], dtype=torch.int32)}
        peer.read_pages(ours[1:], key, page_size=8 * ours.element_size(), **pages).result()
        assert torch.equal(ours.float()[[3, 1]], theirs.float()[[7, 3]])


def test_a_parameter_receives_weights(torch, server, peer):
    layer = torch.nn.Linear(4, 4, dtype=torch.bfloat16)
    peer.write(torch.ones_like(layer.weight), server.register(layer.weight, write=True).key).result()
    assert layer.weight.sum() == 16


def test_a_tensor_stays_in_place_while_it_is_borrowed(torch, peer, key, remote, gate):
    data = torch.full((1 << 16,), 9)
    write = peer.write(data, key, after=gate.operation)
    for resize in (lambda tensor: tensor.resize_(1 << 20), lambda tensor: tensor.untyped_storage().resize_(0)):
        with pytest.raises(RuntimeError, match="not resizable"):
            resize(data.view(-1))
    data.set_(torch.zeros(1, dtype=data.dtype))
    del data
    gc.collect()
    gate.open()
    write.result()
    assert (remote[: 1 << 16] == 9).all()


def test_an_unsuitable_tensor_is_refused(torch, peer, key):
    shrunk = torch.zeros(1024)
    shrunk.untyped_storage().resize_(8)
    for tensor, reason in [
        (torch.zeros(2, 3).t(), "contiguous"),
        (torch.zeros(1).expand(8), "contiguous"),
        (torch.zeros(2, dtype=torch.complex64).conj(), "values"),
        (shrunk, "shrunk"),
    ]:
        with pytest.raises(ValueError, match=reason):
            peer.read(tensor, key)
    with pytest.raises(ValueError, match="out of range"):
        peer.read_pages(torch.zeros(8), key, local=torch.tensor([-1]), remote=[0], page_size=4)


def test_a_message_may_be_a_tensor(torch, peer):
    assert peer.call(ECHO, torch.arange(4, dtype=torch.uint8)[::2]).result() == b"\0\2"


def test_a_tensor_over_an_allocation_outlives_the_runtime(torch, server, peer):
    region = server.alloc(4096, write=True)
    tensor = torch.frombuffer(region, dtype=torch.bfloat16)
    peer.write(torch.ones(4, dtype=torch.bfloat16), region.key).result()
    server.close()
    del region
    gc.collect()
    assert tensor.add_(1).float().sum() == 2048 + 4
