"""Changing a tensor map from a kernel. The core's `tensor_map.cpp` has the same layout."""

from ...ir import I32, Builder, Const, Unsupported, Value
from .addresses import address
from .machine import PtxMachine
from .registry import ORDERS, SHARED, lifts

_WORDS = 32
# The first bit, the width, and what is taken from the value.
_FIELDS = {
    "rank": (68, 3, 0),
    "interleave_layout": (75, 2, 0),
    "swizzle_mode": (77, 2, 0),
    "fill_mode": (79, 1, 0),
    "swizzle_atomicity": (83, 2, 0),
    "global_dim": (256, 32, 1),
    "element_stride": (416, 3, 1),
    "box_dim": (440, 8, 1),
}
_OTHERS = "global_address global_stride elemtype"
_TYPE, _ROUNDS, _SPANS_96, _STRIDE_LOW, _STRIDE_HIGH = 71, 80, 86, 96, 224
_TF32_CODES, _FIRST_PACKED, _LAST_TYPE = {11: 7, 12: 8}, 13, 15


def _literal(m: PtxMachine, index: int, most: int) -> int:
    value = m.get(index, "b32")
    if not isinstance(value, Const) or value.bits > most:
        raise Unsupported("a tensor map with that axis, type or mode is not supported")
    return value.bits


def _changes(m: PtxMachine, b: Builder) -> list[tuple[int, int, Value]]:
    field = m.pick(" ".join([*_FIELDS, _OTHERS]))
    last = len(m.operands) - 1
    axis = _literal(m, 1, 3 if field == "global_stride" else 4) if last == 2 else 0
    if field == "global_address":
        return [(0, 32, b.low(m.get(last, "b64"))), (32, 32, b.high(m.get(last, "b64")))]
    if field == "global_stride":
        units = b("lshr", m.get(last, "b64"), 4)
        low, high = _STRIDE_LOW + 32 * axis, _STRIDE_HIGH + 4 * axis
        return [(low, 32, b.low(units)), (high, 4, b.high(units))]
    if field == "elemtype":
        rounds = (type := _literal(m, last, _LAST_TYPE)) in _TF32_CODES
        code = _TF32_CODES.get(type, type - len(_TF32_CODES) * (type >= _FIRST_PACKED))
        return [(_TYPE, 4, Const(I32, code)), (_ROUNDS, 1, Const(I32, rounds))]
    first, width, less = _FIELDS[field]
    if field == "swizzle_mode":
        spans_96, code = divmod(_literal(m, last, 4), 4)
        return [(first, width, Const(I32, code)), (_SPANS_96, 1, Const(I32, spans_96))]
    value = Const(I32, _literal(m, last, 0)) if field == "interleave_layout" else m.get(last, "b32")
    return [(first + axis * width, width, b("sub", value, less))]


@lifts(
    "tensormap.replace",
    "b(32|64)",
    (2, 3),
    f"b1024 tile global {SHARED} {' '.join(_FIELDS)} {_OTHERS}",
    branches=True,
)
def replace(m: PtxMachine, b: Builder) -> None:
    space, start = address(m, 0)
    for first, width, value in _changes(m, b):
        place, mask = b("add", start, first // 32 * 4), ((1 << width) - 1) << first % 32
        kept = b("and", b.load(space, place, [I32])[0], ~mask & 0xFFFFFFFF)
        word = b("or", kept, b("and", b("shl", value, first % 32), mask))
        b.store(space, place, [word], m.guard)


@lifts(
    "tensormap.cp_fenceproxy",
    "",
    3,
    f"global {SHARED} tensormap::generic {ORDERS} sync aligned",
    branches=True,
)
def publish(m: PtxMachine, b: Builder) -> None:
    (_, target), (_, source) = address(m, 0, "global"), address(m, 1, "shared")
    m.gather_warp()
    for offset in range(0, 4 * _WORDS, 16):
        words = b.load("shared", b("add", source, offset), [I32] * 4)
        b.store("global", b("add", target, offset), words, m.guard)
    b.fence(*m.ordering("release", "system"))
