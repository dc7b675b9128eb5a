"""What is known of integers in every thread: their range, their low bits, and a pointer's root."""

from collections.abc import Callable
from functools import reduce
from math import gcd
from typing import NamedTuple

from ...ir import I64, Const, Op, Undefined, Value
from ...ir.cfg import Flow

# No access needs more alignment than this.
_MAX_STEP = 32
_INDEX_MAKERS = ("mul", "shl", "zext", "sext")


class Fact(NamedTuple):
    """The value is `root` plus a number that leaves `rest` when divided by `step`.

    That number is an offset from a pointer, and no pointer itself. Without a root it is the whole
    value, and as an unsigned one at most `most`.
    """

    step: int
    rest: int
    most: int
    least: int = 0
    root: Value | None = None

    def is_multiple_of(self, size: int) -> bool:
        return self.step >= size and self.rest % size == 0


def _fact(step: int, rest: int, least: int, most: int, mask: int) -> Fact:
    step = gcd(step, _MAX_STEP)
    wraps = least & ~mask != most & ~mask
    return Fact(step, rest % step, *((mask, 0) if wraps else (most & mask, least & mask)))


def _zeros(a: Fact) -> int:
    """The largest power of two that is known to divide it."""
    return gcd(a.step, a.rest)


def _all_ones(*facts: Fact) -> int:
    return (1 << max(each.most for each in facts).bit_length()) - 1


def _product(a: Fact, b: Fact, mask: int) -> Fact:
    step = gcd(a.step * b.step, a.step * b.rest, b.step * a.rest)
    return _fact(step, a.rest * b.rest, a.least * b.least, a.most * b.most, mask)


def _shifted_left(a: Fact, b: Fact, mask: int) -> Fact:
    if b.least != b.most:
        return Fact(_zeros(a), 0, mask)
    factor = 1 << b.most % mask.bit_length()
    return _product(a, _fact(_MAX_STEP, factor, factor, factor, mask), mask)


def _shifted_right(a: Fact, b: Fact, mask: int) -> Fact:
    count = b.most % mask.bit_length() if b.least == b.most else 0
    step = max(a.step >> count, 1) if b.least == b.most else 1
    return _fact(step, a.rest >> count, 0, a.most >> count, mask)


def _and(a: Fact, b: Fact, mask: int) -> Fact:
    step = max(min(a.step, b.step), _zeros(a), _zeros(b))
    return _fact(step, a.rest & b.rest, 0, min(a.most, b.most), mask)


def _merged(combine: Callable[[int, int], int]) -> Callable[[Fact, Fact, int], Fact]:
    def rule(a: Fact, b: Fact, mask: int) -> Fact:
        most = min(_all_ones(a, b), a.most + b.most)
        return _fact(min(a.step, b.step), combine(a.rest, b.rest), 0, most, mask)

    return rule


def _either(a: Fact, b: Fact) -> Fact:
    step = gcd(a.step, b.step, a.rest - b.rest)
    return Fact(step, a.rest % step, max(a.most, b.most), min(a.least, b.least), a.root)


_RULES: dict[str, Callable[[Fact, Fact, int], Fact]] = {
    "add": lambda a, b, mask: _fact(
        min(a.step, b.step), a.rest + b.rest, a.least + b.least, a.most + b.most, mask
    ),
    "sub": lambda a, b, mask: _fact(
        min(a.step, b.step), a.rest - b.rest, a.least - b.most, a.most - b.least, mask
    ),
    "mul": _product,
    "shl": _shifted_left,
    "lshr": _shifted_right,
    "and": _and,
    "or": _merged(int.__or__),
    "xor": _merged(int.__xor__),
    "umin": lambda a, b, mask: _either(a, b)._replace(most=min(a.most, b.most)),
    "udiv": lambda a, b, mask: Fact(1, 0, a.most // b.least if b.least else mask),
    "urem": lambda a, b, mask: Fact(1, 0, min(a.most, b.most - 1) if b.least else mask),
}


def _unknown(value: Value) -> Fact:
    """Any 64 bits may be a pointer."""
    return Fact(_MAX_STEP, 0, 0, 0, value) if value.type is I64 else Fact(1, 0, value.type.mask)


class Values:
    """`block` is the largest shape that a block may have."""

    def __init__(self, flow: Flow, block: tuple[int, int, int], wanted: list[Value]) -> None:
        self._block, self._facts = block, dict[Value, Fact]()
        self._incoming = flow.sources()
        needed = self._inputs(wanted)
        order = [
            value
            for each in flow.blocks
            for value in (*each.params, *(result for op in each.ops for result in op.results))
            if value in needed
        ]
        self._own_roots: set[Value] = set()
        while [value for value in order if self._update(value)]:
            pass

    def __getitem__(self, value: Value) -> Fact:
        if isinstance(value, Const):
            return Fact(_MAX_STEP, value.bits % _MAX_STEP, value.bits, value.bits)
        return self._facts.get(value) or _unknown(value)

    def _inputs(self, wanted: list[Value]) -> set[Value]:
        found, work = set[Value](), list(wanted)
        while work:
            if (value := work.pop()) not in found:
                found.add(value)
                follows = value.made_by(*_RULES, "select", "zext", "sext", "trunc")
                work += follows.args if follows else self._incoming.get(value, ())
        return found

    def _update(self, value: Value) -> bool:
        before = self._facts.get(value)
        if value in self._incoming:
            fact = self._of_param(value, before)
        else:
            fact = self._of_result(value.op, value) if value.op else _unknown(value)
        self._facts[value] = fact
        return fact != before

    def _of_param(self, param: Value, before: Fact | None) -> Fact:
        """It starts from the best case, in which the values not seen yet change nothing."""
        known = (v for v in self._incoming[param] if isinstance(v, Const) or v in self._facts)
        facts = [self[each] for each in known if not isinstance(each, Undefined)]
        if len({each.root for each in facts}) != 1 or (before and before.root is not facts[0].root):
            self._own_roots.add(param)
        if param in self._own_roots:
            return _unknown(param)
        fact = reduce(_either, facts, before or facts[0])
        grows = before and (fact.least, fact.most) != (before.least, before.most)
        return fact._replace(least=0, most=param.type.mask) if grows else fact

    def _number(self, value: Value) -> Fact:
        fact = self[value]
        return Fact(1, 0, value.type.mask) if fact.root else fact

    def _of_result(self, op: Op, value: Value) -> Fact:
        mask, facts = value.type.mask, [self[arg] for arg in op.args]
        roots = [each.root for each in facts if each.root]
        if op.name in ("add", "sub") and len(roots) == 1 and (op.name == "add" or facts[0].root):
            total = _RULES[op.name](facts[0], facts[1], mask)
            return total._replace(least=0, most=0, root=roots[0])
        if op.name == "select" and facts[1].root is facts[2].root:
            return _either(facts[1], facts[2])
        if roots and value.type is I64 and op.name not in _INDEX_MAKERS:
            return _unknown(value)
        numbers = [self._number(arg) for arg in op.args]
        match op.name:
            case name if name in _RULES:
                return _RULES[name](numbers[0], numbers[1], mask)
            case "zext" | "trunc":
                return _fact(
                    numbers[0].step, numbers[0].rest, numbers[0].least, numbers[0].most, mask
                )
            case "sext" if op.args[0].type.bits > 1:
                return Fact(numbers[0].step, numbers[0].rest, mask)
            case "thread_id":
                return Fact(1, 0, self._block[op.attrs["axis"]] - 1)
            case "table":
                least, most = min(values := op.attrs["values"]), max(values)
                return _fact(gcd(*(each - least for each in values)), least, least, most, mask)
            case "lane_id":
                return Fact(1, 0, 31)
            case "local_size":
                return Fact(16, 0, mask)
            case _:
                return _unknown(value)
