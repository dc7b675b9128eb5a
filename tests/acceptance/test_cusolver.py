"""cuSOLVER against scipy."""

import numpy as np
import pytest
import scipy.linalg
from binding import Buffer, Library, assert_close, noise, wide

solver = Library("libcusolver.so.12", "cusolverDn")
LOWER = 0
pytestmark = [
    pytest.mark.parametrize("dtype", ["f4", "f8"]),
    pytest.mark.parametrize("n", [20, 150]),
]


@pytest.fixture
def solve(dtype):
    """Calls a routine with the arguments that size its workspace, and those that come after."""
    handle, letter = solver.create("Create"), "S" if dtype == "f4" else "D"

    def call(name, sized, rest):
        length, info = (
            solver.size(f"{letter}{name}_bufferSize", handle, *sized),
            Buffer(np.int32(9)),
        )
        room = Buffer(np.zeros(length, dtype))
        getattr(solver, letter + name)(handle, *sized, *rest(room, length), info)
        assert info.get() == 0

    return call


def test_lu(solve, dtype, n):
    a, pivots = noise(dtype, n, n), Buffer(np.zeros(n, "i4"))
    solve("getrf", [n, n, da := Buffer(a), n], lambda room, _: (room, pivots))
    factors, order = scipy.linalg.lu_factor(wide(a))
    np.testing.assert_array_equal(pivots.get() - 1, order)
    assert_close(da.get(), factors, 10 * n)


def test_cholesky(solve, dtype, n):
    root = noise(dtype, n, 2 * n)
    a = np.asfortranarray(root @ root.T)
    solve("potrf", [LOWER, n, da := Buffer(a), n], lambda *room: room)
    assert_close(np.tril(da.get()), scipy.linalg.cholesky(wide(a), lower=True))


def test_qr(solve, dtype, n):
    m = n + 30
    a, tau = noise(dtype, m, n), Buffer(np.zeros(n, dtype))
    q, r = scipy.linalg.qr(wide(a), mode="economic")
    solve("geqrf", [m, n, da := Buffer(a), m], lambda *room: (tau, *room))
    assert_close(np.triu(da.get()[:n]), r)
    solve("orgqr", [m, n, n, da, m, tau], lambda *room: room)
    assert_close(da.get(), q, 100)
