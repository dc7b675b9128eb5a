"""Registers and operands as a lifter sees them."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ...ir import F32, F64, I1, I32, I64, TRUE, Block, Builder, Const, Type, Unsupported, Value
from ...ir import Function as IrFunction
from ...ir.idioms.textures import reference_handle
from ...ir.ops import RANK_SHIFT, Ordering
from ...ir.peephole import assume
from ...ir.variables import Variables
from ..declarations import OPAQUE, bits_of
from ..syntax import (
    KIND_BITS,
    Decorated,
    Function,
    Group,
    Instruction,
    Number,
    Opcode,
    Register,
    Special,
    Symbol,
    Variable,
)
from .graph import Graph
from .layout import Layout, function_address, pack
from .special import special_register

TYPES = {kind: Type(f"i{bits}") for kind, bits in KIND_BITS.items() if bits in (1, 8, 16, 32, 64)}
TYPES |= {"f32": F32, "f64": F64}
FIRST_WITH_CLUSTERS = 90
ROUNDINGS = {"rn": "nearest", "rz": "zero", "rm": "down", "rp": "up"}
_ORDERS = {name: name for name in ("relaxed", "acquire", "release", "acq_rel")} | {"sc": "seq_cst"}
_SCOPES = {"cta": "block", "cluster": "cluster", "gpu": "device", "gl": "device", "sys": "system"}


class Activation:
    """A function that is being lifted. A `shared` one serves all the levels of a recursion."""

    def __init__(self, graph: Graph, fused: dict[int, int], shared: bool = False) -> None:
        self.graph, self.fused, self.shared = graph, fused, shared
        self.offsets, self.frame_size = pack(graph.in_frame)
        self.once = frozenset[Register]() if shared else graph.written_once
        # The value of each register that is written once, and the run that writes it.
        self.fixed: dict[Register, tuple[Value, int]] = {}
        self.run = 0
        self.frame: Value | None = None
        self.leave = Block()


class PtxMachine:
    """Lifting state for one IR function. Operands are named by their index.

    Writes take effect where the instruction's guard holds. A lifter must read all its sources
    before it writes a result.
    """

    instruction: Instruction
    op: Opcode
    scope: Activation

    def __init__(self, function: IrFunction, layout: Layout, sm: int) -> None:
        self.function, self.layout, self.sm = function, layout, sm
        self.b = Builder(function.add_block())
        self.variables = Variables(function)
        self.guard: Value = TRUE
        self.aside = False  # whether this is inside a branch that one instruction has made
        # For the registers that hold a product: its factors, and whether it has been negated.
        self.products: dict[Any, tuple[Value, Value, bool]] = {}
        self._whole_in: Block | None = None

    def begin(self, instruction: Instruction) -> None:
        self.instruction, self.op, self.guard = instruction, instruction.opcode, TRUE
        self.operands, self.b.address = instruction.operands, instruction.line
        if instruction.guard:
            self.guard = self.read(instruction.guard, "pred")

    def refuse(self, what: str) -> Unsupported:
        return Unsupported(f"{self.op.name} {what} is not supported")

    # Modifiers

    def has(self, modifier: str) -> bool:
        return modifier in self.op.modifiers

    def pick(self, choices: str, default: str | None = None) -> str:
        """The one of these modifiers that the instruction has."""
        found = self.op.modifiers.intersection(choices.split())
        if len(found) > 1 or (not found and default is None):
            raise Unsupported(f"{self.op.name} needs one of .{choices.replace(' ', ', .')}")
        return next(iter(found)) if found else default or ""

    @property
    def rounding(self) -> str:
        return ROUNDINGS[self.pick("rn rz rm rp", "rn")]

    def ordering(self, order: str, scope: str) -> Ordering:
        """The instruction's order and scope, with these where it names none."""
        words = self.op.words
        return Ordering(
            next((_ORDERS[word] for word in words if word in _ORDERS), order),
            next((_SCOPES[word] for word in words if word in _SCOPES), scope),
        )

    # Control

    @contextmanager
    def only_where_guarded(self) -> Iterator[None]:
        """Branch around what is lifted inside."""
        with self.variables.only_if(self.b, self.guard):
            self.guard, self.aside = TRUE, True
            yield
            self.aside = False

    def repeat(self, start: Sequence[Value], step: Callable[..., Sequence[Value]]) -> list[Value]:
        """A loop. `step` takes values, and gives a condition for going on and their next ones."""
        b, header = self.b, self.function.add_block()
        header.params = [Value(each.type) for each in start]
        # Nothing in the loop writes a register.
        self.variables.follow(header, b.block)
        b.end("jump", [], [header])
        b.block.edges[0].args = list(start)
        b.enter(header)
        again, *following = step(*header.params)
        after = self.variables.side_block(b)
        b.end("branch", [again], [header, after])
        b.block.edges[0].args = following
        b.enter(after)
        return list(following)

    def wait(self, name: str, args: Sequence[Value], *types: Type, **attrs: Any) -> list[Value]:
        """Add an operation after which the lanes may no longer be together."""
        self._whole_in = None
        return self.b.append(name, args, types, **attrs)

    def gather_warp(self) -> None:
        """For an instruction that all the lanes of a warp carry out together."""
        if self._whole_in is not self.b.block:
            self.b.append("whole_warp")
            self._whole_in = self.b.block

    # Registers

    def variable(self, key: Hashable, type: Type) -> Value:
        value = self.variables.read(self.b.block, (self.scope, key), type)
        return value if self.guard is TRUE else assume(value, self.guard)

    def assign(self, key: Hashable, value: Value) -> Value:
        if self.guard is not TRUE:
            old = self.variables.read(self.b.block, (self.scope, key), value.type)
            value = self.b.select(self.guard, value, old)
        self.variables.write(self.b.block, (self.scope, key), value)
        return value

    def register(self, register: Register) -> Value:
        scope = self.scope
        found = scope.fixed.get(register)
        if found and (found[1] == scope.run or scope.graph.dominates(found[1], scope.run)):
            return found[0] if self.guard is TRUE else assume(found[0], self.guard)
        return self.variable(register, TYPES[register.kind])

    def _other(self, operand: Any, kind: str) -> Value:
        b, type = self.b, TYPES[kind]
        match operand:
            case Number():
                try:
                    return Const(type, bits_of(operand, kind))
                except ValueError as error:
                    raise Unsupported(str(error)) from None
            case Decorated(register, "!", "", 0) if type is I1:
                return b.invert(self.read(register, kind))
            case Decorated(register, "", "", offset) if not type.is_float:
                return b("add", self.read(register, kind), offset)
            case Special(name):
                return b.resize(special_register(b, name, self.layout), type.integer)
            case Symbol(target, offset):
                return b("add", b.resize(self.address_of(target), type.integer), offset)
            case Group("{", (item,)):
                return self.read(item, kind)
            case _:
                raise Unsupported(f"an operand of {self.op.name} is not a .{kind}")

    def read(self, operand: Any, kind: str, wider: bool = False) -> Value:
        """An operand as the IR's type for `kind`. A `wider` register gives its low bits."""
        value = self.register(operand) if operand.__class__ is Register else None
        value, type = value or self._other(operand, kind), TYPES[kind]
        if value.type is type:
            return value
        if value.type.bits != type.bits:
            if not wider or value.type.bits < type.bits:
                raise Unsupported(f"{operand.name} is a .{operand.kind}, and not a .{kind}")
            value = self.b.resize(self.b.bits(value), type.integer)
        return self.b.cast(value, type)

    def write(self, operand: Any, value: Value, extend: str = "") -> None:
        """With `extend`, the value's kind, a wider register gets its sign or zeros on top."""
        if operand.__class__ is not Register:
            if isinstance(operand, Group) and len(operand.items) == 1:
                self.write(operand.items[0], value, extend)
            elif operand is not None:
                raise Unsupported(f"a result of {self.op.name} is not a register")
            return
        scope, type = self.scope, TYPES[operand.kind]
        if value.type.bits != type.bits:
            if not extend or value.type.bits > type.bits:
                raise Unsupported(f"{operand.name} does not have the {value.type.bits} bits given")
            value = self.b.resize(self.b.bits(value), type.integer, extend[0] == "s")
        value = self.assign(operand, self.b.cast(value, type))
        if operand in scope.once and not self.aside:
            scope.fixed[operand] = value, scope.run

    def operand(self, index: int) -> Any:
        if index >= len(self.operands):
            raise Unsupported(f"{self.op.text} needs more operands")
        return self.operands[index]

    def get(self, index: int, kind: str = "") -> Value:
        """A source, which by default has the instruction's last type."""
        return self.read(self.operand(index), kind or self.op.kind)

    def sources(self, kind: str = "") -> list[Value]:
        """All the operands after the first."""
        kind = kind or self.op.kind
        return [self.read(each, kind) for each in self.operands[1:]]

    def set(self, value: Value, second: Value | None = None) -> None:
        """Write the result, and perhaps another after a bar."""
        first = self.operands[0]
        if second and isinstance(first, Group) and first.mark == "|":
            self.write(first.items[1], second)
            first = first.items[0]
        self.write(first, value)

    def items(self, operand: Any, count: int | None = None) -> Sequence[Any]:
        """The elements of a vector. Any other operand is a vector of one."""
        items = operand.items if isinstance(operand, Group) and operand.mark == "{" else [operand]
        if count not in (None, len(items)):
            raise Unsupported(f"a vector of {self.op.name} has {len(items)} elements, not {count}")
        return items

    def words(self, index: int, count: int | None = None, kind: str = "b32") -> list[Value]:
        """A vector's elements of 32 or 64 bits, as `count` words."""
        b, size = self.b, KIND_BITS[kind] // 32
        items = self.items(self.operand(index), count and count // size)
        values = [b.bits(self.read(each, kind)) for each in items]
        return values if size == 1 else [half(v) for v in values for half in (b.low, b.high)]

    def set_words(self, words: Sequence[Value], kind: str = "b32") -> None:
        pairs = KIND_BITS[kind] == 64
        values = [*map(self.b.pack, words[::2], words[1::2])] if pairs else words
        for each, value in zip(self.items(self.operands[0], len(values)), values, strict=True):
            self.write(each, value)

    # Addresses

    def frame(self) -> Value:
        return self.scope.frame or self.variable("frame", I32)

    def top(self) -> Value:
        """The first free byte of the stack, which grows upward."""
        if self.scope.graph.allocates:
            return self.variable("top", I32)
        return self.b("add", self.frame(), self.scope.frame_size)

    def own_shared(self, offset: int) -> Value:
        """In a cluster, a block's own addresses name it too."""
        if self.sm < FIRST_WITH_CLUSTERS:
            return Const(I32, offset)
        return self.b("add", self.b("shl", self.b.make("cluster_rank", I32), RANK_SHIFT), offset)

    def _reference(self, target: Variable) -> Value:
        references = self.layout.module.references
        if target not in references:
            raise Unsupported(f"a .{target.kind} in .{target.space} is not supported")
        handle = reference_handle(self.b, self.layout.parameter_size, references.index(target))
        return self.b.resize(handle, I64)

    def address_of(self, target: Variable | Function) -> Value:
        """In the variable's own space."""
        layout = self.layout
        if isinstance(target, Function):
            if not target.body and not (target.is_kernel and target.name in layout.foreign):
                what = "a function that is not defined"
                raise Unsupported(f"the address of {what} is not supported ({target.name})")
            return Const(I64, function_address(layout.module, target))
        if target.kind in OPAQUE:
            return self._reference(target)
        if target in self.scope.offsets:
            return self.b("add", self.frame(), self.scope.offsets[target])
        if target.space == "shared":
            return self.own_shared(layout.shared[target])
        if target.space == "param":
            return Const(I32, layout.parameters[target])
        if target.linkage == "extern" and target.name not in layout.foreign:
            raise Unsupported(f"it uses a variable that the module does not define ({target.name})")
        return self.b.make("symbol", I64, name=target.name)
