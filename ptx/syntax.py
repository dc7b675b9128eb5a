"""What the parser gives: declarations, instructions and their operands."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

_BITS = {
    1: "pred b1",
    2: "u2 s2",
    4: "u4 s4",
    8: "b8 u8 s8 e4m3 e5m2 e3m2 e2m3 e2m1 ue8m0 ue4m3 e2m1x2",
    16: "b16 u16 s16 f16 bf16 e4m3x2 e5m2x2 e3m2x2 e2m3x2 ue8m0x2 e2m1x4",
    32: "b32 u32 s32 f32 tf32 f16x2 bf16x2 s16x2 u16x2 e4m3x4 e5m2x4 e3m2x4 e2m3x4",
    64: "b64 u64 s64 f64 f32x2",
    128: "b128",
}
# The types, by name. They are called kinds here, to keep them apart from the IR's.
KIND_BITS = {kind: bits for bits, kinds in _BITS.items() for kind in kinds.split()}


@dataclass(eq=False, slots=True)
class Register:
    name: str
    kind: str


class Pointer(NamedTuple):
    """The address of a variable or function, as part of a variable's first value."""

    offset: int
    target: str
    addend: int


@dataclass(eq=False)
class Variable:
    """Something in a state space. An array without a length has the size 0."""

    name: str
    space: str
    kind: str
    size: int
    alignment: int
    at: int
    linkage: str = ""
    managed: bool = False
    width: int = 1  # of a vector
    content: bytes = b""
    pointers: list[Pointer] = field(default_factory=list)


@dataclass(eq=False)
class Function:
    """A kernel or a device function. `body` is where its braces are, if it has been defined."""

    name: str
    is_kernel: bool
    at: int
    linkage: str
    results: list[Variable]
    parameters: list[Variable]
    directives: dict[str, list[int]]
    body: range | None = None


@dataclass(eq=False, slots=True)
class Label:
    """A name for an instruction's `index`, or for a list of `targets`."""

    name: str
    at: int
    index: int | None = None
    targets: list["Label"] = field(default_factory=list)
    outer: "Label | None" = None

    def resolved(self) -> "Label":
        while self.outer:
            self = self.outer
        return self


@dataclass(frozen=True, eq=False, slots=True)
class Number:
    """`single` has the bits of one that was written as `0f...`."""

    value: int | float
    single: int | None = None


class Special(NamedTuple):
    name: str


class Symbol(NamedTuple):
    """The address of a variable or function."""

    target: Variable | Function
    offset: int = 0


class Decorated(NamedTuple):
    """A register after `!` or `-`, before a selector such as `.b0`, or plus a number."""

    register: Register
    prefix: str = ""
    selector: str = ""
    offset: int = 0


class Group(NamedTuple):
    """Operands in braces or parentheses, or two with a bar between them. `_` is None."""

    mark: str
    items: tuple[Any, ...]


class Address(NamedTuple):
    """`[base + offset]`. A texture or tensor is followed by the `rest`."""

    base: Register | Variable | None
    offset: int = 0
    rest: tuple[Any, ...] = ()


Operand = Register | Number | Special | Symbol | Decorated | Group | Address | Label | None


class Opcode:
    """An instruction's name with its modifiers, such as `ld.global.u32`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.name, *rest = self.words = text.split(".")
        self.kinds = [word for word in rest if word in KIND_BITS]
        self.kind = self.kinds[-1] if self.kinds else ""
        self.modifiers = frozenset(word for word in rest if word not in KIND_BITS)


@lru_cache(maxsize=1 << 14)
def opcode(text: str) -> Opcode:
    return Opcode("".join(text.split()))


class Instruction(NamedTuple):
    opcode: Opcode
    operands: list[Any]
    guard: Register | Decorated | None
    at: int
    line: int


@dataclass(eq=False)
class Body:
    """`grouped` has the registers that are used other than as a whole operand."""

    instructions: list[Instruction] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)
    grouped: set[Register] = field(default_factory=set)
    # What stands for each of the function's parameters and results.
    formals: dict[Variable, Any] = field(default_factory=dict)
    # The variables and functions that are named, and the functions that are not only called.
    symbols: dict[Variable | Function, None] = field(default_factory=dict)
    taken: dict[Function, None] = field(default_factory=dict)
    indirect: bool = False  # whether it calls through a pointer
