"""Moves, logic, shifts and bit counting."""

from collections.abc import Sequence

from ...ir import I32, I64, Builder, Const, Unsupported, Value
from .machine import Machine, lifts

_PREDICATES = 7
# The truth tables of the three inputs of a lookup.
_INPUTS = (0xF0, 0xCC, 0xAA)
# For each mode of PRMT, the four selectors that it picks from.
_SELECTORS = {
    "F4E": 0x6543_5432_4321_3210,
    "B4E": 0x0123_7012_6701_5670,
    "RC8": 0x3333_2222_1111_0000,
    "ECL": 0x3333_3222_3211_3210,
    "ECR": 0x3210_2210_1110_0000,
    "RC16": 0x3232_1010_3232_1010,
}


def _fix_input(table: int, index: int, value: bool) -> int:
    step = 4 >> index
    half = (table & _INPUTS[index]) >> step if value else table & ~_INPUTS[index]
    return half | half << step


def _look_up(b: Builder, table: int, inputs: Sequence[Value]) -> Value:
    """A three-input truth table as a few and, or and xor operations."""
    type = inputs[0].type
    for index, value in enumerate(inputs):
        if isinstance(value, Const) and value.bits in (0, type.mask):
            table = _fix_input(table, index, bool(value.bits))
    if table in (0, 0xFF):
        return Const(type, -(table & 1))
    splits = [
        (x, _fix_input(table, i, False), _fix_input(table, i, True)) for i, x in enumerate(inputs)
    ]
    splits = [split for split in splits if split[1] != split[2]]
    for x, if_clear, if_set in splits:
        if if_clear == 0 or if_set == 0xFF:
            name, rest = ("and", if_set) if if_clear == 0 else ("or", if_clear)
            return b(name, x, _look_up(b, rest, inputs))
    for x, if_clear, if_set in splits:
        if if_set == 0 or if_clear == 0xFF:
            name, rest = ("and", if_clear) if if_set == 0 else ("or", if_set)
            return b(name, b.invert(x), _look_up(b, rest, inputs))
    x, if_clear, if_set = max(splits, key=lambda split: split[1] ^ split[2] == 0xFF)
    difference = b("and", x, _look_up(b, if_clear ^ if_set, inputs))
    return b("xor", _look_up(b, if_clear, inputs), difference)


@lifts("MOV", "UMOV", knows="64 SPILL")
def mov(m: Machine, b: Builder) -> None:
    if m.has("lanes") and m.operand("lanes").value != 0xF:
        raise Unsupported("moves to some lanes of each quad are not supported")
    m.set("d", m.integer("b"))


@lifts("SEL", "USEL", knows="64")
def sel(m: Machine, b: Builder) -> None:
    m.set("d", b.select(m.predicate("s"), m.integer("a"), m.integer("b")))


@lifts("LOP3", "ULOP3", knows="LUT PAND")
def lop3(m: Machine, b: Builder) -> None:
    result = _look_up(b, m.operand("lut").value, [m.word(role) for role in "abc"])
    m.ignore("s")
    if m.wants("p"):
        combine = "and" if m.modifier("pand") else "or"
        m.set("p", b(combine, b.compare("ne", result, 0), m.predicate("s")))
    m.set("d", result)


@lifts("PLOP3", "UPLOP3", knows="LUT SIGN")
def plop3(m: Machine, b: Builder) -> None:
    inputs = [
        b.compare("slt", m.word(role), 0) if m.part(role) else m.predicate(role) for role in "abc"
    ]
    m.set("p", _look_up(b, m.operand("lut").value, inputs))
    m.set("q", _look_up(b, m.operand("lut2").value, inputs))


def _shift(b: Builder, name: str, value: Value, count: Value) -> Value:
    """A shift that goes on past the width, where the IR's own would wrap the count."""
    top = value.type.bits - 1
    if name == "ashr":
        return b(name, value, b.resize(b("umin", count, top), value.type))
    return b.select(b.compare("ugt", count, top), 0, b(name, value, b.resize(count, value.type)))


def _limited(m: Machine, role: str, width: int) -> Value:
    count = m.word(role)
    return m.b("and", count, width - 1) if m.modifier("w") else m.b("umin", count, width)


@lifts("SHF", "USHF", knows="direction W type HI")
def shf(m: Machine, b: Builder) -> None:
    low, high, kind = m.word("a"), m.word("c"), m.modifier("type")
    left, top = m.modifier("direction") == "L", bool(m.modifier("hi"))
    name = "shl" if left else "ashr" if kind[0] == "S" else "lshr"
    count = _limited(m, "b", int(kind[1:]))
    if left != top:
        result = _shift(b, name, low if left else high, count)
    elif kind.endswith("64"):
        result = (b.high if top else b.low)(_shift(b, name, b.pack(low, high), count))
    else:
        up = count if left else b("sub", 32, count)
        down = b("sub", 32, count) if left else count
        result = b("or", _shift(b, "shl", high, up), _shift(b, "lshr", low, down))
    m.set("d", result)


@lifts("PRMT", "UPRMT", knows="mode")
def prmt(m: Machine, b: Builder) -> None:
    low, selector, high = m.word("a"), m.word("b"), m.word("c")
    if mode := m.modifier("mode"):
        row = b.resize(b("shl", b("and", selector, 3), 4), I64)
        selector = b.low(b("lshr", Const(I64, _SELECTORS[mode]), row))
    result: Value = Const(I32, 0)
    for index in range(4):
        nibble = b("lshr", selector, 4 * index)
        word = b.select(b.compare("ne", b("and", nibble, 4), 0), high, low)
        byte = b("lshr", word, b("shl", b("and", nibble, 3), 3))
        sign = b("ashr", b("shl", byte, 24), 31)
        byte = b.select(b.compare("ne", b("and", nibble, 8), 0), sign, byte)
        result = b("or", result, b("shl", b("and", byte, 0xFF), 8 * index))
    m.set("d", result)


@lifts("SGXT", "USGXT", knows="W U32")
def sgxt(m: Machine, b: Builder) -> None:
    unused = b("sub", 32, _limited(m, "b", 32))
    name = "lshr" if m.modifier("type") else "ashr"
    m.set("d", b(name, _shift(b, "shl", m.word("a"), unused), unused))


@lifts("BMSK", "UBMSK", knows="W")
def bmsk(m: Machine, b: Builder) -> None:
    ones = b.invert(_shift(b, "shl", Const(I32, -1), _limited(m, "b", 32)))
    m.set("d", _shift(b, "shl", ones, _limited(m, "a", 32)))


def _counted(m: Machine) -> Value:
    return m.b.invert(m.word("b")) if m.sign("b") else m.word("b")


@lifts("FLO", "UFLO", knows="U32 SH")
def flo(m: Machine, b: Builder) -> None:
    x = _counted(m)
    if not m.modifier("type"):
        x = b("xor", x, b("ashr", x, 31))
    zeros = b("leading_zeros", x)
    if m.modifier("sh"):
        m.set("d", b.select(b.compare("eq", x, 0), -1, zeros))
    else:
        m.set("d", b("sub", 31, zeros))


@lifts("POPC", "UPOPC")
def popc(m: Machine, b: Builder) -> None:
    m.set("d", b("popcount", _counted(m)))


@lifts("BREV", "UBREV")
def brev(m: Machine, b: Builder) -> None:
    m.set("d", b("reverse", m.word("b")))


def byte_place(part: str) -> int:
    """The lowest bit of the byte or half that "B2" or "H1" names."""
    return int(part[1]) * (16 if part[0] == "H" else 8) if part else 0


def _chosen_predicates(m: Machine) -> list[int]:
    if not isinstance(mask := m.word("b"), Const):
        raise Unsupported("a mask of predicates must be a constant")
    return [number for number in range(_PREDICATES) if mask.bits >> number & 1]


@lifts("P2R", "UP2UR", knows="byte")
def p2r(m: Machine, b: Builder) -> None:
    file, place = m.operand("file").text[:-1], byte_place(m.modifier("byte"))
    result = b("and", m.word("a"), b.invert(b("shl", b("and", m.word("b"), 0xFF), place)))
    for number in _chosen_predicates(m):
        result = b("or", result, b.select(m.get((file, number)), 1 << place + number, 0))
    m.set("d", result)


@lifts("R2P", "UR2UP", knows="part")
def r2p(m: Machine, b: Builder) -> None:
    file, word, place = m.operand("d").text[:-1], m.word("a"), byte_place(m.part("a"))
    for number in _chosen_predicates(m):
        m.put((file, number), b.compare("ne", b("and", word, 1 << place + number), 0))
