"""The IR's compound operations, made of plain ones for back ends that lack them."""

from collections.abc import Callable, Container

from ...ir import I16, I32, I64, Builder, Const, Function, Op, Value
from ...ir.idioms.bits import joined
from ...ir.idioms.lanes import lane_of
from ...ir.idioms.places import in_cluster
from ...ir.ops import DELAYED, Ordering
from .simplify import rewrite

_WIDEST_COPY = 16
# The fields of a barrier in memory. `ir/memory.py` describes both layouts.
_COUNT, _TOTAL_SHIFT, _PENDING_SHIFT = 0xFFFFF, 1, 43
_PHASE, _NO_TOTAL, _DROP = 1 << 31, 1 << 30, 1 << 31


def _ordering(op: Op) -> Ordering:
    return Ordering(op.attrs["order"], op.attrs["scope"])


def _copy_at_once(b: Builder, op: Op) -> list[Value]:
    """The source is aligned to the size, so with any of its bytes all can be read."""
    (target, guard, source, reads, count), size = op.args, op.attrs["size"]
    partly, types = count is not Const(I32, size), [I32] * (size // 4)
    words = b.load("global", source, types, b("and", guard, reads), partly=partly)
    for index, word in enumerate(words if partly else ()):
        left = b("sub", count, 4 * index)
        part = b.invert(b("shl", -1, b("shl", b("smax", left, 0), 3)))
        words[index] = b("and", word, b.select(b.compare("sge", left, 4), -1, part))
    b.store("shared", target, [b.select(reads, word, 0) for word in words], guard)
    return []


def expand_narrow_copy(b: Builder, op: Op) -> list[Value] | None:
    """For a back end that keeps commits and waits. Whole copies then read only where they run."""
    if op.name != "copy_async":
        return None
    if op.attrs["size"] == _WIDEST_COPY:
        op.args[3] = b("and", op.args[1], op.args[3])
        return None
    return expand_delayed_copy(b, op)


def expand_delayed_copy(b: Builder, op: Op) -> list[Value] | None:
    """Its store is marked as `DELAYED`."""
    if op.name != "copy_async":
        return None
    _copy_at_once(b, op)
    b.block.ops[-1].attrs[DELAYED] = 1
    return []


def _initialise_barrier(b: Builder, op: Op) -> list[Value]:
    place, guard, total = op.args
    if op.attrs["layout"] == "arrivals":
        state = b.pack(b("sub", _NO_TOTAL, total), b("sub", _PHASE, total))
    else:
        left = b.resize(b("and", b("sub", 0, total), _COUNT), I64)
        state = b("or", b("shl", left, _TOTAL_SHIFT), b("shl", left, _PENDING_SHIFT))
    b.store(op.attrs["space"], place, [state], guard, _ordering(op))
    return []


def _arrive_at_barrier(b: Builder, op: Op) -> list[Value]:
    (place, guard, arrivals, due), drops = op.args, op.attrs["drop"]

    def update(operation: str, change: Value) -> Value:
        return b.atomic(operation, op.attrs["space"], place, [change], guard, _ordering(op))

    if op.attrs["layout"] == "transactions":
        return [update("count_transaction", b.pack(due, b("or", arrivals, _DROP * drops)))]
    if drops:
        update("add", arrivals)
    return [update("count_arrival", b.resize(arrivals, I64))]


def _test_barrier(b: Builder, op: Op) -> list[Value]:
    place, guard, phase = op.args
    (state,) = b.load(op.attrs["space"], b("add", place, 4), [I32], guard, _ordering(op))
    return [b.compare("slt", b("xor", state, phase), 0)]


def _cells(b: Builder, op: Op, matrix: int) -> list[Value]:
    """The addresses of a lane's part of a matrix: one word, or two halves if transposed."""
    group, member = b("lshr", lane_of(b), 2), b("and", lane_of(b), 3)

    def cell(row: Value, offset: Value) -> Value:
        return b("add", b.make("shuffle", I32, op.args[0], b("add", row, 8 * matrix)), offset)

    if not op.attrs["transposed"]:
        return [cell(group, b("shl", member, 2))]
    return [cell(b("add", b("shl", member, 1), half), b("shl", group, 1)) for half in (0, 1)]


def _load_matrices(b: Builder, op: Op) -> list[Value]:
    type = I16 if op.attrs["transposed"] else I32

    def word(matrix: int) -> Value:
        parts = [b.load("shared", cell, [type])[0] for cell in _cells(b, op, matrix)]
        return joined(b, parts, type.bits)

    return [word(matrix) for matrix in range(len(op.results))]


def _store_matrices(b: Builder, op: Op) -> list[Value]:
    type = I16 if op.attrs["transposed"] else I32
    for matrix, word in enumerate(op.args[1:]):
        for index, cell in enumerate(_cells(b, op, matrix)):
            b.store("shared", cell, [b.resize(b("lshr", word, 16 * index), type)])
    return []


_EXPANSIONS: dict[str, Callable[[Builder, Op], list[Value]]] = {
    "copy_async": _copy_at_once,
    "copy_commit": lambda b, op: [],
    "copy_await": lambda b, op: [],
    "copy_waited": lambda b, op: [],
    "mbarrier_init": _initialise_barrier,
    "mbarrier_arrive": _arrive_at_barrier,
    "mbarrier_test": _test_barrier,
    "load_matrices": _load_matrices,
    "store_matrices": _store_matrices,
}


def expand_compounds(function: Function, keeps: Container[str] = ()) -> None:
    """Expand those of `ir.ops.COMPOUND` that are not kept. "cluster" is the address space."""

    def leaves_cluster(op: Op) -> bool:
        return op.attrs.get("space") == "cluster" and "cluster" not in keeps

    def is_expanded(op: Op) -> bool:
        return op.name in _EXPANSIONS and op.name not in keeps

    def expand(b: Builder, op: Op) -> list[Value] | None:
        if leaves_cluster(op):
            op.args[0], op.attrs["space"] = in_cluster(b, op.args[0]), "generic"
        return _EXPANSIONS[op.name](b, op) if is_expanded(op) else None

    if any(is_expanded(op) or leaves_cluster(op) for op in function.ops()):
        rewrite(function, expand)
