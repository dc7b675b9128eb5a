"""Where the threads of a block, or the lanes of a warp, are sure to be together."""

from typing import NamedTuple

from ....ir import KIND, Block, Function, Kind, Op, Value
from ....ir.cfg import Flow, Loop, reverse_postorder
from ...analysis.shapes import Shape
from ...analysis.uniformity import WARP_SIZE, Geometry, Uniformity, wait_of
from ...contract import Dim3
from ...passes.structure import close_loops, split_at_waits
from .helpers import Helpers
from .named_barriers import is_named

BARRIERS = ("barrier", "barrier_count", "arrive")
SYNCS = ("warp_sync", "exchange")
YIELD = "yield"
_WAITS = (*SYNCS, *BARRIERS, YIELD)


class InWarp(Uniformity):
    """For threads that may read memory at different times. With no `shape`, for any block."""

    def __init__(self, kernel: Function, helpers: Helpers, shape: Dim3 | None = None) -> None:
        self._varying = () if shape else ("thread_id", "lane_id")
        geometry = Geometry(shape or (WARP_SIZE, 1, 1), WARP_SIZE)
        super().__init__(kernel, geometry, helpers.functions)

    def _varies(self, op: Op) -> bool:
        changes = op.name == "load" and op.attrs["space"] not in ("const", "param")
        return changes or op.name in self._varying

    def _result_shape(self, op: Op, result: Value) -> Shape | None:
        return None if self._varies(op) else super()._result_shape(op, result)

    def elsewhere(self, block: Block) -> list[Block]:
        """Where other threads may be waiting for their turn while it runs."""
        steps = self.divergence.members(self.divergence.others.get(block, 0))
        return [each.header if isinstance(each, Loop) else each for each in steps]


class _InBlock(InWarp):
    """The same for all the threads of a block, as if they were one warp."""

    def _varies(self, op: Op) -> bool:
        return super()._varies(op) or KIND[op.name] is Kind.WARP or op.name == "exchange"


class Convergence(NamedTuple):
    """`apart` has the collective operations that some of a block's threads may not reach.

    At the waits that begin the `parking` blocks, threads stop while others run on.
    """

    apart: list[Op]
    parking: set[Block]


def is_collective(op: Op) -> bool:
    return KIND[op.name] in (Kind.WARP, Kind.WAIT)


def _starting_with(flow: Flow, names: tuple[str, ...]) -> list[Block]:
    return [block for block in flow.blocks if (wait := wait_of(block)) and wait.name in names]


def _contested(facts: InWarp) -> set[Block]:
    """The syncs at which lanes may have to wait for others, which are on their way to any wait."""
    flow = facts.flow
    waits = _starting_with(flow, _WAITS)
    heard = set(reverse_postorder(waits, lambda block: (s for s, _ in flow.incoming[block])))
    roots: list[Block] = []
    for block in waits:
        if others := [each for each in facts.elsewhere(block) if each in heard]:
            roots += [block, *others]
    reached = set(reverse_postorder(roots, lambda block: block.successors))
    return reached.intersection(_starting_with(flow, SYNCS))


def analyse(kernel: Function, done: Block, helpers: Helpers, shape: Dim3 | None) -> Convergence:
    """`done` is the only block that exits. Afterwards each wait begins a block."""
    if not any(map(is_collective, kernel.ops())):
        return Convergence([], set())
    split_at_waits(kernel)
    close_loops(kernel)
    # The analysis forgets the threads that go straight to an exit, which OpenCL does not.
    done.ops.insert(0, Op("reconverge", [], {"shares": 0}))
    facts = _InBlock(kernel, helpers)
    del done.ops[0]
    divided = (block for block in facts.flow.blocks if facts.elsewhere(block))
    apart = [op for block in divided for op in block.ops if is_collective(op)]
    apart += (op for op in kernel.ops() if is_named(op) or op.name == YIELD)
    waits = any(op.name in _WAITS for op in apart)
    parking = _contested(InWarp(kernel, helpers, shape)) if waits else set[Block]()
    parking.update(_starting_with(facts.flow, (YIELD,)))
    # Until threads have first been parked, a barrier that all of them reach stays one.
    barriers, parted = _starting_with(facts.flow, BARRIERS), set(apart)
    roots = [*parking, *(block for block in barriers if block.ops[0] in parted)]
    parking.update({*reverse_postorder(roots, lambda block: block.successors)} & {*barriers})
    return Convergence(apart, parking)
