"""The registers as a lifter sees them: operands read and written by role."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from ...ir import (
    F32,
    F64,
    I1,
    I32,
    I64,
    TRUE,
    Builder,
    Const,
    Function,
    Type,
    Unsupported,
    Value,
)
from ...ir.peephole import assume
from ...ir.variables import Variables
from ..abi import ABIS
from ..operands import ZERO, Address, Constant, Immediate, Instruction, Operand, Predicate, Register
from ..spelling import spell
from .banks import Banks

Slot = tuple[str, int]
_ROUNDINGS = {"": "nearest", "RM": "down", "RP": "up", "RZ": "zero"}
_ROUNDINGS |= {"FLOOR": "down", "CEIL": "up", "TRUNC": "zero"}


class Lifter(NamedTuple):
    lift: Callable[["SassMachine", Builder], None]
    # Whether a guard must become a branch, because the lanes that skip it must be absent.
    branches: bool
    # The modifiers and operand parts that it honours, by spelling or, for all values, by name.
    knows: frozenset[str]


LIFTERS: dict[str, Lifter] = {}


def lifts(*mnemonics: str, knows: str = "", branches: bool = False) -> Callable[..., Any]:
    def register(lift: Callable[["SassMachine", Builder], None]) -> Callable[..., None]:
        LIFTERS.update(dict.fromkeys(mnemonics, Lifter(lift, branches, frozenset(knows.split()))))
        return lift

    return register


def slot_type(slot: Slot) -> Type:
    return I1 if slot[0].endswith("P") else I32


def unknown_modifier(instruction: Instruction, known: frozenset[str]) -> str | None:
    parts = (getattr(each, "part", "") for each in instruction.operands.values())
    for name, text in (*instruction.modifiers.items(), *(("part", each) for each in parts if each)):
        if name not in known and text not in known:
            return text or name
    return None


class SassMachine:
    """Lifting state for one function. Uniform registers are treated as per-thread ones.

    Writes take effect where the current instruction's guard holds. A lifter must read all its
    sources before it writes a result.
    """

    instruction: Instruction

    def __init__(self, function: Function, banks: Banks, sm: int, is_callee: bool) -> None:
        self.sm = sm
        self.function = function
        self.banks = banks
        self.in_subroutine = False
        # The instructions that follow without a branch, up to and including the next transfer.
        self.upcoming: Callable[[], list[Instruction]] = list
        # A WARPSYNC's mask, once for each instruction ahead that is to take over its waiting.
        self.sync_masks: list[Value] = []
        # While a quad's lanes are woken, what lifts each instruction in place of its lifter.
        self.quad: Callable[[], None] | None = None
        self.b = Builder(function.add_block())
        self.variables = Variables(function, entry_has_params=is_callee)
        self.written: dict[Slot, None] = {}
        self.guard: Value = TRUE
        # What produced a carry or a comparison, so that the high word's half can be fused.
        self.additions: dict[tuple[Value, ...], Any] = {}
        self.comparisons: dict[Value, Any] = {}

    def begin(self, instruction: Instruction, address: int) -> None:
        self.instruction = instruction
        self.b.address = address
        self.guard = TRUE
        self.guard = self.holds(instruction.guard)
        self._seen, self._signs_seen = set[str](), set[str]()

    def check_modifiers(self, known: frozenset[str]) -> None:
        """The decoder reads far more than can be lifted. Refuse what the lifter does not know."""
        if text := unknown_modifier(self.instruction, known):
            raise Unsupported(f"{self.instruction.mnemonic} with .{text} is not supported")

    def check_operands(self) -> None:
        """Refuse an instruction whose lifter has passed over an operand, or over its sign."""
        for role, operand in self.instruction.operands.items():
            signed = getattr(operand, "sign", "") or getattr(operand, "absolute", False)
            if role not in (self._signs_seen if signed else self._seen) and not _idle(operand):
                name, text = self.instruction.mnemonic, spell(operand)
                raise Unsupported(f"{name} with the operand {text} is not supported")

    def ignore(self, *roles: str) -> None:
        """Say that these operands, with their signs, have no bearing on the IR."""
        self._seen.update(roles)
        self._signs_seen.update(roles)

    @contextmanager
    def only_where_guarded(self) -> Iterator[None]:
        """Branch around what is lifted inside."""
        if self.guard == TRUE:
            yield
            return
        with self.variables.only_if(self.b, self.guard):
            self.guard = TRUE
            yield

    def modifier(self, name: str) -> str:
        return self.instruction.modifiers.get(name, "")

    def has(self, role: str) -> bool:
        return role in self.instruction.operands

    def operand(self, role: str) -> Any:
        self._seen.add(role)
        return self.instruction.operands[role]

    def sign(self, role: str) -> str:
        self._signs_seen.add(role)
        return getattr(self.operand(role), "sign", "")

    def part(self, role: str) -> str:
        return getattr(self.operand(role), "part", "")

    def get(self, slot: Slot) -> Value:
        value = self.variables.read(self.b.block, slot, slot_type(slot))
        return value if self.guard is TRUE else assume(value, self.guard)

    def put(self, slot: Slot, value: Value) -> None:
        if self.guard is not TRUE:
            old = self.variables.read(self.b.block, slot, value.type)
            value = self.b.select(self.guard, value, old)
        self.written[slot] = None
        self.variables.write(self.b.block, slot, value)

    def slot(self, register: Register, index: int) -> Slot:
        if register.number + index >= ZERO:
            raise Unsupported("a group of registers runs past the last one")
        return register.file, register.number + index

    def displacement(self, operand: Address, type: Type) -> Value:
        return Const(type, operand.offset)

    def register(self, register: Register, index: int = 0) -> Value:
        return Const(I32, 0) if register.is_zero else self.get(self.slot(register, index))

    def register_pair(self, register: Register, index: int = 0) -> Value:
        return self.b.pack(self.register(register, index), self.register(register, index + 1))

    def holds(self, predicate: Predicate) -> Value:
        value = TRUE if predicate.is_constant else self.get((predicate.file, predicate.number))
        return self.b.invert(value) if predicate.negated else value

    def predicate(self, role: str) -> Value:
        return self.holds(self.operand(role))

    def constant(self, operand: Constant, type: Type) -> Value:
        if isinstance(operand.bank, Register):
            raise Unsupported("constant banks that a register names are not supported")
        index = self.register(operand.register) if operand.register else Const(I32, 0)
        value = self.banks.read(self.b, operand.bank, self.b("add", index, operand.offset), type)
        # From sm_100 some of the driver's words have an index, which we make zero.
        indexed = operand.bank == 0 and self.sm >= 100 and not isinstance(index, Const)
        if indexed and operand.offset in ABIS[self.sm].words:
            first = self.banks.read(self.b, 0, Const(I32, operand.offset), type)
            return self.b.select(self.b.compare("eq", index, 0), first, value)
        return value

    def word(self, role: str) -> Value:
        """A 32-bit source, before its sign or any other decoration."""
        operand = self.operand(role)
        if isinstance(operand, Register):
            return self.register(operand)
        if isinstance(operand, Immediate):
            return self.banks.immediate(self.b, operand.value)
        return self.constant(operand, I32)

    def pair(self, role: str) -> Value:
        """A 64-bit source, before any decoration. An immediate is the high word."""
        operand = self.operand(role)
        if isinstance(operand, Register):
            return self.register_pair(operand)
        if isinstance(operand, Immediate):
            return Const(I64, operand.value << 32)
        return self.constant(operand, I64)

    def integer(self, role: str) -> Value:
        """A source of 32 or 64 bits, as the instruction's type has it, before its sign."""
        operand = self.operand(role)
        if "64" not in self.modifier("type"):
            return self.word(role)
        if isinstance(operand, Immediate):
            signed = operand.format == "signed"
            return Const(I64, I32.signed(operand.value) if signed else operand.value)
        return self.pair(role)

    @property
    def rounding(self) -> str:
        return _ROUNDINGS[self.modifier("round")]

    def decorate(self, role: str, number: Value) -> Value:
        """Apply a source's absolute value and sign to a float."""
        if getattr(self.operand(role), "absolute", False):
            number = self.b("fabs", number)
        return self.b("fneg", number) if self.sign(role) else number

    def single(self, role: str) -> Value:
        number = self.decorate(role, self.b.cast(self.word(role), F32))
        return self.b("flush", number) if self.modifier("ftz") else number

    def double(self, role: str) -> Value:
        return self.decorate(role, self.b.cast(self.pair(role), F64))

    def wants(self, role: str) -> bool:
        """Whether the instruction keeps this result."""
        operand = self.operand(role) if self.has(role) else None
        if isinstance(operand, Predicate):
            return not operand.is_constant
        return isinstance(operand, Register) and not operand.is_zero

    def set(self, role: str, value: Value) -> None:
        """Write a predicate, a register or a pair. A narrow value is padded with zeros."""
        if value.type is not I1:
            self.set_words(role, [value])
        elif self.wants(role):
            self.put((self.operand(role).file, self.operand(role).number), value)

    def set_words(self, role: str, values: Sequence[Value]) -> None:
        if not self.wants(role):
            return
        b, words = self.b, list[Value]()
        for bits in map(b.bits, values):
            words += [b.low(bits), b.high(bits)] if bits.type is I64 else [b.resize(bits, I32)]
        for index, word in enumerate(words):
            self.put(self.slot(self.operand(role), index), word)

    def set_test(self, holds: Value) -> None:
        """Write both results of a comparison, each combined with the predicate `s`."""
        first, second = self.combined(holds), self.combined(self.b.invert(holds))
        self.set("p", first)
        self.set("q", second)

    def combined(self, holds: Value) -> Value:
        return self.b(self.modifier("combine").lower(), holds, self.predicate("s"))


def _idle(operand: Operand) -> bool:
    """Whether it is the result that is thrown away, or the condition that always holds."""
    if isinstance(operand, Predicate):
        return operand.is_true
    return isinstance(operand, Register) and operand.is_zero and not operand.sign
