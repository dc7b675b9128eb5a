"""What the floating-point operations compute: exact arithmetic, then one rounding."""

import math
import operator
import struct
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from .nodes import F16, F32, F64, Type

_CODES = {F16: "<e", F32: "<f", F64: "<d"}
MANTISSA_BITS = {F16: 10, F32: 23, F64: 52}
_TO_INTEGER: dict[str, Callable[[Any], int]] = {
    "nearest": round,
    "zero": math.trunc,
    "down": math.floor,
    "up": math.ceil,
    "odd": lambda x: math.floor(x) | (x != math.floor(x)),
}


def to_float(type: Type, bits: int) -> float:
    return struct.unpack(_CODES[type], bits.to_bytes(type.size, "little"))[0]


def to_bits(type: Type, value: float) -> int:
    """The bits of a value, rounded to nearest if the type cannot hold it."""
    if math.isnan(value):
        return 0xFFF8 << 48 if type is F64 else type.mask >> 1
    try:
        return int.from_bytes(struct.pack(_CODES[type], value), "little")
    except OverflowError:
        return to_bits(type, math.copysign(math.inf, value))


def max_exponent(type: Type) -> int:
    return (1 << type.bits - MANTISSA_BITS[type] - 2) - 1


def _rounded(type: Type, exact: Fraction, mode: str) -> float:
    size, top = abs(exact), max_exponent(type)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    ulp = Fraction(2) ** (max(exponent, 1 - top) - MANTISSA_BITS[type])
    size = abs(_TO_INTEGER[mode](exact / ulp)) * ulp
    sign = -1.0 if exact < 0 else 1.0
    if size < 2 ** (top + 1):
        return sign * float(size)
    if mode in ("nearest", "down" if exact < 0 else "up"):
        return sign * math.inf
    return sign * to_float(type, to_bits(type, math.inf) - 1)


def _fma(type: Type, mode: str, a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    if exact := Fraction(a) * Fraction(b) + Fraction(c):
        return _rounded(type, exact, mode)
    signs = {math.copysign(1, a) * math.copysign(1, b), math.copysign(1, c)}
    return 0.0 * (min(signs) if mode == "down" else max(signs))


def _convert(type: Type, mode: str, a: float) -> float:
    return _rounded(type, Fraction(a), mode) if a and math.isfinite(a) else a


def _divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _root(a: float) -> float:
    return math.nan if a < 0 else math.sqrt(a)


def _quotient(type: Type, mode: str, a: float, b: float) -> float:
    ordinary = a and b and math.isfinite(a) and math.isfinite(b)
    return _rounded(type, Fraction(a) / Fraction(b), mode) if ordinary else _divide(a, b)


def _square_root(type: Type, mode: str, a: float) -> float:
    """The nearest double, moved a little toward the true root, rounds as that does."""
    if not 0 < a < math.inf:
        return _root(a)
    near = Fraction(math.sqrt(a))
    return _rounded(type, near * (1 + Fraction((near**2 < a) - (near**2 > a), 2**80)), mode)


def _extreme(pick: Callable[..., float], *values: float) -> float:
    numbers = [value for value in values if not math.isnan(value)]
    return pick(numbers, key=lambda x: (x, math.copysign(1, x)), default=math.nan)


def _integral(mode: str, a: float) -> float:
    return math.copysign(_TO_INTEGER[mode](a), a) if math.isfinite(a) else a


def _turn(function: Callable[[float], float]) -> Callable[[float], float]:
    return lambda a: function(math.tau * math.remainder(a, 1)) if math.isfinite(a) else math.nan


_ESTIMATES: dict[str, Callable[[float], float]] = {
    "rsqrt": lambda a: _divide(1, _root(a)),
    "exp2": lambda a: math.exp2(min(a, 1000)),
    "log2": lambda a: math.log2(a) if a > 0 else -math.inf if a == 0 else math.nan,
    "sin_turns": _turn(math.sin),
    "cos_turns": _turn(math.cos),
    "tanh": math.tanh,
}
# Each takes the result type, the rounding mode and the arguments.
_ARITHMETIC: dict[str, Callable[..., float]] = {
    "fadd": lambda t, mode, a, b: _fma(t, mode, a, 1.0, b),
    "fmul": lambda t, mode, a, b: _fma(t, mode, a, b, 0.0) if a and b else a * b,
    "ffma": _fma,
    "fdiv": _quotient,
    "fsqrt": _square_root,
    "fmin": lambda t, mode, a, b: _extreme(min, a, b),
    "fmax": lambda t, mode, a, b: _extreme(max, a, b),
    "fround": lambda t, mode, a: _integral(mode, a),
    "fconvert": _convert,
    "canonical": lambda t, mode, a: a,
}


def _compare(test: str, a: float, b: float) -> bool:
    if math.isnan(a) or math.isnan(b):
        return test[0] == "u"
    return test == "ord" or (test != "uno" and getattr(operator, test[1:])(a, b))


def _to_integer(type: Type, signed: bool, a: float) -> int:
    low, high = (-1 << type.bits - 1, type.mask >> 1) if signed else (0, type.mask)
    return 0 if math.isnan(a) else math.trunc(max(low, min(high, a))) & type.mask


def flush(type: Type, bits: int) -> int:
    return bits if (bits & type.mask >> 1) >> MANTISSA_BITS[type] else bits & ~(type.mask >> 1)


def function(name: str, attrs: Mapping[str, Any], source: Type, result: Type) -> Callable[..., int]:
    """The operation as a function of bit patterns."""
    mode = attrs.get("round", "nearest")

    def compute(*bits: int) -> int:
        if name == "flush":
            return flush(source, bits[0])
        if name == "itof":
            exact = Fraction(source.signed(bits[0]) if attrs["signed"] else bits[0])
            return to_bits(result, _rounded(result, exact, mode)) if exact else 0
        values = [to_float(source, each) for each in bits]
        if name == "fcmp":
            return int(_compare(attrs["test"], *values))
        if name == "ftoi":
            return _to_integer(result, attrs["signed"], *values)
        if name == "estimate":
            return to_bits(result, _ESTIMATES[attrs["function"]](*values))
        return to_bits(result, _ARITHMETIC[name](result, mode, *values))

    return compute
