"""Unrolling the short loops in which threads work together, such as the steps of a reduction.

Each turn then has its own constant distance, so its masks and its shuffles are known.
"""

from ...ir import KIND, Block, Const, Edge, Function, Kind, Value
from ...ir.builder import fold
from ...ir.cfg import Flow, Loop
from ...ir.nodes import copy_blocks
from .simplify import simplify
from .structure import close_loops

_MOST_TURNS, _MOST_OPS = 10, 600


def _turns(blocks: list[Block], entry: Edge, latch: Block) -> int | None:
    """How often the loop runs, if its only exit is from the latch and depends on constants."""
    end, given = latch.ops[-1], entry.args
    for turn in range(1, _MOST_TURNS + 1):
        values: dict[Value, Value] = dict(zip(blocks[0].params, given, strict=True))
        for op in (op for block in blocks for op in block.ops if KIND[op.name] is Kind.PURE):
            args = [values.get(arg, arg) for arg in op.args]
            if result := fold(op.name, op.results[0].type, args, op.attrs):
                values[op.results[0]] = result
        if not isinstance(condition := values.get(end.args[0]), Const):
            return None
        edge = end.edges[not condition.bits]
        if edge.target is not blocks[0]:
            return turn
        given = [values.get(arg, arg) for arg in edge.args]
    return None


def _plan(flow: Flow, loop: Loop) -> tuple[list[Block], Edge, int] | None:
    blocks = sorted(loop.blocks, key=flow.rank.__getitem__)
    ops = [op for block in blocks for op in block.ops]
    names = {op.name for op in ops}
    if names.isdisjoint(("barrier", "shuffle", "exchange")) or "yield" in names:
        return None
    if len(flow.incoming[loop.header]) != 2 or any(flow.loop_of[b] is not loop for b in blocks):
        return None
    (_, entry), (latch, _) = flow.incoming[loop.header]
    leaving = [block for block in blocks if not loop.blocks.issuperset(block.successors)]
    if leaving != [latch] or latch.ops[-1].name != "branch":
        return None
    turns = _turns(blocks, entry, latch)
    return (blocks, entry, turns) if turns and turns * len(ops) <= _MOST_OPS else None


def _plans(function: Function) -> list[tuple[list[Block], Edge, int]]:
    flow = Flow(function)
    loops = (loop for b in flow.blocks if (loop := flow.loop_of.get(b)) and loop.header is b)
    return [plan for loop in loops if (plan := _plan(flow, loop))]


def unroll_short_loops(function: Function) -> None:
    """Each turn is put before the loop, which `simplify` then finds to be out of reach."""
    if not _plans(function):
        return
    close_loops(function)
    # One loop may be entered from another's latch, which must lead to the copies when it is copied.
    for blocks, entry, turns in reversed(_plans(function)):
        for _ in range(turns):
            twins = copy_blocks(blocks)
            function.blocks += twins.values()
            entry.target = header = twins[blocks[0]]
            entry = next(e for twin in twins.values() for e in twin.edges if e.target is header)
            entry.target = blocks[0]
    simplify(function)
