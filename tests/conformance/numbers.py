"""PTX's number formats, by exact arithmetic."""

import math
from fractions import Fraction
from typing import NamedTuple


class Float(NamedTuple):
    exponent: int
    fraction: int
    specials: str = "ieee"  # or "nan" for a NaN alone, or "none"

    @property
    def bits(self):
        return 1 + self.exponent + self.fraction

    @property
    def least_power(self):
        return 2 - 2 ** (self.exponent - 1)

    @property
    def largest(self):
        """The code of the largest finite number."""
        ones = 2 ** (self.bits - 1) - 1
        return ones - {"ieee": 2**self.fraction, "nan": 1, "none": 0}[self.specials]

    def value(self, code):
        negative, size = divmod(code % 2**self.bits, 2 ** (self.bits - 1))
        field, digits = divmod(size, 2**self.fraction)
        if size > self.largest:
            number = math.nan if digits else math.inf
        else:
            power = max(field - 1, 0) + self.least_power - self.fraction
            number = math.ldexp(digits + (2**self.fraction if field else 0), power)
        return -number if negative else number

    def code(self, number, mode="rn", finite=False):
        """`number` is a float or an exact Fraction."""
        if number != number:
            return 2 ** (self.bits - 1) - 1
        negative = number < 0 or (number == 0 and math.copysign(1, number) < 0)
        grows = mode in ("rn", "rna", "rm" if negative else "rp")
        size = self.largest + 1
        if abs(number) != math.inf:
            exact = abs(Fraction(number))
            power = exact.numerator.bit_length() - exact.denominator.bit_length()
            power = (
                max(power - (exact < Fraction(2) ** power), self.least_power)
                if exact
                else self.least_power
            )
            units = exact / Fraction(2) ** (power - self.fraction)
            rounders = {"rn": round, "rna": lambda x: math.floor(x + Fraction(1, 2))}
            whole = rounders.get(mode, math.ceil if grows else math.floor)(units)
            size = min((power - self.least_power) * 2**self.fraction + whole, self.largest + grows)
        return min(size, self.largest + (not finite)) + negative * 2 ** (self.bits - 1)

    def flush(self, number):
        return math.copysign(0, number) if abs(number) < 2.0**self.least_power else number


FLOATS = {
    "f16": Float(5, 10),
    "bf16": Float(8, 7),
    "tf32": Float(8, 10),
    "f32": Float(8, 23),
    "f64": Float(11, 52),
    "e4m3": Float(4, 3, "nan"),
    "e5m2": Float(5, 2),
    "e2m3": Float(2, 3, "none"),
    "e3m2": Float(3, 2, "none"),
    "e2m1": Float(2, 1, "none"),
}


def split(type):
    """The element type and the count of a type such as "f16x2"."""
    element, _, count = type.partition("x")
    return element, int(count or 1)


def bits_of(type):
    element, count = split(type)
    if element in FLOATS:
        return count * max(1 << (FLOATS[element].bits - 1).bit_length(), 4)
    return 1 if type == "pred" else count * int(element[1:])


def integer(type, code):
    bits = bits_of(type)
    code %= 2**bits
    return code - 2**bits if type[0] == "s" and code >= 2 ** (bits - 1) else code


def clamp(type, number):
    bits = bits_of(type)
    low = -(2 ** (bits - 1)) if type[0] == "s" else 0
    return max(low, min(number, low + 2**bits - 1))


def fields(code, bits, count):
    return [code >> bits * index & 2**bits - 1 for index in range(count)]


def join(codes, bits):
    return sum(code % 2**bits << bits * index for index, code in enumerate(codes))


def fused(a, b, c, mode):
    """`a * b + c` before rounding, with IEEE 754's infinities and signs of zero."""
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    signs = [math.copysign(1, a) * math.copysign(1, b), math.copysign(1, c)]
    return exact or math.copysign(0, min(signs) if mode == "rm" else max(signs))


def saturate(number):
    return min(number, 1.0) if number > 0 else 0.0


def relu(number):
    return 0.0 if number <= 0 else number
