"""Appending operations to a block."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import floats, integers
from .floats import to_bits
from .nodes import I1, I32, I64, TRUE, Block, Const, Edge, Op, Type, Value
from .ops import KIND, PARTLY, WEAK, Kind, Ordering

Operand = Value | int | float
# Identities, by operation. `peephole.py` registers them.
Rule = Callable[..., Value | None]
RULES: dict[str, Rule] = {}
_SHARED = frozenset(name for name, kind in KIND.items() if kind in (Kind.PURE, Kind.LAUNCH))
_ROUNDED = frozenset(("fadd", "fmul", "ffma", "fdiv", "fsqrt"))


def constant(type: Type, number: int | float) -> Const:
    return Const(type, to_bits(type, number) if type.is_float else int(number))


def fold(name: str, type: Type, args: Sequence[Value], attrs: Mapping[str, Any]) -> Value | None:
    """The result of a pure operation on constants."""
    bits = [arg.bits for arg in args if isinstance(arg, Const)]
    if len(bits) < len(args) or KIND[name] is not Kind.PURE or name == "estimate":
        return None
    signature = (name, attrs, args[0].type, type)
    return Const(type, (integers.function(*signature) or floats.function(*signature))(*bits))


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
        key = (op, type, args, *attrs.values()) if attrs else (op, type, args)
        value = self._made.get(key)
        if value is not None:
            return value
        if args and args[0].__class__ is Const:
            value = fold(op, type, args, attrs)
        if value is None and op in RULES:
            value = RULES[op](self, type, *args, **attrs)
        if value is None:
            value = Value(type)
            value.op = Op(op, [*args], attrs, self.address, [value], [])
            self.block.ops.append(value.op)
        if op in _SHARED:
            self._made[key] = value
        return value

    def _typed(self, operands: Sequence[Operand]) -> Sequence[Value]:
        type, complete = I32, True
        for each in reversed(operands):
            if isinstance(each, Value):
                type = each.type
            else:
                complete = False
        if complete:
            return operands  # type: ignore[return-value]
        return [each if isinstance(each, Value) else constant(type, each) for each in operands]

    def __call__(self, op: str, /, *operands: Operand, **attrs: Any) -> Value:
        """An operation whose operands and result all have one type."""
        args = self._typed(operands)
        if op in _ROUNDED:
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
        return value if value.type is type else self.make("bitcast", type, value)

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
        ordering: Ordering = WEAK,
        partly: bool = False,
    ) -> list[Value]:
        attrs = ordering._asdict() | ({PARTLY: 1} if partly else {})
        return self.append("load", [address, guard], types, space=space, **attrs)

    def store(
        self,
        space: str,
        address: Value,
        values: Sequence[Value],
        guard: Value = TRUE,
        ordering: Ordering = WEAK,
    ) -> None:
        self.append("store", [address, guard, *values], space=space, **ordering._asdict())

    def atomic(
        self, operation: str, space: str, address: Value, values: Sequence[Value], guard: Value,
        ordering: Ordering,
    ) -> Value:  # fmt: skip
        """Gives the old value. The operation may be "compare_swap", which takes two values."""
        args, type = (address, guard, *values), values[0].type
        if operation == "compare_swap":
            return self.make(operation, type, *args, space=space, **ordering._asdict())
        return self.make(
            "atomic", type, *args, space=space, operation=operation, **ordering._asdict()
        )

    def fence(self, order: str, scope: str) -> None:
        self.append("fence", order=order, scope=scope)
