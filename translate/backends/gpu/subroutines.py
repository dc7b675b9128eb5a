"""Subroutines that only compute stay functions. Most are the rare case of a division or a root."""

import hashlib
import re
from collections.abc import Callable

from ....ir import I32, Builder, Function, Op, Program, Value
from ....ir.cfg import Flow
from ....ir.text import format_program
from ...passes.simplify import rewrite, simplify
from ..cpu.calls import is_pure
from .helpers import Helpers

_WORTH_A_CALL = 24  # instructions


def stays_a_call(callee: Function) -> bool:
    """It may have no loop, since lockstep code also runs in lanes that have no arguments for it."""
    if callee.size < _WORTH_A_CALL or not is_pure(callee):
        return False
    if any(op.attrs.get("shares") for op in callee.ops()):
        return False
    flow = Flow(callee)
    ends = {block.ops[-1].name for block in flow.blocks if not block.edges}
    edges = ((block, target) for block in flow.blocks for target in block.successors)
    return ends == {"return"} and not any(flow.is_back_edge(*each) for each in edges)


def _giving(callee: Function, results: slice) -> Function:
    """A copy that returns one of the results, or two words as one."""
    function = callee.copy()
    for block in (each for each in function.blocks if not each.edges):
        values, b = block.ops.pop().args[results], Builder(block)
        b.end("return", [b.pack(*values)] if values[1:] else values, [])
    simplify(function)
    function.name = ""
    text = re.sub(r" @\w+", "", format_program(Program([function])))
    function.name = f"subroutine_{hashlib.sha256(text.encode()).hexdigest()[:16]}"
    return function


def make_helpers(program: Program, helpers: Helpers, lower: Callable[[Function], None]) -> None:
    """Each callee becomes helpers, which have one result. `lower` makes one fit for the writers."""

    def call(b: Builder, op: Op) -> list[Value] | None:
        if op.name != "call":
            return None
        callee, found = program.function(op.attrs["callee"]), list[Value]()
        while left := [each.type for each in op.results[len(found) :]]:
            is_pair = left[:2] == [I32, I32]
            function = _giving(callee, slice(len(found), len(found) + 1 + is_pair))
            helpers.add(function, lower)
            result = helpers.invoke(b, function.name, *op.args)
            found += [b.low(result), b.high(result)] if is_pair else [result]
        return found

    if program.functions[1:]:
        rewrite(program.kernel, call)
        del program.functions[1:]
