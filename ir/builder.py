"""Appending operations to a block."""

from collections.abc import Sequence
from typing import Any

from .floats import to_bits
from .nodes import I1, I32, I64, TRUE, Block, Const, Edge, Op, Type, Value
from .ops import KIND, Kind
from .peephole import RULES, fold

Operand = Value | int | float


def constant(type: Type, number: int | float) -> Const:
    return Const(type, to_bits(type, number) if type.is_float else int(number))


class Builder:
    """Builds operations, simplifying pure ones and sharing repeats within a block.

    A Python number stands for a constant of the type that the other operands have.
    """

    def __init__(self, block: Block) -> None:
        self.address = 0
        self.enter(block)

    def enter(self, block: Block) -> None:
        self.block = block
        self._made: dict[tuple[Any, ...], Value] = {}

    def append(
        self, name: str, args: Sequence[Value] = (), types: Sequence[Type] = (), **attrs: Any
    ) -> list[Value]:
        """Add an operation exactly as given, and return its results."""
        op = Op(name, list(args), attrs, self.address)
        op.results = [Value(type, op) for type in types]
        self.block.ops.append(op)
        return [*op.results]

    def end(self, name: str, args: Sequence[Value], targets: Sequence[Block], **attrs: Any) -> None:
        edges = [Edge(target) for target in targets]
        self.block.ops.append(Op(name, list(args), attrs, self.address, edges=edges))

    def make(self, op: str, type: Type, /, *args: Value, **attrs: Any) -> Value:
        """The result of an operation that has exactly one."""
        shared = KIND[op] in (Kind.PURE, Kind.LAUNCH)
        key = (op, type, *args, *attrs.values())
        if shared and key in self._made:
            return self._made[key]
        value = fold(op, type, args, attrs)
        if value is None and op in RULES:
            value = RULES[op](self, type, *args, **attrs)
        if value is None:
            made = Op(op, list(args), attrs, self.address)
            made.results.append(value := Value(type, made))
            self.block.ops.append(made)
        if shared:
            self._made[key] = value
        return value

    def _typed(self, operands: Sequence[Operand]) -> list[Value]:
        type = next((each.type for each in operands if isinstance(each, Value)), I32)
        return [each if isinstance(each, Value) else constant(type, each) for each in operands]

    def __call__(self, op: str, /, *operands: Operand, **attrs: Any) -> Value:
        """An operation whose operands and result all have one type."""
        args = self._typed(operands)
        if op in ("fadd", "fmul", "ffma"):
            attrs.setdefault("round", "nearest")
        return self.make(op, args[0].type, *args, **attrs)

    def compare(self, test: str, a: Operand, b: Operand) -> Value:
        args = self._typed((a, b))
        return self.make("fcmp" if args[0].type.is_float else "icmp", I1, *args, test=test)

    def select(self, condition: Value, a: Operand, b: Operand) -> Value:
        args = self._typed((a, b))
        return self.make("select", args[0].type, condition, *args)

    def invert(self, value: Value) -> Value:
        return self("xor", value, -1)

    def cast(self, value: Value, type: Type) -> Value:
        return self.make("bitcast", type, value)

    def bits(self, value: Value) -> Value:
        return self.cast(value, value.type.integer)

    def resize(self, value: Value, type: Type, signed: bool = False) -> Value:
        if value.type is type:
            return value
        name = "trunc" if type.bits < value.type.bits else "sext" if signed else "zext"
        return self.make(name, type, value)

    def convert(self, value: Value, type: Type, round: str = "nearest") -> Value:
        return self.make("fconvert", type, value, round=round)

    def pack(self, low: Value, high: Value) -> Value:
        return self.make("pack", I64, low, high)

    def low(self, value: Value) -> Value:
        return self.make("trunc", I32, value)

    def high(self, value: Value) -> Value:
        return self.make("high", I32, value)

    def load(
        self,
        space: str,
        address: Value,
        types: Sequence[Type],
        guard: Value = TRUE,
        volatile: int = 0,
    ) -> list[Value]:
        return self.append("load", [address, guard], types, space=space, volatile=volatile)
