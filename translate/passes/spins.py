"""Yields, wherever a thread may be waiting for another.

A GPU switches between warps by itself, so the compiler marks only the loops in which lanes of
one warp may wait for each other, and PTX marks none. Here warps take turns, so every loop whose
end can depend on another thread's write must give way.
"""

from functools import cache

from ...ir import KIND, Block, Function, Kind, Op, Value
from ...ir.cfg import Flow, Loop, reverse_postorder
from ...ir.ops import is_strong, sees_other_threads
from ...ir.outline import ops_with_templates
from ..analysis.polls import Polls

_READS = ("load", "atomic", "compare_swap", "wide_swap", "host_call", "mbarrier_test")
_READS += ("multicast_load",)


def _loops(flow: Flow) -> list[Loop]:
    return [loop for block, loop in flow.loop_of.items() if loop.header is block]


def _ops_in(loop: Loop) -> list[Op]:
    return [op for block in loop.blocks for op in block.ops]


def _watches(loop: Loop, used: set[Value]) -> bool:
    return any(
        op.name in ("fence", "far_call")
        or (sees_other_threads(op) and not used.isdisjoint(op.results))
        for op in _ops_in(loop)
    )


def _counting_on_convergence(flow: Flow, leaving: tuple[str, ...] = ()) -> set[Block]:
    """Where machine code could tell, later, if some lanes had gone on ahead of the others.

    The `leaving` operations lead to code that is not known.
    """

    def tells(op: Op) -> bool:
        shares = op.name == "reconverge" and bool(op.attrs["shares"])
        return shares or KIND[op.name] is Kind.WARP or op.name in leaving

    if not flow.loop_of:
        return set()
    in_template = cache(lambda template: any(map(tells, template.ops)))
    ends = (
        block
        for block in flow.blocks
        for op in block.ops
        if tells(op) or (op.name == "instances" and any(map(in_template, op.attrs["templates"])))
    )
    return set(
        reverse_postorder(ends, lambda block: (source for source, _ in flow.incoming[block]))
    )


def find_polls(function: Function, marked: bool) -> set[Op]:
    polls = Polls(flow := Flow(function), marked)
    spinning = (loop for loop in _loops(flow) if any(op.name == "yield" for op in _ops_in(loop)))
    return {op for loop in spinning for op in polls.of(loop)}


def place_yields(function: Function, marked: bool = True) -> None:
    polls = Polls(flow := Flow(function), marked)
    used = {value for op in function.ops() for value in op.operands()}
    waiting = [loop for loop in _loops(flow) if polls.of(loop)]
    watching = [loop for loop in _loops(flow) if loop in waiting or _watches(loop, used)]
    converging = _counting_on_convergence(flow, ("far_call",))
    for block in set(flow.blocks) - set[Block]().union(*(loop.blocks for loop in watching)):
        block.ops = [op for op in block.ops if op.name != "yield"]
    for loop in watching:
        own = [block for block in loop.blocks if flow.loop_of[block] is loop]
        yields = [op for block in own for op in block.ops if op.name == "yield"]
        may_pass = not marked or loop.header not in converging
        to_lanes = max([int(may_pass), *(op.attrs["to_lanes"] for op in yields)])
        # Only some turns of a loop really give way, so all of its yields must mean the same.
        for op in yields:
            op.attrs = {"to_lanes": to_lanes}
        always = (op for block in polls.in_every_turn(loop) for op in block.ops)
        if loop not in waiting or any(op.name == "yield" for op in always):
            continue
        address = loop.header.ops[0].address
        loop.header.ops.insert(0, Op("yield", [], {"to_lanes": to_lanes}, address))
        for block in {t for source in loop.blocks for t in source.successors} - loop.blocks:
            block.ops[:0] = [] if marked else [Op("reconverge", [], {"shares": 0}, address)]


def guess_yields(function: Function) -> None:
    """For an outline of machine code, which does not show what a loop's end depends on.

    Every loop that reads memory gives way: at each turn if it looks like one that waits, and
    otherwise so rarely that it costs nothing.
    """
    flow, keeping = Flow(function), set[Block]()
    converging = _counting_on_convergence(flow, ("far_call", "return"))
    for loop in _loops(flow):
        ops = [*ops_with_templates(_ops_in(loop))]
        used = {value for op in ops for value in op.operands()}
        reads = [op for op in ops if op.name in _READS and not used.isdisjoint(op.results)]
        reads = [op for op in reads if op.attrs.get("space") not in ("local", "param", "const")]
        names = {op.name for op in ops}
        if names & {"fence", "far_call"} or any(map(_may_see_others, reads)):
            keeping |= loop.blocks
        if not reads and not names & {"call", "far_call"}:
            continue
        own = (op for block in loop.blocks if flow.loop_of[block] is loop for op in block.ops)
        yields = [op for op in own if op.name == "yield"]
        to_lanes = any(op.attrs["to_lanes"] for op in yields) or loop.header not in converging
        for op in yields:
            op.attrs = {"to_lanes": int(to_lanes)}
        always = (op for block in Polls(flow, True).in_every_turn(loop) for op in block.ops)
        if loop.header in keeping and any(op.name == "yield" for op in always):
            continue
        name = "yield" if any(map(is_strong, reads)) else "yield_rarely"
        first = loop.header.ops
        first.insert(0, Op(name, [], {"to_lanes": int(to_lanes)}, first[0].address))
    if any(block.ops[-1].name == "return" for block in flow.blocks):
        return  # the loop that waits may be in its caller
    for block in set(flow.blocks) - keeping:
        block.ops = [op for op in block.ops if op.name != "yield"]


def _may_see_others(op: Op) -> bool:
    return sees_other_threads(op) or op.name == "host_call"
