"""Templates of instructions, made by the ordinary lifters.

A word's *key* is the word without its scheduling, its ordinary registers, and its wide immediate,
offsets and constant. The lifter runs once for each key, on an instruction that has holes in those
places. If it looks at what fills one, the number becomes part of the key after all.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, NoReturn

from ...fatbin import Arch
from ...ir import I32, I64, KIND, Const, Function, Kind, Type, Unsupported, Value
from ...ir.outline import CELL, CONSTANT, TAG_BITS, Template
from ..abi import STACK_POINTER
from ..decoder import decode, read_as, with_form
from ..encoding import HINTS, KEEPS_GOING, OPCODE, SCHEDULING, Bits, Field, Form
from ..operands import ZERO, Address, Constant, Immediate, Instruction, Predicate, Register
from ..tables import forms_with_opcode
from .cells import HOLE_STEP, CellMachine
from .control import lift_instruction
from .link import TRANSFERS
from .machine import LIFTERS, Slot

# The bits of a word that can matter. Some hints are not valid.
MEANING = ~SCHEDULING.mask | HINTS.mask | KEEPS_GOING.mask
# Knowing an immediate saves much work in a template that is longer than this.
_MOST_OPS_WITH_ANY_IMMEDIATE = 14
_MAX_REMEMBERED = 1 << 20
_CONSTANT_BYTES = 16


class _NeedsValue(Exception):
    """The lifter has looked at a number that was to be a hole."""


class _NeedsKernel(Exception):
    """The instruction means different things in different places."""


def _raising(error: type[Exception]) -> Callable[..., NoReturn]:
    def fail(*args: object) -> NoReturn:
        raise error

    return fail


class _Unknown:
    """It stands for the immediate or the offset of the operand with this role."""

    def __init__(self, role: str) -> None:
        self.role = role

    __bool__ = __index__ = __eq__ = __hash__ = __getattr__ = _raising(_NeedsValue)  # type: ignore[assignment]


class _NoBanks:
    __getattr__ = _raising(_NeedsKernel)


class Datum(NamedTuple):
    """What fills a hole that is not a register's: a part of an operand.

    It is an immediate or an offset, shifted down by `part`; or a constant's word, `part` bytes on.
    """

    field: Field
    is_constant: bool
    part: int


class _TemplateMachine(CellMachine):
    def __init__(self, sm: int, fields: dict[str, Field], registers: int) -> None:
        super().__init__(Function(""), _NoBanks(), sm, is_callee=True)  # type: ignore[arg-type]
        self._fields, self._registers = fields, registers
        self.data: list[Datum] = []
        self.has_immediate, self.spans = False, [0] * registers
        self.upcoming = _raising(_NeedsKernel)

    def _hole(self, role: str, is_constant: bool, part: int) -> Value:
        if (datum := Datum(self._fields[role], is_constant, part)) not in self.data:
            self.data.append(datum)
        return self.b.append(
            "get", [], [I32], cell=0, hole=self._registers + self.data.index(datum)
        )[0]

    def slot(self, register: Register, index: int) -> Slot:
        hole, within = divmod(register.number + index, HOLE_STEP)
        if not hole:
            return super().slot(register, index)
        self.spans[hole - 1] = max(self.spans[hole - 1], within)
        return register.file, register.number + index

    def word(self, role: str) -> Value:
        operand = self.operand(role)
        if not isinstance(operand, Immediate):
            return super().word(role)
        if not isinstance(operand.value, _Unknown):
            return Const(I32, operand.value)
        self.has_immediate = True
        return self._hole(role, False, 0)

    def displacement(self, operand: Address, type: Type) -> Value:
        if not isinstance(unknown := operand.offset, _Unknown):
            return super().displacement(operand, type)
        low = self._hole(unknown.role, False, 0)
        return self.b.pack(low, self._hole(unknown.role, False, 32)) if type is I64 else low

    def constant(self, operand: Constant, type: Type) -> Value:
        operands = self.instruction.operands.items()
        found = [(role, each) for role, each in operands if isinstance(each, Constant)]
        is_indexed = operand.register and not operand.register.is_zero
        if len(found) != 1 or is_indexed or isinstance(operand.bank, Register) or type.size < 4:
            raise _NeedsKernel
        ((role, whole),) = found
        part = operand.offset - whole.offset
        if (
            operand.bank != whole.bank
            or not 0 <= part < _CONSTANT_BYTES
            or not self._fields[role].data
        ):
            raise _NeedsKernel
        low = self._hole(role, True, part)
        return self.b.pack(low, self._hole(role, True, part + 4)) if type is I64 else low


class Shape(NamedTuple):
    """What the words with one key have in common.

    `sample` is one of them. Without a `template`, each is lifted where it stands. If it `branches`,
    the template is for the lanes whose guard holds. `spans` says how far each group of registers
    reaches past its first.
    """

    sample: Instruction
    template: Template | None = None
    branches: bool = False
    data: tuple[Datum, ...] = ()
    spans: tuple[int, ...] = ()


def _place(bits: Bits) -> tuple[int, int]:
    return min(low for low, _ in bits.ranges), (1 << bits.width) - 1


class _Layout:
    """Where a form has its registers, as their lowest bit and their mask."""

    def __init__(self, form: Form) -> None:
        self.form, fields = form, [form.guard, *form.operands.values()]
        numbers = (bits for field in fields for bits in field.numbers if bits.width)
        self.registers = [*dict.fromkeys(map(_place, numbers))]
        self.data = sum({field.data for field in fields})
        self.kept = ~(self.data | sum(mask << low for low, mask in self.registers))


def _with_holes(
    operand: Any, role: str, field: Field, word: int, layout: _Layout, known: bool
) -> Any:
    def hole(register: Any, index: int) -> Any:
        bits = field.numbers[index] if index < len(field.numbers) else None
        if register is None or bits is None or not bits.width:
            return register
        place = _place(bits)
        if _is_special(bits(word), place[1]):
            return register
        start = (layout.registers.index(place) + 1) * HOLE_STEP
        return register._replace(number=start + register.number - bits(word))

    unknown = field.data and not known
    if isinstance(operand, Register | Predicate):
        return hole(operand, 0)
    if isinstance(operand, Immediate) and unknown:
        return operand._replace(value=_Unknown(role))
    if isinstance(operand, Address):
        offset = _Unknown(role) if unknown else operand.offset
        return operand._replace(
            base=hole(operand.base, 0), uniform=hole(operand.uniform, 1),
            descriptor=hole(operand.descriptor, 1), offset=offset,
        )  # fmt: skip
    return operand


def _is_special(number: int, mask: int) -> bool:
    """The zero register, the true predicate and the stack pointer stay in the key."""
    return number == mask or (number == STACK_POINTER and mask == ZERO)


def _lifted(word: int, layout: _Layout, arch: Arch, known: bool) -> Shape:
    form, sample = layout.form, decode(word, arch)
    lifter = LIFTERS.get(sample.mnemonic)
    if lifter is None or sample.mnemonic in (*TRANSFERS, "LEPC"):
        return Shape(sample)
    operands = {
        role: _with_holes(sample.operands[role], role, field, word, layout, known)
        for role, field in form.operands.items()
    }
    branches = lifter.branches and not sample.guard.is_true
    guard = (
        Predicate("P", 7)
        if branches
        else _with_holes(sample.guard, "", form.guard, word, layout, True)
    )
    m = _TemplateMachine(arch.sm, dict(form.operands), len(layout.registers))
    try:
        m.begin(sample._replace(guard=guard, operands=operands), 0)
        lift_instruction(m)
    except (Unsupported, _NeedsKernel):
        return Shape(sample)
    ops = m.b.block.ops
    if len(m.function.blocks) > 1 or any(KIND[op.name] is Kind.WAIT for op in ops):
        return Shape(sample)
    if m.has_immediate and len(ops) > _MOST_OPS_WITH_ANY_IMMEDIATE:
        raise _NeedsValue
    template = Template(ops, len(layout.registers) + len(m.data))
    return Shape(sample, template, branches, tuple(m.data), tuple(m.spans))


class Matched(NamedTuple):
    """A word's shape, what fills its holes, and its instance if no kernel has a say in that."""

    shape: Shape
    registers: list[int]
    instance: bytes | None


class Templates:
    """Those of one architecture. They serve every kernel."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        self._layouts = cache(lambda opcode: [*map(_Layout, forms_with_opcode(arch.sm, opcode))])
        self._shapes: dict[int, Shape | None] = {}  # None where the data belong to the key
        self._known: dict[tuple[int, int], Shape] = {}
        self._unhinted: dict[tuple[int, int | None], Shape | None] = {}
        self._numbers = cache(self._read_number)
        self.words: dict[int, Matched] = {}

    @staticmethod
    def _read_number(field: Field, bits: int) -> int:
        operand: Any = field.read(bits)
        return operand.value if isinstance(operand, Immediate) else operand.offset

    def _make(self, word: int, layout: _Layout, key: int, data: int | None) -> Shape | None:
        """Raises `DecodeError` for an invalid word."""
        sample = decode(word, self._arch)
        if with_form(_checked, word, self._arch) is not layout.form:
            return Shape(sample)
        name = key & ~SCHEDULING.mask, data
        if name not in self._unhinted:
            try:
                self._unhinted[name] = _lifted(word, layout, self._arch, data is not None)
            except (_NeedsValue, TypeError):
                if data is not None:
                    raise
                self._unhinted[name] = None
        return self._unhinted[name]

    def _shape(self, word: int, layout: _Layout, key: int) -> Shape:
        if key not in self._shapes:
            self._shapes[key] = self._make(word, layout, key, None)
        if shape := self._shapes[key]:
            return shape
        data = word & layout.data
        if (key, data) not in self._known:
            made = self._make(word, layout, key, data)
            assert made
            self._known[key, data] = made
        return self._known[key, data]

    def number(self, datum: Datum, word: int) -> int:
        value = self._numbers(datum.field, word & datum.field.data) >> datum.part
        return (value & I32.mask) << TAG_BITS | CONSTANT

    def match(self, word: int) -> Matched:
        """For a word that has only the bits of `MEANING`."""
        for layout in self._layouts(word & OPCODE.mask):
            if word & layout.form.fixed_mask == layout.form.fixed:
                break
        else:
            return Matched(Shape(decode(word, self._arch)), [], None)
        key, registers = word & layout.kept, list[int]()
        for low, mask in layout.registers:
            number = word >> low & mask
            if number == mask or (number == STACK_POINTER and mask == ZERO):
                key, number = key | number << low, 0
            registers.append(number << TAG_BITS | CELL)
        shape = self._shapes.get(key) or self._shape(word, layout, key)
        template, instance = shape.template, None
        if template is None:
            shape = (
                shape if shape.sample.mnemonic not in TRANSFERS else Shape(decode(word, self._arch))
            )
        elif _may_overrun(registers, shape):
            shape = Shape(shape.sample)
        elif not shape.data:
            instance = template.instance(*registers)
        elif not any(each.is_constant for each in shape.data):
            instance = template.instance(*registers, *[self.number(it, word) for it in shape.data])
        if len(self.words) > _MAX_REMEMBERED:
            self.words.clear()
        matched = self.words[word] = Matched(shape, registers, instance)
        return matched

    def decode(self, word: int) -> Instruction:
        """A transfer itself, and for any other instruction one of the same shape."""
        word &= MEANING
        return (self.words.get(word) or self.match(word)).shape.sample


def _checked(form: Form, word: int) -> Form:
    read_as(form, word)
    return form


def _may_overrun(registers: list[int], shape: Shape) -> bool:
    if (max(registers) >> TAG_BITS) + max(shape.spans) < ZERO:
        return False
    return any(
        (each >> TAG_BITS) + span >= ZERO for each, span in zip(registers, shape.spans, strict=True)
    )


templates_of = cache(Templates)
