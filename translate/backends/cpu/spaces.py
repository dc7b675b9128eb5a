"""Address spaces on a CPU.

Shared memory and the parameters have ordinary host addresses, so a generic access is a global
one unless it falls in the local window. Local memory is interleaved word by word across the
lanes, so that a warp's accesses to one stack slot are contiguous.
"""

from ....ir import I1, I32, I64, Builder, Const, Op, Program, Value
from ....ir.ops import MEMORY_ACCESSES
from ....ir.outline import calls_far
from ...contract import FAR_RETURN_CELL, FAR_TARGET_CELL, LOCAL_WINDOW
from ...passes.simplify import rewrite


def _is_local_window(op: Op) -> bool:
    return op.name == "window" and op.attrs["space"] == "local"


def _copy(b: Builder, op: Op, space: str, address: Value, guard: Value) -> list[Value]:
    args, types = [address, b("and", op.args[1], guard), *op.args[2:]], [v.type for v in op.results]
    return b.append(op.name, args, types, **{**op.attrs, "space": space})


def resolve_generic(program: Program) -> None:
    may_be_local = any(map(_is_local_window, program.ops())) or calls_far(program)

    def lower(b: Builder, op: Op) -> list[Value] | None:
        if _is_local_window(op):
            return [Const(I64, LOCAL_WINDOW)]
        if op.name not in MEMORY_ACCESSES or op.attrs["space"] != "generic":
            return None
        if not may_be_local or op.name not in ("load", "store"):
            op.attrs["space"] = "global"
            return None
        address = op.args[0]
        local = b.compare("eq", b.high(address), LOCAL_WINDOW >> 32)
        private = _copy(b, op, "local", b.low(address), local)
        public = _copy(b, op, "global", address, b.invert(local))
        return [b.select(local, x, y) for x, y in zip(private, public, strict=True)]

    for function in program.functions:
        rewrite(function, lower)


def place_cells(b: Builder, op: Op) -> list[Value] | None:
    """The first tier's cells follow the stack. A word of each lane's local memory makes a row."""

    def place(cell: int) -> Value:
        return b("add", b.make("local_size", I32), I32.size * cell)

    if op.name == "get":
        (word,) = b.load("local", place(op.attrs["cell"]), [I32])
        return [b.compare("ne", word, 0) if op.results[0].type is I1 else word]
    if op.name == "set":
        b.store("local", place(op.attrs["cell"]), [b.resize(op.args[0], I32, signed=True)])
        return []
    if op.name == "far_call":
        b.store("local", place(FAR_TARGET_CELL), op.args)
        b.store("local", place(FAR_RETURN_CELL), [Const(I32, op.attrs["back"])])
    return None


def interleave_local(program: Program, lanes: int) -> None:
    def place(b: Builder, offset: Value, size: int) -> Value:
        within = b("and", offset, 3) if size < 4 else Const(I32, 0)
        column = b("add", b("shl", b.make("lane_id", I32), 2), within)
        return b("add", column, b("mul", b("sub", offset, within), lanes))

    def lower(b: Builder, op: Op) -> list[Value] | None:
        if op.name not in ("load", "store") or op.attrs["space"] != "local":
            return None
        offset, guard, *stored = op.args
        type = (stored or op.results)[0].type
        start, wide = place(b, offset, type.size), type is I64
        if op.name == "store":
            words = [half(v) for v in stored for half in (b.low, b.high)] if wide else stored
            for index, word in enumerate(words):
                b.append("store", [b("add", start, 4 * lanes * index), guard, word], **op.attrs)
            return []
        words = [
            b.load("local", b("add", start, 4 * lanes * index), [I32 if wide else type], guard)[0]
            for index in range(len(op.results) << wide)
        ]
        return [*map(b.pack, words[::2], words[1::2])] if wide else words

    for function in program.functions if lanes > 1 else ():
        rewrite(function, lower)
