"""Arithmetic that OpenCL lacks or leaves open, as helpers that give the CPU's bits.

What remains rounds to nearest, is on 32 or 64 bits unless it only moves them, and is never asked
to divide by zero or to convert a number that does not fit. A half is only converted.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

from ....ir import F16, F32, F64, I32, KIND, Builder, Const, Function, Kind, Op, Type, Value
from ....ir.floats import MANTISSA_BITS, to_bits
from ....ir.ops import PRODUCTS
from ...passes.doubles import lower_directed_doubles
from ...passes.estimates import lower_estimates
from ...passes.products import dot_product, expand_product
from ...passes.rounding import lower_rounding
from ...passes.simplify import remove_dead_code, rewrite
from ..ptx.narrow import widen
from .helpers import Helpers

_DIVISIONS = ("udiv", "sdiv", "urem", "srem")
_ON_HALVES = ("fadd", "fmul", "ffma", "fdiv", "fsqrt", "fmin", "fmax", "fround", "fcmp", "ftoi")


def _divide(b: Builder, op: Op) -> Value:
    x, y = op.args
    zero = b.compare("eq", y, 0)
    negates = b.compare("eq", y, -1) if op.name[0] == "s" else zero
    result = b(op.name, x, b.select(b("or", zero, negates), 1, y))
    if op.name == "sdiv":
        result = b.select(negates, b("sub", 0, x), result)
    return b.select(zero, -1, result)


def _reverse(b: Builder, op: Op) -> Value:
    (x,) = op.args
    for step in (1 << power for power in range(x.type.bits.bit_length() - 1)):
        low = x.type.mask // ((1 << step) + 1)
        x = b("or", b("and", b("lshr", x, step), low), b("shl", b("and", x, low), step))
    return x


def _to_integer(b: Builder, op: Op) -> Value:
    (x,), type = op.args, op.results[0].type
    limit = 1 << type.bits - op.attrs["signed"]
    low = -limit * op.attrs["signed"]
    inside = b("and", b.compare("ogt", x, float(low)), b.compare("olt", x, float(limit)))
    whole = b.make("ftoi", type, b.select(inside, x, 0.0), **op.attrs)
    whole = b.select(b.compare("ole", x, float(low)), low, whole)
    return b.select(b.compare("oge", x, float(limit)), limit - 1, whole)


def _extreme(b: Builder, op: Op) -> Value:
    """Of equal operands only zeros differ, and combining their bits gives the right sign."""
    (x, y), least = op.args, op.name == "fmin"
    tie = b.cast(b("or" if least else "and", b.bits(x), b.bits(y)), x.type)
    result = b.select(b.compare("olt" if least else "ogt", x, y), x, y)
    return b.select(b.compare("uno", y, y), x, b.select(b.compare("oeq", x, y), tie, result))


def _on_bits(change: Callable[[Builder, Value, Type], Value]) -> Callable[[Builder, Op], Value]:
    return lambda b, op: b.cast(change(b, b.bits(op.args[0]), op.args[0].type), op.args[0].type)


def _flush(b: Builder, bits: Value, type: Type) -> Value:
    tiny = b.compare("eq", b("and", bits, type.mask >> 1 & -1 << MANTISSA_BITS[type]), 0)
    return b.select(tiny, b("and", bits, 1 << type.bits - 1), bits)


def _canonical(b: Builder, bits: Value, type: Type) -> Value:
    size = b.resize(b("and", bits, type.mask >> 1), I32 if type is F16 else bits.type)
    return b.select(b.compare("ugt", size, to_bits(type, math.inf)), to_bits(type, math.nan), bits)


def _flush_half(b: Builder, bits: Value, type: Type) -> Value:
    return b.resize(_flush(b, b.resize(bits, I32), type), bits.type)


# These are made only of what remains.
_FINAL: dict[str, Callable[[Builder, Op], Value]] = {
    **dict.fromkeys(_DIVISIONS, _divide),
    **dict.fromkeys(("fmin", "fmax"), _extreme),
    "reverse": _reverse,
    "ftoi": _to_integer,
    "flush": _on_bits(_flush),
    "canonical": _on_bits(_canonical),
}
_FINAL_FOR_HALVES = _FINAL | {
    "flush": _on_bits(_flush_half),
    "fneg": _on_bits(lambda b, bits, _: b("xor", bits, 0x8000)),
    "fabs": _on_bits(lambda b, bits, _: b("and", bits, 0x7FFF)),
}


def is_directed(op: Op) -> bool:
    if op.name == "fconvert" and op.results[0].type.bits >= op.args[0].type.bits:
        return False
    return op.name != "fround" and op.attrs.get("round", "nearest") != "nearest"


def is_on_halves(op: Op) -> bool:
    if op.name in ("itof", "fconvert"):
        return op.results[0].type is F16 and op.args[0].type not in (F16, F32)
    return op.name in _ON_HALVES and op.args[0].type is F16


def _expand(b: Builder, op: Op) -> Value:
    for lower in (lower_estimates, lower_directed_doubles, lower_rounding, widen):
        if results := lower(b, op):
            return results[0]
    raise AssertionError(op.name)


def _widen_integers(b: Builder, op: Op) -> list[Value] | None:
    is_whole = KIND[op.name] is Kind.PURE and not op.args[0].type.is_float
    return widen(b, op) if is_whole else None


def _name(op: Op) -> str:
    """Such as `ffma_zero_f32`."""
    words = [op.attrs.get("function", op.name)]
    words += (
        op.attrs[key] for key in ("test", "round") if op.attrs.get(key, "nearest") != "nearest"
    )
    words += [("unsigned", "signed")[op.attrs["signed"]]] if "signed" in op.attrs else []
    return "_".join([*words, *dict.fromkeys([op.args[0].type.text, op.results[0].type.text])])


class Arithmetic:
    def __init__(self, helpers: Helpers) -> None:
        self._helpers = helpers

    def _dot(
        self, b: Builder, op: Op, row: Sequence[Value], column: Sequence[Value], addend: Value
    ) -> Value:
        it = {"differences": 0, "round": "nearest", **op.attrs}

        def build(b: Builder, *words: Value) -> Value:
            return dot_product(b, it, words[: len(row)], words[len(row) : -1], words[-1])

        depth = it["k"] >> it.get("sparse", 0)
        words = ["dot", depth, it["a"], it["b"], it["result"], it["fused"], it["kept_bits"]]
        words += (flag for flag in ("negate", "differences", "saturate") if it[flag])
        name = "_".join(map(str, [*words, it["round"]]))
        return self._helpers.call(b, name, build, *row, *column, addend, finish=self.lower)

    def _replace(self, b: Builder, op: Op) -> list[Value] | None:
        if op.name in PRODUCTS:
            return expand_product(b, op, partial(self._dot, b, op))
        if KIND[op.name] is not Kind.PURE:
            return None
        source, result = op.args[0].type, op.results[0].type
        if op.name == "fconvert" and source is result:
            return op.args
        if op.name == "fconvert" and (source, result) == (F16, F64):
            return [b.convert(b.convert(op.args[0], F32), F64)]
        divisor = op.args[-1]
        if op.name in _DIVISIONS and isinstance(divisor, Const) and 0 < divisor.bits < source.mask:
            return None
        expands = op.name == "estimate" or is_directed(op) or is_on_halves(op)
        make = _expand if expands else (_FINAL_FOR_HALVES if source is F16 else _FINAL).get(op.name)
        if make is None:
            return None

        def build(b: Builder, *args: Value) -> Value:
            return make(b, Op(op.name, [*args], op.attrs, results=op.results))

        finish = self.lower if expands else None
        return [self._helpers.call(b, _name(op), build, *op.args, finish=finish)]

    def lower(self, function: Function) -> None:
        rewrite(function, _widen_integers)
        remove_dead_code(function)
        rewrite(function, self._replace)
        remove_dead_code(function)
