"""Matrices that a warp holds: how they are summed, loaded, stored and transposed."""

from collections.abc import Sequence

from ..builder import Builder
from ..matrices import FORMATS
from ..nodes import I16, I32, TRUE, Value
from .bits import joined
from .lanes import lane_of


def summation(sm: int, kind: str, depth: int) -> tuple[int, int]:
    """How many products are summed at once, and to how many bits. From Microsoft's MMA-Sim."""
    size = FORMATS[kind].size
    if kind == "f64" or not FORMATS[kind].exponent:
        return 1 if kind == "f64" else depth, 0
    bits = 13 if size == 8 and sm < 100 else 23 if sm < 75 else 24 if sm < 90 else 25
    return min(depth, 128 // size) if 80 <= sm < 90 else depth, bits


def _cells(b: Builder, rows: Value, matrix: int, transposed: bool) -> list[Value]:
    """The addresses of a lane's part of an 8x8 matrix: one word, or two halves if transposed.

    Lane `8 * matrix + r` has the address of row `r`.
    """
    group, member = b("lshr", lane_of(b), 2), b("and", lane_of(b), 3)

    def cell(row: Value, offset: Value) -> Value:
        return b("add", b.make("shuffle", I32, rows, b("add", row, 8 * matrix)), offset)

    if not transposed:
        return [cell(group, b("shl", member, 2))]
    return [cell(b("add", b("shl", member, 1), half), b("shl", group, 1)) for half in (0, 1)]


def load_matrices(b: Builder, rows: Value, count: int, transposed: bool) -> list[Value]:
    def word(cells: list[Value]) -> Value:
        loaded = [b.load("shared", cell, [I16 if transposed else I32])[0] for cell in cells]
        return joined(b, loaded, 32 // len(cells))

    return [word(_cells(b, rows, matrix, transposed)) for matrix in range(count)]


def store_matrices(b: Builder, rows: Value, words: Sequence[Value], transposed: bool) -> None:
    for matrix, word in enumerate(words):
        for index, cell in enumerate(_cells(b, rows, matrix, transposed)):
            value = b.resize(b("lshr", word, 16 * index), I16 if transposed else I32)
            b.append("store", [cell, TRUE, value], space="shared", volatile=0)


def transpose(b: Builder, word: Value) -> Value:
    lane, halves = lane_of(b), list[Value]()
    for half in (0, 1):
        row = b("add", b("shl", b("and", lane, 3), 1), half)
        found = b.make("shuffle", I32, word, b("add", b("shl", row, 2), b("lshr", lane, 3)))
        halves.append(b("lshr", found, b("shl", b("and", lane, 4), 2)))
    return joined(b, halves, 16)
