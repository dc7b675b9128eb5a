"""The accesses by which another thread's write can decide when a loop ends.

They are found in the backward slice of the loop's exits, which follows values, the branches that
choose among values, and stores that a load in the slice may read.
"""

from collections.abc import Iterable
from itertools import permutations

from ...ir import Block, Const, Op, Value
from ...ir.cfg import Flow, Loop, reverse_postorder
from ...ir.ops import WRITES, is_strong
from ...ir.peephole import inverted

_BARRIERS = ("barrier", "barrier_count")
_UPDATES = ("atomic", "compare_swap", "wide_swap", "host_call", "multicast_load")
_UPDATES += ("get",)  # of what a far call has left in a register


def _bits(value: Value) -> Value:
    op = value.made_by("bitcast")
    return op.args[0] if op else value


def _may_overlap(first: Op, second: Op) -> bool:
    spaces = {op.attrs.get("space", "generic") for op in (first, second)}
    return spaces.isdisjoint(("param", "const")) and (len(spaces) == 1 or "generic" in spaces)


def _stops_whole_block(op: Op) -> bool:
    return op.name in _BARRIERS and isinstance(op.args[1], Const) and not op.args[1].bits


class _Slice:
    def __init__(self, flow: Flow, loop: Loop, in_every_turn: list[Block]) -> None:
        self._flow, self._loop = flow, loop
        self._home: dict[Value | Op, Block] = {}
        for block in loop.blocks:
            self._home |= dict.fromkeys([*block.params, *block.ops], block)
        self._writes = [op for block in loop.blocks for op in block.ops if op.name in WRITES]
        self._in_every_turn = set(in_every_turn)
        self._work: list[Value] = []
        self.ops: set[Op] = set()
        self.values: set[Value] = set()

    def incoming(self, param: Value) -> list[Value]:
        block = self._home[param]
        index = block.params.index(param)
        return [edge.args[index] for _, edge in self._flow.incoming[block]]

    def _sources(self, block: Block) -> list[Block]:
        return [source for source, _ in self._flow.incoming[block] if source in self._loop.blocks]

    def _add_branches(self, blocks: Iterable[Block], first: Block) -> None:
        """Those on the ways from `first` to these blocks."""
        for block in reverse_postorder(blocks, lambda b: [] if b is first else self._sources(b)):
            self._add(block.ops[-1])

    def _add_control(self, block: Block) -> None:
        """The branches that decide whether a turn reaches the block."""
        first = block
        while first not in self._in_every_turn:
            first = self._flow.idom[first]
        if first is not block:
            self._add_branches(self._sources(block), first)

    def _retries_swap(self, end: Op) -> bool:
        """Whether it leaves the loop if a compare-and-swap finds what was last seen there.

        That fails only if some other thread has made progress.
        """
        if end.name != "branch":
            return False
        opposite = inverted(end.args[0])
        test = (opposite or end.args[0]).made_by("icmp")
        if not test or test.attrs["test"] not in ("eq", "ne"):
            return False
        when_equal = end.edges[(test.attrs["test"] == "ne") != bool(opposite)].target
        for seen, expected in permutations(map(_bits, test.args)):
            swap = seen.made_by("compare_swap")
            if not swap or _bits(swap.args[2]) is not expected or when_equal in self._loop.blocks:
                continue
            load = expected.made_by("load")
            if load in self._home:
                return load is not None and load.args[0] is swap.args[0]
            return expected in self._home and seen in map(_bits, self.incoming(expected))
        return False

    def _add(self, op: Op) -> None:
        if op in self.ops or self._retries_swap(op):
            return
        self.ops.add(op)
        self._work += op.args
        if op.name in ("load", "call"):
            writes = [each for each in self._writes if _may_overlap(op, each)]
            self._writes = [each for each in self._writes if not _may_overlap(op, each)]
            for write in writes:
                self._add(write)
                self._add_control(self._home[write])

    def grow_from(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            self._add(block.ops[-1])
            self._add_control(block)
        while self._work:
            if (value := self._work.pop()) in self.values:
                continue
            self.values.add(value)
            if value.op and value.op in self._home:
                self._add(value.op)
            elif value in self._home:
                self._work += self.incoming(value)
                block = self._home[value]
                if len(sources := self._sources(block)) > 1:
                    is_header = block is self._loop.header
                    self._add_branches(sources, block if is_header else self._flow.idom[block])

    def varies(self, value: Value) -> bool:
        """Whether the value comes from an earlier turn."""
        made = reverse_postorder([value], lambda v: v.op.args if v.op in self._home else ())
        return any(each in self._home for each in made)


class Polls:
    """`marked` is true of machine code, where a volatile load of shared memory looks plain."""

    def __init__(self, flow: Flow, marked: bool) -> None:
        self._flow, self._marked = flow, marked
        self._found: dict[Loop, list[Op]] = {}

    def in_every_turn(self, loop: Loop) -> list[Block]:
        flow = self._flow
        latches = [source for source, _ in flow.incoming[loop.header] if source in loop.blocks]
        return [block for block in loop.blocks if all(flow.dominates(block, at) for at in latches)]

    def of(self, loop: Loop) -> list[Op]:
        if loop not in self._found:
            self._found[loop] = self._find(loop)
        return self._found[loop]

    def _meets_shared_writes(self, loop: Loop) -> bool:
        """Whether shared memory is written between the barriers that enclose the loop."""

        def has_barrier(block: Block) -> bool:
            return any(map(_stops_whole_block, block.ops))

        def earlier(block: Block) -> list[Block]:
            stops = has_barrier(block) and block not in loop.blocks
            return [] if stops else [source for source, _ in self._flow.incoming[block]]

        def is_write(op: Op) -> bool:
            return op.name in WRITES and op.attrs.get("space", "generic") in ("shared", "generic")

        before = reverse_postorder([loop.header], earlier)
        starts = [each for each in before if has_barrier(each) or each is self._flow.blocks[0]]
        ops: list[Op] = []
        for block in starts:
            barriers = [at for at, op in enumerate(block.ops) if _stops_whole_block(op)]
            ops += block.ops[max(barriers, default=0) :]
        following = (target for block in starts for target in block.successors)
        for block in reverse_postorder(following, lambda b: () if has_barrier(b) else b.successors):
            barriers = [at for at, op in enumerate(block.ops) if _stops_whole_block(op)]
            ops += block.ops[: min(barriers, default=len(block.ops))]
        return any(map(is_write, ops))

    def _find(self, loop: Loop) -> list[Op]:
        always = self.in_every_turn(loop)
        exits = [block for block in loop.blocks if not loop.blocks.issuperset(block.successors)]
        deciding = _Slice(self._flow, loop, always)
        deciding.grow_from(exits or loop.blocks)
        names = {op.name for block in loop.blocks for op in block.ops}
        # At a barrier the block's other warps have their turn anyway.
        lets_warps_run = any(op.name in _BARRIERS for block in always for op in block.ops)
        # With nothing carried from turn to turn, only another thread can end it.
        is_idle = deciding.values.isdisjoint(loop.header.params) and not any(
            op.name in WRITES for op in deciding.ops
        )

        def is_poll(op: Op) -> bool:
            space = op.attrs.get("space")
            if space in ("local", "param", "const") or (space == "shared" and lets_warps_run):
                return False
            if op.name not in ("load", "call"):
                return op.name in _UPDATES and not deciding.values.isdisjoint(op.results)
            if is_strong(op) or names & {"fence", "far_call"} or is_idle:
                return True
            if op.name == "call":
                return False
            if self._marked and space != "global":
                return not deciding.varies(op.args[0]) or self._meets_shared_writes(loop)
            return not names.isdisjoint(_BARRIERS) and not deciding.varies(op.args[0])

        return [op for op in deciding.ops if is_poll(op)]
