"""Yields, exactly where a thread may be waiting for another.

A GPU switches between warps by itself, so the compiler marks only the loops in which lanes of
one warp may wait for each other, and PTX marks none. Here warps take turns, and every polling loop
must give way.
"""

from collections.abc import Iterable
from itertools import permutations

from ...ir import Block, Const, Function, Op, Value
from ...ir.cfg import Flow, Loop
from ...ir.ops import sees_other_threads
from ...ir.peephole import inverted


def _bits(value: Value) -> Value:
    op = value.made_by("bitcast")
    return op.args[0] if op else value


def _retries_swap(condition: Value, params: dict[Value, list[Value]]) -> bool:
    """Whether it only asks if a compare-and-swap found what the one before had seen.

    That fails only if some thread has made progress.
    """
    test = (inverted(condition) or condition).made_by("icmp", "fcmp")
    for seen, expected in permutations(map(_bits, test.args)) if test else ():
        swap = seen.made_by("compare_swap")
        if swap and _bits(swap.args[2]) is expected:
            return seen in map(_bits, params.get(expected, ()))
    return False


def _polls(flow: Flow, loop: Loop, marked: bool) -> list[Op]:
    """The accesses by which only a write of another thread may be able to end the loop."""
    ops = [op for block in loop.blocks for op in block.ops]
    if marked and any(
        op.name == "compare_swap" and not isinstance(op.args[2], Const) for op in ops
    ):
        return []
    fenced = any(op.name == "fence" for op in ops)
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
        if op.name != "load" or op.attrs["volatile"]:
            return sees_other_threads(op)
        # In machine code, a volatile load from shared memory looks like any other. Old sources
        # poll with a plain load and a fence. Either keeps to one address.
        suspect = sees_other_threads(op) if marked else fenced
        return suspect and not inputs(op.args[:1]) & params.keys()

    def conditions(blocks: Iterable[Block]) -> set[Value]:
        found = (arg for block in blocks for arg in block.ops[-1].args)
        return inputs(each for each in found if not _retries_swap(each, params))

    exits = [block for block in loop.blocks if not loop.blocks.issuperset(block.successors)]
    latches = [source for source, _ in flow.incoming[loop.header] if source in loop.blocks]
    deciding = conditions(exits)
    # Other branches have a say if they pick the values, or whether an exit is tested at all.
    picked = any(
        len(params[each]) > 2 or each not in loop.header.params for each in deciding & params.keys()
    )
    if not marked and (picked or not all(flow.dominates(e, at) for e in exits for at in latches)):
        deciding = conditions(loop.blocks)
    return [value.op for value in deciding if value.op and is_poll(value.op)]


def _watches(loop: Loop, used: set[Value]) -> bool:
    ops = (op for block in loop.blocks for op in block.ops)
    return any(
        op.name == "fence" or (sees_other_threads(op) and not used.isdisjoint(op.results))
        for op in ops
    )


def find_polls(function: Function, marked: bool) -> set[Op]:
    flow = Flow(function)
    loops = (loop for block, loop in flow.loop_of.items() if loop.header is block)
    spinning = (
        loop
        for loop in loops
        if any(op.name == "yield" for block in loop.blocks for op in block.ops)
    )
    return {op for loop in spinning for op in _polls(flow, loop, marked)}


def place_yields(function: Function, marked: bool = True) -> None:
    flow = Flow(function)
    loops = [loop for block, loop in flow.loop_of.items() if loop.header is block]
    used = {value for op in function.ops() for value in op.operands()}
    loops = [loop for loop in loops if _watches(loop, used)]
    watching = set[Block]().union(*(loop.blocks for loop in loops))
    for block in set(flow.blocks) - watching:
        block.ops = [op for op in block.ops if op.name != "yield"]
    for loop in loops:
        own = [op for block in loop.blocks if flow.loop_of[block] is loop for op in block.ops]
        # Only some turns of a loop really give way, so all of its yields must mean the same.
        yields = [op for op in own if op.name == "yield"]
        for op in yields:
            op.attrs = {"to_lanes": max(each.attrs["to_lanes"] for each in yields)}
        if any(op.name in ("yield", "barrier") for op in own) or not _polls(flow, loop, marked):
            continue
        address = loop.header.ops[0].address
        loop.header.ops.insert(0, Op("yield", [], {"to_lanes": int(not marked)}, address))
        for block in {t for source in loop.blocks for t in source.successors} - loop.blocks:
            block.ops[:0] = [] if marked else [Op("reconverge", [], {"shares": 0}, address)]
