"""Asynchronous copies."""

from collections.abc import Callable
from typing import Any

from ...ir import FALSE, I32, I64, TRUE, Builder, Const, Unsupported, Value
from ...ir.idioms.bits import joined
from ...ir.idioms.copies import ANSWER_SIZE, broadcast_answer
from ...ir.idioms.lanes import lane_of
from ..syntax import KIND_BITS, Register
from .addresses import address, bracketed, generic_address, shared_offset, space_of
from .atomics import OPERATIONS, apply_atomic, update_of
from .machine import PtxMachine
from .mbarriers import count
from .memory import HINTS, store_values, stored_values
from .registry import ORDERS, SHARED, lifts

_NULL, _ZERO = Const(I64, 0), Const(I32, 0)
_ENDS = {
    "global": "global",
    "shared::cta": "shared",
    "shared": "shared",
    "shared::cluster": "cluster",
}
_COUNTED = "mbarrier::complete_tx::bytes"
_BULK = f"{' '.join(_ENDS)} {HINTS} {_COUNTED} bulk_group multicast::cluster"
_MODES = {"tile": "box", "im2col": "im2col", "im2col_no_offs": "im2col"}
_MODES |= {"tile::gather4": "four_rows", "tile::scatter4": "four_rows"}
_MODES |= {"im2col::w": "im2col_w", "im2col::w::128": "im2col_w128"}
_HALO_BITS = 11
_TILE = f"{_BULK} [1-5]d {' '.join(_MODES)} cta_group::[12]"
_TILE_OPERATIONS = {"inc": "increment", "dec": "decrement"}


@lifts("cp.async", "", range(3, 6), f"ca cg {SHARED} global {HINTS}")
def copy(m: PtxMachine, b: Builder) -> None:
    """A fourth operand says how many of the bytes are read, or that none is. The rest are zero."""
    size = m.get(2, "u32")
    if not isinstance(size, Const) or size.bits not in (4, 8, 16):
        raise Unsupported("cp.async needs a size of 4, 8 or 16")
    extra = m.operands[3 : len(m.operands) - m.has("L2::cache_hint")]
    reads, wanted = TRUE, size
    if extra and getattr(getattr(extra[0], "register", extra[0]), "kind", "") == "pred":
        reads = b.invert(m.get(3, "pred"))
    elif extra:
        wanted = m.get(3, "u32")
        reads = b.compare("ne", wanted, 0)
    (_, target), (_, source) = address(m, 0, "shared"), address(m, 1, "global")
    b.append("copy_async", [target, m.guard, source, reads, wanted], size=size.bits)


@lifts("cp.async.commit_group cp.async.wait_all", "", 0, branches=True)
@lifts("cp.async.wait_group", "", 1, branches=True)
def await_copies(m: PtxMachine, b: Builder) -> None:
    if not m.has("wait_group"):
        b.append("copy_commit")
    if not m.has("commit_group"):
        pending = m.get(0, "u32") if m.operands else _ZERO
        if not isinstance(pending, Const):
            raise m.refuse("with a count that is not a constant")
        b.append("copy_await", pending=pending.bits)
        b.append("copy_waited", pending=pending.bits)


@lifts("cp.async.bulk.commit_group", "", 0)
@lifts("cp.async.bulk.wait_group", "", 1, "read")
@lifts(
    "cp.async.bulk.prefetch", "", range(1, 4), rf"L2 global {HINTS} tensor [1-5]d (tile|im2col)\S*"
)
def await_bulk_copies(m: PtxMachine, b: Builder) -> None:
    """In the IR a bulk copy is done at once, and there is no cache to fill."""


def _ends(m: PtxMachine) -> list[str]:
    ends = [_ENDS[word] for word in m.op.words if word in _ENDS]
    if len(ends) != 2:
        raise Unsupported("a bulk copy needs two state spaces")
    return ends


def for_each_lane(m: PtxMachine, append: Callable[[], object]) -> None:
    """Each thread acts for itself, and the IR's operation acts once for all that run it."""
    b = m.b

    def turn() -> list[Value]:
        first = b.compare("eq", lane_of(b), b("first", lane_of(b)))
        with m.variables.only_if(b, first):
            append()
        return [b.invert(first)]

    m.repeat([], turn)


def lane_by_lane(m: PtxMachine, name: str, args: list[Value], **attrs: Any) -> None:
    for_each_lane(m, lambda: m.b.append(name, args, **attrs))


def _signals(m: PtxMachine, index: int, space: str) -> list[Value]:
    """The barrier, which is the operand at `index` if there is one, and the blocks to copy to."""
    barrier = generic_address(m, index, space) if m.has(_COUNTED) else _NULL
    mask = index + 1 + any(word.startswith("im2col") for word in m.op.words)
    return [barrier, m.b.resize(m.get(mask, "b16"), I32) if m.has("multicast::cluster") else _ZERO]


@lifts("cp.async.bulk", "", range(3, 7), _BULK, branches=True)
@lifts(
    "cp.reduce.async.bulk", "[bsuf](32|64)|b?f16", range(3, 6), f"{_BULK} {OPERATIONS} noftz", True
)
def bulk_copy(m: PtxMachine, b: Builder) -> None:
    (to, source), kind = _ends(m), m.op.kind
    operation = update_of(m.pick(OPERATIONS), kind) if kind else "copy"
    operation = "fadd_flush" if kind == "f32" else operation
    ends = [generic_address(m, 0, to), generic_address(m, 1, source)]
    args = [*ends, *_signals(m, 3, to), m.get(2, "u32")]
    size = max(KIND_BITS[kind] // 8, 4) if kind else 1
    lane_by_lane(m, "bulk_copy", args, operation=operation, size=size)


def _offsets(m: PtxMachine, dimensions: int, is_wide: bool) -> Value:
    """Those of im2col, in 16 bits."""
    if dimensions < 3:
        raise Unsupported("im2col needs three dimensions or more")
    count = 2 if is_wide else dimensions - 2
    offsets = [m.b.resize(m.read(each, "b16"), I32) for each in m.items(m.operand(3), count)]
    return joined(m.b, offsets, _HALO_BITS if is_wide else 16 // count)


@lifts("cp.async.bulk.tensor", "", range(2, 7), _TILE, branches=True)
@lifts("cp.reduce.async.bulk.tensor", "", (2, 3), f"{_TILE} add min max inc dec and or xor", True)
def tile_copy(m: PtxMachine, b: Builder) -> None:
    (to, source), dimensions = _ends(m), int(m.pick("1d 2d 3d 4d 5d")[0])
    loads, name = to != "global", m.pick(OPERATIONS, "")
    rest, mode = bracketed(m, loads).rest, _MODES[m.pick(" ".join(_MODES), "tile")]
    numbers = m.items(rest[-1] if rest else None, dimensions + 3 * (mode == "four_rows"))
    place = [m.read(each, "s32") for each in numbers]
    if mode.startswith("im2col_w") and not loads:
        raise Unsupported("a store along the width of images is not supported")
    if mode.startswith("im2col"):
        place.append(_offsets(m, dimensions, mode != "im2col") if loads else _ZERO)
    tile = generic_address(m, not loads, to if loads else source)
    args = [tile, generic_address(m, loads, "generic"), *_signals(m, 2, to), *place]
    operation = _TILE_OPERATIONS.get(name, name) or ("load" if loads else "store")
    attrs = {"dimensions": dimensions, "mode": mode, "paired": int(m.has("cta_group::2"))}
    lane_by_lane(m, "tile_copy", args, operation=operation, **attrs)


@lifts("st.async", "[bsuf](32|64)", 3, f"weak shared::cluster {_COUNTED} v2 v4")
@lifts("red.async", "[bsu](32|64)", 3, f"{ORDERS} shared::cluster {_COUNTED} {OPERATIONS}")
def store_to_cluster(m: PtxMachine, b: Builder) -> None:
    values, (space, place) = stored_values(m), address(m, 0)
    if m.op.name == "st":
        store_values(m, space, place, values, m.guard)
    else:
        operation = update_of(m.pick(OPERATIONS), m.op.kind)
        apply_atomic(m, operation, space, place, values[:1], m.guard)
    count(m, 2, _ZERO, Const(I32, -sum(each.type.size for each in values)), space_of(m))


@lifts("st.bulk", "", 3, "weak shared::cta", branches=True)
def clear(m: PtxMachine, b: Builder) -> None:
    space, start = address(m, 0)
    wide = not isinstance(m.operands[1], Register) or KIND_BITS[m.operands[1].kind] == 64
    end = b("add", start, b.resize(m.get(1, "u64" if wide else "u32"), start.type))

    def step(place: Value) -> list[Value]:
        store_values(m, space, place, [_NULL], b.compare("ult", place, end))
        return [b.compare("ult", place, end), b("add", place, 8)]

    m.repeat([start], step)


_CANCEL = f"async shared::cta {_COUNTED} multicast::cluster::all"


@lifts("clusterlaunchcontrol.try_cancel", "b128", 2, _CANCEL, branches=True)
def take_other_block(m: PtxMachine, b: Builder) -> None:
    """Asks to take over a block that has not started. The answer may always be no, and is."""
    store_values(m, *address(m, 0), [_ZERO] * 4, m.guard)
    if m.has("multicast::cluster::all"):
        places = shared_offset(m, 0), shared_offset(m, 1)
        for_each_lane(m, lambda: broadcast_answer(b, *places))
    else:
        count(m, 1, _ZERO, Const(I32, -ANSWER_SIZE), space_of(m))


@lifts(
    "clusterlaunchcontrol.query_cancel", "(pred|b32) b128", 2, r"is_canceled get_first_ctaid\S* v4"
)
def read_answer(m: PtxMachine, b: Builder) -> None:
    for each in m.items(m.operands[0]):
        m.write(each, FALSE if m.has("is_canceled") else _ZERO)
