"""Accesses in which each lane, or each row of a matrix, has 16 bytes."""

from collections.abc import Sequence

from ....ir import I32, Const, Op
from ...contract import FRAME_ALIGNMENT
from .lanes import Forms, Lanes
from .writer import Writer

QUAD, _PART, _SINGLES = "<4 x i32>", "<8 x i32>", "<8 x float>"
QUAD_SIZE = 16


def _interleaved(w: Writer, x: str, y: str, run: int, upper: int) -> str:
    """Runs of words from each in turn, within the halves, which one x86 instruction does."""
    starts = (
        half + 2 * upper + at + other
        for half in (0, 4)
        for at in range(0, 2, run)
        for other in (0, 8)
    )
    return w.shuffle(_PART, x, y, (start + at for start in starts for at in range(run)))


def _sealed(w: Writer, part: str) -> str:
    """LLVM would merge the shuffles on either side, into some that are far slower on x86."""
    if w.module.traits.strict:
        return part
    singles = w(f"bitcast {_PART} {part} to {_SINGLES}")
    singles = w.intrinsic("arithmetic.fence", _SINGLES, (_SINGLES, singles))
    return w(f"bitcast {_SINGLES} {singles} to {_PART}")


def _transposed(w: Writer, rows: Sequence[str]) -> list[str]:
    """Two matrices of four by four words, side by side."""
    rows = [_sealed(w, each) for each in rows]
    pairs = [[_interleaved(w, rows[at], rows[at + 1], 1, up) for at in (0, 2)] for up in (0, 1)]
    return [_sealed(w, _interleaved(w, x, y, 2, upper)) for x, y in pairs for upper in (0, 1)]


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
    w, size, count = lanes.w, I32.size * lanes.width, len(op.results)
    results, offsets = (
        w.variable(f"[{size * count} x i8]", FRAME_ALIGNMENT),
        lanes.place(op.args[0]),
    )
    w.runtime("load_matrices", results, "%shared", offsets, count, op.attrs["transposed"])
    for index, result in enumerate(op.results):
        lanes.define(result, Forms(place=w.offset(results, size * index)))


def write_copy(lanes: Lanes, op: Op) -> None:
    targets, guard, sources, reads, count = op.args
    counts = "null" if count is Const(I32, QUAD_SIZE) else lanes.place(count)
    places = lanes.place(targets), lanes.place(sources), counts
    lanes.w.runtime("copy_quads", "%shared", *places, lanes.where(guard), lanes.where(reads))
