"""Writes to multicast addresses, which machine code makes with plain stores and reductions.

Only a process that has mapped a multicast object gets code with this pass.
"""

from ...ir import I32, I64, Builder, Op, Program, Value
from .simplify import rewrite


def _words(b: Builder, value: Value) -> list[Value]:
    return [b.low(value), b.high(value)] if value.type is I64 else [b.resize(value, I32)]


def _divert(b: Builder, op: Op) -> None:
    if op.name not in ("store", "atomic") or op.attrs["space"] not in ("global", "generic"):
        return
    address, guard, *values = op.args
    words = [word for each in values for word in _words(b, each)]
    attrs = {"operation": op.attrs.get("operation", "copy")}
    attrs["size"] = len(values) * values[0].type.size
    is_done = b.make("multicast_write", I32, address, b.resize(guard, I32), *words, **attrs)
    op.args[1] = b("and", guard, b.compare("eq", is_done, 0))


def divert_multicast_writes(program: Program) -> None:
    for function in program.functions:
        rewrite(function, _divert)
