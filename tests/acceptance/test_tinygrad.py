"""tinygrad on `CUDA` against PyTorch on the CPU."""

import numpy as np
import torch
from tinygrad import Tensor


def test_a_cnn_and_its_gradients():
    rng = np.random.default_rng(0)
    shapes = (4, 3, 8, 8), (4, 3, 3, 3), (4 * 6 * 6, 10)
    arrays = [rng.standard_normal(each, np.float32) / 4 for each in shapes]

    def loss(convolve, x, filters, weights):
        return -(convolve(x, filters).tanh().flatten(1) @ weights).log_softmax(1)[:, 0].mean()

    theirs = [torch.tensor(each, requires_grad=True) for each in arrays]
    want = torch.autograd.grad(loss(torch.conv2d, *theirs), theirs)
    ours = [Tensor(each, device="CUDA") for each in arrays]
    for got, expected in zip(loss(Tensor.conv2d, *ours).gradient(*ours), want, strict=True):
        assert got.device == "CUDA"
        np.testing.assert_allclose(got.numpy(), expected, atol=1e-5)
