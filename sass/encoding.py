"""What an encoding is made of: bits, modifiers, operand fields and forms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_, or_
from typing import NamedTuple

from .operands import DecodeError, Instruction, Operand


class Bits:
    """The half-open range of bits `[low, high)` in an instruction word, or one bit.

    `a + b` is one number whose low bits are in `a` and whose high bits are in `b`.
    """

    __slots__ = ("mask", "ranges", "width")

    def __init__(self, low: int, high: int | None = None) -> None:
        self.width = 1 if high is None else high - low
        self.mask = (1 << self.width) - 1 << low
        self.ranges = ((low, self.width),) if self.width else ()

    def __add__(self, high: "Bits") -> "Bits":
        joined = Bits(0, 0)
        joined.width, joined.mask = self.width + high.width, self.mask | high.mask
        joined.ranges = self.ranges + high.ranges
        return joined

    def __call__(self, word: int) -> int:
        value = 0
        for low, width in reversed(self.ranges):
            value = value << width | word >> low & (1 << width) - 1
        return value

    def signed(self, word: int) -> int:
        value = self(word)
        return value - (value >> self.width - 1 << self.width) if value else 0

    def holding(self, value: int) -> int:
        """The word in which these bits are `value` and all others are zero."""
        word = 0
        for low, width in self.ranges:
            word |= (value & (1 << width) - 1) << low
            value >>= width
        return word

    def equal(self, value: int) -> "Pattern":
        return Pattern(self.mask, self.holding(value))


class Pattern(NamedTuple):
    """The words that have `value` under `mask`."""

    mask: int
    value: int

    def __and__(self, other: "Pattern") -> "Pattern":
        return Pattern(self.mask | other.mask, self.value | other.value)

    def matches(self, word: int) -> bool:
        return word & self.mask == self.value


NO_BITS = Bits(0, 0)
OPCODE = Bits(0, 12)
SCHEDULING = Bits(105, 126)
# Unless the warp yields, three of those bits each keep a source in the reuse cache. Otherwise,
# and in an instruction that reuses nothing, they are one number for the scheduler, from 0 to 5.
KEEPS_GOING, HINTS = Bits(109), Bits(122, 125)
_WORD = (1 << 128) - 1


def mask_of(*parts: "Bits | Field | Pattern") -> int:
    return reduce(or_, (part.mask for part in parts), 0)


class Choice:
    """A modifier: bits whose value picks a spelling. A value without one is not valid.

    `spellings` lists them from value 0, with `_` for "nothing is printed" and `?` for a gap.
    """

    def __init__(self, name: str, bits: Bits, spellings: str | Mapping[int, str]) -> None:
        self.name = name
        self.bits = bits
        self.depends = bits.mask
        listed = enumerate(spellings.split()) if isinstance(spellings, str) else spellings.items()
        self.spellings = {
            value: "" if text == "_" else text for value, text in listed if text != "?"
        }

    def __call__(self, word: int) -> str:
        value = self.bits(word)
        if value not in self.spellings:
            raise DecodeError(f"unknown value {value} of its {self.name} modifier")
        return self.spellings[value]

    def common(self) -> Pattern:
        """The bits that all valid values share."""
        ones, some = reduce(and_, self.spellings), reduce(or_, self.spellings)
        return Pattern(self.bits.holding(ones | ~some), self.bits.holding(ones))


class Alias(Choice):
    """A modifier that has no bits of its own. It only names a special case of the operands."""

    def __init__(self, depends: int, spell: Callable[[int], str]) -> None:
        super().__init__("alias", NO_BITS, "_")
        self.depends, self._spell = depends, spell

    def __call__(self, word: int) -> str:
        return self._spell(word)


Width = int | Callable[[Instruction], int]


@dataclass(frozen=True, eq=False)
class Field:
    """How an operand is read from a word."""

    mask: int
    read: Callable[[int], Operand]
    consults: int = 0  # bits that it reads but does not own
    fixed: int = 0  # bits that must be set beside it
    choices: tuple[Choice, ...] = ()
    excluded: tuple[Pattern, ...] = ()
    omitted: Pattern | None = None  # when NVIDIA's tools leave it out
    separator: str = ", "
    width: Width = 1
    numbers: tuple[Bits, ...] = ()  # those of its bits that say which register it is
    data: int = 0  # those that are only a wide immediate, an offset or a constant's place

    def __call__(self, word: int) -> Operand:
        if any(pattern.matches(word) for pattern in self.excluded):
            raise DecodeError("invalid register")
        return self.read(word)


def _invalid_hints(reusable: int) -> list[Pattern]:
    too_high = Bits(123, 125).equal(3)
    if not reusable:
        return [too_high]
    idle = (Bits(bit) for bit in range(122, 125) if not reusable >> bit & 1)
    return [too_high & KEEPS_GOING.equal(0), *(bit.equal(1) & KEEPS_GOING.equal(1) for bit in idle)]


class Form:
    """One encoding. Every bit that nothing explains must be as it is in `opcode`."""

    def __init__(
        self,
        mnemonic: str,
        opcode: int,
        guard: Field,
        modifiers: Sequence[Choice],
        operands: Mapping[str, Field],
        ignored: int = 0,
        excluded: Sequence[Pattern] = (),
    ) -> None:
        self.mnemonic, self.guard = mnemonic, guard
        self.modifiers, self.operands = modifiers, operands
        self.choices = [*modifiers, *(c for field in operands.values() for c in field.choices)]
        owned = [
            guard.mask,
            *(f.mask for f in operands.values()),
            *(m.bits.mask for m in modifiers),
        ]
        self.excluded = [*excluded, *_invalid_hints(mask_of(*operands.values()) & HINTS.mask)]
        fixed = reduce(or_, (field.fixed for field in operands.values()), opcode)
        free = reduce(or_, owned, SCHEDULING.mask | ignored)
        if free & (fixed | OPCODE.mask):
            raise ValueError(f"{mnemonic} {OPCODE(opcode):#x} has a field over its fixed bits")
        commons = (choice.common() for choice in self.choices)
        self.fixed_mask, self.fixed = reduce(and_, commons, Pattern(_WORD & ~free, fixed))

    def check(self, word: int) -> None:
        if any(pattern.matches(word) for pattern in self.excluded):
            raise DecodeError("invalid combination of modifiers or hints")
