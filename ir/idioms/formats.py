"""Number formats that the IR does not have, to and from singles by integer arithmetic."""

from collections.abc import Sequence
from typing import NamedTuple

from ..builder import Builder
from ..nodes import F16, F32, FALSE, I16, I32, I64, Value

_SIGN, _FRACTION, _BIAS = 1 << 31, 23, 127


class Format(NamedTuple):
    """`largest` is the code of the largest finite number, and `nan` is what a NaN becomes."""

    exponent: int
    fraction: int
    largest: int
    nan: int

    @property
    def bias(self) -> int:
        return (1 << self.exponent - 1) - 1

    @property
    def sign(self) -> int:
        return 1 << self.exponent + self.fraction


FORMATS = {
    "F16": Format(5, 10, 0x7BFF, 0x7FFF),
    "BF16": Format(8, 7, 0x7F7F, 0x7FFF),
    "TF32": Format(8, 10, 0x3FBFF, 0x3FFFF),
    "E5M2": Format(5, 2, 0x7B, 0x7F),
    "E4M3": Format(4, 3, 0x7E, 0x7F),
    "E3M2": Format(3, 2, 0x1F, 0x1F),
    "E2M3": Format(2, 3, 0x1F, 0x1F),
    "E2M1": Format(2, 1, 0x7, 0x7),
}
_SCALE_NAN = 0xFF


def _encode_scale(b: Builder, number: Value, mode: str, finite: bool) -> Value:
    """E8 is an exponent alone, whose code 0 stands for 2^-127."""
    size = b("and", b.bits(number), ~_SIGN)
    code = b("lshr", b("add", size, (1 << _FRACTION) - 1 if mode == "up" else 0), _FRACTION)
    code = b.select(b.compare("ule", size, 1 << _FRACTION - 1), 0, code)
    return b.select(
        b.compare("uno", number, number), _SCALE_NAN, b("umin", code, _SCALE_NAN - finite)
    )


def _signed(b: Builder, number: Value, code: Value, it: Format) -> Value:
    signed = b("or", code, b.select(b.compare("slt", b.bits(number), 0), it.sign, 0))
    return b.select(b.compare("uno", number, number), it.nan, signed)


def encode(
    b: Builder, number: Value, kind: str, mode: str = "nearest", finite: bool = False
) -> Value:
    """A single's code. With `finite`, what is too large becomes the largest number."""
    if kind == "E8":
        return _encode_scale(b, number, mode, finite)
    it, bits = FORMATS[kind], b.bits(number)
    if kind == "F16" and not finite:
        return b.resize(b.bits(b.convert(number, F16, mode)), I32)
    size, shift = b("and", bits, ~_SIGN), _FRACTION - it.fraction
    if kind == "F16":
        code = b("and", encode(b, number, kind, mode), it.sign - 1)
    elif mode == "nearest":
        bias = b("add", b("and", b("lshr", size, shift), 1), (1 << shift - 1) - 1)
        code = b("lshr", b("add", b("add", size, it.bias - _BIAS << _FRACTION), bias), shift)
        if it.bias != _BIAS:
            # Adding a number whose last place is the smallest subnormal does the rounding.
            magic = _BIAS + _FRACTION + 1 - it.bias - it.fraction << _FRACTION
            shifted = b("fadd", b.cast(size, F32), 2.0 ** ((magic >> _FRACTION) - _BIAS))
            tiny = b.compare("ult", size, _BIAS + 1 - it.bias << _FRACTION)
            code = b.select(tiny, b("sub", b.bits(shifted), magic), code)
    else:
        assert it.bias == _BIAS
        away = {"zero": FALSE, "up": b.compare("sge", bits, 0), "down": b.compare("slt", bits, 0)}
        code = b("lshr", b("add", size, b.select(away[mode], (1 << shift) - 1, 0)), shift)
    if finite or it.bias != _BIAS:
        code = b("umin", code, it.largest + (not finite))
    return _signed(b, number, code, it)


def _encode_stochastic(b: Builder, number: Value, kind: str, noise: Value, finite: bool) -> Value:
    """16 bits of `noise` are added just below the last place, and then the rest is cut off."""
    it, size = FORMATS[kind], b("and", b.bits(number), ~_SIGN)
    field = b("umax", b("lshr", size, _FRACTION), 1)
    digits = b("sub", size, b("shl", b("sub", field, 1), _FRACTION))
    above = b("sub", field, _BIAS + 1 - it.bias)  # the least normal exponent
    shift = b("umin", b("sub", _FRACTION - it.fraction, b("smin", above, 0)), 63)
    fixed = b.low(b("lshr", b("shl", b.resize(digits, I64), 16), b.resize(shift, I64)))
    whole = b("lshr", b("add", fixed, b("and", noise, 0xFFFF)), 16)
    code = b("add", b("shl", b("smax", above, 0), it.fraction), whole)
    return _signed(b, number, b("umin", code, it.largest + (not finite)), it)


def stochastic_pair(
    b: Builder, numbers: Sequence[Value], kind: str, noise: Value, finite: bool
) -> list[Value]:
    """The codes of a lower and an upper number. Two that are narrower than halves share 16 bits of
    the word of `noise`, and the upper reads them backwards. NumSim found that on a B200."""
    if kind in ("F16", "BF16"):
        parts = [b("shl", each, 3 * (kind == "F16")) for each in (noise, b("lshr", noise, 16))]
    else:
        shared = b("lshr", noise, 16)
        if kind == "E2M1":
            shared = b("or", b("and", shared, 0xFF00), b("and", b("lshr", noise, 8), 0xFF))
        parts = [shared, b("lshr", b("reverse", shared), 16)]
    pairs = zip(numbers, parts, strict=True)
    return [_encode_stochastic(b, number, kind, part, finite) for number, part in pairs]


def decode(b: Builder, code: Value, kind: str) -> Value:
    """The single that the low bits of `code` stand for."""
    if kind == "F16":
        return b.convert(b.cast(b.resize(code, I16), F16), F32)
    if kind == "BF16":
        return b.cast(b("shl", code, 16), F32)
    if kind == "E8":
        code = b("and", code, _SCALE_NAN)
        bits = b("umax", b("shl", code, _FRACTION), 1 << _FRACTION - 1)
        return b.cast(b.select(b.compare("eq", code, _SCALE_NAN), ~_SIGN, bits), F32)
    it = FORMATS[kind]
    size = b("and", code, it.sign - 1)
    number = b(
        "fmul", b.cast(b("shl", size, _FRACTION - it.fraction), F32), 2.0 ** (_BIAS - it.bias)
    )
    if it.largest < it.nan:
        infinite = b.compare("eq", size, it.largest + 1) if it.largest + 1 < it.nan else FALSE
        special = b.cast(b.select(infinite, 0xFF << _FRACTION, ~_SIGN), F32)
        number = b.select(b.compare("ugt", size, it.largest), special, number)
    return b.select(b.compare("ne", b("and", code, it.sign), 0), b("fneg", number), number)
