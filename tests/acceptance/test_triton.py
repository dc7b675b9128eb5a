"""Triton's kernels against PyTorch on the CPU."""

import pytest
import torch
import triton
import triton.language as tl


@triton.jit
def softmax(source, target, columns, block: tl.constexpr):
    column = tl.arange(0, block)
    place, inside = tl.program_id(0) * columns + column, column < columns
    row = tl.load(source + place, mask=inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(target + place, powers / tl.sum(powers, 0), mask=inside)


@triton.jit
def matmul(a, b, c, m, n, k, block: tl.constexpr, depth: tl.constexpr):
    rows = (tl.program_id(0) * block + tl.arange(0, block))[:, None]
    columns = (tl.program_id(1) * block + tl.arange(0, block))[None, :]
    total = tl.zeros((block, block), tl.float32)
    for start in range(0, k, depth):
        inner = start + tl.arange(0, depth)
        left = tl.load(a + rows * k + inner[None, :], (rows < m) & (inner[None, :] < k), 0)
        right = tl.load(b + inner[:, None] * n + columns, (inner[:, None] < k) & (columns < n), 0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))


def test_softmax():
    x = torch.randn(37, 781)
    softmax[(37,)](x.cuda(), y := torch.empty_like(x, device="cuda"), 781, 1024)
    torch.testing.assert_close(y.cpu(), x.softmax(1))


# Single precision is multiplied as TF32.
@pytest.mark.parametrize(
    ("dtype", "error"), [(torch.float16, 1e-4), (torch.bfloat16, 1e-4), (torch.float32, 0.1)]
)
@pytest.mark.parametrize(("m", "n", "k"), [(128, 192, 256), (70, 33, 100)])
def test_matmul(dtype, error, m, n, k):
    a, b = torch.randn(m, k).to(dtype), torch.randn(k, n).to(dtype)
    c = torch.empty(m, n, device="cuda")
    matmul[triton.cdiv(m, 64), triton.cdiv(n, 64)](a.cuda(), b.cuda(), c, m, n, k, 64, 32)
    torch.testing.assert_close(c.cpu().double(), a.double() @ b.double(), rtol=0, atol=error)
