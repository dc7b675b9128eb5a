"""Matrices that a warp holds: how they are summed, loaded, stored and transposed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..builder import Builder
from ..matrices import FORMATS, NARROW_FLOATS
from ..nodes import I8, I32, Const, Value
from .bits import joined
from .lanes import lane_of

_ZERO = Const(I32, 0)


class Compression(NamedTuple):
    """What a product has beyond its matrices. `compressed_product` describes these."""

    metadata: Value | None = None
    selector: int = 0
    scale: str = "none"
    scales: int = 0
    factors: Sequence[Value] = (_ZERO,) * 3


def summation(sm: int, kind: str, depth: int) -> tuple[int, int]:
    """How many products are summed at once, and to how many bits. From Microsoft's MMA-Sim."""
    size = FORMATS[kind].size
    if kind == "f64" or not FORMATS[kind].exponent:
        return 1 if kind == "f64" else depth, 0
    if kind == "e2m1_packed":
        return depth, 35
    bits = 13 if size == 8 and sm < 100 else 23 if sm < 75 else 24 if sm < 90 else 25
    return min(depth, 128 // size) if 80 <= sm < 90 else depth, bits


def product(
    b: Builder, words: Sequence[Value], addend: Sequence[Value], extra: Compression, /, **attrs: Any
) -> list[Value]:
    """`words` are those of A and B, and `attrs` those of `matrix_product`."""
    types, narrow = [I32] * len(addend), attrs["a"] in NARROW_FLOATS or attrs["b"] in NARROW_FLOATS
    if not (extra.metadata or extra.scales or narrow):
        return b.append("matrix_product", [*words, *addend], types, **attrs)
    attrs = {name: x for name, x in attrs.items() if name not in ("step", "differences", "round")}
    attrs |= {"sparse": int(bool(extra.metadata)), "selector": extra.selector}
    attrs |= {"scale": extra.scale, "scales": extra.scales}
    args = [*words, *addend, extra.metadata or _ZERO, *extra.factors]
    return b.append("compressed_product", args, types, **attrs)


def _row_start(b: Builder, rows: Value, lane: Value, first: int) -> Value:
    return b.make("shuffle", I32, rows, b("add", lane, first))


def _narrow_element(b: Builder, start: Value, index: Value, bits: int) -> Value:
    """One of the 16 that a row of 16 bytes begins with."""
    first = b("mul", index, bits)
    place = b("add", start, b("lshr", first, 3))
    parts = [b.load("shared", b("add", place, at), [I8])[0] for at in range(1 + (bits == 6))]
    return b("and", b("lshr", joined(b, parts, 8), b("and", first, 7)), (1 << bits) - 1)


def load_byte_matrices(
    b: Builder, rows: Value, count: int, bits: int, transposed: bool
) -> list[Value]:
    """`count` words of matrices with 16 columns, whose elements of so many `bits` become bytes.

    A matrix has 8 rows and gives one word or, transposed, has 16 rows and gives two.
    """
    group, member = b("lshr", lane_of(b), 2), b("shl", b("and", lane_of(b), 3), 2)

    def element(word: int, byte: int) -> Value:
        if transposed:
            start = _row_start(b, rows, member, word // 2 * 16 + byte)
            return _narrow_element(b, start, b("add", group, word % 2 * 8), bits)
        return _narrow_element(
            b, _row_start(b, rows, group, 8 * word), b("add", member, byte), bits
        )

    return [joined(b, [element(word, byte) for byte in range(4)], 8) for word in range(count)]


def store_byte_matrices(b: Builder, rows: Value, words: Sequence[Value]) -> None:
    """Each word is of a 16x8 matrix, which is stored transposed."""
    group, member = b("lshr", lane_of(b), 2), b("shl", b("and", lane_of(b), 3), 1)
    for matrix, word in enumerate(words):
        for row in (0, 1):
            place = b("add", _row_start(b, rows, member, 8 * matrix + row), group)
            for half in (0, 1):
                byte = b.resize(b("lshr", word, 16 * half + 8 * row), I8)
                b.store("shared", b("add", place, 8 * half), [byte])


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
