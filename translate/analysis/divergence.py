"""Where a warp's lanes can be while one block runs.

A warp always runs the earliest step of `Flow.order` that has lanes waiting. This works out which
other steps may have lanes waiting at that moment. A set of steps is an integer, with a bit for
each position in the order.
"""

import heapq
from collections.abc import Collection, Iterator

from ...ir import Block, Edge
from ...ir.cfg import Flow, Loop, Step


def ends_at_once(block: Block) -> bool:
    """Whether lanes that go to this block are finished, and need not wait for a turn."""
    return block.ops[0].name in ("exit", "trap")


class Divergence:
    def __init__(self, flow: Flow, splitting: Collection[Block]) -> None:
        """`splitting` has the blocks whose lanes may take different edges."""
        self.flow = flow
        self.splitting = splitting
        # For each step that can be reached, the others that may then have lanes waiting.
        self.others: dict[Step, int] = {}
        self._work: list[int] = []
        self._reach(flow.blocks[0], 0)
        while self._work:
            self._visit(flow.order[heapq.heappop(self._work)])

    def bit(self, step: Step) -> int:
        return 1 << self.flow.position[step]

    def edge_bit(self, source: Block, edge: Edge) -> int:
        return 0 if ends_at_once(edge.target) else self.bit(self.flow.step_for(source, edge.target))

    def earliest(self, steps: int) -> Step:
        return self.flow.order[(steps & -steps).bit_length() - 1]

    def members(self, steps: int) -> Iterator[Step]:
        while steps:
            yield self.earliest(steps)
            steps &= steps - 1

    def _reach(self, step: Step, others: int) -> None:
        known = self.others.get(step)
        if known is None or others & ~known:
            self.others[step] = others | (known or 0)
            heapq.heappush(self._work, self.flow.position[step])

    def _dispatch(self, steps: int) -> None:
        if steps:
            self._reach(self.earliest(steps), steps & steps - 1)

    def _visit(self, step: Step) -> None:
        others = self.others[step]
        self._dispatch(others)
        if isinstance(step, Loop):
            self._reach(step.header, others)
        elif step in self.splitting:
            self._dispatch(others | sum({self.edge_bit(step, edge) for edge in step.edges}))
        else:
            for edge in step.edges:
                self._dispatch(others | self.edge_bit(step, edge))

    def merging_edges(self, block: Block) -> Iterator[Edge]:
        """The edges whose target may already have other lanes waiting."""
        waiting = self.others.get(block, 0)
        for edge in block.edges:
            bit = self.edge_bit(block, edge)
            if waiting & bit:
                yield edge
            if block in self.splitting:
                waiting |= bit
