"""Accesses in which each lane, or each row of a matrix, has 16 bytes."""

from collections.abc import Sequence

from ....ir import I16, I32, Op
from .lanes import Forms, Lanes
from .writer import Writer

QUAD, _PART = "<4 x i32>", "<8 x i32>"
_ROWS = 8


def _interleaved(w: Writer, x: str, y: str, run: int, upper: int) -> str:
    """Runs of words from each in turn, within the halves, which one x86 instruction does."""
    starts = (
        half + 2 * upper + at + other
        for half in (0, 4)
        for at in range(0, 2, run)
        for other in (0, 8)
    )
    return w.shuffle(_PART, x, y, (start + at for start in starts for at in range(run)))


def _transposed(w: Writer, rows: Sequence[str]) -> list[str]:
    """Two matrices of four by four words, side by side."""
    pairs = [[_interleaved(w, *rows[at : at + 2], 1, upper) for at in (0, 2)] for upper in (0, 1)]
    return [_interleaved(w, *pair, 2, upper) for pair in pairs for upper in (0, 1)]


def to_columns(lanes: Lanes, quads: Sequence[str]) -> list[str]:
    """From each lane's four words, a vector of each word."""
    w, parts = lanes.w, list[list[str]]()
    for first in range(0, len(quads), 8):
        rows = [
            w.shuffle(QUAD, quads[at], quads[at + 4], range(8)) for at in range(first, first + 4)
        ]
        parts.append(_transposed(w, rows))
    return [lanes.concatenate(I32, [*column], 8) for column in zip(*parts, strict=True)]


def to_quads(lanes: Lanes, columns: Sequence[str]) -> list[str]:
    w, quads = lanes.w, list[str]()
    for first in range(0, lanes.width, 8):
        picks = range(first, first + 8)
        parts = [w.shuffle(lanes.vector_type(I32), each, "poison", picks) for each in columns]
        rows = _transposed(w, parts)
        quads += (
            w.shuffle(_PART, row, "poison", range(at, at + 4)) for at in (0, 4) for row in rows
        )
    return quads


def write_load_matrices(lanes: Lanes, op: Op) -> None:
    """A matrix's rows, one after another, are its words in the order of the lanes."""
    w, address = lanes.w, op.args[0]
    place = None if lanes.shape(address) else lanes.place(address)

    def row(lane: int) -> str:
        offset = w.load("i32", w.offset(place, 4 * lane)) if place else lanes.scalar(address, lane)
        return w.load(QUAD, w.offset("%shared", w(f"sext i32 {offset} to i64")), 1)

    for index, result in enumerate(op.results):
        words = lanes.concatenate(I32, [row(_ROWS * index + at) for at in range(_ROWS)], 4)
        if op.attrs["transposed"]:
            kind, wide = lanes.vector_type(I16, _ROWS * _ROWS), lanes.vector_type(I32)
            halves = w(f"bitcast {wide} {words} to {kind}")
            # Three perfect shuffles transpose eight by eight.
            for _ in range(3):
                halves = w.shuffle(
                    kind, halves, "poison", (i + j for i in range(32) for j in (0, 32))
                )
            words = w(f"bitcast {kind} {halves} to {wide}")
        lanes.define(result, Forms(vector=words))
