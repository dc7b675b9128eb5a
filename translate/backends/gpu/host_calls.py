"""Calls to the driver. `printf` and `assert` leave what they say in memory, for the launcher."""

from collections.abc import Callable

from ....ir import I32, I64, TRUE, Block, Builder, Const, Function, Op, Value, undefined
from ....ir.idioms.places import host_function_address
from ....ir.inline import inline_calls
from ....ir.ops import FIRST_HOST_FUNCTION, HOST_FUNCTIONS, Ordering
from ....ir.peephole import base_and_offset
from ..base import Job
from .arguments import Arguments
from .features import lacking
from .memory import is_global
from .printing import printer

_LINE, _CLAIMED = 24, 28  # in an assertion's record, after the addresses of its three texts


def _print(b: Builder, arguments: Arguments, format: Value, values: Value, *_: Value) -> None:
    buffer = arguments.buffer("print_buffer")
    b.end("return", b.append("call", [buffer, format, values], [I64], callee="vprintf"), [])


def _fail(
    b: Builder, arguments: Arguments, message: Value, file: Value, line: Value, function: Value
) -> None:
    record, flags = arguments.buffer("assertion"), [Const(I32, 0), Const(I32, 1)]
    ordering = Ordering("relaxed", "device")
    claimed = b.atomic("compare_swap", "global", b("add", record, _CLAIMED), flags, TRUE, ordering)
    is_first = b.compare("eq", claimed, 0)
    texts = [b.select(is_global(b, each), each, 0) for each in (message, file, function)]
    b.store("global", record, texts, is_first)
    b.store("global", b("add", record, _LINE), [b.low(line)], is_first)
    b.end("trap", [], [], reason="assert")


_SERVED: dict[int | None, Callable[..., None]] = {
    host_function_address("vprintf"): _print,
    host_function_address("__assertfail"): _fail,
}


def _callees(job: Job, function: Value) -> list[int]:
    """Machine code reads a function's address from its module's data, mostly at a fixed place."""
    if isinstance(function, Const):
        return [function.bits]
    build = job.build
    imports = {
        (section, offset): host_function_address(name) or 0
        for section in build.sections
        for offset, name in build.data(section).imports
    }
    load = function.made_by("load")
    base, offset = base_and_offset(load.args[0]) if load else (function, 0)
    if load and load.attrs["space"] == "const" and (symbol := base.made_by("symbol")):
        section, start = build.locate(symbol.attrs["name"])
        if found := imports.get((section, (start or 0) + offset)):
            return [found]
    return sorted({*imports.values()})


def _dispatcher(name: str, call: Op, callees: list[int], arguments: Arguments) -> Function:
    function = Function(name, [Block([Value(I64) for _ in range(5)])])
    b, (address, *args) = Builder(function.blocks[0]), function.blocks[0].params
    for callee in callees:
        if callee not in _SERVED:
            names = dict(enumerate(HOST_FUNCTIONS, FIRST_HOST_FUNCTION))
            raise lacking(names.get(callee, "such function of the driver").replace("_", " "), call)
        body, rest = function.add_block(), function.add_block()
        b.end("branch", [b.compare("eq", address, callee)], [body, rest])
        b.enter(body)
        _SERVED[callee](b, arguments, *args)
        b.enter(rest)
    b.end("trap", [], [], reason="bad_branch")
    return function


def expand_host_calls(job: Job, arguments: Arguments) -> None:
    program, made = job.program, dict[str, Function]()
    for op in [each for each in program.ops() if each.name == "host_call"]:
        name = f"host{(callees := _callees(job, op.args[0]))}"
        if name not in made:
            made[name] = _dispatcher(name, op, callees, arguments)
        op.name, op.attrs = "call", {"callee": name}
        op.args = [*op.args, *[undefined(I64)] * 4][:5]
    if made:
        kept = program.functions[1:]
        program.functions += [*made.values(), printer()]
        inline_calls(program, lambda callee, _: callee in kept)
