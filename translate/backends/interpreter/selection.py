"""The interpreter's instructions for operations that involve one lane at a time.

It computes only on 32 and 64 bits. A narrower integer is held with zeros on top, and a half as its
bits. A condition is a word of zeros or of ones.
"""

import platform
from collections.abc import Callable, Sequence
from functools import partial

from ....ir import F16, F32, F64, I1, I32, I64, Builder, Const, Function, Op, Type, Value
from ....ir.floats import to_bits
from ....ir.outline import CONSTANT, TAG_BITS
from ...contract import Number, Opcode
from ...passes.estimates import lower_estimates
from ...passes.rounding import lower_rounding
from ...passes.simplify import rewrite
from ..cpu.ordering import is_ordered, order_accesses
from .steps import Step, may_alias, number_word

Rows = list[int]
# The place of each symbol in the table of addresses that a launch is given.
Symbols = dict[str, int]
_NUMBERS = {I64: Number.I64, F32: Number.F32, F64: Number.F64}
_SWAPPED = {"ugt": "ult", "uge": "ule", "sgt": "slt", "sge": "sle"}
# A float test is a set of these outcomes: less, equal, greater, unordered.
_OUTCOMES = {"eq": 2, "ne": 5, "lt": 1, "le": 3, "gt": 4, "ge": 6, "rd": 7, "no": 0}
_UNORDERED = 8
_SIGNED = ("ashr", "smin", "smax", "sdiv", "srem", "slt", "sle")
_IS_WEAKLY_ORDERED = platform.machine() != "x86_64"


def _subtrahend(op: Op) -> int | None:
    """Which argument of a sum of doubles is negated."""
    if op.name != "fadd" or op.results[0].type is not F64 or op.attrs["round"] != "nearest":
        return None
    if any(isinstance(each, Const) and not each.bits << 1 & F64.mask for each in op.args):
        return None  # with a zero, it is only a negation
    return next((index for index in (1, 0) if op.args[index].made_by("fneg")), None)


def _is_lowered(op: Op) -> bool:
    if op.name == "estimate" or _subtrahend(op) is not None:
        return True
    is_rounded = "round" in op.attrs and op.name not in ("fround", "matrix_product")
    return is_rounded and (op.attrs["round"] != "nearest" or op.results[0].type is F16)


def _lower(b: Builder, op: Op) -> list[Value] | None:
    # A subtraction leaves the sign of a NaN alone, as it does in native code.
    if (index := _subtrahend(op)) is not None and (negation := op.args[index].made_by("fneg")):
        return [b("ffma", negation.args[0], -1.0, op.args[1 - index])]
    return lower_rounding(b, op) or lower_estimates(b, op)


def legalize(function: Function) -> None:
    """The passes that native code has too, so that both give the same bits."""
    if any(map(_is_lowered, function.ops())):
        rewrite(function, _lower)
    if _IS_WEAKLY_ORDERED and any(map(is_ordered, function.ops())):
        rewrite(function, partial(order_accesses, strict=True))


def constant(bits: int) -> int:
    return (bits & I32.mask) << TAG_BITS | CONSTANT


ZERO, ONE, ONES = constant(0), constant(1), constant(-1)


def number_of(type: Type) -> Number:
    return _NUMBERS.get(type, Number.I32)


class Selector:
    """It makes steps, and knows the rows of each value."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.rows: dict[Value, Rows] = {}
        self._count = 0
        # Copies of cells that have not been written since, and so can be read in their place.
        self.copies: dict[int, int] = {}

    def fresh(self, type: Type = I32) -> Rows:
        self._count -= 2
        return [self._count, self._count + 1] if type.bits == 64 else [self._count]

    def rows_of(self, value: Value) -> Rows:
        if found := self.rows.get(value):
            return found
        bits = value.bits if isinstance(value, Const) else 0
        if value.type is I1:
            return [ONES if bits else ZERO]
        return [constant(bits), constant(bits >> 32)][: 1 + (value.type.bits == 64)]

    def add(
        self, operation: Opcode, results: Rows, sources: Sequence[int], *numbers: int,
        number: Number = Number.I32,
    ) -> Rows:  # fmt: skip
        sources = [self.copies.get(each, each) for each in sources]
        extra = [*map(number_word, numbers)]
        self.steps.append(Step(operation, number, list(results), sources, extra))
        return results

    def word(self, name: str, *sources: int) -> int:
        return self.add(Opcode[name.upper()], self.fresh(), sources)[0]

    def compute(self, name: str, result: Type, type: Type, *args: Rows) -> Rows:
        sources = [row for rows in args for row in rows]
        return self.add(Opcode[name.upper()], self.fresh(result), sources, number=number_of(type))

    def read_cell(self, cell: int) -> Rows:
        (row,) = self.add(Opcode.MOVE, self.fresh(), [cell])
        self.copies[row] = cell
        return [row]

    def write_cell(self, cell: int, row: int) -> None:
        self.add(Opcode.MOVE, [cell], [row])
        self.copies = {copy: it for copy, it in self.copies.items() if not may_alias(cell, it)}

    def widened(self, value: Value, signed: bool = False) -> Rows:
        """A narrow integer as a word, and a half as a single."""
        rows, type = self.rows_of(value), value.type
        if type is F16:
            return self.compute("from_half", F32, F32, rows)
        if type is I1 and not signed:
            return [self.word("and", rows[0], ONE)]
        if 1 < type.bits < 32 and signed:
            spare = constant(32 - type.bits)
            return [self.word("ashr", self.word("shl", rows[0], spare), spare)]
        return rows

    def narrowed(self, rows: Rows, type: Type) -> Rows:
        if type is F16:
            return self.compute("to_half", I32, F32, rows)
        if type.bits >= 32:
            return rows[: type.bits // 32]
        low = self.word("and", rows[0], constant(type.mask))
        return [self.word("sub", ZERO, low) if type is I1 else low]


def _wide(type: Type) -> Type:
    return type if type.bits >= 32 else F32 if type.is_float else I32


def _arithmetic(s: Selector, op: Op) -> Rows:
    type = op.results[0].type
    args = [s.widened(each, op.name in _SIGNED) for each in op.args]
    if op.name in ("shl", "lshr", "ashr") and type.bits < 32:
        args[1] = [s.word("and", args[1][0], constant(type.bits - 1))]
    name = f"round_{op.attrs['round']}" if op.name == "fround" else op.name
    result = s.compute(name, _wide(type), _wide(type), *args)
    if type.bits < 32 and name in ("leading_zeros", "reverse"):
        result = [
            s.word("sub" if name == "leading_zeros" else "lshr", *result, constant(32 - type.bits))
        ]
    return s.narrowed(result, type)


def _bitwise(s: Selector, op: Op) -> Rows:
    return [s.word(op.name, *pair) for pair in zip(*map(s.rows_of, op.args), strict=True)]


def _select(s: Selector, op: Op) -> Rows:
    (condition,), *arms = map(s.rows_of, op.args)
    return [s.word("select", condition, *pair) for pair in zip(*arms, strict=True)]


def _test(s: Selector, test: str, x: Value, y: Value) -> Rows:
    if test in _SWAPPED:
        test, x, y = _SWAPPED[test], y, x
    return s.compute(test, I1, x.type, *(s.widened(each, test in _SIGNED) for each in (x, y)))


def _float_test(s: Selector, op: Op) -> Rows:
    test, sources = op.attrs["test"], [row for each in op.args for row in s.widened(each)]
    outcomes = _OUTCOMES[test[1:]] | _UNORDERED * (test[0] == "u")
    return s.add(
        Opcode.FCMP, s.fresh(), sources, outcomes, number=number_of(_wide(op.args[0].type))
    )


def _carry(s: Selector, op: Op) -> Rows:
    type, (x, y) = op.args[0].type, map(s.widened, op.args[:2])
    carry = s.rows_of(op.args[2])
    if type.bits >= 32:
        return s.compute("carry", I1, type, x, y, carry)
    total = s.word("sub", s.word("add", *x, *y), *carry)
    return [s.word("ult", constant(type.mask), total)]


def _extended(s: Selector, op: Op) -> Rows:
    signed, type = op.name == "sext", op.results[0].type
    (low,) = s.widened(op.args[0], signed)
    if type is I64:
        return [low, s.word("ashr", low, constant(31)) if signed else ZERO]
    return s.narrowed([low], type) if signed else [low]


def _with_sign(s: Selector, op: Op) -> Rows:
    *low, top = s.rows_of(op.args[0])
    sign = 1 << min(op.args[0].type.bits, 32) - 1
    return [
        *low,
        s.word("xor", top, constant(sign))
        if op.name == "fneg"
        else s.word("and", top, constant(sign - 1)),
    ]


def _tidied(s: Selector, op: Op) -> Rows:
    """`flush` and `canonical`."""
    type, rows = op.args[0].type, s.rows_of(op.args[0])
    if type is not F16:
        return s.compute(op.name, type, type, rows)
    size = s.word("and", *rows, constant(0x7FFF))
    if op.name == "flush":
        return [
            s.word(
                "select", s.word("ult", size, constant(0x400)), s.word("xor", *rows, size), *rows
            )
        ]
    nan = constant(to_bits(F16, float("nan")))
    return [s.word("select", s.word("ult", constant(0x7C00), size), nan, *rows)]


def _converted(s: Selector, op: Op) -> Rows:
    rows, source, type = s.widened(op.args[0]), _wide(op.args[0].type), op.results[0].type
    if source is not _wide(type):
        rows = s.compute("widen" if type is F64 else "narrow", _wide(type), F32, rows)
    elif op.args[0].type is F32 and type is F32:
        rows = s.compute("canonical", F32, F32, rows)
    return s.narrowed(rows, type)


def _integer_name(op: Op, type: Type) -> str:
    return f"{'s' if op.attrs['signed'] else 'u'}{_wide(type).bits}"


def _from_integer(s: Selector, op: Op) -> Rows:
    (source,), type = op.args, op.results[0].type
    rows = s.widened(source, bool(op.attrs["signed"]))
    return s.compute(f"from_{_integer_name(op, source.type)}", type, type, rows)


def _to_integer(s: Selector, op: Op) -> Rows:
    (source,), type = op.args, op.results[0].type
    name = f"to_{_integer_name(op, type)}"
    rows = s.compute(name, _wide(type), _wide(source.type), s.widened(source))
    if type.bits >= 32:
        return rows
    if not op.attrs["signed"]:
        return s.narrowed([s.word("umin", *rows, constant(type.mask))], type)
    most = type.mask >> 1
    return s.narrowed(
        [s.word("smax", s.word("smin", *rows, constant(most)), constant(~most))], type
    )


_PLAIN = "add sub mul shl lshr ashr smin smax umin umax udiv sdiv urem srem popcount leading_zeros"
_PLAIN += " reverse fadd fmul ffma fdiv fsqrt fmin fmax fround"
PURE: dict[str, Callable[[Selector, Op], Rows]] = {
    **dict.fromkeys(_PLAIN.split(), _arithmetic),
    **dict.fromkeys(("and", "or", "xor"), _bitwise),
    **dict.fromkeys(("zext", "sext"), _extended),
    **dict.fromkeys(("fneg", "fabs"), _with_sign),
    **dict.fromkeys(("flush", "canonical"), _tidied),
    "select": _select,
    "icmp": lambda s, op: _test(s, op.attrs["test"], *op.args),
    "fcmp": _float_test,
    "carry": _carry,
    "trunc": lambda s, op: s.narrowed(s.rows_of(op.args[0]), op.results[0].type),
    "bitcast": lambda s, op: s.rows_of(op.args[0]),
    "pack": lambda s, op: [*s.rows_of(op.args[0]), *s.rows_of(op.args[1])],
    "high": lambda s, op: s.rows_of(op.args[0])[1:],
    "fconvert": _converted,
    "itof": _from_integer,
    "ftoi": _to_integer,
}
