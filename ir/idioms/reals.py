"""Estimates, clamps and the other small parts of floating-point instructions."""

import math
from collections.abc import Sequence

from ..builder import Builder
from ..nodes import F16, F32, F64, Value
from .formats import decode, encode

_ESTIMATES = {"RSQ": "rsqrt", "EX2": "exp2", "LG2": "log2", "SIN": "sin_turns", "COS": "cos_turns"}
# What a tiled copy gives for a 16-bit float that is outside its tensor.
OUT_OF_BOUNDS_NAN = 0x7FF7


def rectified(b: Builder, number: Value) -> Value:
    """ReLU, which keeps a NaN."""
    return b.select(b.compare("ole", number, 0.0), 0.0, number)


def clamped(b: Builder, number: Value) -> Value:
    """Into the range from 0 to 1. A NaN gives 0."""
    return b("fmin", b("fmax", number, 0.0), 1.0)


def with_sign(b: Builder, number: Value, signs: Value) -> Value:
    """The number with the top bit of `signs` for its own, unless it is a NaN."""
    size = b("fabs", number)
    signed = b.select(b.compare("slt", signs, 0), b("fneg", size), size)
    return b.select(b.compare("uno", number, number), number, signed)


def with_nans(b: Builder, result: Value, numbers: Sequence[Value]) -> Value:
    """The result, or a NaN if any of the numbers is one."""
    for number in numbers:
        result = b.select(b.compare("uno", number, number), math.nan, result)
    return result


def narrow_arithmetic(b: Builder, name: str, singles: Sequence[Value], kind: str) -> Value:
    """Arithmetic with one rounding to "F16", which gives a half, or "BF16", as a single."""
    if kind == "BF16":
        return decode(b, encode(b, b(name, *singles, round="odd"), kind), kind)
    # In these wider types the first rounding cannot change the second.
    wide = F64 if name == "ffma" else F32
    return b.convert(b(name, *(b.convert(each, wide) for each in singles)), F16)


def estimate(b: Builder, function: str, x: Value) -> Value:
    """What the special-function unit gives for a single. Only TANH keeps subnormals."""
    if function == "TANH":
        return b("estimate", x, function="tanh")
    if function == "RCP":
        return b("flush", b("fdiv", 1.0, b("flush", x)))
    if function == "SQRT":
        return b("fsqrt", b("flush", x))
    result = b("estimate", b("flush", x), function=_ESTIMATES[function])
    return b("flush", result) if function == "EX2" else result


def high_word_estimate(b: Builder, function: str, x: Value) -> Value:
    """The high word of "RCP" or "RSQ" of a double."""
    x = b("flush", x)
    result = b("flush", b("fdiv", 1.0, b("fsqrt", x) if function == "RSQ" else x))
    rounded = b.high(b("add", b.bits(result), 1 << 31))
    return b.select(b.compare("uno", result, result), 0x7FFFFFFF, rounded)
