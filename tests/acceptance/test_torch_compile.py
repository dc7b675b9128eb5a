"""`torch.compile`, whose kernels Triton makes, against eager PyTorch on the CPU."""

import copy

import torch
from torch import nn


def test_a_compiled_model_and_its_gradients():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(32, 64), nn.LayerNorm(64), nn.GELU(), nn.Linear(64, 10))
    x, labels, there = torch.randn(16, 32), torch.randint(10, (16,)), copy.deepcopy(model).cuda()

    def loss(model, x, labels):
        return nn.functional.cross_entropy(model(x), labels)

    want = loss(model, x, labels)
    got = torch.compile(loss, fullgraph=True)(there, x.cuda(), labels.cuda())
    want.backward()
    got.backward()
    torch.testing.assert_close(got.cpu(), want)
    for ours, theirs in zip(there.parameters(), model.parameters(), strict=True):
        torch.testing.assert_close(ours.grad.cpu(), theirs.grad)
