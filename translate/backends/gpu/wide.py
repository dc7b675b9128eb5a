"""Strong accesses of more than 8 bytes, which no thread may see torn, under sequence locks.

A lock's word is odd while a thread writes. A reader tries again if the word has changed meanwhile.
"""

from ....ir import I32, I64, TRUE, Builder, Function, Op, Value
from ....ir.ops import Ordering, is_strong
from ...contract import SEQUENCE_LOCKS
from .arguments import Arguments

_WIDEST_BITS = 5  # of an offset in the widest access
_RELAXED = Ordering("relaxed", "device")


def is_wide(op: Op) -> bool:
    if op.name not in ("load", "store") or op.attrs["space"] in ("local", "const", "param"):
        return False
    return is_strong(op) and sum(each.type.size for each in op.args[2:] or op.results) > I64.size


def _in_parts(b: Builder, op: Op, guard: Value) -> None:
    """The parts take over the results."""
    values = op.args[2:] or op.results
    count = I64.size // values[0].type.size
    for first in range(0, len(values), count):
        address = b("add", op.args[0], first * values[0].type.size)
        stored, results = op.args[2:][first : first + count], op.results[first : first + count]
        part = Op(op.name, [address, guard, *stored], dict(op.attrs), op.address, results)
        for each in results:
            each.op = part
        b.block.ops.append(part)


def _attempt(b: Builder, op: Op, lock: Value) -> Value:
    """Returns whether it has failed."""
    guard = op.args[1]
    (seen,) = b.load("global", lock, [I32], TRUE, _RELAXED)
    free = b("and", seen, -2)
    if op.name == "load":
        b.fence("seq_cst", "device")
        _in_parts(b, op, guard)
        b.fence("seq_cst", "device")
        (found,) = b.load("global", lock, [I32], TRUE, _RELAXED)
        return b("and", guard, b.compare("ne", found, free))
    found = b.atomic("compare_swap", "global", lock, [free, b("add", free, 1)], guard, _RELAXED)
    holds = b("and", guard, b.compare("eq", found, free))
    b.fence("seq_cst", "device")
    _in_parts(b, op, holds)
    b.fence("seq_cst", "device")
    b.store("global", lock, [b("add", free, 2)], holds, _RELAXED)
    return b("xor", guard, holds)


def lock_wide_accesses(kernel: Function, arguments: Arguments) -> None:
    for block in list(kernel.blocks):
        ops, block.ops = block.ops, []
        b = Builder(block)
        for op in ops:
            if not is_wide(op):
                b.block.ops.append(op)
                continue
            b.address = op.address
            loop, after = kernel.add_block(), kernel.add_block()
            number = b(
                "and", b("lshr", b.resize(op.args[0], I64), _WIDEST_BITS), SEQUENCE_LOCKS - 1
            )
            lock = b("add", arguments.buffer("locks"), b("mul", number, I32.size))
            b.end("jump", [], [loop])
            b.enter(loop)
            b.end("branch", [_attempt(b, op, lock)], [loop, after])
            b.enter(after)
