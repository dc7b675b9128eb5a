"""The special functions, as series in ordinary arithmetic."""

import math
from collections.abc import Callable, Sequence

from ...ir import F32, F64, Builder, Op, Value, constant

_LN2 = math.log(2)
_EXP2 = [_LN2**n / math.factorial(n) for n in range(8)]
_LOG2 = [2 / _LN2 / n for n in range(1, 11, 2)]
_SINE = [(-1) ** (n // 2) * math.tau**n / math.factorial(n) for n in range(1, 15, 2)]
# Adding this leaves the nearest integer in a float's low bits.
_ROUNDER = 1.5 * 2**23
_MANTISSA_BITS, _BIAS = 23, 127


def _polynomial(b: Builder, x: Value, coefficients: Sequence[float]) -> Value:
    total: Value = constant(x.type, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = b("ffma", total, x, coefficient)
    return total


def _exp2(b: Builder, x: Value) -> Value:
    x = b.select(b.compare("olt", x, -160.0), -160.0, x)
    x = b.select(b.compare("ogt", x, 130.0), 130.0, x)
    shifted = b("fadd", x, _ROUNDER)
    result = _polynomial(b, b("fadd", x, b("fadd", _ROUNDER, b("fneg", shifted))), _EXP2)
    whole = b("sub", b.bits(shifted), b.bits(constant(F32, _ROUNDER)))
    half = b("ashr", whole, 1)
    for power in (half, b("sub", whole, half)):
        result = b("fmul", result, b.cast(b("shl", b("add", power, _BIAS), _MANTISSA_BITS), F32))
    return result


def _flushed_exp2(b: Builder, x: Value) -> Value:
    """The same bits as flushing `_exp2` gives. A normal result needs only its exponent set."""
    x = b.select(b.compare("ogt", x, 128.0), 128.0, x)
    shifted = b("fadd", x, _ROUNDER)
    result = _polynomial(b, b("fadd", x, b("fadd", _ROUNDER, b("fneg", shifted))), _EXP2)
    result = b.cast(b("add", b.bits(result), b("shl", b.bits(shifted), _MANTISSA_BITS)), F32)
    zero_or_nan = b.select(b.compare("olt", x, 0.0), 0.0, x)
    return b.select(b.compare("oge", x, -126.0), result, zero_or_nan)


def _log2(b: Builder, x: Value) -> Value:
    tiny = b.compare("olt", x, 2.0**-126)
    bits = b.bits(b.select(tiny, b("fmul", x, 2.0**24), x))
    exponent = b("ashr", b("sub", bits, b.bits(constant(F32, math.sqrt(0.5)))), _MANTISSA_BITS)
    mantissa = b.cast(b("sub", bits, b("shl", exponent, _MANTISSA_BITS)), F32)
    exponent = b("sub", exponent, b.select(tiny, 24, 0))
    ratio = b("fdiv", b("fadd", mantissa, -1.0), b("fadd", mantissa, 1.0))
    series = _polynomial(b, b("fmul", ratio, ratio), _LOG2)
    result = b("ffma", ratio, series, b.make("itof", F32, exponent, signed=1, round="nearest"))
    result = b.select(b.compare("oeq", x, math.inf), x, result)
    result = b.select(b.compare("oeq", x, 0.0), -math.inf, result)
    return b.select(b.compare("ult", x, 0.0), math.nan, result)


def _within_half_a_turn(b: Builder, x: Value) -> Value:
    return b("fadd", x, b("fneg", b("fround", x, round="nearest")))


def _sine_series(b: Builder, turns: Value) -> Value:
    return b.convert(b("fmul", turns, _polynomial(b, b("fmul", turns, turns), _SINE)), F32)


def _sine(b: Builder, x: Value) -> Value:
    x = b.select(b.compare("oeq", x, 0.0), x, _within_half_a_turn(b, x))
    mirrored = b("fadd", b.select(b.compare("olt", x, 0.0), -0.5, constant(F32, 0.5)), b("fneg", x))
    return _sine_series(
        b, b.convert(b.select(b.compare("ogt", b("fabs", x), 0.25), mirrored, x), F64)
    )


def _cosine(b: Builder, x: Value) -> Value:
    distance = b.convert(b("fabs", _within_half_a_turn(b, x)), F64)
    return _sine_series(b, b("fadd", 0.25, b("fneg", distance)))


def _tanh(b: Builder, x: Value) -> Value:
    power = _exp2(b, b("fmul", x, 2 / _LN2))
    large = b("fadd", 1.0, b("fdiv", -2.0, b("fadd", power, 1.0)))
    small = b("fmul", x, _polynomial(b, b("fmul", x, x), [1, -1 / 3, 2 / 15, -17 / 315]))
    return b.select(b.compare("olt", b("fabs", x), 0.25), small, large)


_FUNCTIONS: dict[str, Callable[[Builder, Value], Value]] = {
    "rsqrt": lambda b, x: b("fdiv", 1.0, b("fsqrt", x)),
    "exp2": _exp2,
    "log2": _log2,
    "sin_turns": _sine,
    "cos_turns": _cosine,
    "tanh": _tanh,
}


def lower_flushed_estimates(b: Builder, op: Op) -> list[Value] | None:
    """This must come first, while the estimates are there to be seen."""
    estimate = op.args[0].made_by("estimate") if op.name == "flush" else None
    if not estimate or estimate.attrs["function"] != "exp2":
        return None
    flushed = estimate.args[0].made_by("flush")
    return [_flushed_exp2(b, (flushed or estimate).args[0])]


def lower_estimates(b: Builder, op: Op) -> list[Value] | None:
    return [_FUNCTIONS[op.attrs["function"]](b, op.args[0])] if op.name == "estimate" else None
