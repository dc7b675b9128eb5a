"""`wmma`. PTX leaves its fragments' layout open: here they are those of `mma`, tile after tile.

A product with 8 rows and 32 columns is done transposed, so that its tiles have 16 rows too.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ...ir import F32, TRUE, Builder, Type, Value
from ...ir.idioms.bits import joined
from ...ir.idioms.formats import decode, encode
from ...ir.idioms.lanes import lane_of
from ...ir.matrices import FORMATS, operand_words
from .addresses import address
from .bits import pieces, whole
from .machine import PtxMachine
from .matrices import SHAPE, TOGETHER, Shape, multiply, register_kind, shape_of
from .memory import store_values
from .registry import SHARED, lifts

_WIDE = ((16, 16, 16), (32, 8, 16), (8, 32, 16))
_SHAPES = {**dict.fromkeys(("f16", "bf16", "s8", "u8"), _WIDE), "tf32": ((16, 16, 8),)}
_SHAPES |= {"s4": ((8, 8, 32),), "u4": ((8, 8, 32),), "b1": ((8, 8, 128),), "f64": ((8, 8, 4),)}
_SHAPES |= {"f32": (*_WIDE, (16, 16, 8)), "s32": (*_WIDE, (8, 8, 32), (8, 8, 128))}
_FACTORS, _SUMS = "f16|bf16|tf32|f64|[su][48]|b1", "f16|f32|f64|s32"
_KNOWN = f"{TOGETHER} {SHAPE} row col"
_HALF_FRAGMENT = 8  # registers, which repeat their content as often as it fits


class _Tiling(NamedTuple):
    """The product as it is done: its shape, a tile's rows, and whether it has been transposed."""

    shape: Shape
    rows: int
    transposed: bool


def _tiling(m: PtxMachine, *kinds: str) -> _Tiling:
    shape = shape_of(m)
    if any(shape not in _SHAPES[kind] for kind in kinds):
        raise m.refuse("with this shape")
    transposed = shape.m < shape.n
    shape = Shape(shape.n, shape.m, shape.k) if transposed else shape
    return _Tiling(shape, min(shape.m, 16), transposed)


def _runs(it: _Tiling, matrix: str, run: int) -> Iterator[tuple[int, int]]:
    """Where lane 0's runs of elements start: across the run, and along it."""
    if matrix in "cd":
        tiles = ((i, j) for i in range(0, it.shape.m, it.rows) for j in range(0, it.shape.n, 8))
        return ((i + lower, j) for i, j in tiles for lower in range(0, it.rows, 8))
    extent, rows = (it.shape.m, it.rows) if (matrix == "a") != it.transposed else (it.shape.n, 8)
    tiles = ((i, j) for i in range(0, extent, rows) for j in range(0, it.shape.k, 4 * run))
    return ((i + lower, j) for i, j in tiles for lower in range(0, rows, 8))


def _cells(m: PtxMachine, index: int) -> tuple[str, Type, list[Value]]:
    """The space, the type and the addresses of what a lane moves, in the order of its fragment."""
    b, matrix, size = m.b, m.pick("a b c d"), FORMATS[m.op.kind].size
    it, shape, by_rows = _tiling(m, m.op.kind), shape_of(m), m.pick("row col") == "row"
    rows, columns = {"a": (shape.m, shape.k), "b": (shape.k, shape.n)}.get(matrix, shape[:2])
    stride = m.get(2, "u32") if m.operands[2:] else columns if by_rows else rows
    run = 2 if matrix in "cd" else max(32 // size, 1)
    contiguous = by_rows == {"a": True, "b": False}.get(matrix, not it.transposed)
    if size < 8 and not contiguous:
        raise m.refuse("with this layout")
    space, start = address(m, index)
    group, member = b("lshr", lane_of(b), 2), b("mul", b("and", lane_of(b), 3), run)
    unit = max(size, 32) if contiguous else size

    def cell(across: int, along: int) -> Value:
        place = b("add", group, across), b("add", member, along)
        major, minor = place if contiguous else place[::-1]
        element = b.resize(b("add", b("mul", major, stride), minor), start.type)
        scaled = b("mul", element, size // 8) if size >= 8 else b("udiv", element, 8 // size)
        return b("add", start, scaled)

    steps = range(0, run, unit // size)
    cells = [cell(i, j + step) for i, j in _runs(it, matrix, run) for step in steps]
    return space, Type(f"i{unit}"), cells


@lifts("wmma.load", f"{_FACTORS}|{_SUMS}", (2, 3), f"{_KNOWN} a b c global {SHARED}", branches=True)
def load(m: PtxMachine, b: Builder) -> None:
    if m.op.kind not in (_SUMS if m.has("c") else _FACTORS).split("|") and m.op.kind[0] == "f":
        raise m.refuse("with this type")
    m.gather_warp()
    space, type, cells = _cells(m, 1)
    values, step = [b.load(space, each, [type])[0] for each in cells], max(32 // type.bits, 1)
    values = [whole(b, values[at : at + step]) for at in range(0, len(values), step)]
    if m.op.kind == "f16" and not m.has("c"):
        values *= _HALF_FRAGMENT // len(values)
    for each, value in zip(m.items(m.operands[0], len(values)), values, strict=True):
        m.write(each, value)


@lifts("wmma.store", _SUMS, (2, 3), f"{_KNOWN} d global {SHARED}", branches=True)
def store(m: PtxMachine, b: Builder) -> None:
    m.gather_warp()
    (space, type, cells), kind = _cells(m, 0), register_kind(m.op.kind)
    step = max(32 // type.bits, 1)
    held = (b.bits(m.read(each, kind)) for each in m.items(m.operands[1], len(cells) // step))
    values = (part for each in held for part in pieces(b, each, step))
    for cell, value in zip(cells, values, strict=True):
        store_values(m, space, cell, [value], TRUE)


def _converted(b: Builder, words: list[Value], source: str, to: str) -> list[Value]:
    if source == to:
        return words
    if to == "f32":
        return [b.bits(decode(b, b("lshr", each, at), "F16")) for each in words for at in (0, 16)]
    halves = [encode(b, b.cast(each, F32), "F16") for each in words]
    return [joined(b, halves[at : at + 2], 16) for at in range(0, len(halves), 2)]


@lifts("wmma.mma", "(f16|f32) (f16|f32)|f32 (bf16 bf16|tf32 tf32) f32", 4, _KNOWN, branches=True)
@lifts("wmma.mma", "f64 f64 f64 f64", 4, f"{_KNOWN} rn rz rm rp", branches=True)
@lifts(
    "wmma.mma", r"s32 ([su][48]|b1) \1 s32", 4, f"{_KNOWN} satfinite xor and popc", branches=True
)
def product(m: PtxMachine, b: Builder) -> None:
    result, *factors, given = m.op.kinds
    kind, held = factors[0] if factors else "f16", register_kind(result)
    it, inner = _tiling(m, kind), result if result == given else "f32"
    tile = Shape(it.rows, 8, it.shape.k)
    sizes = [operand_words("fragments", kind, rows, tile.k) for rows in tile[:2]]
    counts = it.shape.m // tile.m, it.shape.n // tile.n
    left, right = (
        m.words(index, _HALF_FRAGMENT if kind == "f16" else size * count, held)
        for index, size, count in zip(
            (2, 1) if it.transposed else (1, 2), sizes, counts, strict=True
        )
    )
    addend = m.words(3, operand_words("fragments", given, *it.shape[:2]), held)
    addend, results = _converted(b, addend, given, inner), list[Value]()
    step = len(addend) // (counts[0] * counts[1])
    for i, j in ((i, j) for i in range(counts[0]) for j in range(counts[1])):
        words = left[i * sizes[0] :][: sizes[0]] + right[j * sizes[1] :][: sizes[1]]
        results += multiply(m, tile, [inner, kind, kind], words, addend[len(results) :][:step])
    m.set_words(_converted(b, results, inner, result), held)
