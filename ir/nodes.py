"""Types, values, operations, blocks and functions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any


class Type(Enum):
    """Integers have no sign: operations say how they read them."""

    I1 = "i1"
    I8 = "i8"
    I16 = "i16"
    I32 = "i32"
    I64 = "i64"
    F16 = "f16"
    F32 = "f32"
    F64 = "f64"

    def __init__(self, text: str) -> None:
        self.text = text
        self.bits = int(text[1:])
        self.size = (self.bits + 7) // 8
        self.mask = (1 << self.bits) - 1
        self.is_float = text[0] == "f"
        self.constants: dict[int, Const] = {}

    __hash__ = object.__hash__

    def __str__(self) -> str:
        return self.text

    @cached_property
    def integer(self) -> "Type":
        return Type(f"i{self.bits}")

    def signed(self, bits: int) -> int:
        bits &= self.mask
        return bits - (bits >> self.bits - 1 << self.bits)


I1, I8, I16, I32, I64 = Type.I1, Type.I8, Type.I16, Type.I32, Type.I64
F16, F32, F64 = Type.F16, Type.F32, Type.F64


class Value:
    """One value per thread: an operation's result or a block's parameter."""

    __slots__ = ("op", "type")

    def __init__(self, type: Type, op: "Op | None" = None) -> None:
        self.type = type
        self.op = op

    def made_by(self, *names: str) -> "Op | None":
        """The defining operation, if it has one of these names."""
        return self.op if self.op and self.op.name in names else None


class Const(Value):
    """A constant's bit pattern. Equal constants are one object."""

    __slots__ = ("bits",)
    bits: int

    def __new__(cls, type: Type, bits: int) -> "Const":
        bits &= type.mask
        made = type.constants.get(bits)
        if made is None:
            made = type.constants[bits] = super().__new__(cls)
            made.type, made.op, made.bits = type, None, bits
        return made

    if TYPE_CHECKING:

        def __init__(self, type: Type, bits: int) -> None: ...

    else:
        __init__ = object.__init__


class Undefined(Value):
    """Any value at all, such as a register that was never written."""

    __slots__ = ()


TRUE, FALSE = Const(I1, 1), Const(I1, 0)


@lru_cache
def undefined(type: Type) -> Undefined:
    return Undefined(type)


@dataclass(eq=False, slots=True)
class Edge:
    """A jump to a block, with values for its parameters."""

    target: "Block"
    args: list[Value] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Op:
    """An operation from `ops.SIGNATURES`. `address` is its place in the source."""

    name: str
    args: list[Value]
    attrs: dict[str, Any] = field(default_factory=dict)
    address: int = 0
    results: list[Value] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)

    def operands(self) -> Iterator[Value]:
        """The arguments, then those of the edges."""
        yield from self.args
        for edge in self.edges:
            yield from edge.args


@dataclass(eq=False, slots=True, repr=False)
class Block:
    """Operations in a row. The last, and only the last, is a terminator."""

    params: list[Value] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)

    @property
    def edges(self) -> list[Edge]:
        return self.ops[-1].edges

    @property
    def successors(self) -> list["Block"]:
        return [edge.target for edge in self.ops[-1].edges]


@dataclass(eq=False)
class Function:
    """Blocks, of which the first is the entry. Its parameters are the function's.

    `size` is the number of instructions that it was lifted from.
    """

    name: str
    blocks: list[Block] = field(default_factory=list)
    size: int = 0

    def ops(self) -> Iterator[Op]:
        for block in self.blocks:
            yield from block.ops

    def add_block(self) -> Block:
        self.blocks.append(Block())
        return self.blocks[-1]

    def copy(self) -> "Function":
        return Function(self.name, list(copy_blocks(self.blocks).values()), self.size)


def copy_blocks(originals: Sequence[Block]) -> dict[Block, Block]:
    """A twin for each. Values and blocks from elsewhere stay as they are."""
    defined = [param for block in originals for param in block.params]
    defined += (value for block in originals for op in block.ops for value in op.results)
    values = {value: Value(value.type) for value in defined}

    def mapped(given: list[Value]) -> list[Value]:
        return [values.get(value, value) for value in given]

    blocks = {block: Block(mapped(block.params)) for block in originals}
    for block, twin in blocks.items():
        for op in block.ops:
            edges = [Edge(blocks.get(e.target, e.target), mapped(e.args)) for e in op.edges]
            made = Op(op.name, mapped(op.args), {**op.attrs}, op.address, mapped(op.results), edges)
            for result in made.results:
                result.op = made
            twin.ops.append(made)
    return blocks


@dataclass(eq=False)
class Program:
    """A kernel, which is the first function, and the functions that it calls.

    No function reaches itself: a front end makes one function of each recursion, with its frames on
    the stack. With `recursive`, the stack has no bound, and a launch adds its
    limit to `local_size`. With `spins_marked`, there is a `yield` already in every loop in which
    the lanes of a warp may wait for each other.
    """

    functions: list[Function]
    shared_size: int = 0
    local_size: int = 0
    recursive: bool = False
    spins_marked: bool = True

    @property
    def kernel(self) -> Function:
        return self.functions[0]

    def function(self, name: str) -> Function:
        return next(function for function in self.functions[1:] if function.name == name)

    def ops(self) -> Iterator[Op]:
        for function in self.functions:
            yield from function.ops()

    def copy(self) -> "Program":
        return replace(self, functions=[function.copy() for function in self.functions])


class Unsupported(Exception):
    """A kernel is refused. `address` and `instruction` say where, if one place is to blame.

    In a `source` that is text, an address is a line.
    """

    def __init__(
        self, reason: str, address: int | None = None, instruction: str = "", source: str = "sass"
    ) -> None:
        super().__init__(reason)
        self.source = source
        self.reason = reason
        self.address = address
        self.instruction = instruction
