"""Giving every loop one entry."""

from .cfg import Flow, components
from .nodes import I32, Block, Const, Edge, Function, Op, Value, undefined


def _add_header(function: Function, loop: list[Block], entries: list[Block], flow: Flow) -> None:
    """Route the edges that enter or repeat the loop through a block that switches among them."""
    header = function.add_block()
    selector = Value(I32)
    carried = {entry: [Value(param.type) for param in entry.params] for entry in entries}
    header.params = [selector, *(value for values in carried.values() for value in values)]
    rank = {block: index for index, block in enumerate(loop)}
    for index, entry in enumerate(entries):
        for source, edge in flow.incoming[entry]:
            if source not in rank or rank[source] >= rank[entry]:
                given = dict(zip(carried[entry], edge.args, strict=True))
                given[selector] = Const(I32, index)
                edge.target = header
                edge.args = [given.get(param) or undefined(param.type) for param in header.params]
    edges = [Edge(entry, values) for entry, values in carried.items()]
    cases = {"cases": tuple(range(len(entries) - 1))}
    header.ops.append(Op("switch", [selector], cases, entries[0].ops[0].address, edges=edges))


def _fix_one_loop(function: Function, flow: Flow) -> None:
    regions = [flow.blocks]
    while True:
        for loop in components(regions.pop(), lambda block: block.successors):
            inside = set(loop)
            entries = [b for b in loop if any(s not in inside for s, _ in flow.incoming[b])]
            if len(entries) > 1:
                return _add_header(function, loop, entries, flow)
            if len(loop) > 1:
                regions.append([block for block in loop if block is not entries[0]])


def make_reducible(function: Function) -> None:
    """Add headers until no loop has two entries. Dominance of definitions is unaffected."""
    while not (flow := Flow(function)).reducible:
        _fix_one_loop(function, flow)
    function.blocks = flow.blocks
