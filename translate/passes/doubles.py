"""What `rounding.py` leaves: directed rounding of doubles, for chips that cannot switch the mode."""

import math
from typing import NamedTuple

from ...ir import F64, FALSE, I64, Builder, Const, Op, Value
from .rounding import corrected

_FRACTION, _BIAS, _INFINITY = 52, 1023, 0x7FF << 52
# The factors and the addend are moved up by these, to end two bits below the top of 128.
_FACTOR_SHIFT, _ADDEND_SHIFT = 10, 64 + 9


class _Wide(NamedTuple):
    """An integer of 128 bits."""

    high: Value
    low: Value


def _pick(b: Builder, condition: Value, x: _Wide, y: _Wide) -> _Wide:
    return _Wide(b.select(condition, x.high, y.high), b.select(condition, x.low, y.low))


def _sum(b: Builder, x: _Wide, y: _Wide) -> _Wide:
    low = b("add", x.low, y.low)
    return _Wide(b("add", b("add", x.high, y.high), b.resize(b.compare("ult", low, x.low), I64)), low)


def _negated_if(b: Builder, condition: Value, x: _Wide) -> _Wide:
    high = b("add", b.invert(x.high), b.resize(b.compare("eq", x.low, 0), I64))
    return _pick(b, condition, _Wide(high, b("sub", 0, x.low)), x)


def _product(b: Builder, x: Value, y: Value) -> _Wide:
    """Of factors below 2^63, so that the middle terms have room."""
    (x0, x1), (y0, y1) = ((b("and", each, 0xFFFFFFFF), b("lshr", each, 32)) for each in (x, y))
    middle = b("add", b("mul", x0, y1), b("mul", x1, y0))
    outer = _Wide(b("mul", x1, y1), b("mul", x0, y0))
    return _sum(b, outer, _Wide(b("lshr", middle, 32), b("shl", middle, 32)))


def _lost(b: Builder, word: Value, count: Value) -> Value:
    """The bits that a shift to the right drops, at the top of a word."""
    return b("shl", b("shl", word, 1), b.invert(count))


def _shifted_down(b: Builder, x: _Wide, count: Value) -> _Wide:
    """The last bit is set if any that is dropped was."""
    count = b("umin", count, 127)
    far = b.compare("uge", count, 64)
    dropped = b.select(far, x.low, 0)
    high, low = b.select(far, 0, x.high), b.select(far, x.high, x.low)
    sticky = b.compare("ne", b("or", dropped, _lost(b, low, count)), 0)
    low = b("or", b("lshr", low, count), _lost(b, high, count))
    return _Wide(b("lshr", high, count), b("or", low, b.resize(sticky, I64)))


def _unpacked(b: Builder, number: Value) -> tuple[Value, Value]:
    """53 bits of which the first is set, and the exponent of the last."""
    size = b("and", b.bits(number), I64.mask >> 1)
    field = b("umax", b("lshr", size, _FRACTION), 1)
    digits = b("sub", size, b("shl", b("sub", field, 1), _FRACTION))
    spare = b("sub", b("leading_zeros", digits), 63 - _FRACTION)
    return b("shl", digits, spare), b("sub", b("sub", field, spare), _BIAS + _FRACTION)


def _packed(b: Builder, size: _Wide, unit: Value, negative: Value, mode: str) -> Value:
    short = b.compare("eq", size.high, 0)
    high, low = b.select(short, size.low, size.high), b.select(short, 0, size.low)
    spare = b("leading_zeros", high)
    digits = b("or", b("shl", high, spare), b("lshr", b("lshr", low, 1), b.invert(spare)))
    top = b("sub", b.select(short, 63, Const(I64, 127)), spare)
    field = b("add", b("add", unit, top), _BIAS)
    count = b("add", b("smax", b("sub", 1, field), 0), 63 - _FRACTION)
    vanishes = b.compare("uge", count, 64)
    rest = b("or", b("shl", low, spare), _lost(b, digits, count))
    bits = b("shl", b("sub", b("smax", field, 1), 1), _FRACTION)
    bits = b("add", bits, b.select(vanishes, 0, b("lshr", digits, count)))
    overflows = b.compare("sgt", field, 2 * _BIAS)
    inexact = b("or", b("or", vanishes, overflows), b.compare("ne", rest, 0))
    away = {"zero": FALSE, "down": negative, "up": b.invert(negative)}[mode]
    bits = b("add", b.select(overflows, _INFINITY - 1, bits), b.resize(b("and", inexact, away), I64))
    return b.cast(b("or", bits, b("shl", b.resize(negative, I64), 63)), F64)


def _fused(b: Builder, x: Value, y: Value, z: Value, mode: str) -> Value:
    """In integers. Where the sum is zero, the product is, or a term is not finite, none rounds."""
    (first, i), (second, j), (third, k) = (_unpacked(b, each) for each in (x, y, z))
    product = _product(b, b("shl", first, _FACTOR_SHIFT), b("shl", second, _FACTOR_SHIFT))
    own = b("sub", b("add", i, j), 2 * _FACTOR_SHIFT)
    other = b.select(b.compare("oeq", z, 0.0), own, b("sub", k, _ADDEND_SHIFT))
    addend = _Wide(b("shl", third, _ADDEND_SHIFT - 64), Const(I64, 0))
    unit = b("smax", own, other)
    signs = b("xor", b.bits(x), b.bits(y)), b.bits(z)
    terms = (
        _negated_if(b, b.compare("slt", sign, 0), _shifted_down(b, term, b("sub", unit, power)))
        for sign, term, power in zip(signs, (product, addend), (own, other), strict=True)
    )
    total = _sum(b, *terms)
    negative = b.compare("slt", total.high, 0)
    rounded = _packed(b, _negated_if(b, negative, total), unit, negative, mode)

    exact = b.compare("eq", b("or", *total), 0)
    for each in (x, y):
        exact = b("or", exact, b.compare("oeq", each, 0.0))
    for each in (x, y, z):
        exact = b("or", exact, b.compare("uge", b("fabs", each), math.inf))
    nearest = b("ffma", x, y, z)
    if mode == "down":  # a sum that cancels is -0
        mirrored = b("fneg", b("ffma", b("fneg", x), y, b("fneg", z)))
        nearest = b.select(b.compare("oeq", nearest, 0.0), mirrored, nearest)
    return b.select(exact, nearest, rounded)


def lower_directed_doubles(b: Builder, op: Op) -> list[Value] | None:
    """A quotient or a root leaves multiply-adds, which need this again."""
    if op.name not in ("ffma", "fdiv", "fsqrt") or op.results[0].type is not F64:
        return None
    if (mode := op.attrs["round"]) == "nearest":
        return None
    if op.name == "ffma":
        x, y, z = op.args
        return [_fused(b, x, y, z, mode)]
    nearest = b(op.name, *op.args)
    factor = op.args[1] if op.name == "fdiv" else nearest
    # Rounded away from zero, the remainder keeps its sign however small it is.
    above, below = (
        b.compare(test, b("ffma", b("fneg", nearest), factor, op.args[0], round=way), 0.0)
        for test, way in (("ogt", "up"), ("olt", "down"))
    )
    flips = b.compare("olt", factor, 0.0)
    return [corrected(b, nearest, b.select(flips, below, above), b.select(flips, above, below), mode)]
