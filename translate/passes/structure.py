"""The shape of control flow that the lane analyses need. Run these last: `simplify` undoes them."""

from ...ir import KIND, Block, Builder, Const, Edge, Function, Kind, Op, Undefined, Value
from ...ir.cfg import Flow
from ...ir.variables import Variables
from .simplify import remove_redundant_params, resolve


def drop_idle_reconvergence(function: Function) -> None:
    """Lanes come together by themselves unless some can wait, and need not if they then exit."""
    gathering = ("reconverge", "whole_warp")
    can_wait = any(KIND[op.name] is Kind.WAIT and op.name not in gathering for op in function.ops())
    for block in function.blocks:
        if all(op.name in ("reconverge", "exit") for op in block.ops):
            block.ops = block.ops[-1:]
        elif not can_wait:
            block.ops = [
                op for op in block.ops if op.name not in gathering or op.attrs.get("shares")
            ]


def is_slow_path(block: Block) -> bool:
    """What stays a call is mostly the rare case of a division or a root."""
    return any(op.name == "call" for op in block.ops)


def put_slow_paths_last(function: Function) -> None:
    """Lanes that arrive somewhere later are blended with those before them, which takes time."""
    for block in function.blocks:
        end = block.ops[-1]
        if end.name == "branch" and [*map(is_slow_path, block.successors)] == [False, True]:
            block.ops.pop()
            b = Builder(block)
            b.address = end.address
            end.args, end.edges = [b.invert(end.args[0])], end.edges[::-1]
            block.ops.append(end)


def split_at_waits(function: Function) -> None:
    """Make each waiting operation the first of a block that has no parameters."""
    for block in list(function.blocks):
        ops, block.ops = block.ops, []
        for op in ops:
            if KIND[op.name] is Kind.WAIT:
                rest = function.add_block()
                block.ops.append(Op("jump", [], address=op.address, edges=[Edge(rest)]))
                block = rest
            block.ops.append(op)


def close_loops(function: Function) -> None:
    """Pass each value that outlives its loop through a parameter at the loop's exits.

    Lanes leave a loop in different iterations, and each must keep its own last value.
    """
    flow = Flow(function)
    home: dict[Value, Block] = {}
    for block in flow.loop_of:
        results = (v for op in block.ops if KIND[op.name] is not Kind.LAUNCH for v in op.results)
        home.update(dict.fromkeys([*block.params, *results], block))
    exits = {t for source in flow.loop_of for t in source.successors if flow.leaves_loop(source, t)}
    variables = Variables(function)
    for block, edges in flow.incoming.items():
        if len(edges) == 1 and block not in exits:
            variables.follow(block, edges[0][0])
    for value, block in home.items():
        variables.write(block, value, value)

    def outside(value: Value, block: Block) -> Value:
        if isinstance(value, Const | Undefined) or value not in home:
            return value
        inside = block in flow.loop_of[home[value]].blocks
        return value if inside else variables.read(block, value, value.type)

    for block in flow.blocks:
        for op in block.ops:
            op.args = [outside(arg, block) for arg in op.args]
        for edge in block.edges:
            edge.args = [outside(arg, block) for arg in edge.args]
    variables.finish()
    redundant = remove_redundant_params(flow, [b for b in flow.blocks[1:] if b not in exits])
    for op in function.ops():
        op.args = [resolve(redundant, arg) for arg in op.args]
        for edge in op.edges:
            edge.args = [resolve(redundant, arg) for arg in edge.args]
