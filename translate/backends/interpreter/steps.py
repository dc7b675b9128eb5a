"""Instructions on rows that have no place yet, and how they get one.

An operand is a tagged word of the contract, or a negative number for a temporary row.
"""

import sys
from array import array
from collections.abc import Container, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from ....ir.outline import CELL, FILE_SIZE, HOLE, NUMBER, TAG_BITS
from ...contract import HOLE_BITS, Number, Opcode

_TAG_MASK, _HOLE_MASK = (1 << TAG_BITS) - 1, (1 << HOLE_BITS) - 1
_NUMBERS = len(Number)
# Those before it have no effect but their results.
_FIRST_EFFECT = Opcode.FENCE


class Step(NamedTuple):
    """An instruction. Without an operation, `extra` has finished words, which may use any cell."""

    operation: Opcode | None
    number: Number
    results: list[int]
    sources: list[int]
    extra: Sequence[int] | bytes = ()


def cell_word(cell: int, hole: int) -> int:
    return cell << TAG_BITS | CELL if hole < 0 else (cell << HOLE_BITS | hole) << TAG_BITS | HOLE


def number_word(number: int) -> int:
    return (number & 0xFFFFFFFF) << TAG_BITS | NUMBER


def _place(word: int) -> tuple[int, int] | None:
    """The hole and the cell, if it is a cell."""
    tag, rest = word & _TAG_MASK, word >> TAG_BITS
    if word < 0 or tag not in (CELL, HOLE):
        return None
    return (-1, rest) if tag == CELL else (rest & _HOLE_MASK, rest >> HOLE_BITS)


def may_alias(one: int, other: int) -> bool:
    """A hole for a constant looks like one into the first file, and may be a cell of the last.

    But no template writes those cells.
    """
    first, second = _place(one), _place(other)
    if first is None or second is None or first[1] // FILE_SIZE != second[1] // FILE_SIZE:
        return False
    return first[0] != second[0] or first[1] == second[1]


def _without_dead(steps: list[Step]) -> tuple[list[Step], dict[int, int]]:
    """And how often each temporary row is read."""
    uses: dict[int, int] = {}
    for step in steps:
        for source in step.sources:
            uses[source] = uses.get(source, 0) + 1
    kept: list[Step] = []
    for step in reversed(steps):
        is_pure = step.operation is not None and step.operation < _FIRST_EFFECT
        if is_pure and all(each < 0 and not uses.get(each) for each in step.results):
            for source in step.sources:
                uses[source] -= 1
        else:
            kept.append(step)
    return kept[::-1], uses


def _write_in_place(steps: list[Step], move: Step) -> bool:
    """Let the step that makes what is moved to a cell write it there."""
    (cell,), (row,) = move.results, move.sources
    for step in steps[:-17:-1]:
        if row in step.results:
            if any(may_alias(cell, each) for each in step.results):
                return False
            step.results[step.results.index(row)] = cell
            return True
        if step.operation is None or any(
            may_alias(cell, w) for w in (*step.results, *step.sources)
        ):
            return False
    return False


def _coalesced(steps: list[Step], uses: dict[int, int]) -> list[Step]:
    kept: list[Step] = []
    for step in steps:
        sets_cell = step.operation is Opcode.MOVE and step.results[0] >= 0
        is_only_use = sets_cell and step.sources[0] < 0 and uses[step.sources[0]] == 1
        if not (is_only_use and _write_in_place(kept, step)):
            kept.append(step)
    return kept


def _lifetimes(steps: list[Step], loops: list[tuple[Step, Step]]) -> dict[int, list[int]]:
    """The first and the last step of each row. What a loop is given lives to the loop's end."""
    spans: dict[int, list[int]] = {}
    for index, step in enumerate(steps):
        for row in (*step.sources, *step.results):
            if row < 0:
                spans.setdefault(row, [index, index])[1] = index
    if loops:
        indices = {id(step): index for index, step in enumerate(steps)}
        for start, end in ((indices[id(first)], indices[id(last)]) for first, last in loops):
            for step in steps[start:end]:
                for row in (*step.sources, *step.results):
                    if row < 0 and spans[row][0] < start:
                        spans[row][1] = max(spans[row][1], end)
    return spans


def _allocate(
    spans: dict[int, list[int]], first: int, lasting: Container[int], callees: int
) -> tuple[dict[int, int], int]:
    """Each row's word, by linear scan, and the number of cells.

    `lasting` rows share no cell. Nor do the kernel and its callees, which start at step `callees`.
    """
    words, cells = dict[int, int](), first
    free: list[int] = []
    busy: list[tuple[int, int]] = []
    for row, (start, end) in spans.items():
        if start >= callees:
            free, busy, callees = [], [], sys.maxsize
        while busy and busy[0][0] < start:
            free.append(heappop(busy)[1])
        if free and row not in lasting:
            cell = free.pop()
        else:
            cell, cells = cells, cells + 1
        if row not in lasting:
            heappush(busy, (end, cell))
        words[row] = cell << TAG_BITS | CELL
    return words, cells


def finish(
    steps: list[Step],
    loops: list[tuple[Step, Step]],
    first: int,
    lasting: Container[int] = (),
    first_of_callees: Step | None = None,
) -> tuple[bytes, int]:
    """The words, with temporary rows in the cells from `first` on; and where those cells end."""
    steps = _coalesced(*_without_dead(steps))
    callees = next((at for at, it in enumerate(steps) if it is first_of_callees), len(steps))
    places, cells = _allocate(_lifetimes(steps, loops), first, lasting, callees)
    words = array("Q")
    for operation, number, results, sources, extra in steps:
        if operation is not None:
            words.append((operation * _NUMBERS + number) << TAG_BITS | NUMBER)
            if operation >= Opcode.LOAD:
                words.extend(number_word(len(each)) for each in (results, sources, extra))
            words.extend([places[each] if each < 0 else each for each in (*results, *sources)])
        if isinstance(extra, bytes):
            words.frombytes(extra)
        else:
            words.extend(extra)
    return words.tobytes(), cells
