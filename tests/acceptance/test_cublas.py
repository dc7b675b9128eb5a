"""cuBLAS and cuBLASLt against numpy."""

import numpy as np
import pytest
from binding import TYPES, Buffer, Library, assert_close, noise, wide, workspace

lt, blas = Library("libcublasLt.so.13", "cublasLt"), Library("libcublas.so.13", "cublas")
LETTERS = {"f2": "H", "f4": "S", "f8": "D", "c8": "C", "c16": "Z"}
COMPUTE = {"f4": 68, "f8": 70}
TF32, DEFAULT, LOWER, LEFT, NON_UNIT = 77, -1, 0, 0, 0
real = pytest.mark.parametrize("dtype", ["f4", "f8"])
with_half = pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])


@pytest.fixture(scope="module")
def handle():
    return blas.create("Create_v2")


@pytest.fixture
def call(handle, dtype):
    return lambda name, *args: getattr(blas, LETTERS[dtype] + name)(handle, *args)


def scalars(dtype, *values):
    return [np.array(each, dtype) for each in values]


@real
def test_level_1(call, handle, dtype):
    n, result = 5003, np.zeros((), dtype)
    x, y = noise(dtype, n), noise(dtype, n)
    dx, dy = Buffer(x), Buffer(y)
    call("dot_v2", n, dx, 1, dx, 1, result)
    assert_close(result, wide(x) @ x)
    call("nrm2_v2", n // 3, dx, 3, result)
    assert_close(result, np.linalg.norm(wide(x)[:-2:3]))
    call("asum_v2", n, dx, 1, result)
    assert_close(result, np.abs(wide(x)).sum())
    assert blas.size(f"I{LETTERS[dtype].lower()}amax_v2", handle, n, dx, 1) == abs(x).argmax() + 1
    call("axpy_v2", n, *scalars(dtype, 1.5), dx, 1, dy, 1)
    call("scal_v2", n, *scalars(dtype, -2), dy, 1)
    call("swap_v2", n, dx, 1, dy, 1)
    assert_close(dx.get(), -2 * (1.5 * wide(x) + y))
    call("rot_v2", n, dy, 1, dx, 1, *scalars(dtype, 0.6, 0.8))
    assert_close(dy.get(), 0.6 * x - 1.6 * (1.5 * wide(x) + y))


def test_level_1_in_half(handle):
    n, result, half, single = 3001, np.zeros((), "f2"), TYPES["f2"], TYPES["f4"]
    x, y = noise("f2", n), noise("f2", n)
    dx, dy = Buffer(x), Buffer(y)
    blas.DotEx(handle, n, dx, half, 1, dx, half, 1, result, half, single)
    assert_close(result, wide(x) @ x, 1)
    blas.Nrm2Ex(handle, n, dx, half, 1, result, half, single)
    assert_close(result, np.linalg.norm(wide(x)), 1)
    blas.AxpyEx(handle, n, *scalars("f4", 1.5), single, dx, half, 1, dy, half, 1, single)
    assert_close(dy.get(), 1.5 * wide(x) + y, 1)


@real
@pytest.mark.parametrize("transposed", [0, 1])
def test_gemv(call, dtype, transposed):
    a = noise(dtype, 301, 157)
    matrix = wide(a.T if transposed else a)
    y, x = (noise(dtype, length) for length in matrix.shape)
    alpha, beta = scalars(dtype, 2, 0.5)
    dy = Buffer(y)
    call("gemv_v2", transposed, *a.shape, alpha, Buffer(a), len(a), Buffer(x), 1, beta, dy, 1)
    assert_close(dy.get(), 2 * matrix @ x + 0.5 * y)


@pytest.mark.parametrize("dtype", ["f2"])
def test_gemv_in_half(call, dtype):
    a, x, dy = noise(dtype, 70, 45), noise(dtype, 45), Buffer(np.zeros(70, dtype))
    alpha, beta = scalars("f4", 1, 0)
    operands = Buffer(a), 70, 0, Buffer(x), 1, 0, beta, dy, 1, 0
    call("SHgemvStridedBatched", 0, 70, 45, alpha, *operands, 1)
    assert_close(dy.get(), wide(a) @ x, 1)


@real
def test_level_2(call, dtype):
    n, (one, zero) = 130, scalars(dtype, 1, 0)
    a, x, y = noise(dtype, n, n), noise(dtype, n), noise(dtype, n)
    a[range(n), range(n)] = 30
    lower, da, dy = np.tril(wide(a)), Buffer(a), Buffer(y)
    call("symv_v2", LOWER, n, one, da, n, Buffer(x), 1, zero, dy, 1)
    assert_close(dy.get(), (lower + np.tril(a, -1).T) @ x)
    call("trsv_v2", LOWER, 0, NON_UNIT, n, da, n, dx := Buffer(x), 1)
    assert_close(dx.get(), np.linalg.solve(lower, x))
    call("ger_v2", n, n, one, Buffer(x), 1, Buffer(y), 1, da, n)
    assert_close(da.get(), a + np.outer(wide(x), y))


@pytest.mark.parametrize("dtype", LETTERS)
@pytest.mark.parametrize(
    ("m", "n", "k", "turn_a", "turn_b"),
    [(256, 256, 256, 0, 0), (67, 131, 45, 1, 0), (96, 40, 520, 0, 1)],
)
def test_gemm(call, dtype, m, n, k, turn_a, turn_b):
    a, b = noise(dtype, *[m, k][:: 1 - 2 * turn_a]), noise(dtype, *[k, n][:: 1 - 2 * turn_b])
    c, (alpha, beta) = noise(dtype, m, n), scalars(dtype, 0.5, 2)
    operands = Buffer(a), len(a), Buffer(b), len(b), beta, (dc := Buffer(c)), m
    call("gemm" if dtype == "f2" else "gemm_v2", turn_a, turn_b, m, n, k, alpha, *operands)
    assert_close(dc.get(), 0.5 * wide(a.T if turn_a else a) @ (b.T if turn_b else b) + 2 * c)


@pytest.mark.parametrize(("dtype", "compute", "roundings"), [("f2", 68, 1), ("f4", TF32, 8192)])
def test_gemm_on_tensor_cores(handle, dtype, compute, roundings):
    a, b, dc = noise(dtype, 192, 128), noise(dtype, 128, 160), Buffer(noise(dtype, 192, 160))
    (one, zero), kind = scalars("f4", 1, 0), TYPES[dtype]
    operands = Buffer(a), kind, 192, Buffer(b), kind, 128, zero, dc, kind, 192
    blas.GemmEx(handle, 0, 0, 192, 160, 128, one, *operands, compute, DEFAULT)
    assert_close(dc.get(), wide(a) @ b, roundings)


@with_half
@pytest.mark.parametrize("form", ["StridedBatched", "Batched"])
def test_gemm_batched(call, dtype, form):
    count, m, n, k, (one, zero) = 5, 48, 24, 40, scalars(dtype, 1, 0)
    arrays = noise(dtype, m, k, count), noise(dtype, k, n, count), noise(dtype, m, n, count)
    buffers, operands = [Buffer(each) for each in arrays], []
    for array, buffer in zip(arrays, buffers, strict=True):
        pointers = Buffer(buffer.address + array.strides[2] * np.arange(count))
        strided = [buffer, len(array), array.size // count]
        operands.append([pointers, len(array)] if form == "Batched" else strided)
    call("gemm" + form, 0, 0, m, n, k, one, *operands[0], *operands[1], zero, *operands[2], count)
    assert_close(buffers[2].get(), np.einsum("mki,kni->mni", wide(arrays[0]), arrays[1]))


@real
def test_level_3(call, dtype):
    n, k, (one, zero) = 100, 37, scalars(dtype, 1, 0)
    a, b = noise(dtype, n, n), noise(dtype, n, k)
    a[range(n), range(n)] = 30
    lower, da, dc = np.tril(wide(a)), Buffer(a), Buffer(np.zeros_like(a))
    call("syrk_v2", LOWER, 0, n, k, one, Buffer(b), n, zero, dc, n)
    assert_close(dc.get(), np.tril(wide(b) @ b.T))
    call("symm_v2", LEFT, LOWER, n, k, one, da, n, Buffer(b), n, zero, dc := Buffer(b), n)
    assert_close(dc.get(), (lower + np.tril(a, -1).T) @ b)
    call("trmm_v2", LEFT, LOWER, 0, NON_UNIT, n, k, one, da, n, Buffer(b), n, dc, n)
    assert_close(dc.get(), lower @ b)
    call("trsm_v2", LEFT, LOWER, 0, NON_UNIT, n, k, one, da, n, db := Buffer(b), n)
    assert_close(db.get(), np.linalg.solve(lower, b))


@with_half
def test_gemm_with_bias_and_relu_in_cublaslt(dtype):
    epilogue, bias_pointer, relu_and_bias = 7, 8, 6
    scale = "f8" if dtype == "f8" else "f4"
    a, b, c = noise(dtype, 128, 72), noise(dtype, 72, 96), noise(dtype, 128, 96)
    bias, dc, (one, zero) = noise(dtype, 128), Buffer(c), scalars(scale, 1, 0)
    la, lb, lc = (
        lt.create("MatrixLayoutCreate", TYPES[dtype], *x.shape, len(x)) for x in (a, b, c)
    )
    product = lt.create("MatmulDescCreate", COMPUTE[scale], TYPES[scale])
    lt.MatmulDescSetAttribute(product, epilogue, np.array(relu_and_bias, "i4"), 4)
    lt.MatmulDescSetAttribute(product, bias_pointer, np.array(Buffer(bias).address), 8)
    operands = Buffer(a), la, Buffer(b), lb, zero, dc, lc, dc, lc
    lt.Matmul(lt.create("Create"), product, one, *operands, None, workspace(1 << 22), 1 << 22, None)
    assert_close(dc.get(), np.maximum(wide(a) @ b + bias[:, None], 0))
