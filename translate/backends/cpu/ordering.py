"""What x86 promises anyway, and AArch64 and RISC-V must be asked for.

In the IR an acquiring load or a releasing store is just volatile, and any volatile access is
whole. Only global memory matters, since a cluster runs on one host thread.
"""

from ....ir import I32, I64, Builder, Const, Op, Value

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
    return b.append("wide_swap", args, [I32] * 4, always=int(bool(stored)))


def _whole(b: Builder, op: Op) -> list[Value]:
    address, guard, *stored = op.args
    values = stored or op.results
    type, size = values[0].type, len(values) * values[0].type.size
    if size == _WIDE:
        found = _swap(b, op, stored and _words(b, stored))
        return [] if stored else [*map(b.pack, found[::2], found[1::2])] if type is I64 else found
    if (type, size) != (I32, I64.size):
        return b.append(op.name, op.args, [each.type for each in op.results], **op.attrs)
    if stored:
        return b.append("store", [address, guard, b.pack(*stored)], **op.attrs)
    (both,) = b.load("global", address, [I64], guard, volatile=1)
    return [b.low(both), b.high(both)]


def order_accesses(b: Builder, op: Op) -> list[Value] | None:
    if op.name not in ("load", "store") or not op.attrs["volatile"]:
        return None
    if op.attrs["space"] != "global":
        return None
    if op.name == "store":
        b.append("fence", scope="system")
    results = _whole(b, op)
    if op.name == "load":
        b.append("fence", scope="system")
    return results
