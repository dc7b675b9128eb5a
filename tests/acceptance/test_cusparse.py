"""cuSPARSE against scipy."""

import numpy as np
import pytest
import scipy.sparse
from binding import TYPES, Buffer, Library, assert_close, noise, wide, workspace

sparse = Library("libcusparse.so.12", "cusparse")
INT32, COLUMN_MAJOR, ROW_MAJOR = 2, 1, 2
pytestmark = [
    pytest.mark.parametrize("dtype", ["f4", "f8"]),
    pytest.mark.parametrize("form", ["Csr", "Coo"]),
    pytest.mark.parametrize("transposed", [0, 1]),
]


@pytest.fixture
def matrix(dtype, form, transposed):
    """Its descriptor, and the matrix as it is applied. It has a full row and an empty one."""
    dense = noise(dtype, 700, 450)
    dense[1:][abs(dense[1:]) < 2] = dense[5] = 0
    a = scipy.sparse.csr_array(dense)
    rows = a.indptr if form == "Csr" else a.tocoo().row
    parts = Buffer(rows.astype("i4")), Buffer(a.indices.astype("i4")), Buffer(a.data)
    kinds = [INT32] * (2 if form == "Csr" else 1)
    descriptor = sparse.create(f"Create{form}", *a.shape, a.nnz, *parts, *kinds, 0, TYPES[dtype])
    return descriptor, (a.T if transposed else a).astype("f8")


def multiply(name, operations, a, x, y, dtype):
    alpha, beta = np.array(2, dtype), np.array(0.5, dtype)
    given = sparse.create("Create"), *operations, alpha, a, x, beta, y, TYPES[dtype], 0
    getattr(sparse, name)(*given, workspace(sparse.size(f"{name}_bufferSize", *given)))


def test_spmv(matrix, dtype, transposed):
    descriptor, a = matrix
    y, x = (noise(dtype, length) for length in a.shape)
    dy = Buffer(y)
    vx, vy = (
        sparse.create("CreateDnVec", len(v), d, TYPES[dtype]) for v, d in ((x, Buffer(x)), (y, dy))
    )
    multiply("SpMV", [transposed], descriptor, vx, vy, dtype)
    assert_close(dy.get(), 2 * (a @ wide(x)) + 0.5 * y)


@pytest.mark.parametrize("order", "FC")
def test_spmm(matrix, dtype, transposed, order):
    descriptor, a = matrix
    y, x = (noise(dtype, length, 19, order=order) for length in a.shape)
    dy = Buffer(y)

    def dense(array, buffer):
        lead, layout = (len(array), COLUMN_MAJOR) if order == "F" else (19, ROW_MAJOR)
        return sparse.create("CreateDnMat", *array.shape, lead, buffer, TYPES[dtype], layout)

    multiply("SpMM", [transposed, 0], descriptor, dense(x, Buffer(x)), dense(y, dy), dtype)
    assert_close(dy.get(), 2 * (a @ wide(x)) + 0.5 * y)
