"""The code of a `tile` operation."""

from collections.abc import Sequence

from .....ir import F32, Op
from ..lanes import Forms, Lanes
from ..writer import literal
from .work import Area, Place, Step, Work

# The rows that are in registers at once.
_MOST_ROWS = 8


def _run_length(places: Sequence[Place]) -> int:
    """The greatest length of equal runs that each lie in a row."""
    length = 1
    while length < len(places) and all(
        places[at - 1].is_followed_by(places[at]) for at in range(length, len(places), 2 * length)
    ):
        length *= 2
    return length


class _Thread:
    def __init__(self, lanes: Lanes, lane: str, record: str, rows: dict[Area, list[str]]) -> None:
        self.lanes, self.w, self.lane, self.rows = lanes, lanes.w, lane, rows
        self.bases = {(Area.RECORD, 0): record}

    def _own(self, area: Area, index: int) -> str:
        return self.w(f"getelementptr i32, ptr {self.rows[area][index]}, i64 {self.lane}")

    def pointer(self, place: Place) -> str:
        w, (area, base, offset) = self.w, place
        if area in self.rows:
            return self._own(area, base)
        if (area, base) not in self.bases:
            start = w.load("i32", self._own(Area.ARGUMENT, base))
            self.bases[area, base] = w.offset("%shared", w(f"sext i32 {start} to i64"))
        return w.offset(self.bases[area, base], offset)

    def read(self, place: Place, count: int = 1) -> str:
        if place.area is Area.CONSTANT:
            return f"splat (float {literal(F32, place.base)})"
        return self.w.load(self.lanes.vector_type(F32, count), self.pointer(place), 1)

    def write(self, place: Place, vector: str, count: int = 1) -> None:
        self.w.store(self.lanes.vector_type(F32, count), vector, self.pointer(place), 1)

    def gathered(self, places: Sequence[Place]) -> str:
        length = _run_length(places)
        runs = [self.read(place, length) for place in places[::length]]
        return self.lanes.concatenate(F32, runs, length)

    def multiply(self, steps: Sequence[Step]) -> None:
        w, vectors = self.w, dict[tuple[Place, ...], str]()
        widths = {step.row: len(step.factors) for step in steps}
        sums = {row: self.read(row, width) for row, width in widths.items()}
        for row, common, factors in steps:
            kind = self.lanes.vector_type(F32, len(factors))
            if factors not in vectors:
                vectors[factors] = self.gathered(factors)
            spread = w.shuffle("<1 x float>", self.read(common), "poison", [0] * len(factors))
            terms = vectors[factors], spread, sums[row]
            sums[row] = w.intrinsic("fma", kind, *((kind, each) for each in terms))
        for row, width in widths.items():
            self.write(row, sums[row], width)

    def move(self, moves: Sequence[tuple[Place, Place]]) -> None:
        while moves:
            count = min(_run_length(side) for side in zip(*moves[:4], strict=True))
            count = count if len(moves) >= count else 1
            (target, source), moves = moves[0], moves[count:]
            self.write(target, self.read(source, count), count)


def write_tile(lanes: Lanes, op: Op, in_frame: bool) -> None:
    w, work = lanes.w, Work(*op.attrs["work"])
    rows = {
        Area.ARGUMENT: [lanes.place(arg) for arg in op.args],
        Area.RESULT: [lanes.new_place(result.type) for result in op.results],
    }
    records = lanes.record(work.record_size * lanes.width, in_frame)
    order = [*dict.fromkeys(step.row for step in work.steps)]
    with w.each_bit(lanes.mask) as lane:
        record = w(f"getelementptr [{work.record_size} x i8], ptr {records}, i64 {lane}")
        thread = _Thread(lanes, lane, record, rows)
        for first in range(0, len(order), _MOST_ROWS):
            chosen = order[first : first + _MOST_ROWS]
            thread.multiply([step for step in work.steps if step.row in chosen])
        thread.move(work.moves)
    for result, place in zip(op.results, rows[Area.RESULT], strict=True):
        lanes.define(result, Forms(place=place))
