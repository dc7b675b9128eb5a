"""Arithmetic on pairs of halves or of bfloat16 numbers."""

from ...ir import F16, F32, I16, Builder, Value
from ...ir.idioms.bits import joined
from ...ir.idioms.formats import decode, encode
from ...ir.idioms.reals import OUT_OF_BOUNDS_NAN, narrow_arithmetic, rectified
from .bits import byte_place
from .floating import OPERATIONS, extreme, finish, sources_of, test
from .machine import SassMachine, lifts

_PARTS = "BF16_V2 F32 H0_H0 H1_H1"


def _kind(m: SassMachine) -> str:
    return "BF16" if m.modifier("type") == "BF16_V2" else "F16"


def half_bits(m: SassMachine, role: str, index: int) -> Value:
    """A word whose low half is the one that result `index` uses."""
    b, part = m.b, m.part(role)
    if part == "F32":
        return encode(b, b.cast(m.word(role), F32), "F16", "zero")
    return b("lshr", m.word(role), byte_place(part) if part and "N" not in part else 16 * index)


def half(m: SassMachine, role: str, index: int = 0, kind: str = "") -> Value:
    """That half as a single, with its sign and absolute value."""
    b, bits, kind = m.b, half_bits(m, role, index), kind or _kind(m)
    number = b.cast(b.resize(bits, I16), F16) if kind == "F16" else decode(b, bits, kind)
    number = m.decorate(role, number)
    number = b("fneg", number) if index and m.part(role) == "H0_NH1" else number
    return b.convert(b("flush", number) if m.modifier("ftz") == "FTZ" else number, F32)


def _result(m: SassMachine, index: int) -> Value:
    b, name = m.b, OPERATIONS[m.instruction.mnemonic[1:4]]
    sources = [half(m, role, index) for role in sources_of(m)]
    result = finish(m, narrow_arithmetic(b, name, sources, _kind(m)))
    if m.modifier("relu"):
        result = b.select(m.predicate("s"), rectified(b, result), result)
    for role in "ab" if m.modifier("ftz") == "OOB" else ():
        marked = b.compare("eq", b("and", half_bits(m, role, index), 0x7FFF), OUT_OF_BOUNDS_NAN)
        result = b.select(marked, 0.0, result)
    return result


def _set_pair(m: SassMachine, results: list[Value]) -> None:
    b, brain = m.b, _kind(m) == "BF16"
    codes = [b("lshr", b.bits(each), 16) if brain else b.convert(each, F16) for each in results]
    m.set("d", joined(b, codes, 16))


@lifts("HADD2", "HMUL2", "HFMA2", knows=f"MMA FTZ OOB SAT RELU H0_NH1 {_PARTS}")
def half_arithmetic(m: SassMachine, b: Builder) -> None:
    if m.modifier("type") == "F32":
        m.set("d", b.convert(_result(m, 0), F32))
    else:
        _set_pair(m, [_result(m, index) for index in (0, 1)])


@lifts("HMNMX2", "VHMNMX", knows=f"FTZ NAN XORSIGN {_PARTS}")
def half_extremes(m: SassMachine, b: Builder) -> None:
    def result(index: int) -> Value:
        signs = b("shl", b("xor", half_bits(m, "a", index), half_bits(m, "b", index)), 16)
        return extreme(m, [half(m, role, index) for role in sources_of(m)], signs)

    _set_pair(m, [result(0), result(1)])


def _tests(m: SassMachine) -> list[Value]:
    return [test(m, half(m, "a", index), half(m, "b", index)) for index in (0, 1)]


@lifts("HSET2", knows=f"BF test FTZ combine {_PARTS}")
def hset2(m: SassMachine, b: Builder) -> None:
    true = {"F16": 0x3C00, "BF16": 0x3F80}[_kind(m)] if m.modifier("bf") else 0xFFFF
    m.set("d", joined(b, [b.select(m.combined(holds), true, 0) for holds in _tests(m)], 16))


@lifts("HSETP2", knows=f"test H_AND FTZ combine {_PARTS}")
def hsetp2(m: SassMachine, b: Builder) -> None:
    if m.modifier("h_and"):
        m.set_test(b("and", *_tests(m)))
        return
    for role, holds in zip("pq", [*map(m.combined, _tests(m))], strict=True):
        m.set(role, holds)


@lifts("FHADD", "FHFMA", "UFHADD", "UFHFMA", knows="BF16 round SAT H1")
def mixed_arithmetic(m: SassMachine, b: Builder) -> None:
    """The last source and the result are singles."""
    *narrow, last = sources_of(m)
    sources = [
        *(half(m, role, 0, m.modifier("source") or "F16") for role in narrow),
        m.single(last),
    ]
    m.set("d", finish(m, b(OPERATIONS[m.instruction.mnemonic[-3:]], *sources, round=m.rounding)))
