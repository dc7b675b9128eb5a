"""Matrices that a warp holds: how they are summed, loaded, stored and transposed."""

from collections.abc import Sequence

from ..builder import Builder
from ..matrices import FORMATS
from ..nodes import I32, Value
from .bits import joined
from .lanes import lane_of


def summation(sm: int, kind: str, depth: int) -> tuple[int, int]:
    """How many products are summed at once, and to how many bits. From Microsoft's MMA-Sim."""
    size = FORMATS[kind].size
    if kind == "f64" or not FORMATS[kind].exponent:
        return 1 if kind == "f64" else depth, 0
    bits = 13 if size == 8 and sm < 100 else 23 if sm < 75 else 24 if sm < 90 else 25
    return min(depth, 128 // size) if 80 <= sm < 90 else depth, bits


def load_matrices(b: Builder, rows: Value, count: int, transposed: bool) -> list[Value]:
    return b.append("load_matrices", [rows], [I32] * count, transposed=int(transposed))


def store_matrices(b: Builder, rows: Value, words: Sequence[Value], transposed: bool) -> None:
    b.append("store_matrices", [rows, *words], transposed=int(transposed))


def transpose(b: Builder, word: Value) -> Value:
    lane, halves = lane_of(b), list[Value]()
    for half in (0, 1):
        row = b("add", b("shl", b("and", lane, 3), 1), half)
        found = b.make("shuffle", I32, word, b("add", b("shl", row, 2), b("lshr", lane, 3)))
        halves.append(b("lshr", found, b("shl", b("and", lane, 4), 2)))
    return joined(b, halves, 16)
