"""Trimming what passes between the kernel and its callees."""

from ...ir import Function, Op, Program, Value
from .simplify import rewrite, simplify


def _trim(kernel: Function, callee: Function) -> bool:
    calls = [op for op in kernel.ops() if op.name == "call" and op.attrs["callee"] == callee.name]
    returns = [op for op in callee.ops() if op.name == "return"]
    params = callee.blocks[0].params
    if not calls:
        return False
    unchanged: dict[Value, Value] = {}
    for index, values in enumerate(zip(*(op.args for op in returns), strict=True)):
        if len(set(values)) == 1 and values[0] in params:
            unchanged |= {call.results[index]: call.args[params.index(values[0])] for call in calls}
    rewrite(kernel, substitution=unchanged)
    simplify(kernel)

    def uses(function: Function) -> set[Value]:
        return {value for op in function.ops() for value in op.operands()}

    def keep(ops: list[Op], field: str, wanted: list[bool]) -> None:
        for op in ops:
            setattr(
                op, field, [v for v, kept in zip(getattr(op, field), wanted, strict=True) if kept]
            )

    used = uses(kernel)
    results = [not used.isdisjoint(each) for each in zip(*(c.results for c in calls), strict=True)]
    keep(calls, "results", results)
    keep(returns, "args", results)
    simplify(callee)
    used = uses(callee)
    keep(calls, "args", [param in used for param in params])
    callee.blocks[0].params = [param for param in params if param in used]
    return not all(results) or len(params) > len(callee.blocks[0].params)


def trim_calls(program: Program) -> None:
    """Drop unused results, arguments and callees, and results that are just an argument."""
    while [callee for callee in program.functions[1:] if _trim(program.kernel, callee)]:
        pass
    called = {op.attrs["callee"] for op in program.kernel.ops() if op.name == "call"}
    program.functions[1:] = [each for each in program.functions[1:] if each.name in called]
