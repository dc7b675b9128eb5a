"""tinygrad on `CUDA` against PyTorch on the CPU."""

from multiprocessing import get_context

import numpy as np
import torch
from tinygrad import Tensor


def loss(convolve, x, filters, weights):
    return -(convolve(x, filters).tanh().flatten(1) @ weights).log_softmax(1)[:, 0].mean()


def gradients(arrays):
    given = [Tensor(each, device="CUDA") for each in arrays]
    return [(each.device, each.numpy()) for each in loss(Tensor.conv2d, *given).gradient(*given)]


def test_a_cnn_and_its_gradients():
    rng = np.random.default_rng(0)
    shapes = (4, 3, 8, 8), (4, 3, 3, 3), (4 * 6 * 6, 10)
    arrays = [rng.standard_normal(each, np.float32) / 4 for each in shapes]
    theirs = [torch.tensor(each, requires_grad=True) for each in arrays]
    want = torch.autograd.grad(loss(torch.conv2d, *theirs), theirs)
    # tinygrad leaves a context of its own current, which other frameworks do not expect.
    with get_context("spawn").Pool(1) as pool:
        found = pool.apply(gradients, [arrays])
    for (device, got), expected in zip(found, want, strict=True):
        assert device == "CUDA"
        np.testing.assert_allclose(got, expected, atol=1e-5)
