"""Directed rounding, from operations that round to nearest.

What remains afterwards is `fround` in any mode, and f64 `ffma`, `fdiv` and `fsqrt` in any mode.
"""

import math

from ...ir import F16, F32, F64, I32, I64, Builder, Const, Op, Type, Value, constant
from ...ir.floats import to_float


def corrected(b: Builder, nearest: Value, too_low: Value, too_high: Value, mode: str) -> Value:
    """Step a result that was rounded the wrong way to its neighbour."""
    bits = b.bits(nearest)
    negative = b.compare("slt", bits, 0)
    up, down = b("add", bits, 1), b("sub", bits, 1)
    if mode == "zero":
        bits = b.select(b.select(negative, too_low, too_high), down, bits)
    elif mode == "up":
        bits = b.select(too_low, b.select(negative, down, up), bits)
    else:
        bits = b.select(too_high, b.select(negative, up, down), bits)
    return b.cast(bits, nearest.type)


def _to_odd(b: Builder, nearest: Value, too_low: Value, too_high: Value) -> Value:
    """Round to odd, which a second rounding to at least two bits fewer cannot spoil."""
    truncated = b.bits(corrected(b, nearest, too_low, too_high, "zero"))
    inexact = b.resize(b("or", too_low, too_high), truncated.type)
    return b.cast(b("or", truncated, inexact), nearest.type)


def _converted(b: Builder, exact: Value, type: Type) -> tuple[Value, Value, Value]:
    nearest = b.convert(exact, type)
    back = b.convert(nearest, exact.type)
    return nearest, b.compare("olt", back, exact), b.compare("ogt", back, exact)


def _narrowed(b: Builder, exact: Value, type: Type, mode: str) -> Value:
    if type is exact.type:
        return exact
    if exact.type is F64 and type is F16:
        exact = _to_odd(b, *_converted(b, exact, F32))
    if mode == "nearest":
        return b.convert(exact, type)
    if mode == "odd":
        return _to_odd(b, *_converted(b, exact, type))
    return corrected(b, *_converted(b, exact, type), mode)


def _added(b: Builder, x: Value, y: Value, mode: str) -> tuple[Value, Value, Value]:
    """A sum and the direction of its error, by Knuth's two-sum."""

    def minus(left: Value, right: Value) -> Value:
        return b("fadd", left, b("fneg", right))

    # When rounding down, a sum that cancels is -0.
    total = b("fneg", minus(b("fneg", x), y)) if mode == "down" else b("fadd", x, y)
    share = minus(total, x)
    error = b("fadd", minus(x, minus(total, share)), minus(y, share))
    return total, b.compare("ogt", error, 0.0), b.compare("olt", error, 0.0)


def _number(value: Value) -> float:
    return to_float(value.type, value.bits) if isinstance(value, Const) else math.nan


def _largest(value: Value) -> float:
    """A bound on its size, if it has been clamped. Else a NaN."""
    flushed = value.made_by("flush")
    upper = (flushed.args[0] if flushed else value).made_by("fmin")
    lower = upper and upper.args[0].made_by("fmax")
    if not (upper and lower):
        return math.nan
    low, high = _number(lower.args[1]), _number(upper.args[1])
    return max(-low, high) if low <= high else math.nan


def _near_addend(b: Builder, op: Op, mode: str) -> Value | None:
    """A multiply-add of singles whose result is near its addend, so that their distance is exact.

    With a whole factor, what is left of the product cannot underflow, and has the error's sign.
    """
    x, factor, addend = op.args
    scale, start = _number(factor), _number(addend)
    if not (scale.is_integer() and _largest(x) * abs(scale) < start / 2 < 2.0**126):
        return None
    nearest = b("ffma", *op.args)
    error = b("ffma", x, factor, b("fadd", addend, b("fneg", nearest)))
    is_wrong = b.compare("ogt" if mode == "up" else "olt", error, 0.0)
    step = b.resize(is_wrong, I32, signed=mode != "up")
    return b.cast(b("add", b.bits(nearest), step), F32)


def _arithmetic(b: Builder, op: Op, type: Type, mode: str) -> Value | None:
    if (op.name, type) == ("ffma", F32) and mode != "odd" and (near := _near_addend(b, op, mode)):
        return near
    if op.name in ("fdiv", "fsqrt"):
        # An inexact quotient or root of singles is never so near a single that its double is one.
        if type is F64:
            return None
        return _narrowed(b, b(op.name, *(b.convert(arg, F64) for arg in op.args)), type, mode)
    if type is F64:
        x, y = op.args[:2]
        if op.name == "fadd":
            return b("ffma", x, 1.0, y, round=mode)
        zero = constant(F64, 0.0 if mode == "down" else -0.0)
        return b("ffma", x, y, zero, round=mode) if op.name == "fmul" else None
    terms = [b.convert(arg, F64) for arg in op.args]
    if op.name != "fadd":
        terms[:2] = [b("fmul", terms[0], terms[1])]
    exact = terms[0] if len(terms) == 1 else _to_odd(b, *_added(b, terms[0], terms[1], mode))
    return _narrowed(b, exact, type, mode)


def _from_integer(b: Builder, number: Value, signed: int, type: Type, mode: str) -> Value:
    def exactly(word: Value, signed: int) -> Value:
        return b.make("itof", F64, word, signed=signed, round="nearest")

    if number.type is not I64:
        return _narrowed(b, exactly(b.resize(number, I32, bool(signed)), signed), type, mode)
    high = b("fmul", exactly(b.high(number), signed), 2.0**32)
    total = _added(b, high, exactly(b.low(number), 0), "nearest")
    if type is F64:
        return corrected(b, *total, mode)
    return _narrowed(b, _to_odd(b, *total), type, mode)


def lower_rounding(b: Builder, op: Op) -> list[Value] | None:
    if "round" not in op.attrs or op.name in ("fround", "matrix_product"):
        return None
    mode, source, type = op.attrs["round"], op.args[0], op.results[0].type
    result = None
    if op.name == "itof":
        if mode != "nearest" or type is F16:
            result = _from_integer(b, source, op.attrs["signed"], type, mode)
    elif op.name == "fconvert":
        if type.bits < source.type.bits and (mode != "nearest" or type is F16):
            result = _narrowed(b, source, type, mode)
    elif mode != "nearest" or type is F16:
        result = _arithmetic(b, op, type, mode)
    return [result] if result else None
