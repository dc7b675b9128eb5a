"""Replacing the steps of a tile's sums, and the loads of their factors, by `tile` operations.

A sum lives in the thread's record. Between two operations that could change shared memory, all the
steps whose factors are at hand become one `tile`, which reads those factors itself.
"""

from dataclasses import dataclass, field

from .....ir import (
    I32,
    KIND,
    TRUE,
    Block,
    Builder,
    Const,
    Edge,
    Function,
    Kind,
    Op,
    Undefined,
    Value,
)
from .....ir.cfg import Flow
from .....ir.ops import DELAYED
from ....passes.simplify import remove_dead_code
from .sums import Finder, Row, SharedWord, bare, shared_word
from .work import WORD, Area, Place, Step, Work

# A guess at a loop's turns, and how many steps a value's way in or out of the record costs.
_TURNS, _MOVE_COST = 16, 8
_RECORD_UNIT = 32
_HARMLESS = ("guard_access", "check_access", "note_access")


def _may_change_shared(op: Op) -> bool:
    if op.name in _HARMLESS or op.attrs.get("space") == "local":
        return False
    return KIND[op.name] in (Kind.EFFECT, Kind.WAIT)


def _is_delayed(op: Op) -> bool:
    return op.name == "copy_async" or DELAYED in op.attrs


def _still_there(flow: Flow, block: Block, edge: Edge, index: int) -> SharedWord | None:
    """Where one of the edge's values can be read again."""
    end, value = block.ops[-1], bare(edge.args[index])
    holds = end.args[0] if end.name == "branch" and edge is end.edges[0] else TRUE
    while word := shared_word(value, holds):
        for op in reversed(block.ops):
            if op is value.op:
                return word
            if _may_change_shared(op):
                return None
        if len(flow.incoming[block]) != 1:
            return None
        block = flow.incoming[block][0][0]
    return None


def _load_again(flow: Flow, block: Block, factors: set[Value]) -> dict[Value, Value]:
    """A loop loads its first factors in the turn before. Their addresses can be passed instead."""
    incoming, b = flow.incoming[block], Builder(Block())
    b.address = block.ops[0].address
    bases, loads = dict[tuple[SharedWord, ...], Value](), dict[Value, Value]()
    for index, param in enumerate([*block.params]):
        found = (_still_there(flow, source, edge, index) for source, edge in incoming)
        words = [word for word in found if word] if param in factors else []
        if not words or len(words) < len(incoming):
            continue
        key = tuple(SharedWord(base, offset - words[0].offset) for base, offset in words)
        if key not in bases:
            block.params.append(bases.setdefault(key, Value(I32)))
            for (source, edge), word in zip(incoming, key, strict=True):
                end = source.ops.pop()
                (before := Builder(source)).address = end.address
                edge.args.append(before("add", *word))
                source.ops.append(end)
        (loads[param],) = b.load("shared", b("add", bases[key], words[0].offset), [I32])
    block.ops[:0] = b.block.ops
    return loads


@dataclass
class _Region:
    """One `tile` in the making."""

    args: dict[Value, int] = field(default_factory=dict)
    steps: list[tuple[int, Step]] = field(default_factory=list)
    moves: list[tuple[Place, Place]] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)

    def argument(self, value: Value) -> Place:
        if isinstance(value, Const | Undefined):
            return Place(Area.CONSTANT, getattr(value, "bits", 0))
        return Place(Area.ARGUMENT, self.args.setdefault(value, len(self.args)))

    def shared(self, word: SharedWord) -> Place:
        return Place(Area.SHARED, self.args.setdefault(word.base, len(self.args)), word.offset)

    def result(self, source: Place, value: Value) -> Value:
        self.moves.append((Place(Area.RESULT, len(self.results)), source))
        self.results.append(Value(value.type))
        return self.results[-1]


class _Planner:
    def __init__(self, function: Function, finder: Finder, rows: list[Row]) -> None:
        self.function, self.flow, self.rows = function, finder.flow, rows
        sums = [each for row in rows for each in row.sums]
        self.steps = {op: finder.steps[op] for each in sums for op in each.steps}
        self.cells = {
            value: Place(Area.RECORD, offset=WORD * index)
            for index, each in enumerate(sums)
            for value in each.values
        }
        self.size = WORD * len(sums)
        self.reloaded: dict[Value, Value] = {}
        self.fetched: dict[Value, list[tuple[Block, Value]]] = {}
        self.made: list[tuple[Op, _Region]] = []

    def _tile(self, region: _Region, address: int) -> list[Op]:
        if not region.steps and not region.moves:
            return []
        op = Op("tile", [*region.args], {}, address, region.results)
        for result in op.results:
            result.op = op
        self.made.append((op, region))
        return [op]

    def _factor(
        self, value: Value, regions: list[_Region], at: int, times: dict[Op, int],
        saved: dict[Value, Place],
    ) -> Place:  # fmt: skip
        word = shared_word(value)
        if not word or value.op not in times:
            return regions[at].argument(value)
        if times[value.op] == at:
            return regions[at].shared(word)
        for each in value.op.results if value not in saved else ():
            saved[each] = Place(Area.RECORD, offset=self.size)
            self.size += WORD
            earlier = regions[times[value.op]]
            earlier.moves.append((saved[each], earlier.shared(shared_word(each) or word)))
        return saved[value]

    def _regions(self, block: Block, times: dict[Op, int]) -> list[_Region]:
        """Each step is in the first region that has its factors."""
        regions, saved = [_Region() for _ in range(times[block.ops[-1]] + 1)], dict[Value, Place]()
        for row in self.rows:
            at, cell = 0, self.cells[row.sums[0].steps[0].results[0]]
            own = [i for i, op in enumerate(row.sums[0].steps) if self.steps[op] is block]
            for turn, index in enumerate(own):
                values = [
                    self.reloaded.get(v, v) for v in (row.commons[index], *row.factors(index))
                ]
                at = max(at, *(times[each.op] for each in values if each.op in times), 0)
                common, *factors = (self._factor(v, regions, at, times, saved) for v in values)
                regions[at].steps.append((turn, Step(cell, common, tuple(factors))))
        return regions

    def _place_steps(self, block: Block) -> None:
        times, time, start = dict[Op, int](), 0, _Region()
        for op in block.ops:
            time += _may_change_shared(op) and not _is_delayed(op)
            times[op] = time
            if op in self.steps and (addend := bare(op.args[2])) not in self.cells:
                start.moves.append((self.cells[op.results[0]], start.argument(addend)))
        regions = self._regions(block, times)
        ops, block.ops = block.ops, self._tile(start, block.ops[0].address)
        delayed, time = list[Op](), 0
        for op in ops:
            for region in regions[time : times[op] + (op is ops[-1])]:
                block.ops += [*self._tile(region, op.address), *delayed]
                delayed = []
            time = times[op]
            (delayed if _is_delayed(op) else block.ops).append(op)

    def _fetch(self, block: Block, region: _Region, b: Builder, value: Value) -> Value:
        if (own := bare(value)) not in self.cells:
            return value
        earlier = self.fetched.setdefault(own, [])
        found = next((v for home, v in earlier if self.flow.dominates(home, block)), None)
        if found is None:
            found = region.result(self.cells[own], own)
            earlier.append((block, found))
        return b.cast(found, value.type)

    def _fetch_for_users(self, block: Block) -> None:
        region, b = _Region(), Builder(Block())
        b.address = block.ops[0].address
        for op in block.ops:
            if op.name != "bitcast" and op not in self.steps:
                op.args = [self._fetch(block, region, b, arg) for arg in op.args]
        block.ops[:0] = [*self._tile(region, b.address), *b.block.ops]

    def _cross(self, edge: Edge, address: int) -> None:
        """Values that leave the record on an edge must do so before others enter it."""
        leaving, entering, b = _Region(), _Region(), Builder(Block())
        b.address = address
        for index, (param, arg) in enumerate(zip(edge.target.params, edge.args, strict=True)):
            source, target = self.cells.get(own := bare(arg)), self.cells.get(param)
            if source and not target:
                edge.args[index] = b.cast(leaving.result(source, own), arg.type)
            elif target and not source and not isinstance(own, Undefined):
                entering.moves.append((target, entering.argument(own)))
        entering.moves.sort(key=lambda move: move[0].offset)
        if tiles := [*self._tile(leaving, address), *self._tile(entering, address)]:
            between = self.function.add_block()
            jump = Op("jump", [], {}, address, edges=[Edge(edge.target, edge.args)])
            between.ops = [*tiles, *b.block.ops, jump]
            edge.target, edge.args = between, []

    def apply(self) -> None:
        factors = {bare(arg) for op in self.steps for arg in op.args[:2]}
        busy = dict.fromkeys(self.steps.values())
        for block in busy:
            self.reloaded |= _load_again(self.flow, block, factors)
        for block in self.flow.blocks:
            self._fetch_for_users(block)
            if block in busy:
                self._place_steps(block)
            for edge in block.edges:
                self._cross(edge, block.ops[-1].address)
        size = self.size + -self.size % _RECORD_UNIT
        for op, region in self.made:
            steps = tuple(step for _, step in sorted(region.steps, key=lambda each: each[0]))
            op.attrs["work"] = Work(size, steps, tuple(region.moves))
        remove_dead_code(self.function)


def _gain(function: Function) -> int:
    flow, gain = Flow(function), 0
    for block in flow.blocks:
        for op in (op for op in block.ops if op.name == "tile"):
            steps = sum(len(step.factors) for step in op.attrs["work"].steps)
            weight = _TURNS ** flow.loop_depth(block)
            gain += weight * (steps - _MOVE_COST * len([*op.args, *op.results]))
    return gain


def _hoist_steps(flow: Flow, busy: set[Block]) -> None:
    """A branch round a barrier may have parted the last steps from the loads of their factors."""
    home = {value: block for block in flow.blocks for value in block.params}
    home |= {value: block for block in flow.blocks for op in block.ops for value in op.results}
    for block in (each for each in flow.blocks if each in flow.loop_of):
        above = flow.idom[block]
        if above not in busy or flow.loop_of[above] is not flow.loop_of[block]:
            continue
        if flow.loop_of[block].header not in block.successors:
            continue
        ops, block.ops = block.ops, []
        for op in ops:
            if op.name in ("ffma", "bitcast") and all(home.get(a) is not block for a in op.args):
                above.ops.insert(-1, op)
                home[op.results[0]] = above
            else:
                block.ops.append(op)


def make_tiles(kernel: Function, resident_sums: int) -> None:
    """A kernel with no more than `resident_sums` sums stays warp-wide."""
    if not Finder(Flow(kernel)).steps:
        return
    flow = Flow(trial := kernel.copy())
    _hoist_steps(flow, set(Finder(flow).steps.values()))
    finder = Finder(flow)
    rows = finder.rows()
    if sum(len(row.sums) for row in rows) <= resident_sums:
        return
    _Planner(trial, finder, rows).apply()
    if _gain(trial) > 0:
        kernel.blocks = trial.blocks
