"""NCCL, and what PyTorch builds on it, against the same work on one CPU. It stays on loopback."""

import copy
import os
import subprocess
import sys

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard

LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_SOCKET_FAMILY": "AF_INET", "NCCL_RAS_ENABLE": "0"}
LOOPBACK |= {"NCCL_IB_DISABLE": "1", "GLOO_SOCKET_IFNAME": "lo"}
STEPS, ROWS = 3, 8


def data_of(rank, size, dtype):
    generator = torch.Generator().manual_seed(rank)
    return torch.randint(-20, 20, (size,), generator=generator).to(dtype)


def collectives(rank, ranks):
    # NCCL takes another protocol for the large one.
    for size, dtype in [(256, torch.float32), (1000, torch.bfloat16), (1 << 19, torch.int32)]:
        every = torch.stack([data_of(each, size, dtype) for each in range(ranks)])
        own = every[rank].cuda()
        dist.all_reduce(found := own.clone())
        assert torch.equal(found.cpu(), every.sum(0, dtype=dtype))
        dist.all_reduce(found := own.clone(), dist.ReduceOp.MAX)
        assert torch.equal(found.cpu(), every.amax(0))
        dist.all_gather_single(found := own.new_empty(ranks * size), own)
        assert torch.equal(found.cpu(), every.flatten())
        dist.reduce_scatter_single(found := own.new_empty(size // ranks), own)
        assert torch.equal(found.cpu(), every.sum(0, dtype=dtype).chunk(ranks)[rank])
        dist.broadcast(found := own.clone(), 1)
        assert torch.equal(found.cpu(), every[1])
        send = dist.P2POp(dist.isend, own, (rank + 1) % ranks)
        receive = dist.P2POp(dist.irecv, found := torch.empty_like(own), (rank - 1) % ranks)
        for each in dist.batch_isend_irecv([send, receive]):
            each.wait()
        assert torch.equal(found.cpu(), every[rank - 1])


def losses(model, x, labels):
    optimizer, found = torch.optim.SGD(model.parameters(), 0.5), []
    for _ in range(STEPS):
        optimizer.zero_grad()
        found.append(nn.functional.cross_entropy(model(x), labels))
        found[-1].backward()
        optimizer.step()
    return torch.stack(found).detach()


def problem(ranks):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(16, 32), nn.Tanh(), nn.Linear(32, 4))
    x, labels = torch.randn(ranks * ROWS, 16), torch.randint(4, (ranks * ROWS,))
    expected = losses(copy.deepcopy(model), x, labels)
    assert expected[-1] < expected[0]
    return model, x, labels, expected


def training(rank, ranks):
    for wrap in (nn.parallel.DistributedDataParallel, fully_shard):
        model, *batch, expected = problem(ranks)
        found = losses(wrap(model.cuda()), *(each.chunk(ranks)[rank].cuda() for each in batch))
        dist.all_reduce(found, dist.ReduceOp.AVG)
        torch.testing.assert_close(found.cpu(), expected)


def in_group(rank, ranks, store):
    torch.cuda.set_device(rank)
    device = torch.device("cuda", rank)
    dist.init_process_group("nccl", store, rank=rank, world_size=ranks, device_id=device)
    collectives(rank, ranks)
    training(rank, ranks)
    dist.destroy_process_group()


def data_parallel(ranks):
    model, x, labels, expected = problem(ranks)
    found = losses(nn.DataParallel(model.cuda()), x.cuda(), labels.cuda())
    torch.testing.assert_close(found.cpu(), expected)


def with_devices(count, *arguments):
    environment = os.environ | LOOPBACK | {"CUBINKIT_DEVICES": str(count)}
    subprocess.run([sys.executable, __file__, *arguments], env=environment, check=True, timeout=900)


@pytest.mark.parametrize("ranks", [2, 4])
def test_collectives_ddp_and_fsdp(ranks, tmp_path):
    with_devices(ranks, f"file://{tmp_path}/store")


def test_native_kernels_call_the_interpreter_s_functions(tmp_path, monkeypatch):
    monkeypatch.setenv("CUBINKIT_OPTIMIZE", "always")
    with_devices(2, f"file://{tmp_path}/store")


def test_data_parallel():
    with_devices(2)


if __name__ == "__main__":
    devices = torch.cuda.device_count()
    if sys.argv[1:]:
        torch.multiprocessing.spawn(in_group, (devices, sys.argv[1]), devices)
    else:
        data_parallel(devices)
