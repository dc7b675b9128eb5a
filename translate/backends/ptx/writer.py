"""The lines of one kernel, and its registers."""

from collections import Counter
from collections.abc import Iterable

from ....ir import F32, F64, I1, Const, Op, Type, Undefined, Value
from .data import Data

# A byte is the low part of a 16-bit register, and the rest of that may be anything.
_CLASSES = {1: "pred", 8: "b16", 16: "b16", 32: "b32", 64: "b64"}
_PREFIXES = {"pred": "%p", "b16": "%h", "b32": "%r", "b64": "%d"}
_FLOAT_LITERALS = {F32: "0f{:08X}", F64: "0d{:016X}"}


def register_class(type: Type) -> str:
    return _CLASSES[type.bits]


def braced(registers: Iterable[str]) -> str:
    return "{" + ", ".join(registers) + "}"


class Writer:
    """`users` has the operations that read each value."""

    def __init__(self, ops: Iterable[Op], data: Data) -> None:
        self.data = data
        self.lines: list[str] = []
        self.users: dict[Value, list[Op]] = {}
        self._counts = Counter[str]()
        self._registers: dict[Value, str] = {}
        for op in ops:
            for value in op.operands():
                self.users.setdefault(value, []).append(op)

    def do(self, instruction: str, *operands: str | int, guard: str = "") -> None:
        text = f"{instruction} {', '.join(map(str, operands))}".rstrip()
        self.lines.append(f"  @{guard} {text};" if guard else f"  {text};")

    def __call__(self, type: Type, instruction: str, *operands: str | int) -> str:
        """Add an instruction, and return the new register that has its result."""
        self.do(instruction, result := self.temporary(type), *operands)
        return result

    def new_label(self) -> str:
        self._counts["label"] += 1
        return f"$L{self._counts['label']}"

    def temporary(self, type: Type) -> str:
        self._counts[kind := register_class(type)] += 1
        return f"{_PREFIXES[kind]}{self._counts[kind] - 1}"

    def define(self, value: Value, register: str) -> None:
        self._registers[value] = register

    def register(self, value: Value) -> str:
        if isinstance(value, Const | Undefined):
            return self(value.type, f"mov.{register_class(value.type)}", getattr(value, "bits", 0))
        if value not in self._registers:
            self._registers[value] = self.temporary(value.type)
        return self._registers[value]

    def bits(self, value: Value) -> str:
        """As an operand of an instruction on integers or bits."""
        if isinstance(value, Const) and value.type is not I1:
            return str(value.bits) if value.bits < 256 else hex(value.bits)
        return self.register(value)

    def number(self, value: Value) -> str:
        """As an operand of an instruction on its own type."""
        if not value.type.is_float:
            return self.bits(value)
        literal = _FLOAT_LITERALS.get(value.type) if isinstance(value, Const) else None
        return literal.format(getattr(value, "bits", 0)) if literal else self.register(value)

    def declarations(self) -> list[str]:
        return [
            f"  .reg .{kind} {prefix}<{self._counts[kind]}>;"
            for kind, prefix in _PREFIXES.items()
            if self._counts[kind]
        ]
