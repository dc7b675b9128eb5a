"""Times a training step of stock PyTorch on `cuda` and on `cpu`. See docs/performance.md."""

import os
import subprocess
import sys
import tempfile
import time

import torch
from torch import nn

STEPS = 40


def cnn() -> tuple[nn.Module, torch.Tensor]:
    first = nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)
    rest = nn.Conv2d(16, 32, 3), nn.ReLU(), nn.Flatten(), nn.Linear(32 * 14 * 14, 10)
    return nn.Sequential(*first, *rest), torch.randn(32, 3, 32, 32)


def transformer() -> tuple[nn.Module, torch.Tensor]:
    layer = nn.TransformerEncoderLayer(128, 4, 512, 0.0, "gelu", batch_first=True)
    return nn.Sequential(layer, nn.Flatten(), nn.Linear(32 * 128, 10)), torch.randn(16, 32, 128)


MODELS = {"cnn": cnn, "transformer": transformer}


def train(name: str, device: str, count: int | str = STEPS) -> tuple[float, float, float]:
    """The first step's seconds and loss, and the best step's seconds."""
    torch.manual_seed(0)
    model, x = (each.to(device) for each in MODELS[name]())
    labels = torch.randint(10, (len(x),)).to(device)
    optimizer, steps = torch.optim.SGD(model.parameters(), 0.01), []
    for _ in range(int(count)):
        start = time.perf_counter()
        optimizer.zero_grad()
        (loss := nn.functional.cross_entropy(model(x), labels)).backward()
        optimizer.step()
        value = loss.item()
        steps.append((time.perf_counter() - start, value))
    return *steps[0], min(steps)[0]


def main() -> None:
    print(f"{'Seconds':26}{'first step':>12}{'best step':>12}")
    for name in MODELS:
        with tempfile.TemporaryDirectory() as cache:
            environment, losses = os.environ | {"CUBINKIT_CACHE_DIR": cache}, []
            for label, device in (("cpu", "cpu"), ("cold cache", "cuda"), ("warm cache", "cuda")):
                command = ["cubin-run", sys.executable, __file__, name, device]
                first, loss, best = subprocess.check_output(command, env=environment).split()
                losses.append(float(loss))
                assert abs(losses[-1] / losses[0] - 1) < 5e-3
                print(f"{name:14}{label:12}{float(first):12.3f}{float(best):12.4f}", flush=True)


if __name__ == "__main__":
    print(*train(*sys.argv[1:])) if sys.argv[1:] else main()
