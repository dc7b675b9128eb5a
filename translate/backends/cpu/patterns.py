"""How the lanes of an access whose address has a shape lie in memory."""

from collections.abc import Iterator
from functools import lru_cache, reduce
from typing import NamedTuple

from ....ir import I32, Value
from ...analysis.shapes import Shape, groupings
from .lanes import Lanes

# How many times the bytes that it needs a vector load may read.
_MAX_OVERREAD = 4
_LONGEST_RUN = 32  # bytes


class Pattern(NamedTuple):
    """Where each lane's data lies in a buffer that has one equal piece for each group.

    If `compact`, a piece mirrors memory from `starts[group]` bytes past the first lane's address.
    """

    shape: Shape
    compact: bool
    piece_size: int
    starts: tuple[int, ...]
    places: tuple[int, ...]

    def is_in_order(self, size: int) -> bool:
        return self.places == tuple(range(0, size * len(self.places), size))


def spread_pattern(address: Shape, size: int) -> Pattern:
    places = range(0, size * len(address.lanes), size)
    return Pattern(address, False, size * address.group_size, (), tuple(places))


@lru_cache(maxsize=1 << 12)
def find_pattern(address: Shape, size: int, storing: bool) -> Pattern:
    for (shape,) in groupings(address):
        groups = [shape.deltas[at : at + shape.group_size] for at in shape.firsts]
        spans = {max(deltas) - min(deltas) + size for deltas in groups}
        span = max(spans)
        if len(spans) > 1 or any(delta % size for delta in shape.deltas):
            continue
        if span > _MAX_OVERREAD * size * shape.group_size:
            continue
        if storing and any(len(set(deltas)) * size < span for deltas in groups):
            continue
        places = (i * span + d - min(deltas) for i, deltas in enumerate(groups) for d in deltas)
        return Pattern(shape, True, span, tuple(map(min, groups)), tuple(places))
    return spread_pattern(address, size)


def run_length(address: Shape, size: int) -> int:
    """How many lanes at a time lie in a row, all through the warp."""
    deltas, length = address.deltas, 1
    while 2 * length <= min(_LONGEST_RUN // size, address.group_size):
        firsts = range(0, len(deltas), 2 * length)
        if any(deltas[at + length] != deltas[at] + length * size for at in firsts):
            break
        length *= 2
    return length


def wrap_tests(lanes: Lanes, address: Value, shape: Shape) -> Iterator[str]:
    """For each group, whether the 32-bit index of an address wraps among its lanes."""
    for first in shape.firsts if shape.index else ():
        assert shape.index
        deltas = shape.index.deltas[first : first + shape.group_size]
        bias = I32.signed(min(deltas) + (shape.index.signed << 31))
        lowest = lanes.w(f"add i32 {lanes.index(address, first)}, {bias}")
        yield lanes.w(f"icmp ugt i32 {lowest}, {I32.signed(~(max(deltas) - min(deltas)))}")


def any_of(lanes: Lanes, tests: list[str]) -> str | None:
    return reduce(lambda x, y: lanes.w(f"or i1 {x}, {y}"), tests) if tests else None
