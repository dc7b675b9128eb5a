"""Words to text, as NVIDIA's tools print them.

Whole words seldom repeat, but their parts do. So the text of each operand is remembered by the
bits that it depends on, and printing a word takes a few look-ups and builds no `Instruction`.
"""

from collections.abc import Callable, Iterator
from functools import cache, reduce
from operator import or_
from typing import Generic, TypeVar

from ..fatbin import Arch, Kernel
from .decoder import check_architecture, split_words
from .encoding import KEEPS_GOING, OPCODE, SCHEDULING, Field, Form, mask_of
from .operands import INSTRUCTION_SIZE, DecodeError, Predicate, Target
from .spelling import spell
from .tables import forms_with_opcode

K = TypeVar("K")
V = TypeVar("V")
_MAX_REMEMBERED = 1 << 16
_OPCODE_MASK = OPCODE.mask
UNKNOWN = ".word"
# The last nvdisasm that reads these does not tell the two kinds of NaN apart.
_ALL_NANS_QUIET = (70, 72, 101)
# NVIDIA's tools leave a space before the semicolon unless the scheduling bits say nothing.
_SCHEDULED, _UNSCHEDULED = SCHEDULING.mask & ~KEEPS_GOING.mask, SCHEDULING.holding(0x7E0)


class Memo(dict[K, V], Generic[K, V]):
    """A function's results by argument. A hit costs no more than that of a plain dictionary."""

    def __init__(self, compute: Callable[[K], V]) -> None:
        self._compute = compute

    def __missing__(self, key: K) -> V:
        if len(self) == _MAX_REMEMBERED:
            self.clear()
        value = self[key] = self._compute(key)
        return value


Piece = tuple[int, Memo[int, str]]


@cache
def _operand_piece(field: Field) -> Piece:
    def text(word: int) -> str:
        operand = field(word)
        omitted = field.omitted and field.omitted.matches(word)
        return "" if omitted else field.separator + spell(operand)

    patterns = [*field.excluded, *filter(None, [field.omitted])]
    return field.consults | mask_of(field, *patterns), Memo(text)


@cache
def _guard_piece(field: Field, width: int) -> Piece:
    def text(word: int) -> str:
        guard = field(word)
        assert isinstance(guard, Predicate)
        return ("" if guard.is_true else f"@{spell(guard)} ").rjust(width)

    return field.mask, Memo(text)


def _name_piece(form: Form) -> Piece:
    def text(word: int) -> str:
        form.check(word)
        return ".".join([form.mnemonic, *filter(None, (each(word) for each in form.modifiers))])

    return reduce(or_, (each.depends for each in form.modifiers), mask_of(*form.excluded)), Memo(
        text
    )


def _form_printer(form: Form, guard_width: int) -> Callable[[int, int], str]:
    guard_mask, guards = _guard_piece(form.guard, guard_width)
    name_mask, names = _name_piece(form)
    pieces = [_operand_piece(field) for field in form.operands.values()]
    target = form.operands.get("target")

    def text(word: int, address: int) -> str:
        operands = "".join([texts[word & mask] for mask, texts in pieces])
        if target and isinstance(place := target.read(word), Target):
            operands += hex(address + INSTRUCTION_SIZE + place.distance)
        return guards[word & guard_mask] + names[word & name_mask] + operands.removeprefix(",")

    return text


@cache
def printer(arch: Arch, guard_width: int = 0) -> Callable[[int, int], str]:
    """A function from a word and its address to its text, without the closing semicolon.

    The guard is padded to `guard_width`. An unknown word is shown as `.word` and its value.
    """
    check_architecture(arch)
    by_opcode = Memo(
        lambda opcode: [
            (form.fixed_mask, form.fixed, _form_printer(form, guard_width))
            for form in forms_with_opcode(arch.sm, opcode)
        ]
    )

    def text(word: int, address: int) -> str:
        for mask, fixed, print_form in by_opcode[word & _OPCODE_MASK]:
            if word & mask == fixed:
                try:
                    return print_form(word, address)
                except DecodeError:
                    pass
        return f"{' ' * guard_width}{UNKNOWN} {word:#034x}"

    if arch.sm in _ALL_NANS_QUIET:
        return lambda word, address: text(word, address).replace("SNAN", "QNAN")
    return text


def format_word(word: int, arch: Arch, address: int = 0) -> str:
    """The text of the word at `address`, without the closing semicolon."""
    return printer(arch)(word, address).rstrip()


def terminator(word: int) -> str:
    return ";" if word & _SCHEDULED == _UNSCHEDULED else " ;"


def disassemble(kernel: Kernel) -> Iterator[tuple[int, str]]:
    """The address and text, with its semicolon, of each instruction in a kernel's section."""
    text = printer(kernel.cubin.arch)
    for index, word in enumerate(split_words(kernel.code)):
        address = index * INSTRUCTION_SIZE
        yield address, text(word, address) + terminator(word)
