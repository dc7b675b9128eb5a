"""Atomic operations. The core carries out all but the simple ones on shared memory."""

from ....ir import Op
from ....ir.ops import REDUCTIONS
from ...contract import WARP_SIZE
from .arithmetic import WRITERS, Site
from .lanes import Forms, Lanes
from .memory import Access


def _update_in_turn(access: Access, operation: str) -> Forms:
    """No other host thread uses this memory, so plain accesses will do."""
    lanes, w, type, (operand,) = access.lanes, access.w, access.type, access.data
    offsets, found = lanes.place(access.indexed.position), lanes.new_place(type)
    operands = None if lanes.facts.is_uniform(operand) else lanes.place(operand)
    site = Site(w, Op(operation, [operand, operand], results=access.op.results), None)

    def update(lane: str) -> None:
        def own(place: str, kind: str) -> str:
            return w(f"getelementptr {kind}, ptr {place}, i64 {lane}")

        offset = w(f"sext i32 {w.load('i32', own(offsets, 'i32'))} to i64")
        pointer, kind = w.offset(access.indexed.base, offset), type.text
        value = w.load(kind, own(operands, kind)) if operands else lanes.scalar(operand)
        old = w.load(kind, pointer)
        w.store(kind, WRITERS[operation](site, old, value), pointer)
        w.store(kind, old, own(found, kind))

    is_full = w(f"icmp eq i32 {access.mask}, {lanes.full}")
    with w.only_if(is_full):
        for lane in range(lanes.width):
            update(str(lane))
    with w.only_if(w(f"xor i1 {is_full}, true")), w.each_bit(access.mask) as lane:
        update(lane)
    return Forms(place=found)


def _ask_core(access: Access, operation: str) -> Forms:
    lanes, w, kind = access.lanes, access.w, access.lanes.vector_type(access.type)
    places = [w.offset(lanes.scratch, 8 * WARP_SIZE * index) for index in (0, 1)]
    for value, place in zip(reversed(access.data), places, strict=False):
        w.store(kind, lanes.vector(value), place)
    name = f"atomic.{operation}.{access.size}.{'private' if access.is_private else 'public'}"
    w.runtime(name, *places, access.spill_addresses(), access.mask)
    return Forms(vector=w.load(kind, places[0]))


def write_atomic(lanes: Lanes, op: Op) -> None:
    access, operation = Access(lanes, op), op.attrs.get("operation", "compare_swap")
    is_simple = access.is_private and lanes.is_hot and operation in REDUCTIONS
    lanes.define(op.results[0], (_update_in_turn if is_simple else _ask_core)(access, operation))
