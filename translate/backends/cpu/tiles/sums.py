"""Finding the sums of a register tile, and the rows of them that can share a vector."""

from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from .....ir import F32, I32, TRUE, Block, Op, Undefined, Value
from .....ir.cfg import Flow, components
from .....ir.ops import is_strong
from .....ir.peephole import base_and_offset
from .work import WORD

_FEWEST_STEPS = 16
_WIDTHS = (8, 4)


def bare(value: Value) -> Value:
    while op := value.made_by("bitcast"):
        value = op.args[0]
    return value


class SharedWord(NamedTuple):
    base: Value
    offset: int


def shared_word(value: Value, holds: Value = TRUE) -> SharedWord | None:
    """Where a value was read from, if by a plain load of shared memory whose guard `holds`."""
    op = value.made_by("load")
    if not op or op.attrs["space"] != "shared" or is_strong(op):
        return None
    if op.args[1] not in (TRUE, holds) or value.type is not I32:
        return None
    base, offset = base_and_offset(op.args[0])
    return SharedWord(base, offset + WORD * op.results.index(value))


def factors_of(op: Op) -> list[Value]:
    return [bare(arg) for arg in op.args[:2]]


@dataclass(eq=False)
class Sum:
    """The values that one accumulator has, and its multiply-adds in the order of the flow."""

    values: set[Value]
    steps: list[Op] = field(default_factory=list)


class Row(NamedTuple):
    """`commons` has, for each step, the factor that all its sums share."""

    sums: list[Sum]
    commons: list[Value]

    def factors(self, step: int) -> list[Value]:
        pairs = (factors_of(each.steps[step]) for each in self.sums)
        return [y if x is self.commons[step] else x for x, y in pairs]


def _is_step(op: Op) -> bool:
    if op.name != "ffma" or op.results[0].type is not F32 or op.attrs["round"] != "nearest":
        return False
    return any(shared_word(each) or not each.op for each in factors_of(op))


class Finder:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.incoming = {param: [*map(bare, given)] for param, given in flow.sources().items()}
        # The multiply-adds that may be part of a tile, and their blocks.
        self.steps: dict[Op, Block] = {}
        for block in (block for block in flow.blocks if block in flow.loop_of):
            self._add_steps(block)

    def _add_steps(self, block: Block) -> None:
        found: dict[Op, Block] = {}
        for op in filter(_is_step, block.ops):
            addend = bare(op.args[2])
            if addend.op is None or addend.op in found or addend.op in self.steps:
                found[op] = block
        if sum(any(map(shared_word, factors_of(op))) for op in found) >= _FEWEST_STEPS:
            self.steps |= found

    def _sums(self) -> list[Sum]:
        links: dict[Value, list[Value]] = {op.results[0]: [] for op in self.steps}
        work = [(op.results[0], bare(op.args[2])) for op in self.steps]
        while work:
            later, earlier = work.pop()
            if earlier in self.incoming and earlier not in links:
                links[earlier] = []
                work += ((earlier, each) for each in self.incoming[earlier])
            if earlier in links:
                links[earlier].append(later)
                links[later].append(earlier)
        sums = [Sum(set(each)) for each in components([*links], links.__getitem__)]
        owner = {value: each for each in sums for value in each.values}
        for op in self.steps:
            owner[op.results[0]].steps.append(op)
        return sums

    def _twins(self, owner: dict[Value, Sum], unfit: set[Sum]) -> dict[Value, Value]:
        """A block may have two parameters for one sum, if no edge brings a value for both."""
        twins: dict[Value, Value] = {}
        for block in self.flow.blocks:
            params: dict[Sum, list[Value]] = {}
            for param in (each for each in block.params if each in owner):
                params.setdefault(owner[param], []).append(param)
                twins[param] = params[owner[param]][0]
            for it, own in params.items():
                for given in zip(*(self.incoming[each] for each in own), strict=True):
                    if len({each for each in given if not isinstance(each, Undefined)}) > 1:
                        unfit.add(it)
        return twins

    def _fit_one_word(self, sums: list[Sum]) -> list[Sum]:
        """Those of which only the latest value is ever needed, and by nothing else among steps."""
        owner = {value: each for each in sums for value in each.values}
        busy = {(owner[op.results[0]], block) for op, block in self.steps.items()}
        latest: dict[Block, dict[Sum, Value | None]] = {}
        unfit: set[Sum] = set()
        twins = self._twins(owner, unfit)

        def visit(block: Block) -> bool:
            before = [latest[s] for s, _ in self.flow.incoming[block] if s in latest]
            now = {it: _agreed([each[it] for each in before]) for it in sums}
            now |= {owner[each]: twins[each] for each in block.params if each in owner}
            begun: set[Sum] = set()
            for op in (op for op in block.ops if op.name != "bitcast"):
                for index, value in enumerate(map(bare, op.operands())):
                    is_passed = index >= len(op.args) or (op in self.steps and index == 2)
                    it = owner.get(value)
                    if it and now[it] is not twins.get(value, value):
                        unfit.add(it)
                    if it and not is_passed and (it, block) in busy:
                        unfit.add(it)
                if op in self.steps:
                    it = owner[op.results[0]]
                    # A sum may start afresh from a constant, with its first step in a block.
                    if bare(op.args[2]) not in owner and it in begun:
                        unfit.add(it)
                    now[it] = op.results[0]
                    begun.add(it)
            has_changed, latest[block] = latest.get(block) != now, now
            return has_changed

        while [block for block in self.flow.blocks if visit(block)]:
            pass
        return [each for each in sums if each not in unfit]

    def _row(self, sums: list[Sum]) -> Row | None:
        if len({tuple(self.steps[op] for op in each.steps) for each in sums}) > 1:
            return None
        commons: list[Value] = []
        for ops in zip(*(each.steps for each in sums), strict=True):
            shared = [x for x in factors_of(ops[0]) if all(x in factors_of(op) for op in ops)]
            if not shared:
                return None
            commons.append(shared[0])
        return Row(sums, commons)

    def _lines(self, sums: list[Sum]) -> list[tuple[float, list[Sum]]]:
        """Sums that share a factor in their last step, with a cost of loading the others."""
        lines: dict[Value, list[tuple[Sum, SharedWord | None]]] = {}
        for each in sums:
            x, y = factors_of(each.steps[-1])
            for common, other in {x: y, y: x}.items():
                lines.setdefault(common, []).append((each, shared_word(other)))
        found = []
        for line in lines.values():
            bases = [word and word.base for _, word in line]
            line.sort(key=lambda it: (bases.index(it[1].base), it[1].offset) if it[1] else (-1, 0))
            words = {word for _, word in line if word}
            runs = len(line) - sum(
                word._replace(offset=word.offset + WORD) in words for word in words
            )
            cost = runs / len(line) + _WIDTHS[0] / min(len(line), _WIDTHS[0])
            found.append((cost, [each for each, _ in line]))
        return found

    def rows(self) -> list[Row]:
        sums = self._fit_one_word(self._sums()) if self.steps else []
        rows, left = list[Row](), set(sums)
        lines = [line for _, line in sorted(self._lines(sums), key=lambda each: each[0])]
        for width, line in product(_WIDTHS, lines):
            while len(free := [each for each in line if each in left]) >= width:
                if not (row := self._row(free[:width])):
                    break
                rows.append(row)
                left.difference_update(row.sums)
        return rows


def _agreed(values: list[Value | None]) -> Value | None:
    return values[0] if len(set(values)) == 1 else None
