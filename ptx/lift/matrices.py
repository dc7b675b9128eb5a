"""`mma`, `wgmma`, and the loads and stores of their fragments."""

import re
from typing import Any, NamedTuple

from ...ir import I32, Builder, Const, Unsupported, Value
from ...ir.idioms.barriers import await_warpgroup
from ...ir.idioms.tiles import load_matrices, store_matrices, summation, transpose
from ...ir.matrices import FORMATS, operand_words
from ..syntax import Group
from .addresses import shared_offset
from .machine import PtxMachine
from .registry import SHARED, lifts

SHAPE, TOGETHER = r"m\d+n\d+k\d+", "sync aligned"
_FP8, _MMA = "(e4m3|e5m2)", f"{TOGETHER} {SHAPE} row col"
# For each size of element, the depths of a product with 8 rows, and with 16.
_DEPTHS = {64: ((4,), (4, 8, 16)), 32: ((), (4, 8)), 16: ((4,), (8, 16)), 8: ((16,), (16, 32))}
_DEPTHS |= {4: ((32,), (32, 64)), 1: ((128,), (128, 256))}


class Shape(NamedTuple):
    m: int
    n: int
    k: int


def shape_of(m: PtxMachine) -> Shape:
    for word in m.op.words:
        if match := re.fullmatch(r"m(\d{1,3})n(\d{1,3})k(\d{1,3})", word):
            return Shape(*map(int, match.groups()))
    raise Unsupported(f"{m.op.name} needs a shape")


def register_kind(kind: str) -> str:
    return "f64" if kind == "f64" else "b32"


def multiply(
    m: PtxMachine,
    shape: Shape,
    kinds: list[str],
    words: list[Value],
    addend: list[Value],
    **attrs: Any,
) -> list[Value]:
    """`kinds` are those of the result, of A and of B, and `words` those of A and B."""
    result, first, second = kinds
    # Only a warpgroup has 8-bit floats on sm_90. ptxas makes halves of any others.
    as_halves = m.sm == 90 and first[0] == "e" and m.op.name != "wgmma"
    fused, kept_bits = summation(m.sm, "f16" if as_halves else first, shape.k)
    settings = {
        "m": shape.m,
        "n": shape.n,
        "k": shape.k,
        "a": first,
        "b": second,
        "result": result,
        "a_layout": "fragments",
        "b_layout": "fragments",
        "step": 0,
        "negate": 0,
        "differences": int(m.has("xor")),
        "saturate": int(m.has("satfinite") and result == "s32"),
        "round": m.rounding,
        "fused": fused,
        "kept_bits": kept_bits,
    }
    m.gather_warp()
    return m.b.append("matrix_product", [*words, *addend], [I32] * len(addend), **settings | attrs)


def _in_quads(m: PtxMachine, shape: Shape, orders: list[str]) -> None:
    """Four independent products, whose results come two registers at a time."""
    words, count = m.words(1, 2) + m.words(2, 2), 4 if m.op.kind == "f16" else 8
    addend, results = m.words(3, count), list[Value]()
    layouts = {
        f"{side}_layout": "quads" + "_transposed" * (order != usual)
        for side, order, usual in zip("ab", orders, ("row", "col"), strict=True)
    }
    for step in range(count // 2):
        part = addend[2 * step : 2 * step + 2]
        results += multiply(m, shape, m.op.kinds[:3], words, part, step=step, **layouts)
    m.set_words(results)


@lifts("mma", rf"(f16|f32) (f16 f16|{_FP8} {_FP8}) \1", 4, f"{_MMA} kind::f8f6f4", branches=True)
@lifts("mma", "f32 (bf16 bf16|tf32 tf32) f32", 4, _MMA, branches=True)
@lifts("mma", "f64 f64 f64 f64", 4, f"{_MMA} rn rz rm rp", branches=True)
@lifts("mma", "s32 ([su]8 [su]8|[su]4 [su]4) s32", 4, f"{_MMA} satfinite", branches=True)
@lifts("mma", "s32 b1 b1 s32", 4, f"{_MMA} xor and popc", branches=True)
def mma(m: PtxMachine, b: Builder) -> None:
    shape, (result, kind, *_) = shape_of(m), m.op.kinds
    orders, held = [word for word in m.op.words if word in ("row", "col")], register_kind(result)
    depths = dict[int, tuple[int, ...]](zip((8, 16), _DEPTHS[FORMATS[kind].size], strict=True))
    if shape.n != 8 or shape.k not in depths.get(shape.m, ()) or len(orders) != 2:
        raise m.refuse("with this shape")
    if shape == (8, 8, 4) and kind == "f16":
        return _in_quads(m, shape, orders)
    if orders != ["row", "col"] or (shape.m == 8 and result in ("f16", "f32")):
        raise m.refuse("with this layout")
    words = m.words(1, operand_words("fragments", kind, shape.m, shape.k), held)
    words += m.words(2, operand_words("fragments", kind, shape.n, shape.k), held)
    addend = m.words(3, operand_words("fragments", result, shape.m, shape.n), held)
    m.set_words(multiply(m, shape, m.op.kinds[:3], words, addend), held)


_WGMMA = f"(f16|f32) (f16 f16|{_FP8} {_FP8})|f32 (bf16 bf16|tf32 tf32)|s32 ([su]8 [su]8|b1 b1)"


@lifts("wgmma.mma_async", _WGMMA, range(4, 9), f"{TOGETHER} {SHAPE} satfinite and popc", True)
def wgmma(m: PtxMachine, b: Builder) -> None:
    """After the matrices come a flag for the addend, the signs of A and B, and transpositions."""
    (rows, columns, depth), (result, kind, _) = shape_of(m), m.op.kinds
    if rows != 64 or columns not in range(8, 257, 8) or depth * FORMATS[kind].size != 256:
        raise m.refuse("with this shape")
    in_registers = isinstance(m.operands[1], Group)
    settings = [m.get(index, "s32") for index in range(4, len(m.operands))]
    numbers = [each.bits for each in settings if isinstance(each, Const)]
    if len(numbers) < len(settings) or (kind == "b1" and not m.has("and")):
        raise m.refuse("with these settings")
    signs, turned = numbers[:2], [0] * in_registers + numbers[2:] + [0, 0]
    layouts = ["shared" + "_transposed" * bool(each) for each in turned[:2]]
    words = (m.words(1, 4) if in_registers else m.words(1, 2, "b64")) + m.words(2, 2, "b64")
    adds, count = m.get(3, "pred"), operand_words("fragments", result, 16, columns)
    addend = [b.select(adds, word, 0) for word in m.words(0, count)]
    attrs = {
        "a_layout": "fragments" if in_registers else layouts[0],
        "b_layout": layouts[1],
        "negate": sum(each >> 31 for each in signs) % 2,
    }
    m.set_words(multiply(m, Shape(16, columns, depth), m.op.kinds, words, addend, **attrs))


@lifts("wgmma.fence wgmma.commit_group", "", 0, TOGETHER)
def order_products(m: PtxMachine, b: Builder) -> None:
    """These order products that are under way, and here each is done at once."""


@lifts("wgmma.wait_group", "", 1, TOGETHER, branches=True)
def await_products(m: PtxMachine, b: Builder) -> None:
    await_warpgroup(b)


_MOVE = f"{TOGETHER} m8n8 x1 x2 x4 trans {SHARED}"


@lifts("ldmatrix", "b16", 2, _MOVE, branches=True)
def ldmatrix(m: PtxMachine, b: Builder) -> None:
    m.gather_warp()
    m.set_words(load_matrices(b, shared_offset(m, 1), int(m.pick("x1 x2 x4")[1]), m.has("trans")))


@lifts("stmatrix", "b16", 2, _MOVE, branches=True)
def stmatrix(m: PtxMachine, b: Builder) -> None:
    m.gather_warp()
    store_matrices(b, shared_offset(m, 0), m.words(1, int(m.pick("x1 x2 x4")[1])), m.has("trans"))


@lifts("movmatrix", "b16", 2, f"{TOGETHER} m8n8 trans", branches=True)
def movmatrix(m: PtxMachine, b: Builder) -> None:
    m.gather_warp()
    m.set(transpose(b, m.get(1, "b32")))
