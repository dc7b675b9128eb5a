"""Trimming what passes between functions."""

from ...ir import Function, Op, Program, Value, undefined
from ...ir.ops import REMOVABLE
from .simplify import rewrite, simplify


def _calls(function: Function) -> list[Op]:
    return [op for op in function.ops() if op.name == "call"]


def _needed(program: Program) -> set[Value]:
    """The values that have an effect, and do not merely pass in and out of calls."""
    callees = {function.name: function for function in program.functions[1:]}
    sources, work = dict[Value, list[Value]](), list[Value]()

    def link(targets: list[Value], values: list[Value]) -> None:
        for target, value in zip(targets, values, strict=True):
            sources.setdefault(target, []).append(value)

    for op in program.ops():
        for edge in op.edges:
            link(edge.target.params, edge.args)
        if op.name == "call":
            callee = callees[op.attrs["callee"]]
            link(callee.blocks[0].params, op.args)
            for end in (block.ops[-1] for block in callee.blocks if block.ops[-1].name == "return"):
                link(op.results, end.args)
        elif op.name in REMOVABLE:
            sources.update(dict.fromkeys(op.results, op.args))
        elif op.name != "return":
            work += op.args
    needed = set[Value]()
    while work:
        if (value := work.pop()) not in needed:
            needed.add(value)
            work += sources.get(value, ())
    return needed


def _forget_unneeded(program: Program) -> None:
    needed = _needed(program)
    callees = {function.name: function for function in program.functions[1:]}
    for call in (op for function in program.functions for op in _calls(function)):
        pairs = zip(call.args, callees[call.attrs["callee"]].blocks[0].params, strict=True)
        call.args = [arg if param in needed else undefined(arg.type) for arg, param in pairs]


def _uses(*functions: Function) -> set[Value]:
    return {value for function in functions for op in function.ops() for value in op.operands()}


def _trim(program: Program, callee: Function) -> bool:
    found = {
        f: [op for op in _calls(f) if op.attrs["callee"] == callee.name] for f in program.functions
    }
    callers = [function for function, calls in found.items() if calls]
    calls = [call for function in callers for call in found[function]]
    returns = [op for op in callee.ops() if op.name == "return"]
    params = callee.blocks[0].params
    if not calls:
        return False
    unchanged: dict[Value, Value] = {}
    for index, values in enumerate(zip(*(op.args for op in returns), strict=True)):
        if len(set(values)) == 1 and values[0] in params:
            unchanged |= {call.results[index]: call.args[params.index(values[0])] for call in calls}
    for caller in callers:
        rewrite(caller, substitution=unchanged)
        simplify(caller)

    def keep(ops: list[Op], field: str, wanted: list[bool]) -> None:
        for op in ops:
            setattr(
                op, field, [v for v, kept in zip(getattr(op, field), wanted, strict=True) if kept]
            )

    used = _uses(*callers)
    results = [not used.isdisjoint(each) for each in zip(*(c.results for c in calls), strict=True)]
    keep(calls, "results", results)
    keep(returns, "args", results)
    simplify(callee)
    used = _uses(callee)
    keep(calls, "args", [param in used for param in params])
    callee.blocks[0].params = [param for param in params if param in used]
    return not all(results) or len(params) > len(callee.blocks[0].params)


def trim_calls(program: Program) -> None:
    """Drop unused results, arguments and callees, and results that are just an argument."""
    if len(program.functions) > 1:
        _forget_unneeded(program)
    while [callee for callee in program.functions[1:] if _trim(program, callee)]:
        pass
    called = {op.attrs["callee"] for function in program.functions for op in _calls(function)}
    program.functions[1:] = [each for each in program.functions[1:] if each.name in called]
