"""How far an address is likely to move from one block to the next."""

from ...ir import Const, Value
from ...ir.cfg import Flow

_DEPTH = 24
_CASTS = ("zext", "sext", "trunc", "pack")


class Advances:
    """These are guesses: what is not understood is taken to stay as it is."""

    def __init__(self, flow: Flow) -> None:
        self._found: dict[Value, int] = {}
        self._first_values = {
            param: flow.incoming[block][0][1].args[index]
            for block in flow.blocks[1:]
            for index, param in enumerate(block.params)
        }

    def _advance(self, value: Value, depth: int) -> int:
        if value in self._first_values:
            return self.of(self._first_values[value], depth)
        if op := value.made_by("block_id"):
            return int(op.attrs["axis"] == 0)
        if not (op := value.made_by("add", "sub", "mul", "shl", *_CASTS)):
            return 0
        first, last = self.of(op.args[0], depth), op.args[-1]
        if op.name in ("add", "sub"):
            return first + self.of(last, depth) * (1 if op.name == "add" else -1)
        if op.name in _CASTS:
            return first
        if not isinstance(last, Const):
            return 0
        return first * (last.type.signed(last.bits) if op.name == "mul" else 1 << last.bits % 64)

    def of(self, value: Value, depth: int = _DEPTH) -> int:
        if value not in self._found:
            self._found[value] = self._advance(value, depth - 1) if depth else 0
        return self._found[value]
