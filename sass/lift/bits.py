"""Moves, logic, shifts and bit counting."""

from ...ir import I32, Builder, Const, Unsupported, Value
from ...ir.idioms.bits import funnel, look_up, permute, shift
from ...ir.idioms.lanes import lane_of
from .machine import SassMachine, lifts

_PREDICATES = 7


@lifts("MOV", "UMOV", knows="64 SPILL")
def mov(m: SassMachine, b: Builder) -> None:
    value = m.integer("b")
    if m.has("lanes") and (lanes := m.operand("lanes").value) != 0xF:  # of each quad
        own = b("and", b("lshr", Const(I32, lanes), b("and", lane_of(b), 3)), 1)
        value = b.select(b.compare("ne", own, 0), value, m.integer("d"))
    m.set("d", value)


@lifts("SEL", "USEL", knows="64")
def sel(m: SassMachine, b: Builder) -> None:
    m.set("d", b.select(m.predicate("s"), m.integer("a"), m.integer("b")))


@lifts("LOP3", "ULOP3", knows="LUT PAND")
def lop3(m: SassMachine, b: Builder) -> None:
    result = look_up(b, m.operand("lut").value, [m.word(role) for role in "abc"])
    m.ignore("s")
    if m.wants("p"):
        combine = "and" if m.modifier("pand") else "or"
        m.set("p", b(combine, b.compare("ne", result, 0), m.predicate("s")))
    m.set("d", result)


@lifts("PLOP3", "UPLOP3", knows="LUT SIGN")
def plop3(m: SassMachine, b: Builder) -> None:
    inputs = [
        b.compare("slt", m.word(role), 0) if m.part(role) else m.predicate(role) for role in "abc"
    ]
    m.set("p", look_up(b, m.operand("lut").value, inputs))
    m.set("q", look_up(b, m.operand("lut2").value, inputs))


def _limited(m: SassMachine, role: str, width: int) -> Value:
    count = m.word(role)
    return m.b("and", count, width - 1) if m.modifier("w") else m.b("umin", count, width)


@lifts("SHF", "USHF", knows="direction W type HI")
def shf(m: SassMachine, b: Builder) -> None:
    low, high, kind = m.word("a"), m.word("c"), m.modifier("type")
    left, top = m.modifier("direction") == "L", bool(m.modifier("hi"))
    name = "shl" if left else "ashr" if kind[0] == "S" else "lshr"
    count = _limited(m, "b", int(kind[1:]))
    if left != top:
        result = shift(b, name, low if left else high, count)
    elif kind.endswith("64"):
        result = (b.high if top else b.low)(shift(b, name, b.pack(low, high), count))
    else:
        result = funnel(b, low, high, count, left)
    m.set("d", result)


@lifts("PRMT", "UPRMT", knows="mode")
def prmt(m: SassMachine, b: Builder) -> None:
    m.set("d", permute(b, m.word("a"), m.word("c"), m.word("b"), m.modifier("mode")))


@lifts("SGXT", "USGXT", knows="W U32")
def sgxt(m: SassMachine, b: Builder) -> None:
    unused = b("sub", 32, _limited(m, "b", 32))
    name = "lshr" if m.modifier("type") else "ashr"
    m.set("d", b(name, shift(b, "shl", m.word("a"), unused), unused))


@lifts("BMSK", "UBMSK", knows="W")
def bmsk(m: SassMachine, b: Builder) -> None:
    ones = b.invert(shift(b, "shl", Const(I32, -1), _limited(m, "b", 32)))
    m.set("d", shift(b, "shl", ones, _limited(m, "a", 32)))


def _counted(m: SassMachine) -> Value:
    return m.b.invert(m.word("b")) if m.sign("b") else m.word("b")


@lifts("FLO", "UFLO", knows="U32 SH")
def flo(m: SassMachine, b: Builder) -> None:
    x = _counted(m)
    if not m.modifier("type"):
        x = b("xor", x, b("ashr", x, 31))
    zeros = b("leading_zeros", x)
    if m.modifier("sh"):
        m.set("d", b.select(b.compare("eq", x, 0), -1, zeros))
    else:
        m.set("d", b("sub", 31, zeros))


@lifts("POPC", "UPOPC")
def popc(m: SassMachine, b: Builder) -> None:
    m.set("d", b("popcount", _counted(m)))


@lifts("BREV", "UBREV")
def brev(m: SassMachine, b: Builder) -> None:
    m.set("d", b("reverse", m.word("b")))


def byte_place(part: str) -> int:
    """The lowest bit of the byte or half that "B2" or "H1" names."""
    return int(part[1]) * (16 if part[0] == "H" else 8) if part else 0


def _chosen_predicates(m: SassMachine) -> list[int]:
    if not isinstance(mask := m.word("b"), Const):
        raise Unsupported("a mask of predicates must be a constant")
    return [number for number in range(_PREDICATES) if mask.bits >> number & 1]


@lifts("P2R", "UP2UR", knows="byte")
def p2r(m: SassMachine, b: Builder) -> None:
    file, place = m.operand("file").text[:-1], byte_place(m.modifier("byte"))
    result = b("and", m.word("a"), b.invert(b("shl", b("and", m.word("b"), 0xFF), place)))
    for number in _chosen_predicates(m):
        result = b("or", result, b.select(m.get((file, number)), 1 << place + number, 0))
    m.set("d", result)


@lifts("R2P", "UR2UP", knows="part")
def r2p(m: SassMachine, b: Builder) -> None:
    file, word, place = m.operand("d").text[:-1], m.word("a"), byte_place(m.part("a"))
    for number in _chosen_predicates(m):
        m.put((file, number), b.compare("ne", b("and", word, 1 << place + number), 0))
