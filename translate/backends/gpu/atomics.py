"""Atomic operations that OpenCL lacks, as loops around a compare-and-swap."""

from collections.abc import Callable

from ....ir import (
    F16,
    F32,
    F64,
    I16,
    I32,
    I64,
    TRUE,
    Block,
    Builder,
    Edge,
    Function,
    Op,
    Unsupported,
    Value,
    undefined,
)
from ....ir.idioms.bits import joined
from ....ir.idioms.formats import decode, encode
from ....ir.ops import REDUCTIONS, Ordering
from ...passes.simplify import simplify

Update = Callable[[Builder, Value, Value], Value]


def _add(b: Builder, old: Value, value: Value) -> Value:
    real = F32 if old.type is I32 else F64
    return b.bits(b("fadd", b.cast(old, real), b.cast(value, real)))


def _add_flushed(b: Builder, old: Value, value: Value) -> Value:
    return b.bits(b("flush", b("fadd", *(b("flush", b.cast(each, F32)) for each in (old, value)))))


def _on_pairs(name: str, kind: str) -> Update:
    def one(b: Builder, x: Value, y: Value) -> Value:
        if kind == "f16x2":
            return b(name, *(b.cast(b.resize(each, I16), F16) for each in (x, y)))
        rounding = {"round": "odd"} if name == "fadd" else {}
        return encode(b, b(name, decode(b, x, "BF16"), decode(b, y, "BF16"), **rounding), "BF16")

    return lambda b, x, y: joined(
        b, [one(b, b("lshr", x, shift), b("lshr", y, shift)) for shift in (0, 16)], 16
    )


def _count_arrival(b: Builder, old: Value, count: Value) -> Value:
    """`ir/memory.py` has the layout."""
    low, high = b.low(old), b("add", b.high(old), b.low(count))
    renewed = b("add", b("add", high, low), 1 << 30)
    return b.pack(low, b.select(b.compare("eq", b("shl", high, 1), 0), renewed, high))


def _count_transaction(b: Builder, old: Value, change: Value) -> Value:
    """`ir/memory.py` has this layout too."""

    def field(shift: int, bits: int, term: Value) -> Value:
        return b("and", b("add", b("lshr", old, shift), term), (1 << bits) - 1)

    arrivals = b("lshr", change, 32)
    total = field(1, 20, b("mul", arrivals, b("lshr", change, 63)))
    due, pending = field(21, 21, change), field(43, 20, arrivals)
    completes = b.compare("eq", b("or", due, pending), 0)
    phase = b("xor", b("lshr", old, 63), b.resize(completes, I64))
    high = b("or", b("shl", phase, 63), b("shl", b.select(completes, total, pending), 43))
    return b("or", high, b("or", b("shl", due, 21), b("shl", total, 1)))


_UPDATES: dict[str, Update] = {
    "fadd": _add,
    "fadd_flush": _add_flushed,
    "increment": lambda b, old, limit: b.select(b.compare("uge", old, limit), 0, b("add", old, 1)),
    "decrement": lambda b, old, limit: b.select(
        b("or", b.compare("eq", old, 0), b.compare("ugt", old, limit)), limit, b("sub", old, 1)
    ),
    "count_arrival": _count_arrival,
    "count_transaction": _count_transaction,
    **{
        f"{name}_{kind}": _on_pairs(name, kind)
        for name in ("fadd", "fmin", "fmax")
        for kind in ("f16x2", "bf16x2")
    },
}


def needs_loop(op: Op) -> bool:
    return op.name == "atomic" and op.attrs["operation"] not in (*REDUCTIONS, "swap")


def _retry(block: Block, op: Op) -> Block:
    """Ends the block with the loop, and returns the block after that."""
    (address, guard, value), (result,), space = op.args, op.results, op.attrs["space"]
    if not (update := _UPDATES.get(op.attrs["operation"])):
        reason = f"the GPU targets have no atomic operation {op.attrs['operation']}"
        raise Unsupported(reason, op.address)
    ordering = Ordering("relaxed", op.attrs["scope"])
    loop, after, b = Block([old := Value(value.type)]), Block([result]), Builder(block)
    b.address, result.op = op.address, None

    def branch(condition: Value, *edges: Edge) -> None:
        b.block.ops.append(Op("branch", [condition], address=op.address, edges=[*edges]))

    first = b.load(space, address, [value.type], guard, ordering)
    branch(guard, Edge(loop, first), Edge(after, [undefined(value.type)]))
    b.enter(loop)
    seen = b.atomic("compare_swap", space, address, [old, update(b, old, value)], TRUE, ordering)
    branch(b.compare("eq", seen, old), Edge(after, [old]), Edge(loop, [seen]))
    return after


def expand_atomics(kernel: Function) -> None:
    for block in list(kernel.blocks):
        ops, block.ops = block.ops, []
        for op in ops:
            if needs_loop(op):
                block = _retry(block, op)
            else:
                block.ops.append(op)
    simplify(kernel)
