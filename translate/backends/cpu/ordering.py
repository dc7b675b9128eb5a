"""Strong loads and stores, which the CPU's code has as volatile ones with fences around them.

x86 needs only LLVM to be told. AArch64 and RISC-V must be asked for every order, and for a wide
access to be whole. Only global memory matters there, since a cluster runs on one host thread.
"""

from ....ir import I32, I64, Builder, Const, Op, Value
from ....ir.ops import is_strong

_WIDE = 16


def _words(b: Builder, values: list[Value]) -> list[Value]:
    return (
        [half(v) for v in values for half in (b.low, b.high)] if values[0].type is I64 else values
    )


def _swap(b: Builder, op: Op, stored: list[Value]) -> list[Value]:
    """No load or store of 16 bytes is sure to be whole. Idle lanes use shared memory's padding."""
    spare = b("sub", b.make("window", I64, space="shared"), _WIDE)
    zeros = [Const(I32, 0)] * 4
    args = [b.select(op.args[1], op.args[0], spare), *zeros, *(stored or zeros)]
    return b.append(
        "wide_swap", args, [I32] * 4, always=int(bool(stored)), order="seq_cst", scope="system"
    )


def _same(b: Builder, op: Op) -> list[Value]:
    return b.append(op.name, op.args, [each.type for each in op.results], **op.attrs)


def _whole(b: Builder, op: Op) -> list[Value]:
    address, guard, *stored = op.args
    values = stored or op.results
    type, size = values[0].type, len(values) * values[0].type.size
    if size == _WIDE:
        found = _swap(b, op, stored and _words(b, stored))
        return [] if stored else [*map(b.pack, found[::2], found[1::2])] if type is I64 else found
    if (type, size) != (I32, I64.size):
        return _same(b, op)
    if stored:
        return b.append("store", [address, guard, b.pack(*stored)], **op.attrs)
    (both,) = b.append("load", op.args, [I64], **op.attrs)
    return [b.low(both), b.high(both)]


def is_ordered(op: Op) -> bool:
    return op.name in ("load", "store") and is_strong(op)


def order_accesses(b: Builder, op: Op, strict: bool) -> list[Value] | None:
    if not is_ordered(op):
        return None
    to_hardware = strict and op.attrs["space"] == "global"
    if not to_hardware and op.attrs["order"] == "relaxed":
        return None
    # Machine code leaves some fences out where a GPU has no need of them, so relaxed is no excuse.
    scope = "system" if to_hardware else "block"
    if op.name == "store":
        b.fence("seq_cst", scope)
    results = _whole(b, op) if to_hardware else _same(b, op)
    if op.name == "load":
        b.fence("seq_cst", scope)
    return results
