"""Floating-point arithmetic. Halves are worked on as singles, and pairs one element at a time."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

from ...ir import F16, F32, F64, I16, I32, Builder, Value, constant
from ...ir.floats import MANTISSA_BITS
from ...ir.idioms import reals
from ...ir.idioms.formats import decode
from .bits import pieces, whole
from .machine import PtxMachine
from .registry import lifts

HALVES = "b?f16(x2)?"
REAL = f"f32|f64|{HALVES}"
_MODES = "rn rz rm rp"
_OPERATIONS = {"add": "fadd", "sub": "fadd", "mul": "fmul", "fma": "ffma", "mad": "ffma"}


def elements(m: PtxMachine, value: Value, kind: str) -> list[Value]:
    """The numbers in a register, flushed if the instruction asks for that."""
    b, ftz = m.b, "ftz" in m.op.modifiers
    if value.type.is_float:
        return [b("flush", value) if ftz and value.type is F32 else value]
    parts = pieces(b, value, 2 if kind.endswith("x2") else 1)
    if kind.startswith("bf16"):
        numbers = [decode(b, b.resize(each, I32), "BF16") for each in parts]
    else:
        numbers = [b.cast(each, F32 if each.type is I32 else F16) for each in parts]
    numbers = [b("flush", each) if ftz else each for each in numbers]
    return [each if each.type is F32 else b.convert(each, F32) for each in numbers]


def packed(b: Builder, numbers: Sequence[Value], kind: str) -> Value:
    """A register from numbers that its kind can hold exactly."""
    if kind.startswith("bf16"):
        return whole(b, [b.resize(b("lshr", b.bits(each), 16), I16) for each in numbers])
    if kind.startswith("f16"):
        numbers = [each if each.type is F16 else b.convert(each, F16) for each in numbers]
    return whole(b, [*map(b.bits, numbers)]) if numbers[1:] else numbers[0]


def each_element(m: PtxMachine, compute: Callable[..., Value], values: Sequence[Value]) -> None:
    columns = [elements(m, each, m.op.kind) for each in values]
    m.set(packed(m.b, [*map(compute, *columns)], m.op.kind))


def finish(m: PtxMachine, result: Value) -> Value:
    b, modifiers = m.b, m.op.modifiers
    if "ftz" in modifiers and result.type is not F64:
        result = b("flush", result)
    if "relu" in modifiers:
        return reals.rectified(b, result)
    return reals.clamped(b, result) if "sat" in modifiers else result


def _rounded(m: PtxMachine, name: str, numbers: Sequence[Value]) -> Value:
    if "16" in m.op.kind:
        kind = m.op.kind.removesuffix("x2").upper()
        return finish(m, reals.narrow_arithmetic(m.b, name, numbers, kind))
    return finish(m, m.b(name, *numbers, round=m.rounding))


@lifts("add sub mul", "f32|f64|f32x2", 3, f"{_MODES} ftz sat")
@lifts("fma mad", "f32|f64|f32x2", 4, f"{_MODES} ftz sat")
@lifts("add sub mul", HALVES, 3, "rn ftz sat")
@lifts("fma", HALVES, 4, "rn ftz sat relu oob")
def arithmetic(m: PtxMachine, b: Builder) -> None:
    name, values = _OPERATIONS[m.op.name], m.sources()
    negated = [False, m.op.name == "sub", False]
    if name == "fmul":
        m.products[m.operands[0]] = values[0], values[1], False
    elif (index := m.scope.fused.get(m.instruction.at)) and m.operands[index] in m.products:
        x, y, flipped = m.products[m.operands[index]]
        name, values = "ffma", [x, y, values[2 - index]]
        negated = [negated[index - 1] != flipped, False, negated[2 - index]]
    marks = iter(_out_of_bounds(m, values[:2]) if m.has("oob") else ())

    def compute(*numbers: Value) -> Value:
        pairs = zip(numbers, negated, strict=False)
        result = _rounded(m, name, [b("fneg", each) if minus else each for each, minus in pairs])
        return b.select(mark, 0.0, result) if (mark := next(marks, None)) else result

    each_element(m, compute, values)


def _out_of_bounds(m: PtxMachine, factors: Sequence[Value]) -> list[Value]:
    """For each element, whether a factor has the NaN that a tiled copy fills in."""
    b = m.b

    def marked(half: Value) -> Value:
        return b.compare("eq", b("and", half, 0x7FFF), reals.OUT_OF_BOUNDS_NAN)

    columns = ([*map(marked, pieces(b, each, each.type.bits // 16))] for each in factors)
    return [b("or", x, y) for x, y in zip(*columns, strict=True)]


@lifts("add sub", "f32 b?f16", 3, f"{_MODES} sat")
@lifts("fma", "f32 b?f16", 4, f"{_MODES} sat")
def mixed_arithmetic(m: PtxMachine, b: Builder) -> None:
    """The last source and the result are singles."""
    last = len(m.operands) - 1
    narrow = [elements(m, m.get(index), m.op.kind)[0] for index in range(1, last)]
    wide = b("fneg", m.get(last, "f32")) if m.op.name == "sub" else m.get(last, "f32")
    m.set(finish(m, b(_OPERATIONS[m.op.name], *narrow, wide, round=m.rounding)))


def exact_quotient(m: PtxMachine, b: Builder) -> None:
    """`div`, `rcp` or `sqrt` with a rounding mode."""
    one = [constant(F32 if m.op.kind == "f32" else F64, 1.0)] * (m.op.name == "rcp")
    name = "fsqrt" if m.op.name == "sqrt" else "fdiv"
    each_element(m, lambda *numbers: _rounded(m, name, numbers), [*one, *m.sources()])


@lifts("abs neg", REAL, 2, "ftz")
def change_sign(m: PtxMachine, b: Builder) -> None:
    value, name = m.get(1), f"f{m.op.name}"
    if name == "fneg" and (product := m.products.get(m.operands[1])):
        m.products[m.operands[0]] = *product[:2], not product[2]
    if m.has("ftz") or value.type.is_float:
        each_element(m, lambda number: b(name, number), [value])
    else:
        m.set(b("xor", value, 0x80008000) if name == "fneg" else b("and", value, 0x7FFF7FFF))


@lifts("min max", REAL, (3, 4), "ftz NaN xorsign abs")
def extreme(m: PtxMachine, b: Builder) -> None:
    values = m.sources()
    differences = b("xor", b.bits(values[0]), b.bits(values[1])) if m.has("xorsign") else None
    signs = iter(pieces(b, differences, 1 + m.op.kind.endswith("x2")) if differences else ())

    def compute(*numbers: Value) -> Value:
        sizes = [b("fabs", each) for each in numbers] if m.has("abs") else numbers
        result = reduce(lambda x, y: b(f"f{m.op.name}", x, y), sizes)
        result = reals.with_sign(b, result, next(signs)) if differences else result
        return reals.with_nans(b, result, numbers) if m.has("NaN") else result

    each_element(m, compute, values)


@lifts("copysign", "f32|f64", 3)
def copysign(m: PtxMachine, b: Builder) -> None:
    sign, size = map(b.bits, m.sources())
    m.set(b("or", b("and", sign, ~(sign.type.mask >> 1)), b("and", size, size.type.mask >> 1)))


@lifts("testp", "f32|f64", 2, "finite infinite number notanumber normal subnormal")
def testp(m: PtxMachine, b: Builder) -> None:
    x = m.get(1)
    size, least = b("and", b.bits(x), x.type.mask >> 1), 1 << MANTISSA_BITS[x.type]
    infinity = b.bits(constant(x.type, math.inf))
    subnormal, finite = (
        b.compare("ult", b("sub", size, 1), least - 1),
        b.compare("ult", size, infinity),
    )
    classes = {
        "finite": finite,
        "infinite": b.compare("eq", size, infinity),
        "number": b.compare("ule", size, infinity),
        "notanumber": b.compare("ugt", size, infinity),
        "normal": b("and", finite, b.invert(subnormal)),  # zero counts as normal
        "subnormal": subnormal,
    }
    m.set(classes[m.pick(" ".join(classes))])
