"""The quick part of a memory check.

Each site has a range of addresses that the core has found safe. Only an access that may leave
that range, or be misaligned, goes to the core.
"""

from collections.abc import Iterator

from ...ir import I64, Op, Value
from ..analysis.shapes import Shape
from .collective import write_call
from .contract import LAUNCH_FIELDS, SAFE_RANGE_SIZE
from .lanes import Forms, Lanes
from .memory import any_of, wrap_tests
from .writer import RARELY, literal

_FAR = 1 << 30


def _is_regular(shape: Shape, alignment: int) -> bool:
    return all(delta % alignment == 0 and abs(delta) < _FAR for delta in shape.deltas)


def _doubts(lanes: Lanes, address: Value, alignment: int, start: str, room: str) -> Iterator[str]:
    """A group's lanes are safe if its lowest and its highest are."""
    w, type, shape = lanes.w, address.type, lanes.shape(address)
    assert shape
    yield from wrap_tests(lanes, address, shape)
    for first in shape.firsts:
        deltas, value = shape.deltas[first : first + shape.group_size], lanes.scalar(address, first)
        yield w(f"icmp ne {type} {w(f'and {type} {value}, {alignment - 1}')}, 0")
        distance = w(f"sub {type} {value}, {start}")
        for delta in sorted({min(deltas), max(deltas)}):
            end = w(f"add {type} {distance}, {literal(type, delta & type.mask)}")
            yield w(f"icmp uge {type} {end}, {room}")


def _doubted_lanes(lanes: Lanes, address: Value, alignment: int, start: str, room: str) -> str:
    w, type, kind = lanes.w, address.type, lanes.vector_type(address.type)
    vector = lanes.vector(address)
    distances = w(f"sub {kind} {vector}, {lanes.splat(type, start)}")
    outside = lanes.compress(w(f"icmp uge {kind} {distances}, {lanes.splat(type, room)}"))
    low = w(f"and {kind} {vector}, splat ({type} {alignment - 1})")
    return w(f"or i32 {outside}, {lanes.compress(w(f'icmp ne {kind} {low}, zeroinitializer'))}")


def write_check(lanes: Lanes, op: Op) -> None:
    w, (address, guard), alignment = lanes.w, op.args, op.attrs["alignment"]
    table = w.load("ptr", w.offset("%launch", LAUNCH_FIELDS["safe_ranges"]))
    places = (w.offset(table, SAFE_RANGE_SIZE * op.attrs["site"] + at) for at in (0, I64.size))
    start, room = (w.load(address.type.text, place) for place in places)
    mask, shape = lanes.where(guard), lanes.shape(address)
    if shape and _is_regular(shape, alignment):
        doubt = any_of(lanes, [*_doubts(lanes, address, alignment, start, room)])
        doubt = w(f"and i1 {doubt}, {lanes.any(mask)}")
    else:
        doubt = lanes.any(lanes.both(mask, _doubted_lanes(lanes, address, alignment, start, room)))
    at_hand = lanes.at_hand
    with w.only_if(doubt, RARELY):
        lanes.at_hand = {each: Forms(**vars(at_hand[each])) for each in op.args if each in at_hand}
        write_call(lanes, op)
    lanes.at_hand = at_hand
