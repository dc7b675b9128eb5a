"""Long runs of arithmetic, as a loop over parts of the warp.

A whole warp's value takes several registers, so few fit. A part's takes one, and the loop is also
a fraction of the code.
"""

from typing import NamedTuple

from ....ir import I1, I64, KIND, Block, Const, Kind, Op, Undefined, Value
from ....ir.ops import MEMORY_ACCESSES
from ...analysis.uniformity import Uniformity
from .arithmetic import WRITERS, Site, is_directed
from .lanes import Forms, Lanes, stored_as
from .writer import vector_literal

_LEAST_WORK, _WORK_PER_VALUE = 24, 3
# LLVM takes more than linear time for a long block.
_MOST_OPS = 400
# How many instructions these take, where it is not one.
_WORK = {"bitcast": 0, "canonical": 2, "flush": 4, "fmin": 4, "fmax": 4, "ftoi": 8}
_ADDRESSING = ("add", "mul", "shl", "sext", "zext")


class Strip(NamedTuple):
    ops: list[Op]
    inputs: list[Value]
    outputs: list[Value]
    most_live: int  # words for each lane

    @property
    def address(self) -> int:
        return min(op.address for op in self.ops)


def _addressing(block: Block) -> set[Op]:
    """The last steps to an address, which the access takes apart."""
    found, work = set[Op](), [op.args[0] for op in block.ops if op.name in MEMORY_ACCESSES]
    while work:
        value = work.pop()
        if (op := value.made_by(*_ADDRESSING)) and op not in found:
            found.add(op)
            work += (arg for arg in op.args if arg.type is I64)
    return found


def _candidates(block: Block, facts: Uniformity) -> set[Op]:
    """Conditions that do not come from vectors are quicker as masks."""
    found, addressing = set[Op](), _addressing(block)
    for op in block.ops:
        if KIND[op.name] is not Kind.PURE or facts.shape(op.results[0]) or is_directed(op):
            continue
        vectors = (a.op in found or (a.type is not I1 and not facts.shape(a)) for a in op.args)
        if op not in addressing and (op.results[0].type is not I1 or any(vectors)):
            found.add(op)
    return found


def _cones(block: Block, facts: Uniformity) -> list[list[Op]]:
    """For each other operation in turn, what it needs and none before it did. Then the rest."""
    waiting, position = _candidates(block, facts), {op: at for at, op in enumerate(block.ops)}
    cones: list[list[Op]] = []
    for user in [op for op in block.ops[:-1] if op not in waiting]:
        cone, work = list[Op](), [*user.args]
        while work:
            if (op := work.pop().op) and op in waiting:
                waiting.remove(op)
                cone.append(op)
                work += op.args
        cones.append(cone)
    cones = [sorted(each, key=position.__getitem__) for each in (*cones, waiting)]
    return [each[at : at + _MOST_OPS] for each in cones for at in range(0, len(each), _MOST_OPS)]


def _most_live(ops: list[Op]) -> int:
    """Inputs can be read where they are used, and outputs written where they are made."""
    inside, live, words, most = set(ops), set[Value](), 0, 0
    for op in reversed(ops):
        for value in live.intersection(op.results):
            live.remove(value)
            words -= max(value.type.size // 4, 1)
        for value in {arg for arg in op.args if arg.op in inside} - live:
            live.add(value)
            words += max(value.type.size // 4, 1)
        most = max(most, words)
    return most


def arrange(block: Block, facts: Uniformity) -> list[Op | Strip]:
    """The block's work, without its end, in the order in which to do it."""
    users: dict[Value, set[Op]] = {}
    for op in block.ops:
        for value in op.operands():
            users.setdefault(value, set()).add(op)
    strips: dict[Op, Strip] = {}
    for ops in _cones(block, facts) if facts.geometry.width > 1 else ():
        inside = set(ops)
        inputs = [*{arg: None for op in ops for arg in op.args if arg.op not in inside}]
        outputs = [
            value
            for (value,) in (op.results for op in ops)
            if value in facts.liveness.users or not inside.issuperset(users.get(value, ()))
        ]
        # A uniform value is spread before the loop, and mostly spilled there.
        passed = len(outputs) + sum(
            1 + facts.is_uniform(v) for v in inputs if not isinstance(v, Const)
        )
        if sum(_WORK.get(op.name, 1) for op in ops) >= max(_LEAST_WORK, _WORK_PER_VALUE * passed):
            strips |= dict.fromkeys(ops, Strip(ops, inputs, outputs, _most_live(ops)))
    return _in_order(block.ops[:-1], strips)


def _in_order(ops: list[Op], strips: dict[Op, Strip]) -> list[Op | Strip]:
    """A strip stands where its last operation did, and what needs it waits until then."""
    ordered, late = list[Op | Strip](), list[Op | Strip]()
    missing = set[Value]()
    for op in ops:
        strip = strips.get(op)
        if strip or not missing.isdisjoint(op.args):
            missing.update(op.results)
        else:
            ordered.append(op)
            continue
        if strip and op is not strip.ops[-1]:
            continue
        late.append(strip or op)
        while strip and (ready := [it for it in late if missing.isdisjoint(_needs(it))]):
            for it in ready:
                late.remove(it)
                ordered.append(it)
                made = it.ops if isinstance(it, Strip) else [it]
                missing.difference_update(each.results[0] for each in made)
    assert not late
    return ordered


def _needs(it: Op | Strip) -> list[Value]:
    return it.inputs if isinstance(it, Strip) else it.args


def write_strip(lanes: Lanes, strip: Strip) -> None:
    """Wider parts have more work that can overlap, so they are as wide as the registers allow."""
    w, (registers, count) = lanes.w, (32, 16) if lanes.w.module.has_masks else (16, 8)
    while count < lanes.width and 2 * strip.most_live <= registers:
        registers, count = registers // 2, 2 * count
    values, places = dict[Value, str](), dict[Value, str]()
    for value in strip.inputs:
        if isinstance(value, Const | Undefined):
            values[value] = vector_literal(value.type, [getattr(value, "bits", 0)])
        elif lanes.facts.is_uniform(value):
            values[value] = lanes.splat(value.type, lanes.scalar(value), count)
        else:
            places[value] = lanes.place(value)
    results = {value: lanes.new_place(value.type) for value in strip.outputs}

    with w.counting(lanes.width, count) as first:

        def part(value: Value, place: str) -> str:
            return w(f"getelementptr {stored_as(value.type).integer}, ptr {place}, i64 {first}")

        for op in strip.ops:
            w.note_address(op.address)
            for arg in (arg for arg in op.args if arg not in values):
                values[arg] = lanes.load_lanes(arg.type, part(arg, places[arg]), count)
            (value,) = op.results
            values[value] = WRITERS[op.name](Site(w, op, count), *(values[a] for a in op.args))
            if value in results:
                lanes.store_lanes(value.type, values[value], part(value, results[value]), count)
    for value, place in results.items():
        lanes.define(value, Forms(place=place))
