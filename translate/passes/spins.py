"""Yields, exactly where a thread may be waiting for another.

A GPU switches between warps by itself, so the compiler marks only the loops in which lanes of
one warp may wait for each other. Here warps take turns, and every polling loop must give way.
"""

from collections.abc import Iterable

from ...ir import Block, Const, Function, Op, Value
from ...ir.cfg import Flow, Loop
from ...ir.ops import sees_other_threads


def _polls(flow: Flow, loop: Loop) -> bool:
    """Whether only a write by another thread may be able to end the loop."""
    ops = [op for block in loop.blocks for op in block.ops]
    # A compare-and-swap of what was just read fails only if some thread has made progress.
    if any(op.name == "compare_swap" and not isinstance(op.args[2], Const) for op in ops):
        return False
    sources = {result: op.args for op in ops for result in op.results}
    params = {
        param: [edge.args[index] for _, edge in flow.incoming[block]]
        for block in loop.blocks
        for index, param in enumerate(block.params)
    }
    sources |= params

    def inputs(values: Iterable[Value]) -> set[Value]:
        found, work = set[Value](), list(values)
        while work:
            if (value := work.pop()) in sources and value not in found:
                found.add(value)
                work += sources[value]
        return found

    def is_poll(op: Op) -> bool:
        # A volatile load from shared memory looks like any other, but keeps to one address.
        plain = op.name == "load" and not op.attrs["volatile"]
        return not (plain and inputs(op.args[:1]) & params.keys())

    exits = (b.ops[-1] for b in loop.blocks if not loop.blocks.issuperset(b.successors))
    deciding = (value.op for value in inputs(arg for end in exits for arg in end.args))
    return any(op and sees_other_threads(op) and is_poll(op) for op in deciding)


def place_yields(function: Function) -> None:
    flow = Flow(function)
    loops = [loop for block, loop in flow.loop_of.items() if loop.header is block]
    loops = [
        each for each in loops if any(sees_other_threads(op) for b in each.blocks for op in b.ops)
    ]
    watching = set[Block]().union(*(loop.blocks for loop in loops))
    for block in set(flow.blocks) - watching:
        block.ops = [op for op in block.ops if op.name != "yield"]
    for loop in loops:
        own = [op for block in loop.blocks if flow.loop_of[block] is loop for op in block.ops]
        # Only some turns of a loop really give way, so all of its yields must mean the same.
        yields = [op for op in own if op.name == "yield"]
        for op in yields:
            op.attrs = {"to_lanes": max(each.attrs["to_lanes"] for each in yields)}
        if not any(op.name in ("yield", "barrier") for op in own) and _polls(flow, loop):
            loop.header.ops.insert(0, Op("yield", [], {"to_lanes": 0}, loop.header.ops[0].address))
