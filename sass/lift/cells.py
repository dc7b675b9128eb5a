"""Registers as the cells of an outline. Lifters cannot tell that from SSA."""

from collections.abc import Hashable

from ...ir import Block, Builder, Function, Type, Value
from ...ir.outline import CELLS, FILE_SIZE, NO_HOLE
from ...ir.variables import Variables
from .banks import Banks
from .machine import SassMachine, Slot

_STARTS = {"R": 0, "UR": FILE_SIZE, "P": 2 * FILE_SIZE, "UP": 2 * FILE_SIZE + 8}
# For what has no number, such as a barrier's result. Each gets the next when it is first seen.
_OTHERS: dict[Slot, int] = {}
# In a template, the register that fills hole `n` has the number `(n + 1) * HOLE_STEP`.
HOLE_STEP = 1024


def cell_of(slot: Slot) -> dict[str, int]:
    """The attributes of a `get` or a `set`."""
    file, number = slot
    if file in _STARTS:
        hole, within = divmod(number, HOLE_STEP)
        return {"cell": _STARTS[file] + within, "hole": hole - 1}
    cell = _OTHERS.setdefault(slot, _STARTS["UP"] + 8 + len(_OTHERS))
    assert cell < CELLS
    return {"cell": cell, "hole": NO_HOLE}


class _Cells(Variables):
    def __init__(self, function: Function, b: Builder) -> None:
        super().__init__(function)
        self._b = b

    def write(self, block: Block, variable: Hashable, value: Value) -> None:
        self._b.append("set", [value], **cell_of(variable))  # type: ignore[arg-type]

    def read(self, block: Block, variable: Hashable, type: Type) -> Value:
        return self._b.append("get", [], [type], **cell_of(variable))[0]  # type: ignore[arg-type]


class CellMachine(SassMachine):
    def __init__(self, function: Function, banks: Banks, sm: int, is_callee: bool) -> None:
        super().__init__(function, banks, sm, is_callee)
        self.variables = _Cells(function, self.b)

    def put(self, slot: Slot, value: Value) -> None:
        super().put(slot, value)
        self.written.clear()  # a callee leaves its results where they are
