"""CuPy against numpy."""

import cupy
import numpy as np
import pytest
from binding import assert_close, noise, wide

from cubinkit import runtime

EXPRESSIONS = {
    "elementwise": lambda xp, a: xp.where(a > 0, xp.exp(-a) * xp.sin(a), xp.abs(a) ** 1.5),
    "sum": lambda xp, a: (a * a).sum(),
    "reductions": lambda xp, a: a.max(axis=0) + a.std(axis=1) + a.mean(axis=0),
    "cumsum": lambda xp, a: xp.cumsum(a * a),
    "sort": lambda xp, a: xp.sort(a.ravel()),
    "sort rows": lambda xp, a: xp.sort(a, axis=1),
    "argsort": lambda xp, a: a.ravel()[xp.argsort(a.ravel())[::-3]],
    "mask": lambda xp, a: a[a > 1],
    "matmul": lambda xp, a: a @ a.T,
    "einsum": lambda xp, a: xp.einsum("bij,bkj->bik", a.reshape(4, 15, 60), a.reshape(4, 15, 60)),
    "fft": lambda xp, a: xp.fft.fft2(a),
    "irfft": lambda xp, a: xp.fft.irfft(xp.fft.rfft(a) ** 2),
    "solve": lambda xp, a: xp.linalg.solve(a + 20 * xp.eye(60, dtype=a.dtype), a[0]),
    "inv": lambda xp, a: xp.linalg.inv(a + 20 * xp.eye(60, dtype=a.dtype)),
    "cholesky": lambda xp, a: xp.linalg.cholesky(a @ a.T + 60 * xp.eye(60, dtype=a.dtype)),
    "qr": lambda xp, a: xp.linalg.qr(a[:, :20])[1],
    "svd": lambda xp, a: xp.linalg.svd(a, compute_uv=False),
    "eigh": lambda xp, a: xp.linalg.eigvalsh(a + a.T),
}


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_expression(name, dtype):
    a = noise(dtype, 60, 60, order="C")
    assert_close(EXPRESSIONS[name](cupy, cupy.asarray(a)).get(), EXPRESSIONS[name](np, wide(a)), 50)


SCALE = 'extern "C" __global__ void scale(float* x, float a) { x[threadIdx.x] *= a; }'


def test_raw_kernel_replayed_from_a_graph():
    kernel, x = cupy.RawKernel(SCALE, "scale"), cupy.arange(100, dtype="f4")
    with cupy.cuda.Stream() as stream:
        stream.begin_capture()
        kernel((1,), (100,), (x, np.float32(2)))
        graph = stream.end_capture()
        for _ in range(3):
            graph.launch()
        np.testing.assert_array_equal(x.get(), 8 * np.arange(100))


def test_arrays_pass_to_and_from_our_api():
    ours = runtime.to_device(np.arange(100, dtype="f4"))
    theirs = cupy.asarray(ours) + 1
    cubin, _ = cupy.cuda.compiler.compile_using_nvrtc(SCALE)  # without its last zero byte
    runtime.load(cubin + b"\0")["scale"][1, 100](theirs, 3.0)
    np.testing.assert_array_equal(theirs.get(), 3 * np.arange(1, 101))
