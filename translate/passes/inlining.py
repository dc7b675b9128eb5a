"""Copying callees into the kernel, for targets that would rather not call."""

from ...ir import Block, Edge, Op, Program
from .simplify import simplify


def inline_callees(program: Program) -> None:
    kernel, work = program.kernel, list(program.kernel.blocks)
    for block in work:
        call = next((op for op in block.ops if op.name == "call"), None)
        if call is None:
            continue
        callee, index = program.function(call.attrs["callee"]).copy(), block.ops.index(call)
        after = Block(call.results, block.ops[index + 1 :])
        for result in call.results:
            result.op = None
        block.ops[index:] = [
            Op("jump", [], {}, call.address, [], [Edge(callee.blocks[0], call.args)])
        ]
        for end in (op for op in callee.ops() if op.name == "return"):
            end.name, end.args, end.edges = "jump", [], [Edge(after, end.args)]
        kernel.blocks += [*callee.blocks, after]
        work.append(after)
    del program.functions[1:]
    simplify(kernel)
