"""Where each lane reads along a row of its own, four of its loads become one of 16 bytes.

A load that is so brought forward past a store is made again in its own place, if the two overlap.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from ....ir import I32, I64, KIND, Kind, Op
from ....ir.ops import is_strong
from ....ir.peephole import base_and_offset
from ...analysis.uniformity import Uniformity
from ...contract import WARP_SIZE
from .lanes import Forms, Lanes
from .memory import DISTANCE, Access
from .patterns import any_of, wrap_tests
from .quads import QUAD_SIZE
from .writer import RARELY

# Only this file makes it. The value is the wide load, and the stores that it was brought past.
PASSED = "passed"
_MOST_PASSED = 8


class _Member(NamedTuple):
    op: Op
    stores: int  # how many came before it


def _is_apart(op: Op, facts: Uniformity) -> bool:
    if op.name != "load" or is_strong(op) or [each.type for each in op.results] != [I32]:
        return False
    if op.attrs["space"] not in ("global", "shared") or facts.shape(op.results[0]):
        return False
    if not (shape := facts.shape(op.args[0])):
        return op.args[0] in facts.pitched
    places = sorted(set(shape.deltas))
    return all(after - before >= QUAD_SIZE for before, after in pairwise(places))


def _can_be_passed(op: Op, facts: Uniformity) -> bool:
    is_plain = op.name == "store" and op.attrs["space"] == "global" and not is_strong(op)
    return is_plain and facts.shape(op.args[0]) is not None


def join_neighbours(ops: list[Op], facts: Uniformity) -> list[Op]:
    if facts.geometry.width != WARP_SIZE:
        return ops
    rows: dict[tuple[object, ...], dict[int, _Member]] = {}
    stores, changed = list[Op](), dict[Op, list[Op]]()
    positions = {op: at for at, op in enumerate(ops)}
    for op in ops:
        if _can_be_passed(op, facts):
            stores.append(op)
            rows = {key: row for key, row in rows.items() if key[0] == "global"}
        elif KIND[op.name] in (Kind.EFFECT, Kind.WAIT) and op.name != "guard_access":
            rows = {}
        elif _is_apart(op, facts):
            base, offset = base_and_offset(op.args[0])
            row = rows.setdefault((op.attrs["space"], base, op.args[1]), {})
            row[offset] = _Member(op, len(stores))
            for start in range(offset - QUAD_SIZE + I32.size, offset + 1, I32.size):
                offsets = range(start, start + QUAD_SIZE, I32.size)
                if all(each in row for each in offsets):
                    changed |= _joined([row.pop(each) for each in offsets], stores, positions)
                    break
    return [each for op in ops for each in changed.get(op, [op])]


def _joined(members: list[_Member], stores: list[Op], ops: dict[Op, int]) -> dict[Op, list[Op]]:
    first = min(members, key=lambda each: ops[each.op])
    if max(each.stores for each in members) - first.stores > _MOST_PASSED:
        return {}
    attrs = {**first.op.attrs, DISTANCE: -I32.size * members.index(first)}
    quad = replace(first.op, attrs=attrs, results=[op.results[0] for op, _ in members])
    changed: dict[Op, list[Op]] = {}
    for op, count in members:
        passed = stores[first.stores : count]
        changed[op] = [replace(op, attrs={**op.attrs, PASSED: (quad, *passed)})] if passed else []
    return changed | {first.op: [quad]}


def _extents(lanes: Lanes, op: Op) -> list[tuple[str, int]]:
    """For each group, the lowest address of an access and how many bytes it spans."""
    address, shape = op.args[0], lanes.shape(op.args[0])
    assert shape
    values, found = op.args[2:] or op.results, list[tuple[str, int]]()
    for first in shape.firsts:
        deltas = shape.deltas[first : first + shape.group_size]
        lowest = min(deltas) + op.attrs.get(DISTANCE, 0)
        span = max(deltas) - min(deltas) + len(values) * values[0].type.size
        found.append((lanes.w(f"add i64 {lanes.scalar(address, first)}, {lowest}"), span))
    return found


def _overlaps(lanes: Lanes, quad: Op, start: str, size: int) -> Iterator[str]:
    w, address, kind = lanes.w, quad.args[0], lanes.vector_type(I64)
    if lanes.shape(address):
        for low, span in _extents(lanes, quad):
            distance = w(f"sub i64 {w(f'add i64 {low}, {span}')}, {start}")
            yield w(f"icmp ult i64 {distance}, {span + size}")
        return
    before = w(f"sub i64 {start}, {quad.attrs[DISTANCE] + QUAD_SIZE}")
    distances = w(f"sub {kind} {lanes.vector(address)}, {lanes.splat(I64, before)}")
    yield lanes.any(
        lanes.compress(w(f"icmp ult {kind} {distances}, splat (i64 {QUAD_SIZE + size})"))
    )


def write_load_again(lanes: Lanes, op: Op) -> None:
    (quad, *passed), (result,), tests = op.attrs[PASSED], op.results, list[str]()
    stores = {(each.args[0], len(each.args), each.args[2].type): each for each in passed}.values()
    for each in (quad, *stores):
        shape = lanes.shape(each.args[0])
        tests += wrap_tests(lanes, each.args[0], shape) if shape else ()
    for extent in (extent for each in stores for extent in _extents(lanes, each)):
        tests += _overlaps(lanes, quad, *extent)
    place = lanes.place(result)
    with lanes.only_if(any_of(lanes, tests) or "false", op.args, RARELY):
        lanes.at_hand[result] = Access(lanes, op).load()[0]
        lanes.store_lanes(I32, lanes.vector(result), place)
    lanes.define(result, Forms(place=place))
