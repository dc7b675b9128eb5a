"""What the operations that only move or count bits compute, on Python integers."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from .nodes import Type

_TESTS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def compare(test: str, type: Type, a: int, b: int) -> bool:
    if test[0] == "s":
        a, b = type.signed(a), type.signed(b)
    return _TESTS[test[-2:]](a, b)


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else -1


# Each takes the type of the first argument, then the arguments. Results are masked afterwards.
FUNCTIONS: dict[str, Callable[..., int]] = {
    "add": lambda t, a, b: a + b,
    "sub": lambda t, a, b: a - b,
    "mul": lambda t, a, b: a * b,
    "udiv": lambda t, a, b: _quotient(a, b),
    "sdiv": lambda t, a, b: _quotient(t.signed(a), t.signed(b)),
    "urem": lambda t, a, b: a % b if b else -1,
    "srem": lambda t, a, b: a - b * _quotient(t.signed(a), t.signed(b)) if b else -1,
    "and": lambda t, a, b: a & b,
    "or": lambda t, a, b: a | b,
    "xor": lambda t, a, b: a ^ b,
    "shl": lambda t, a, b: a << b % t.bits,
    "lshr": lambda t, a, b: a >> b % t.bits,
    "ashr": lambda t, a, b: t.signed(a) >> b % t.bits,
    "smin": lambda t, a, b: min(a, b, key=t.signed),
    "smax": lambda t, a, b: max(a, b, key=t.signed),
    "umin": lambda t, a, b: min(a, b),
    "umax": lambda t, a, b: max(a, b),
    "popcount": lambda t, a: a.bit_count(),
    "leading_zeros": lambda t, a: t.bits - a.bit_length(),
    "reverse": lambda t, a: int(f"{a:0{t.bits}b}"[::-1], 2),
    "carry": lambda t, a, b, c: a + b + c >> t.bits,
    "select": lambda t, c, a, b: a if c else b,
    "zext": lambda t, a: a,
    "sext": lambda t, a: t.signed(a),
    "trunc": lambda t, a: a,
    "bitcast": lambda t, a: a,
    "pack": lambda t, low, high: high << 32 | low,
    "high": lambda t, a: a >> 32,
    "fneg": lambda t, a: a ^ 1 << t.bits - 1,
    "fabs": lambda t, a: a & t.mask >> 1,
}


def function(
    name: str, attrs: Mapping[str, Any], source: Type, result: Type
) -> Callable[..., int] | None:
    """The operation as a function of bit patterns, if it is one of this module's."""
    if name == "icmp":
        return lambda a, b: int(compare(attrs["test"], source, a, b))
    compute = FUNCTIONS.get(name)
    return compute and (lambda *args: compute(source, *args) & result.mask)
