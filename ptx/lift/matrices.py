"""`mma`, `wgmma`, and the loads and stores of their fragments."""

import re
from typing import Any, NamedTuple

from ...ir import F16, F32, I16, I32, Builder, Const, Unsupported, Value
from ...ir.idioms import tiles
from ...ir.idioms.barriers import await_warpgroup
from ...ir.idioms.bits import joined
from ...ir.idioms.formats import decode, encode
from ...ir.idioms.tiles import Compression, load_matrices, store_matrices, summation, transpose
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
_PLAIN = Compression()
_WITHOUT_FP8 = range(90, 120)  # there ptxas makes halves of a warp's 8-bit floats
_SMALL, _SPARSE = "(e4m3|e5m2|e3m2|e2m3|e2m1)", "sp sp::ordered_metadata"
_SCALED = "kind::mxf8f6f4 kind::mxf4 kind::mxf4nvf4"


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
    extra: Compression = _PLAIN,
    **attrs: Any,
) -> list[Value]:
    """`kinds` are those of the result, of A and of B, and `words` those of A and B."""
    result, first, second = kinds
    as_halves = m.sm in _WITHOUT_FP8 and first[0] == "e" and m.op.name != "wgmma"
    fused, kept_bits = summation(
        m.sm, "f16" if as_halves else first, shape.k >> bool(extra.metadata)
    )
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
    return tiles.product(m.b, words, addend, extra, **settings | attrs)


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
        results += multiply(m, shape, m.op.kinds[:3], words, part, _PLAIN, step=step, **layouts)
    m.set_words(results)


def _through_halves(
    m: PtxMachine, shape: Shape, kinds: list[str], words: list[Value], addend: list[Value]
) -> list[Value]:
    """As ptxas does it: the low pair of each word, then the high one, and the addend last."""
    b, result, sums = m.b, kinds[0], list[Value]([Const(I32, 0)] * len(addend))
    sides = [kinds[1 + (3 * index >= 2 * len(words))].upper() for index in range(len(words))]
    for low in (0, 16):
        pairs = [
            [decode(b, b("lshr", word, at), kind) for at in (low, low + 8)]
            for word, kind in zip(words, sides, strict=True)
        ]
        halves = [joined(b, [encode(b, each, "F16") for each in pair], 16) for pair in pairs]
        sums = multiply(m, shape._replace(k=shape.k // 2), [result, "f16", "f16"], halves, sums)

    def add(*terms: Value) -> Value:
        if result == "f32":
            return b.bits(b("fadd", *(b.cast(each, F32) for each in terms)))
        parts = (
            [b.cast(b.resize(b("lshr", each, at), I16), F16) for each in terms] for at in (0, 16)
        )
        return joined(b, [b("fadd", *each) for each in parts], 16)

    return [*map(add, sums, addend)]


def _literal(m: PtxMachine, index: int, limit: int) -> int:
    value = m.get(index, "b32")
    if not isinstance(value, Const) or value.bits >= limit:
        raise m.refuse("with this sparsity selector")
    return value.bits


def _sparsity(m: PtxMachine, index: int, kind: str, depth: int) -> Compression:
    """`index` is where the metadata would be. A row has four bits of it for each 64 of A's or, if
    the elements are narrower than halves, for each 32."""
    if not m.pick(_SPARSE, ""):
        return _PLAIN
    size = FORMATS[kind].size
    groups = depth * size // (64 if size >= 16 else 32)
    return Compression(m.get(index, "b32"), _literal(m, index + 1, 16 // groups))


def _with_scales(m: PtxMachine, extra: Compression, kind: str) -> Compression:
    """Each side has a word of factors, and then the byte and the lanes to take them from."""
    b, first, picks = m.b, 6 if extra.metadata else 4, list[Value]()
    for side, widths in enumerate([(2, 1), (2, 2)]):
        for each, width in zip(m.items(m.operand(first + 2 * side + 1), 2), widths, strict=True):
            picks.append(b("and", b.resize(m.read(each, "b16"), I32), (1 << width) - 1))
    word = picks[0]
    for each, low in zip(picks[1:], (2, 3, 5), strict=True):
        word = b("or", word, b("shl", each, low))
    scales = 1 if kind != "e2m1_packed" else 4 if m.has("scale_vec::4X") else 2
    factors = m.get(first, "b32"), m.get(first + 2, "b32"), word
    return extra._replace(scale=m.op.kind, scales=scales, factors=factors)


_MMA_SP = f"{_MMA} {_SPARSE}"
_MMA_SCALED = f"{_MMA_SP} {_SCALED} block_scale scale_vec::[124]X"


@lifts("mma", rf"(f16|f32) (f16 f16|{_SMALL} {_SMALL}) \1", (4, 6), f"{_MMA_SP} kind::f8f6f4", True)
@lifts("mma", f"f32 {_SMALL} {_SMALL} f32 (ue8m0|ue4m3)", (8, 10), _MMA_SCALED, branches=True)
@lifts("mma", "f32 (bf16 bf16|tf32 tf32) f32", (4, 6), _MMA_SP, branches=True)
@lifts("mma", "f64 f64 f64 f64", 4, f"{_MMA} rn rz rm rp", branches=True)
@lifts("mma", "s32 ([su]8 [su]8|[su]4 [su]4) s32", (4, 6), f"{_MMA_SP} satfinite", branches=True)
@lifts("mma", "s32 b1 b1 s32", 4, f"{_MMA} xor and popc", branches=True)
def mma(m: PtxMachine, b: Builder) -> None:
    shape, kinds, sparse = shape_of(m), m.op.kinds[:3], bool(m.pick(_SPARSE, ""))
    if m.has("kind::mxf4") or m.has("kind::mxf4nvf4"):
        if kinds[1:] != ["e2m1"] * 2:
            raise m.refuse("with these types")
        kinds = [kinds[0], "e2m1_packed", "e2m1_packed"]
    (result, kind, _), stored = kinds, shape.k >> sparse
    orders, held = [word for word in m.op.words if word in ("row", "col")], register_kind(result)
    depths = dict[int, tuple[int, ...]](zip((8, 16), _DEPTHS[FORMATS[kind].size], strict=True))
    is_known = shape.n == 8 and stored in depths.get(shape.m, ()) and (shape.m == 16 or not sparse)
    if not is_known or len(orders) != 2:
        raise m.refuse("with this shape")
    if shape == (8, 8, 4) and kind == "f16":
        return _in_quads(m, shape, orders)
    if orders != ["row", "col"] or (shape.m == 8 and result in ("f16", "f32")):
        raise m.refuse("with this layout")
    words = m.words(1, operand_words("fragments", kind, shape.m, stored), held)
    words += m.words(2, operand_words("fragments", kind, shape.n, shape.k), held)
    addend = m.words(3, operand_words("fragments", result, shape.m, shape.n), held)
    if m.sm in _WITHOUT_FP8 and kind in ("e4m3", "e5m2") and not sparse:
        return m.set_words(_through_halves(m, shape, kinds, words, addend))
    extra = _sparsity(m, 4, kind, shape.k)
    extra = _with_scales(m, extra, kind) if m.op.kinds[4:] else extra
    m.set_words(multiply(m, shape, kinds, words, addend, extra), held)


_WGMMA = f"(f16|f32) (f16 f16|{_FP8} {_FP8})|f32 (bf16 bf16|tf32 tf32)|s32 ([su]8 [su]8|b1 b1)"


@lifts("wgmma.mma_async", _WGMMA, range(4, 11), f"{TOGETHER} {SHAPE} sp satfinite and popc", True)
def wgmma(m: PtxMachine, b: Builder) -> None:
    """After the matrices and any metadata come a flag for the addend, signs, and transpositions."""
    (rows, columns, depth), (result, kind, _) = shape_of(m), m.op.kinds
    if (
        rows != 64
        or columns not in range(8, 257, 8)
        or depth * FORMATS[kind].size != 256 << m.has("sp")
    ):
        raise m.refuse("with this shape")
    in_registers = isinstance(m.operands[1], Group)
    extra, flag = _sparsity(m, 3, kind, depth), 5 if m.has("sp") else 3
    settings = [m.get(index, "s32") for index in range(flag + 1, len(m.operands))]
    numbers = [each.bits for each in settings if isinstance(each, Const)]
    if len(numbers) < len(settings) or (kind == "b1" and not m.has("and")):
        raise m.refuse("with these settings")
    signs, turned = numbers[:2], [0] * in_registers + numbers[2:] + [0, 0]
    layouts = ["shared" + "_transposed" * bool(each) for each in turned[:2]]
    words = (m.words(1, 4) if in_registers else m.words(1, 2, "b64")) + m.words(2, 2, "b64")
    adds, count = m.get(flag, "pred"), operand_words("fragments", result, 16, columns)
    addend = [b.select(adds, word, 0) for word in m.words(0, count)]
    attrs = {
        "a_layout": "fragments" if in_registers else layouts[0],
        "b_layout": layouts[1],
        "negate": sum(each >> 31 for each in signs) % 2,
    }
    m.set_words(multiply(m, Shape(16, columns, depth), m.op.kinds, words, addend, extra, **attrs))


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


_BYTES = f"{TOGETHER} x1 x2 x4 trans {SHARED}"


@lifts("ldmatrix", "b8|", 2, f"{_BYTES} m16n16 m8n16 b8x16 b6x16_p32 b4x16_p64", branches=True)
def load_bytes(m: PtxMachine, b: Builder) -> None:
    bits, square = int(m.pick("b6x16_p32 b4x16_p64", "b8")[1]), m.pick("m16n16 m8n16") == "m16n16"
    count = int(m.pick("x1 x2" if square else "x1 x2 x4")[1]) << square
    if square != m.has("trans"):
        raise m.refuse("with this shape")
    m.gather_warp()
    m.set_words(tiles.load_byte_matrices(b, shared_offset(m, 1), count, bits, square))


@lifts("stmatrix", "b8", 2, f"{_BYTES} m16n8", branches=True)
def store_bytes(m: PtxMachine, b: Builder) -> None:
    if not m.has("trans"):
        raise m.refuse("of bytes without .trans")
    m.gather_warp()
    tiles.store_byte_matrices(b, shared_offset(m, 0), m.words(1, int(m.pick("x1 x2 x4")[1])))


@lifts("stmatrix", "b16", 2, _MOVE, branches=True)
def stmatrix(m: PtxMachine, b: Builder) -> None:
    m.gather_warp()
    store_matrices(b, shared_offset(m, 0), m.words(1, int(m.pick("x1 x2 x4")[1])), m.has("trans"))


@lifts("movmatrix", "b16", 2, f"{TOGETHER} m8n8 trans", branches=True)
def movmatrix(m: PtxMachine, b: Builder) -> None:
    m.gather_warp()
    m.set(transpose(b, m.get(1, "b32")))
