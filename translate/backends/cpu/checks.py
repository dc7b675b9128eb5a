"""The quick part of guards and of memory checks.

Each site has a range of addresses that the core has found safe. Only an access that may leave
that range, or be misaligned, goes to the core.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ....ir import I1, I64, Op, Value
from ...analysis.shapes import Shape
from .collective import write_call
from .lanes import Lanes
from .offsets import LAUNCH_FIELDS, RANGE_FIELDS, RANGE_SIZE
from .patterns import any_of, wrap_tests
from .writer import RARELY, literal

_FAR = 1 << 30


def _is_regular(shape: Shape, alignment: int) -> bool:
    return all(delta % alignment == 0 and abs(delta) < _FAR for delta in shape.deltas)


class _Test(NamedTuple):
    """An address passes if it is aligned and, with a `room`, less than that past `start`."""

    alignment: int
    start: str = "0"
    room: str | None = None


def _doubts(lanes: Lanes, address: Value, test: _Test) -> Iterator[str]:
    """A group's lanes are safe if its lowest and its highest are."""
    w, type, shape = lanes.w, address.type, lanes.shape(address)
    assert shape
    yield from wrap_tests(lanes, address, shape)
    for first in shape.firsts:
        deltas, value = shape.deltas[first : first + shape.group_size], lanes.scalar(address, first)
        if test.alignment > 1:
            yield w(f"icmp ne {type} {w(f'and {type} {value}, {test.alignment - 1}')}, 0")
        for delta in sorted({min(deltas), max(deltas)}) if test.room else ():
            distance = w(f"sub {type} {value}, {test.start}")
            end = w(f"add {type} {distance}, {literal(type, delta & type.mask)}")
            yield w(f"icmp uge {type} {end}, {test.room}")


def _failing_lanes(lanes: Lanes, address: Value, mask: str, test: _Test) -> str:
    w, type, kind = lanes.w, address.type, lanes.vector_type(address.type)
    vector = lanes.vector(address)
    low = w(f"and {kind} {vector}, splat ({type} {test.alignment - 1})")
    failing = w(f"icmp ne {kind} {low}, zeroinitializer")
    if test.room:
        distances = w(f"sub {kind} {vector}, {lanes.splat(type, test.start)}")
        outside = w(f"icmp uge {kind} {distances}, {lanes.splat(type, test.room)}")
        failing = w(f"or {lanes.vector_type(I1)} {failing}, {outside}")
    return lanes.both(mask, lanes.compress(failing))


def _is_doubtful(lanes: Lanes, address: Value, mask: str, test: _Test) -> str:
    """It may be true though no running lane fails, but never false if one does."""
    shape = lanes.shape(address)
    if not shape or not _is_regular(shape, test.alignment):
        return lanes.any(_failing_lanes(lanes, address, mask, test))
    doubt = any_of(lanes, [*_doubts(lanes, address, test)])
    return lanes.w(f"and i1 {doubt}, {lanes.any(mask)}")


def _ask_unless_known(lanes: Lanes, op: Op, address: Value, table: str) -> None:
    w = lanes.w
    ranges = w.load("ptr", w.offset("%launch", LAUNCH_FIELDS[table]))
    own = RANGE_SIZE * op.attrs["site"]
    places = (w.offset(ranges, own + RANGE_FIELDS[name]) for name in ("start", "size"))
    test = _Test(op.attrs["alignment"], *(w.load(address.type.text, place) for place in places))
    with lanes.only_if(
        _is_doubtful(lanes, address, lanes.where(op.args[1]), test), op.args, RARELY
    ):
        write_call(lanes, op)


def write_check(lanes: Lanes, op: Op) -> None:
    _ask_unless_known(lanes, op, op.args[0], "safe_ranges")


def write_guard(lanes: Lanes, op: Op) -> None:
    """For an offset the core is called only to fault, so no register has to be saved."""
    w, (address, guard, probe) = lanes.w, op.args
    if address.type is I64:
        return _ask_unless_known(lanes, op, probe, "guarded_ranges")
    test, mask = _Test(op.attrs["alignment"]), lanes.where(guard)
    if is_shared := op.attrs["space"] == "shared":
        limit = w.load("i32", w.offset("%launch", LAUNCH_FIELDS["shared_limit"]))
        room = w.intrinsic("usub.sat", "i32", ("i32", limit), ("i32", str(op.attrs["size"] - 1)))
        test = test._replace(room=room)
    with lanes.only_if(_is_doubtful(lanes, address, mask, test), [address], RARELY):
        failing = _failing_lanes(lanes, address, mask, test)
        with w.only_if(lanes.any(failing)):
            w.runtime("bad_offset", lanes.first(address, failing), op.attrs["size"], int(is_shared))
            w.do("unreachable")
            w.label(w.fresh("never"))
