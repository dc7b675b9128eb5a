"""cuBLASLt's GEMMs on narrow types, and cuSPARSELt's sparse one, against numpy.

Which kernels run depends on the GPU that is presented, so each test starts a process of its own.
"""

import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from binding import Buffer, Library, assert_close, noise, wide, workspace

HALF, SINGLE, INT8, E4M3, E2M1 = 2, 0, 3, 28, 33  # cudaDataType
COMPUTE_32F, COMPUTE_TF32 = 68, 77
SPARSE_32I, SPARSE_32F = 0, 2  # cusparseComputeType
# Attributes of a product, and the ways to scale its blocks.
TURN_A, TURN_B, SCALE_OF_A, SCALE_MODE_OF_A = 3, 4, 17, 31
BY_16_E4M3, BY_32_E8M0 = 1, 2
MOST_WORKSPACE, ALGORITHMS = 1, 4  # the library's first few choices are each tried
chance = np.random.default_rng(1)


def small_floats(exponent, fraction, codes):
    size, bias = codes % 2 ** (exponent + fraction), 2 ** (exponent - 1) - 1
    field, digits = size >> fraction, size % 2**fraction / 2**fraction
    return (
        np.where(size == codes, 1, -1)
        * (digits + (field > 0))
        * 2.0 ** (np.maximum(field, 1) - bias)
    )


def operand(kind, rows, k):
    """Its bytes, with a row's elements together, and its values."""
    if kind == E2M1:
        codes = chance.integers(0, 16, (rows, k))
        return (codes[:, ::2] | codes[:, 1::2] << 4).astype("u1"), small_floats(2, 1, codes)
    if kind == E4M3:
        codes = chance.integers(0, 0x48, (rows, k)) | chance.integers(0, 2, (rows, k)) << 7
        return codes.astype("u1"), small_floats(4, 3, codes)
    if kind == INT8:
        values = chance.integers(-3, 4, (rows, k))
        return values.astype("i1"), values
    values = noise("f2", rows, k, order="C")
    return values.astype("f4" if kind == SINGLE else "f2"), wide(values)


def scale_factors(mode, rows, k):
    """Their bytes, in cuBLASLt's tiles of 128 by 4, and the factor of each element."""
    block = 16 if mode == BY_16_E4M3 else 32
    codes = chance.integers(
        *((0x28, 0x40) if mode == BY_16_E4M3 else (125, 129)), (rows, k // block)
    )
    values = small_floats(4, 3, codes) if mode == BY_16_E4M3 else 2.0 ** (codes - 127)
    tiles = codes.reshape(rows // 128, 4, 32, -1, 4).transpose(0, 3, 2, 1, 4)
    return tiles.astype("u1", order="C"), values.repeat(block, 1)


def gemm(kind, m, n, k, mode=0, k_major=True):
    lt = Library("libcublasLt.so.13", "cublasLt")
    product = lt.create("MatmulDescCreate", COMPUTE_TF32 if kind == SINGLE else COMPUTE_32F, SINGLE)
    lt.MatmulDescSetAttribute(product, TURN_A if k_major else TURN_B, np.array(1, "i4"), 4)
    operands, matrices = [], []
    for side, rows in enumerate((m, n)):
        data, values = operand(kind, rows, k)
        shape = (k, rows) if k_major else (rows, k)
        operands += [
            Buffer(data if k_major else data.T.copy()),
            lt.create("MatrixLayoutCreate", kind, *shape, shape[0]),
        ]
        if mode:
            tiles, factors = scale_factors(mode, rows, k)
            values = values * factors
            lt.MatmulDescSetAttribute(product, SCALE_MODE_OF_A + side, np.array(mode, "i4"), 4)
            lt.MatmulDescSetAttribute(
                product, SCALE_OF_A + side, np.array(Buffer(tiles).address), 8
            )
        matrices.append(values)
    c, room = noise("f4" if kind == SINGLE else "f2", m, n), 1 << 24
    layout = lt.create("MatrixLayoutCreate", SINGLE if kind == SINGLE else HALF, m, n, m)
    handle, wishes = lt.create("Create"), lt.create("MatmulPreferenceCreate")
    lt.MatmulPreferenceSetAttribute(wishes, MOST_WORKSPACE, np.array(room), 8)
    found, count = np.zeros((ALGORITHMS, 12), "u8"), np.zeros((), "i4")
    lt.MatmulAlgoGetHeuristic(
        handle, product, *operands[1::2], layout, layout, wishes, ALGORITHMS, found, count
    )
    assert count
    for algorithm in found[:count]:
        result, alpha, beta = Buffer(c), np.array(0.5, "f4"), np.array(2, "f4")
        lt.Matmul(
            handle,
            product,
            alpha,
            *operands,
            beta,
            *[result, layout] * 2,
            algorithm,
            workspace(room),
            room,
            None,
        )
        assert_close(
            result.get(), 0.5 * matrices[0] @ matrices[1].T + 2 * c, 20 if kind == SINGLE else 1
        )


def sparse_gemm(kind, m, n, k):
    """The library compresses A, so its layout of the metadata is held against ours."""
    lt, by_columns, by_rows, half_of_it = Library("libcusparseLt.so.0", "cusparseLt"), 1, 2, 0
    kept = chance.permuted(np.tile([1, 1, 0, 0], (m, k // 4, 1)), axis=2).reshape(m, k)
    (a, a_values), (b, b_values) = operand(kind, m, k), operand(kind, n, k)
    a[kept == 0] = 0
    handle, la, lb, lc, product, choice, plan = (np.zeros(1 << 14, "c16") for _ in range(7))
    lt.Init(handle)
    lt.StructuredDescriptorInit(handle, la, m, k, k, 16, kind, by_rows, half_of_it)
    lt.DenseDescriptorInit(handle, lb, n, k, k, 16, kind, by_rows)
    lt.DenseDescriptorInit(handle, lc, m, n, m, 16, HALF, by_columns)
    sums = SPARSE_32I if kind == INT8 else SPARSE_32F
    lt.MatmulDescriptorInit(handle, product, 0, 1, la, lb, lc, lc, sums)
    lt.MatmulAlgSelectionInit(handle, choice, product, 0)
    lt.MatmulPlanInit(handle, plan, product, choice)
    compressed, c = workspace(4 * a.nbytes), Buffer(np.zeros((m, n), "f2", "F"))
    lt.SpMMACompress(handle, plan, Buffer(a), compressed, workspace(4 * a.nbytes), None)
    one, zero = np.array(1, "f4"), np.array(0, "f4")
    lt.Matmul(handle, plan, one, compressed, Buffer(b), zero, c, c, workspace(1 << 24), None, 0)
    assert_close(c.get(), a_values * kept @ b_values.T, 1)


CASES = {
    "half": lambda: gemm(HALF, 256, 192, 160),
    "half_transposed": lambda: gemm(HALF, 512, 256, 256, k_major=False),
    "tf32_transposed": lambda: gemm(SINGLE, 256, 128, 96, k_major=False),
    "fp8": lambda: gemm(E4M3, 256, 128, 512),
    "mxfp8": lambda: gemm(E4M3, 256, 256, 256, BY_32_E8M0),
    "nvfp4": lambda: gemm(E2M1, 256, 256, 768, BY_16_E4M3),
    "sparse": lambda: sparse_gemm(HALF, 256, 128, 256),
    "sparse_int8": lambda: sparse_gemm(INT8, 256, 128, 256),
    "sparse_fp8": lambda: sparse_gemm(E4M3, 256, 128, 256),
}
RUNS = [(100, name) for name in CASES] + [(89, "fp8"), (103, "nvfp4"), (80, "sparse")]
RUNS += [(90, "sparse"), (90, "sparse_int8"), (80, "sparse_int8")]
RUNS += [(120, name) for name in ("fp8", "mxfp8", "nvfp4", "sparse")]


@pytest.mark.parametrize("optimize", ["never", "always"])
@pytest.mark.parametrize(("sm", "name"), RUNS)
def test_gemm(sm, name, optimize):
    options = "--arch", f"sm_{sm}", "--optimize", optimize, "--source", "sass"
    command = (
        Path(sysconfig.get_path("scripts"), "cubin-run"),
        *options,
        sys.executable,
        __file__,
        name,
    )
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    CASES[sys.argv[1]]()
