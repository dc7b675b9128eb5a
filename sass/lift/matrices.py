"""Tensor cores, and the loads and stores of their fragments."""

from ...ir import I32, Builder, Unsupported, Value
from ...ir.idioms import tiles
from ...ir.idioms.barriers import await_warpgroup
from ...ir.idioms.bits import field, joined
from ...ir.idioms.lanes import lane_of
from ...ir.idioms.tiles import Compression, load_matrices, store_matrices, summation, transpose
from ..operands import Address
from ..tables.matrices import shape_of
from .machine import SassMachine, lifts
from .memory import address_of

_ELEMENTS = {"H": "f16", "D": "f64", "B": "b1"}
_RESULTS = {"I": "s32", "B": "s32", "D": "f64"}
_KNOWN = "shape result source a b SAT round operation POPC addend step ROW COL SP SF scale blocks"
_GROUP = f"{_KNOWN} part REGOFFSET"


def _words(m: SassMachine, role: str, count: int | None = None) -> list[Value]:
    operand = m.operand(role)
    return [m.register(operand, index) for index in range(count or operand.width)]


def _operands(m: SassMachine) -> tuple[list[Value], list[str], bool]:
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


def _addend(m: SassMachine) -> list[Value]:
    """`s` says whether there is one. A double may be decorated."""
    b, words = m.b, _words(m, "c", m.operand("d").width)
    for index in range(1, len(words), 2):
        words[index] = b("and", words[index], I32.mask >> m.operand("c").absolute)
        words[index] = b("xor", words[index], bool(m.sign("c")) << 31)
    return [b.select(m.predicate("s"), word, 0) for word in words] if m.has("s") else words


def _spread_metadata(m: SassMachine, selector: int) -> Value:
    """With .REGOFFSET a lane has the metadata of each word of A that it would hold. ptxas never
    emits that. The layout is the one that cuSPARSELt writes for its own kernels."""
    if selector or m.modifier("source") == "TF32":
        raise Unsupported(".REGOFFSET is not supported with this selector or these types")
    b, word, lane = m.b, m.word("metadata"), lane_of(m.b)
    quad = [b.make("shuffle", I32, word, b("add", b("and", lane, 28), at)) for at in range(4)]
    if m.instruction.mnemonic != "HGMMA":
        low = b("shl", b("and", lane, 3), 3)
        return joined(b, [b("lshr", each, low) for each in quad], 8)
    low = b("shl", b("and", lane, 1), 3)
    return joined(
        b, [b("lshr", each, b("add", low, 4 * row)) for row in (0, 1) for each in quad], 4
    )


def _compression(m: SassMachine) -> Compression:
    """With scale factors, the metadata is in the register before A's."""
    sparse = bool(m.modifier("sp"))
    selector = int(m.operand("selector").value) if m.has("selector") else 0
    if m.modifier("regoffset"):
        return Compression(_spread_metadata(m, selector))
    if not m.has("scale_a"):
        return Compression(m.word("metadata") if sparse else None, selector)
    words = _words(m, "scale_a")
    scale = "ue8m0" if m.modifier("scale") == "E8" else "ue4m3"
    scales = 4 if m.modifier("blocks") else 2 if m.instruction.mnemonic == "OMMA" else 1
    factors = words[-1], m.word("scale_b"), m.word("selectors")
    return Compression(words[0] if sparse else None, selector, scale, scales, factors)


@lifts("HMMA", "IMMA", "BMMA", "DMMA", "QMMA", "OMMA", knows=_KNOWN, branches=True)
@lifts("HGMMA", "IGMMA", "BGMMA", "QGMMA", knows=_GROUP, branches=True)
def product(m: SassMachine, b: Builder) -> None:
    family, (rows, columns, depth) = m.instruction.mnemonic[0], shape_of(m.instruction)
    kinds = [(m.modifier(r) or m.modifier("source")).lower() or _ELEMENTS[family] for r in "ab"]
    kinds = ["e2m1_packed"] * 2 if family == "O" else kinds
    result = m.modifier("result").lower() or _RESULTS[family]
    if m.modifier("addend") not in ("", result.upper()):
        raise Unsupported("a product whose addend and result have different types is not supported")
    if any(getattr(m.instruction.operands.get(role), "absolute", 0) for role in "ab") and depth > 4:
        raise Unsupported("absolute values in a product of this shape are not supported")
    m.ignore("barrier")
    (words, layouts, negated), addend = _operands(m), _addend(m)
    fused, kept_bits = summation(m.sm, kinds[0], depth >> bool(m.modifier("sp")))
    # fmt: off
    m.set_words("d", tiles.product(
        b, words, addend, _compression(m),
        m=min(rows, 16), n=columns, k=depth, a=kinds[0], b=kinds[1], result=result,
        a_layout=layouts[0], b_layout=layouts[1], step=int(m.modifier("step")[-1:] or 0),
        negate=int(negated), differences=int(m.modifier("operation") == "XOR"),
        saturate=int(bool(m.modifier("sat"))), round=m.rounding, fused=fused, kept_bits=kept_bits,
    ))
    # fmt: on


@lifts("WARPGROUP", knows="operation LE", branches=True)
def warpgroup(m: SassMachine, b: Builder) -> None:
    """Each warp does its share of a product at once, but may be ahead of the others."""
    m.ignore("barrier", "count")
    if m.modifier("operation") != "ARRIVE":
        await_warpgroup(b)


_ELEMENT_BITS = {"16": 16, "8": 8, "U6x16P32TO8": 6, "U4x16P64TO8": 4}


def _element_bits(m: SassMachine) -> int:
    bits, shape = _ELEMENT_BITS[m.modifier("element")], m.modifier("shape")
    if (bits == 16) != (shape in ("M88", "MT88")):
        raise Unsupported(f"{m.instruction.mnemonic} with this shape and element is not supported")
    return bits


@lifts("LDSM", knows="element M88 MT88 M816 MT1616 count", branches=True)
def ldsm(m: SassMachine, b: Builder) -> None:
    count, transposed = m.operand("d").width, m.modifier("shape").startswith("MT")
    if (bits := _element_bits(m)) == 16:
        m.set_words("d", load_matrices(b, address_of(m), count, transposed))
    elif count > 4:
        raise Unsupported("LDSM of four 16x16 matrices is not supported")
    else:
        m.set_words("d", tiles.load_byte_matrices(b, address_of(m), count, bits, transposed))


@lifts("STSM", knows="element shape count", branches=True)
def stsm(m: SassMachine, b: Builder) -> None:
    if _element_bits(m) == 16:
        store_matrices(b, address_of(m), _words(m, "b"), m.modifier("shape") == "MT88")
    else:
        tiles.store_byte_matrices(b, address_of(m), _words(m, "b"))


def _widen_nibbles(m: SassMachine, b: Builder) -> None:
    """Rows of 32 four-bit elements become rows of bytes, laid out as a product takes them."""
    lane, words = lane_of(b), list[Value]()
    for index in range(m.operand("d").width):
        owner = b("add", b("and", lane, 28), b("add", b("and", b("lshr", lane, 1), 1), 2 * index))
        half = b("lshr", b.make("shuffle", I32, m.word("a"), owner), b("shl", lane, 4))
        words.append(joined(b, [field(b, half, at, 4, False) for at in range(4)], 8))
    m.set_words("d", words)


@lifts("MOVM", knows="16 MT88 U4TO8 M832", branches=True)
def movm(m: SassMachine, b: Builder) -> None:
    if (m.modifier("element") == "16") != (m.modifier("shape") == "MT88"):
        raise Unsupported("MOVM with this shape and element is not supported")
    if m.modifier("element") == "U4TO8":
        _widen_nibbles(m, b)
    else:
        m.set("d", transpose(b, m.word("a")))
