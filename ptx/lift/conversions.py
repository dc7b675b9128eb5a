"""`cvt`."""

from collections.abc import Sequence
from typing import Any

from ...ir import F16, F32, F64, I32, I64, Builder, Type, Value
from ...ir.idioms.bits import joined, saturated
from ...ir.idioms.formats import decode, encode, stochastic_pair
from ...ir.idioms.reals import clamped, rectified
from ..syntax import KIND_BITS
from .machine import ROUNDINGS, TYPES, PtxMachine
from .registry import lifts

_INTEGER, _REAL = "[su](8|16|32|64)", "(b?f16|f32|f64)"
_SMALL = "(e4m3|e5m2|e3m2|e2m3|e2m1|ue8m0)x2"
_MODES, _WHOLE = "rn rz rm rp", "rni rzi rmi rpi"
_FORMATS = {"ue8m0": "E8"}


def _source(m: PtxMachine, index: int = 1) -> Value:
    return m.read(m.operands[index], m.op.kinds[1], wider=True)


def _result(m: PtxMachine, value: Value) -> None:
    m.write(m.operands[0], value, m.op.kinds[0])


def _range(kind: str) -> tuple[int, int]:
    bits = KIND_BITS[kind]
    return (-1 << bits - 1, (1 << bits - 1) - 1) if kind[0] == "s" else (0, (1 << bits) - 1)


@lifts("cvt", f"{_INTEGER} {_INTEGER}", 2, "sat")
def between_integers(m: PtxMachine, b: Builder) -> None:
    (to, source), value = m.op.kinds, _source(m)
    (low, high), (lowest, highest) = _range(to), _range(source)
    if m.has("sat") and low > lowest:
        value = b("smax", value, low)
    if m.has("sat") and high < highest:
        value = b(f"{source[0]}min", value, high)
    _result(m, b.resize(value, TYPES[to], source[0] == "s"))


def _number(m: PtxMachine, index: int = 1) -> Value:
    """A source as a single or a double. Only singles are flushed, and not on the way to a half."""
    b, (to, source), value = m.b, m.op.kinds, _source(m, index)
    if not value.type.is_float:
        return decode(b, b.resize(value, I32), source.upper())
    return b("flush", value) if m.has("ftz") and source == "f32" and to != "f16" else value


@lifts("cvt", f"{_INTEGER} {_REAL}", 2, f"{_WHOLE} ftz sat")
def to_integer(m: PtxMachine, b: Builder) -> None:
    (to, source), number, mode = m.op.kinds, _number(m), ROUNDINGS[m.pick(_WHOLE)[:2]]
    rounded = number if mode == "zero" else b("fround", number, round=mode)
    result = b.make("ftoi", TYPES[to], rounded, signed=int(to[0] == "s"))
    if source == "f64" or result.type is I64:
        result = b.select(b.compare("uno", number, number), 1 << result.type.bits - 1, result)
    _result(m, result)


def _finish(m: PtxMachine, number: Value, mode: str) -> None:
    """`number` has the result's type, or is a single that is still to be rounded to bfloat16."""
    b, to = m.b, m.op.kinds[0]
    number = b("flush", number) if m.has("ftz") and to == "f32" else number
    number = clamped(b, number) if m.has("sat") else number
    _result(m, b.resize(encode(b, number, "BF16", mode), TYPES[to]) if to == "bf16" else number)


@lifts("cvt", f"{_REAL} {_INTEGER}", 2, f"{_MODES} ftz sat")
def from_integer(m: PtxMachine, b: Builder) -> None:
    (to, source), value, mode = m.op.kinds, _source(m), ROUNDINGS[m.pick(_MODES)]
    signed = source[0] == "s"
    value = value if value.type is I64 else b.resize(value, I32, signed)
    type, first = (F32, "odd") if to == "bf16" else (Type(to), mode)
    _finish(m, b.make("itof", type, value, signed=int(signed), round=first), mode)


def _codes(m: PtxMachine, numbers: list[Value], kind: str) -> list[Value]:
    b, name = m.b, _FORMATS.get(kind, kind.upper())
    if m.rounding != "nearest" and kind[0] == "e":
        raise m.refuse(f"with directed rounding to .{kind}")
    numbers = [rectified(b, each) if m.has("relu") else each for each in numbers]
    return [encode(b, each, name, m.rounding, m.has("satfinite")) for each in numbers]


@lifts("cvt", f"{_REAL} {_REAL}", 2, f"{_MODES} {_WHOLE} ftz sat relu satfinite")
def between_reals(m: PtxMachine, b: Builder) -> None:
    (to, source), number = m.op.kinds, _number(m)
    if m.has("relu") or m.has("satfinite"):
        if source != "f32" or "16" not in to:
            raise m.refuse("with .relu or .satfinite and these types")
        _result(m, b.resize(_codes(m, [number], to)[0], TYPES[to]))
        return
    if whole := m.pick(_WHOLE, ""):
        number = b("fround", number, round=ROUNDINGS[whole[:2]])
    type = {"f16": F16, "f64": F64}.get(to, F32)
    if type is not number.type:
        number = b.convert(number, type, "odd" if to == "bf16" else m.rounding)
    _finish(m, number, m.rounding)


@lifts("cvt", "tf32 f32", 2, "rn rz rna relu satfinite")
def to_tensor_float(m: PtxMachine, b: Builder) -> None:
    number = _number(m)
    if not m.has("rna"):
        _result(m, b("shl", _codes(m, [number], "tf32")[0], 13))
        return
    bits = b.bits(number)
    sign, size = b("and", bits, 1 << 31), b("and", b("add", bits, 0x1000), 0x7FFFE000)
    size = b("umin", size, 0x7F7FE000) if m.has("satfinite") else size
    _result(m, b.select(b.compare("uno", number, number), bits, b("or", sign, size)))


def _stochastic(m: PtxMachine, sources: Sequence[Any], noise: Value) -> list[Value]:
    """The codes of two sources, with the second first."""
    b, kind = m.b, m.op.kinds[0][:-2].upper()
    numbers = [m.read(each, "f32") for each in reversed(sources)]
    numbers = [rectified(b, each) if m.has("relu") else each for each in numbers]
    return stochastic_pair(b, numbers, kind, noise, m.has("satfinite"))


@lifts("cvt", "(e4m3|e5m2|e3m2|e2m3|e2m1)x4 f32", 3, "rs relu satfinite")
def to_four(m: PtxMachine, b: Builder) -> None:
    """The later two sources give the lower elements, with the noise moved up by their bits."""
    to, sources, noise = m.op.kinds[0], m.items(m.operands[1], 4), m.get(2, "b32")
    if not (m.has("rs") and m.has("satfinite")):
        raise m.refuse(f"to .{to} without .rs and .satfinite")
    lower = _stochastic(m, sources[2:], b("shl", noise, KIND_BITS[to] // 2))
    codes = [*lower, *_stochastic(m, sources[:2], noise)]
    _result(m, b.resize(joined(b, codes, KIND_BITS[to] // 4), TYPES[to]))


@lifts("cvt", "b?f16x2 f32", (3, 4), "rn rz rp rs relu satfinite")
@lifts("cvt", f"{_SMALL} f32", 3, "rn rz rp relu satfinite")
@lifts("cvt", f"{_SMALL} b?f16x2|b?f16x2 {_SMALL}", 2, "rn rz rp relu satfinite")
def to_pair(m: PtxMachine, b: Builder) -> None:
    """Of two sources, the first gives the upper element."""
    to, source = m.op.kinds
    if m.has("rs"):
        return _result(m, joined(b, _stochastic(m, m.operands[1:3], m.get(3, "b32")), 16))
    if source == "f32":
        numbers = [_number(m, 2), _number(m, 1)]
    else:
        word, kind = b.resize(_source(m), I32), source.removesuffix("x2")
        codes = (b("lshr", word, at) for at in (0, KIND_BITS[source] // 2))
        numbers = [decode(b, each, _FORMATS.get(kind, kind.upper())) for each in codes]
    if m.has("rp") and to != "ue8m0x2":
        raise m.refuse(f"with .rp to .{to}")
    codes = _codes(m, numbers, to.removesuffix("x2"))
    _result(m, b.resize(joined(b, codes, KIND_BITS[to] // 2), TYPES[to]))


@lifts("cvt.pack", "[su]16 s32", 3, "sat")
@lifts("cvt.pack", "[su][248] s32 b32", 4, "sat")
def pack(m: PtxMachine, b: Builder) -> None:
    to, bits = m.op.kinds[0], KIND_BITS[m.op.kinds[0]]
    low = joined(b, [saturated(b, m.get(at, "s32"), bits, to[0] == "s") for at in (2, 1)], bits)
    m.set(b("or", low, b("shl", m.get(3), 2 * bits)) if m.operands[3:] else low)
