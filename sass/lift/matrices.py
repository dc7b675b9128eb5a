"""Tensor cores, and the loads and stores of their fragments."""

from ...ir import I16, I32, Builder, Const, Unsupported, Value
from ...ir.matrices import FORMATS
from ..operands import Address
from ..tables.matrices import shape_of
from .machine import Machine, lifts
from .memory import address_of
from .video import field, joined
from .warp import lane_of

_ELEMENTS = {"H": "f16", "D": "f64", "B": "b1"}
_RESULTS = {"I": "s32", "B": "s32", "D": "f64"}
_KNOWN = "shape result source E4M3 E5M2 U8 S8 U4 S4 SAT round operation POPC addend step ROW COL"


def _summation(sm: int, kind: str, depth: int) -> tuple[int, int]:
    """How many products are summed at once, and to how many bits. From Microsoft's MMA-Sim."""
    size = FORMATS[kind].size
    if kind == "f64" or not FORMATS[kind].exponent:
        return 1 if kind == "f64" else depth, 0
    bits = 13 if size == 8 and sm < 100 else 23 if sm < 75 else 24 if sm < 90 else 25
    return min(depth, 128 // size) if 80 <= sm < 90 else depth, bits


def _words(m: Machine, role: str, count: int | None = None) -> list[Value]:
    operand = m.operand(role)
    return [m.register(operand, index) for index in range(count or operand.width)]


def _operands(m: Machine) -> tuple[list[Value], list[str], bool]:
    """The words of A and B, their layouts, and whether their product is negated."""
    words, layouts, negated = list[Value](), list[str](), False
    for side, role in enumerate("ab"):
        operand = m.operand("ab" if m.has("ab") else role)
        if isinstance(operand, Address):
            assert operand.uniform
            words += [m.register(operand.uniform, 2 * side + index) for index in (0, 1)]
            layouts.append("shared" + "_transposed" * (f"tnsp{role.upper()}" in operand.part))
            negated ^= f"neg{role.upper()}" in operand.part
            continue
        words += _words(m, role)
        negated ^= bool(m.sign(role))
        if operand.absolute:
            words[-1] = m.b("and", words[-1], I32.mask >> 1)
        transposed = operand.part == ("COL", "ROW")[side]
        layouts.append("quads" + "_transposed" * transposed if m.modifier("step") else "fragments")
    return words, layouts, negated


def _addend(m: Machine) -> list[Value]:
    """A warpgroup's product takes `s` to say whether there is one. A double may be decorated."""
    b, words = m.b, _words(m, "c", m.operand("d").width)
    if "GMMA" in m.instruction.mnemonic:
        return [b.select(m.predicate("s"), word, 0) for word in words]
    for index in range(1, len(words), 2):
        words[index] = b("and", words[index], I32.mask >> m.operand("c").absolute)
        words[index] = b("xor", words[index], bool(m.sign("c")) << 31)
    return words


@lifts("HMMA", "IMMA", "BMMA", "DMMA", "QMMA", knows=_KNOWN, branches=True)
@lifts("HGMMA", "IGMMA", "BGMMA", "QGMMA", knows=f"{_KNOWN} part", branches=True)
def product(m: Machine, b: Builder) -> None:
    family, (rows, columns, depth) = m.instruction.mnemonic[0], shape_of(m.instruction)
    kinds = [(m.modifier(r) or m.modifier("source")).lower() or _ELEMENTS[family] for r in "ab"]
    result = m.modifier("result").lower() or _RESULTS[family]
    if m.modifier("addend") not in ("", result.upper()):
        raise Unsupported("a product whose addend and result have different types is not supported")
    if any(getattr(m.instruction.operands.get(role), "absolute", 0) for role in "ab") and depth > 4:
        raise Unsupported("absolute values in a product of this shape are not supported")
    m.ignore("barrier")
    (words, layouts, negated), addend = _operands(m), _addend(m)
    fused, kept_bits = _summation(m.sm, kinds[0], depth)
    # fmt: off
    m.set_words("d", b.append(
        "matrix_product", [*words, *addend], [I32] * len(addend),
        m=min(rows, 16), n=columns, k=depth, a=kinds[0], b=kinds[1], result=result,
        a_layout=layouts[0], b_layout=layouts[1], step=int(m.modifier("step")[-1:] or 0),
        negate=int(negated), differences=int(m.modifier("operation") == "XOR"),
        saturate=int(bool(m.modifier("sat"))), round=m.rounding, fused=fused, kept_bits=kept_bits,
    ))
    # fmt: on


@lifts("WARPGROUP", knows="operation LE")
def warpgroup(m: Machine, b: Builder) -> None:
    """It orders products that are under way, and here each is done at once."""
    m.ignore("barrier", "count")


def _cells(m: Machine, matrix: int) -> list[Value]:
    """The addresses of a lane's part of an 8x8 matrix: one word, or two halves if transposed.

    Lane `8 * matrix + r` has the address of row `r`.
    """
    b, lane, rows = m.b, lane_of(m.b), address_of(m)
    group, member = b("lshr", lane, 2), b("and", lane, 3)

    def cell(row: Value, offset: Value) -> Value:
        return b("add", b.make("shuffle", I32, rows, b("add", row, 8 * matrix)), offset)

    if m.modifier("shape") == "M88":
        return [cell(group, b("shl", member, 2))]
    return [cell(b("add", b("shl", member, 1), half), b("shl", group, 1)) for half in (0, 1)]


@lifts("LDSM", knows="16 M88 MT88 count", branches=True)
def ldsm(m: Machine, b: Builder) -> None:
    def word(cells: list[Value]) -> Value:
        loaded = [b.load("shared", cell, [I16 if cells[1:] else I32])[0] for cell in cells]
        return joined(b, loaded, 32 // len(cells))

    m.set_words("d", [word(_cells(m, matrix)) for matrix in range(m.operand("d").width)])


@lifts("STSM", knows="16 M88 MT88 count", branches=True)
def stsm(m: Machine, b: Builder) -> None:
    for matrix, word in enumerate(_words(m, "b")):
        cells = _cells(m, matrix)
        for index, cell in enumerate(cells):
            value = b.resize(b("lshr", word, 16 * index), I16 if cells[1:] else I32)
            b.append("store", [cell, m.guard, value], space="shared", volatile=0)


def _widen_nibbles(m: Machine, b: Builder) -> None:
    """Rows of 32 four-bit elements become rows of bytes, laid out as a product takes them."""
    lane, words = lane_of(b), list[Value]()
    for index in range(m.operand("d").width):
        owner = b("add", b("and", lane, 28), b("add", b("and", b("lshr", lane, 1), 1), 2 * index))
        half = b("lshr", b.make("shuffle", I32, m.word("a"), owner), b("shl", lane, 4))
        words.append(joined(b, [field(b, half, at, 4, False) for at in range(4)], 8))
    m.set_words("d", words)


@lifts("MOVM", knows="16 MT88 U4TO8 M832", branches=True)
def movm(m: Machine, b: Builder) -> None:
    if (m.modifier("element") == "16") != (m.modifier("shape") == "MT88"):
        raise Unsupported("MOVM with this shape and element is not supported")
    if m.modifier("element") == "U4TO8":
        _widen_nibbles(m, b)
        return
    lane, halves = lane_of(b), list[Value]()
    for half in (0, 1):
        row = b("add", b("shl", b("and", lane, 3), 1), Const(I32, half))
        word = b.make("shuffle", I32, m.word("a"), b("add", b("shl", row, 2), b("lshr", lane, 3)))
        halves.append(b("lshr", word, b("shl", b("and", lane, 4), 2)))
    m.set("d", joined(b, halves, 16))
