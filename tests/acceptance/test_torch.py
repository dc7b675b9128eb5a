"""PyTorch on `cuda` against itself on the CPU."""

import copy

import pynvml
import pytest
import torch
from torch import nn

STEPS = 5


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def losses(model, optimizer, x, labels, device):
    model, x, labels = copy.deepcopy(model).to(device), x.to(device), labels.to(device)
    optimizer, found = optimizer(model.parameters()), []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        found.append(loss.item())
    return found


def assert_trains_alike(model, optimizer, x, error):
    labels = torch.randint(10, (len(x),))
    want, got = (losses(model, optimizer, x, labels, device) for device in ("cpu", "cuda"))
    print(want, got)
    assert want[-1] < 0.9 * want[0] and got == pytest.approx(want, rel=error)


# By default cuDNN may multiply in TF32.
@pytest.mark.parametrize(("tf32", "error"), [(True, 5e-3), (False, 1e-4)])
def test_a_cnn_trains(tf32, error):
    model = nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 6 * 6, 10)),
    )
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=tf32):
        assert_trains_alike(
            model, lambda p: torch.optim.SGD(p, 0.05, 0.9), torch.randn(16, 3, 16, 16), error
        )


def test_a_transformer_layer_trains():
    model = nn.Sequential(
        nn.Embedding(50, 64),
        nn.TransformerEncoderLayer(64, 4, 128, 0.0, "gelu", batch_first=True),
        nn.Flatten(),
        nn.Linear(12 * 64, 10),
    )
    assert_trains_alike(
        model, lambda p: torch.optim.AdamW(p, 1e-3), torch.randint(50, (8, 12)), 1e-4
    )


def test_a_graph_replays():
    x, graph = torch.ones(1000, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x.copy_(2 * x + 1)
    for _ in range(3):
        graph.replay()
    assert x.tolist() == [15] * 1000


def test_nvml_finds_the_device():
    properties, held = torch.cuda.get_device_properties(0), torch.empty(1 << 22, device="cuda")
    pynvml.nvmlInit()
    device = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{properties.uuid}")
    memory = pynvml.nvmlDeviceGetMemoryInfo(device)
    assert pynvml.nvmlDeviceGetCount() == torch.cuda.device_count()
    assert memory.total == properties.total_memory and memory.used >= held.nbytes


# The operator catalogue's misses. These inputs leave no room for another rounding.
@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16])
def test_sums_of_small_integers_are_exact(dtype):
    x, weights = (torch.randint(-2, 3, (2, 2, 4, 4, 4)).double() for _ in range(2))
    jobs = [lambda x, _, axis=axis: x.cumsum(axis) for axis in range(x.dim())]
    jobs.append(lambda x, it: nn.functional.conv_transpose3d(x, it, it[:, 0, 0, 0, 0], 2))
    for job in jobs:
        found = job(x.to("cuda", dtype), weights.to("cuda", dtype))
        assert torch.equal(found.cpu().double(), job(x, weights))


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16, torch.int64])
@pytest.mark.parametrize("size", [10, 8193])
def test_equal_elements_may_come_in_any_order(dtype, size):
    x = torch.randint(-9, 9, (3, size)).to(dtype)
    for job in (torch.sort, lambda it: it.topk(4), lambda it: it.kthvalue(3, keepdim=True)):
        values, indices = (each.cpu() for each in job(x.cuda()))
        assert torch.equal(values, job(x).values) and torch.equal(x.gather(1, indices), values)
        assert all(len(row.unique()) == len(row) for row in indices)
