"""Loops around a compare-and-swap that repeat only because another thread has got on."""

import random
from itertools import permutations

from ....ir import I1, KIND, Block, Const, Kind, Op, Value
from ....ir.builder import fold
from ....ir.cfg import Loop, reverse_postorder
from ....ir.peephole import inverted

_MOVING_BITS = ("and", "or", "xor", "shl", "lshr", "ashr", "select", "zext", "sext", "trunc")
_TRIALS = 64


def _bits(value: Value) -> Value:
    return op.args[0] if (op := value.made_by("bitcast")) else value


def inputs_of(value: Value) -> list[Value]:
    return value.op.args if value.op and KIND[value.op.name] is Kind.PURE else []


def are_equal(x: Value, y: Value) -> bool:
    if x is y or not (x.op and y.op) or KIND[x.op.name] not in (Kind.PURE, Kind.LAUNCH):
        return x is y
    alike = (x.op.name, x.op.attrs, x.type) == (y.op.name, y.op.attrs, y.type)
    return alike and all(map(are_equal, x.op.args, y.op.args))


def _inequality(condition: Value, holds: bool) -> Op | None:
    """The comparison whose sides differ if the condition `holds` or not, seen through flags."""
    if opposite := inverted(condition):
        return _inequality(opposite, not holds)
    test = condition.made_by("icmp")
    if not test or test.attrs["test"] not in ("eq", "ne"):
        return None
    equal, (flag, number) = holds == (test.attrs["test"] == "eq"), test.args
    while widened := flag.made_by("zext"):
        flag = widened.args[0]
    if flag.type is I1 and isinstance(number, Const) and number.bits < 2:
        return _inequality(flag, equal == bool(number.bits))
    return None if equal else test


def _compares_same_bits(test: Op, seen: Value, last: Value) -> bool:
    """Whether the sides are equal if `seen` is `last`, as in a swap of half a word.

    They may only move those two's bits about, so that trials on random words tell.
    """
    values, moved = reverse_postorder(test.args, inputs_of)[::-1], {seen, last}
    for value in values:
        if not moved.isdisjoint(inputs_of(value)):
            if not value.made_by(*_MOVING_BITS):
                return False
            moved.add(value)
    chance = random.Random(0)
    for _ in range(_TRIALS):
        known: dict[Value, Value | None] = {}
        known[seen] = known[last] = Const(last.type, chance.getrandbits(64))
        for value in (each for each in values if each not in known):
            if value.op and (args := [known[each] or each for each in inputs_of(value)]):
                known[value] = fold(value.op.name, value.type, args, value.op.attrs)
            else:
                known[value] = Const(value.type, getattr(value, "bits", chance.getrandbits(64)))
        x, y = (known[each] for each in test.args)
        if x is None or x is not y:
            return False
    return True


def has_lost_a_race(latch: Block, loop: Loop) -> bool:
    """Whether it repeats only if a compare-and-swap has not found what was last seen there."""
    end = latch.ops[-1]
    back = [edge for edge in end.edges if edge.target is loop.header]
    if end.name != "branch" or len(back) != 1:
        return False
    if not (test := _inequality(end.args[0], back[0] is end.edges[0])):
        return False
    for seen, expected in permutations(map(_bits, test.args)):
        swap, load = seen.made_by("compare_swap"), expected.made_by("load")
        if not swap or _bits(swap.args[2]) is not expected:
            continue
        if expected in loop.header.params:
            return _bits(back[0].args[loop.header.params.index(expected)]) is seen
        if load and any(load in block.ops for block in loop.blocks):
            same = load.attrs["space"] == swap.attrs["space"] and expected is load.results[0]
            return same and are_equal(load.args[0], swap.args[0])
    return any(
        seen.made_by("compare_swap") and _compares_same_bits(test, seen, last)
        for seen, last in zip(back[0].args, loop.header.params, strict=True)
    )
