"""The vocabulary in which `tables/` describes instruction encodings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from .operands import DecodeError, Operand


class Bits:
    """The half-open range of bits `[low, high)` in an instruction word, or one bit."""

    __slots__ = ("low", "mask", "width")

    def __init__(self, low: int, high: int | None = None) -> None:
        self.low = low
        self.width = 1 if high is None else high - low
        self.mask = (1 << self.width) - 1 << low

    def __call__(self, word: int) -> int:
        return (word & self.mask) >> self.low

    def signed(self, word: int) -> int:
        value = self(word)
        return value - (value >> self.width - 1 << self.width)


NO_BITS = Bits(0, 0)
OPCODE = Bits(0, 12)
SCHEDULING = Bits(105, 126)


def mask_of(*fields: "Bits | Field") -> int:
    mask = 0
    for field in fields:
        mask |= field.mask
    return mask


class Choice:
    """A modifier: bits whose value picks a spelling. A value without one is not valid.

    `spellings` lists them from value 0, with `_` for "nothing is printed" and `?` for a gap.
    """

    def __init__(self, name: str, bits: Bits, spellings: str) -> None:
        self.name = name
        self.bits = bits
        self.spellings = {
            value: "" if text == "_" else text
            for value, text in enumerate(spellings.split())
            if text != "?"
        }

    def __call__(self, word: int) -> str:
        value = self.bits(word)
        if value not in self.spellings:
            raise DecodeError(f"unknown value {value} of its {self.name} modifier")
        return self.spellings[value]


def flag(text: str, bit: int) -> Choice:
    return Choice(text.lower(), Bits(bit), f"_ {text}")


def always(text: str, name: str | None = None) -> Choice:
    """A modifier that the form itself implies."""
    return Choice(name or text.lower(), NO_BITS, text)


@dataclass(frozen=True)
class Field:
    """How an operand is read from a word, and when NVIDIA's tools leave it out."""

    mask: int
    read: Callable[[int], Operand]
    omitted: Callable[[int], bool] | None = None

    def omit_if(self, bits: Bits, value: int) -> "Field":
        return replace(self, omitted=lambda word: bits(word) == value)


class Form(NamedTuple):
    """One encoding. A word matches if `word & fixed_mask == fixed`."""

    mnemonic: str
    fixed_mask: int
    fixed: int
    guard: Field
    modifiers: Sequence[Choice]
    operands: Mapping[str, Field]


def make_form(
    mnemonic: str,
    opcode: int,
    guard: Field,
    modifiers: Sequence[Choice],
    operands: Mapping[str, Field],
    fixed: Mapping[Bits, int],
) -> Form:
    """Build a form. Every bit that no field explains must be zero, unless `fixed` sets it."""
    free = SCHEDULING.mask | mask_of(guard, *operands.values(), *(m.bits for m in modifiers))
    if free & mask_of(OPCODE, *fixed):
        raise ValueError(f"{mnemonic} {opcode:#x} has a field over its fixed bits")
    bits = opcode | sum(value << place.low for place, value in fixed.items())
    return Form(mnemonic, (1 << 128) - 1 & ~free, bits, guard, modifiers, operands)
