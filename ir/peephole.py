"""Identities that the builder applies as it goes. Each rule gives a value, or None to decline.

Their main job is to undo the splitting of 64-bit values into register pairs.
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import permutations

from . import integers
from .builder import RULES, Builder, Rule
from .nodes import FALSE, I1, I32, I64, TRUE, Const, Type, Undefined, Value, undefined

_SEARCH_DEPTH = 8


def _rule(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def _is(value: Value, number: int) -> bool:
    return isinstance(value, Const) and value.bits == number & value.type.mask


def with_constant(value: Value, name: str) -> tuple[Value, int] | None:
    """`x` and `c`, if the value is the operation `name` on `x` and a constant `c`."""
    op = value.made_by(name)
    return (op.args[0], op.args[1].bits) if op and isinstance(op.args[1], Const) else None


def base_and_offset(address: Value) -> tuple[Value, int]:
    """The offset is a constant of under 2**20, either way."""
    base, bits = with_constant(address, "add") or (address, 0)
    offset = address.type.signed(bits)
    return (base, offset) if abs(offset) < 1 << 20 else (address, 0)


def inverted(value: Value) -> Value | None:
    found = with_constant(value, "xor")
    return found[0] if found and found[1] == value.type.mask else None


def _commutative(name: str, neutral: int, absorbing: int | None) -> Rule:
    def rule(b: Builder, type: Type, x: Value, y: Value) -> Value | None:
        if isinstance(x, Const):
            return b(name, y, x)
        if _is(y, neutral) or (x is y and name in ("and", "or")):
            return x
        if absorbing is not None and _is(y, absorbing):
            return y
        if isinstance(y, Const) and (inner := with_constant(x, name)):
            return b(name, inner[0], b(name, Const(type, inner[1]), y))
        return None

    return rule


for _name, *_identities in [
    ("add", 0, None),
    ("mul", 1, 0),
    ("and", -1, 0),
    ("or", 0, -1),
    ("xor", 0, None),
]:
    RULES[_name] = _commutative(_name, *_identities)


@_rule("sub")
def _subtract(b: Builder, type: Type, x: Value, y: Value) -> Value | None:
    if isinstance(y, Const):
        return b("add", x, -y.bits)
    return Const(type, 0) if x is y else None


@_rule("shl", "lshr", "ashr")
def _shift(b: Builder, type: Type, x: Value, count: Value) -> Value | None:
    return x if _is(x, 0) or _is(count, 0) else None


@_rule("udiv")
def _quotient(b: Builder, type: Type, x: Value, y: Value) -> Value | None:
    power = isinstance(y, Const) and y.bits.bit_count() == 1 and y
    return b("lshr", x, power.bits.bit_length() - 1) if power else None


@_rule("urem")
def _remainder(b: Builder, type: Type, x: Value, y: Value) -> Value | None:
    return b("and", x, y.bits - 1) if isinstance(y, Const) and y.bits.bit_count() == 1 else None


@_rule("carry")
def _carry(b: Builder, type: Type, x: Value, y: Value, carry: Value) -> Value | None:
    return FALSE if carry == FALSE and (_is(x, 0) or _is(y, 0)) else None


@_rule("icmp")
def _compare(b: Builder, type: Type, x: Value, y: Value, test: str) -> Value | None:
    if x is y:
        return Const(I1, integers.compare(test, x.type, 0, 0))
    if isinstance(y, Const) and (op := x.made_by("select")):
        condition, first, second = op.args
        if isinstance(first, Const) and isinstance(second, Const):
            return b.select(condition, b.compare(test, first, y), b.compare(test, second, y))
    return None


@_rule("select")
def _select(b: Builder, type: Type, condition: Value, x: Value, y: Value) -> Value | None:
    if isinstance(condition, Const):
        return x if condition.bits else y
    if x == y or isinstance(y, Undefined):
        return x
    if isinstance(x, Undefined):
        return y
    if opposite := inverted(condition):
        return b.select(opposite, y, x)
    if type is I1:
        return b("or", b("and", condition, x), b("and", b.invert(condition), y))
    taken = assume(x, condition), assume(y, condition, holds=False)
    return None if taken == (x, y) else b.select(condition, *taken)


def _arms(value: Value, condition: Value) -> Sequence[Value] | None:
    """What `select` on this condition has made the value of."""
    if op := value.made_by("select"):
        return op.args[1:] if op.args[0] is condition else None
    either = value.made_by("or") if value.type is I1 else None
    x, y = (each.made_by("and") for each in either.args) if either else (None, None)
    if x and y and x.args[0] is condition and inverted(y.args[0]) is condition:
        return x.args[1], y.args[1]
    return None


def assume(value: Value, condition: Value, holds: bool = True) -> Value:
    """What `value` is for the threads in which `condition` is known."""
    if opposite := inverted(condition):
        condition, holds = opposite, not holds
    while arms := _arms(value, condition):
        value = arms[not holds]
    return (TRUE if holds else FALSE) if value is condition else value


@_rule("bitcast")
def _bitcast(b: Builder, type: Type, x: Value) -> Value | None:
    if x.type is type:
        return x
    if isinstance(x, Undefined):
        return undefined(type)
    op = x.made_by("bitcast")
    return op and b.cast(op.args[0], type)


@_rule("trunc")
def _truncate(b: Builder, type: Type, x: Value) -> Value | None:
    if op := x.made_by("pack", "trunc"):
        return b.resize(op.args[0], type)
    if op := x.made_by("zext", "sext"):
        return b.resize(op.args[0], type, signed=op.name == "sext")
    return undefined(type) if isinstance(x, Undefined) else None


@_rule("high")
def _high(b: Builder, type: Type, x: Value) -> Value | None:
    if op := x.made_by("pack"):
        return op.args[1]
    if op := x.made_by("zext"):
        return Const(I32, 0)
    if op := x.made_by("sext"):
        return b("ashr", b.resize(op.args[0], I32, signed=True), 31)
    # This is how ptxas gets the sign of an index into bytes.
    if (doubled := with_constant(x, "shl")) and doubled[1] == 1 and doubled[0].made_by("sext"):
        return b.high(doubled[0])
    if (op := x.made_by("add")) and (top := op.args[1].made_by("pack")) and _is(top.args[0], 0):
        return b("add", b.high(op.args[0]), top.args[1])
    return undefined(type) if isinstance(x, Undefined) else None


def _low_word(value: Value, depth: int = _SEARCH_DEPTH) -> dict[Hashable, int]:
    """The low 32 bits as a sum of multiples of other values; the key None stands for 1."""
    if isinstance(value, Const):
        return {None: value.bits}
    op = value.op
    if op is None or depth == 0 or value.type.bits < 32:
        return {value: 1}
    if op.name == "param":
        return {("param", op.attrs["offset"]): 1}
    if op.name in ("trunc", "pack", "zext", "sext") and op.args[0].type.bits >= 32:
        return _low_word(op.args[0], depth)
    if op.name == "select":
        arms = (frozenset(_low_word(arm, depth - 1).items()) for arm in op.args[1:])
        return {(op.args[0], *arms): 1}
    terms: list[tuple[Value, int]] = []
    if op.name in ("add", "sub"):
        terms = [(op.args[0], 1), (op.args[1], 1 if op.name == "add" else -1)]
    elif opposite := inverted(value):
        terms = [(opposite, -1), (Const(I32, 1), -1)]
    elif shifted := with_constant(value, "shl"):
        terms = [(shifted[0], 1 << shifted[1] % value.type.bits)]
    elif scaled := with_constant(value, "mul"):
        terms = [scaled]
    total: dict[Hashable, int] = {}
    for term, factor in terms:
        for key, count in _low_word(term, depth - 1).items():
            total[key] = total.get(key, 0) + count * factor
    return total or {value: 1}


def _same_low_word(x: Value, y: Value) -> bool:
    first, second = _low_word(x), _low_word(y)
    return not any((first.get(key, 0) - second.get(key, 0)) & I32.mask for key in first | second)


def belong_together(low: Value, high: Value) -> bool:
    """Whether two words are visibly the halves of one 64-bit value."""
    if op := high.made_by("high"):
        return _same_low_word(low, op.args[0])
    if (sign := with_constant(high, "ashr")) and sign[1] == 31:
        return sign[0] is low
    if (first := low.made_by("param")) and (second := high.made_by("param")):
        return first.attrs["offset"] + 4 == second.attrs["offset"]
    x, y = inverted(low), inverted(high)
    return bool(x and y and belong_together(x, y))


@_rule("pack")
def _pack(b: Builder, type: Type, low: Value, high: Value) -> Value | None:
    if isinstance(low, Undefined) and isinstance(high, Undefined):
        return undefined(I64)
    if high.op and belong_together(low, high):
        match high.op.name:
            case "high":
                return high.op.args[0]
            case "ashr":
                return b.resize(low, I64, signed=True)
            case "param":
                return b.make("param", I64, offset=high.op.attrs["offset"] - 4)
            case _:
                return b.invert(b.pack(b.invert(low), b.invert(high)))
    if isinstance(high, Const):
        return b("add", b.resize(low, I64), high.bits << 32)
    total, carried = low.made_by("add"), high.made_by("add")
    bit = carried and carried.args[1].made_by("zext")
    carry = bit and bit.args[0].made_by("carry")
    if total and carried and carry and carry.args == [*total.args, FALSE]:
        return b("add", b.pack(total.args[0], carried.args[0]), b.resize(total.args[1], I64))
    for own, more in permutations(carried.args) if carried else ():
        if (op := own.made_by("high")) and _same_low_word(low, op.args[0]):
            return b("add", op.args[0], b.pack(Const(I32, 0), more))
    first, second = low.made_by("select"), high.made_by("select")
    if first and second and first.args[0] is second.args[0]:
        arms = [b.pack(x, y) for x, y in zip(first.args[1:], second.args[1:], strict=True)]
        return b.select(first.args[0], *arms)
    return None
