"""The usual products of tensor cores. An operand is unpacked once for all that use it."""

from collections.abc import Sequence

from ....ir import I32, Op, Value
from ...contract import FRAGMENT_SIZE, FRAME_ALIGNMENT, WARP_SIZE
from .collective import settings_of
from .lanes import Forms, Lanes

_REGISTER, _SUMS = I32.size * WARP_SIZE, 4
# How many elements of a row or a column one register has.
_DEPTHS = {"f16": 8, "bf16": 8, "tf32": 4}
_KEPT_BITS = range(23, 26)
_USUAL = {"m": 16, "n": 8, "a_layout": "fragments", "b_layout": "fragments", "result": "f32"}


def has_fragments(op: Op) -> bool:
    """The core's function of this name agrees."""
    it, depth = op.attrs, _DEPTHS.get(op.attrs["a"], 0)
    if not _USUAL.items() <= it.items() or it["a"] != it["b"] or it["negate"]:
        return False
    fits = it["k"] in (depth, 2 * depth) and it["fused"] in (depth, it["k"])
    return fits and it["kept_bits"] in _KEPT_BITS


class Products:
    """Those of one block."""

    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self._fragments: dict[tuple[object, ...], str] = {}
        # Buffers that hold sums, by the values that are there.
        self._sums: dict[tuple[Value, ...], str] = {}

    def _filled(self, size: int, values: Sequence[Value]) -> str:
        lanes = self._lanes
        buffer = lanes.w.variable(f"[{size} x i8]", FRAME_ALIGNMENT)
        for index, value in enumerate(values):
            lanes.store_lanes(I32, lanes.vector(value), lanes.w.offset(buffer, _REGISTER * index))
        return buffer

    def _unpacked(self, op: Op, values: Sequence[Value], table: str, is_right: bool) -> str:
        key = op.attrs["a"], is_right, *values
        if key not in self._fragments:
            self._fragments[key] = self._filled(FRAGMENT_SIZE, values)
            self._lanes.w.runtime("unpack", self._fragments[key], table, int(is_right))
        return self._fragments[key]

    def write(self, op: Op, is_last_use: bool) -> None:
        """`is_last_use` of the addends."""
        lanes, w, groups = self._lanes, self._lanes.w, (len(op.args) - _SUMS) // 3
        table, addends = w.module.table(settings_of(op)), tuple(op.args[-_SUMS:])
        left = self._unpacked(op, op.args[: 2 * groups], table, is_right=False)
        right = self._unpacked(op, op.args[2 * groups : -_SUMS], table, is_right=True)
        sums = (is_last_use and self._sums.get(addends)) or self._filled(_SUMS * _REGISTER, addends)
        w.runtime("product", sums, left, right, table)
        self._sums[tuple(op.results)] = sums
        for index, result in enumerate(op.results):
            lanes.define(result, Forms(place=w.offset(sums, _REGISTER * index)))
