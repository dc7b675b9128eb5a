"""What the decoder gives: instructions and their typed operands."""

from collections.abc import Mapping
from typing import NamedTuple

INSTRUCTION_SIZE = 16
# The last register of each file is not storage: it reads as zero, or as true.
_LAST = {"R": 255, "UR": 63, "P": 7, "UP": 7}


class Register(NamedTuple):
    """A general (`R`), uniform (`UR`) or convergence barrier (`B`) register."""

    file: str
    number: int
    sign: str = ""  # "-" negates, "~" complements
    absolute: bool = False
    part: str = ""  # which halves or byte, such as "H1_H1" or "B2"
    reuse: bool = False

    @property
    def is_zero(self) -> bool:
        return self.number == _LAST.get(self.file)


class Predicate(NamedTuple):
    """A general (`P`) or uniform (`UP`) predicate."""

    file: str
    number: int
    negated: bool = False

    @property
    def is_constant(self) -> bool:
        return self.number == _LAST[self.file]

    @property
    def is_true(self) -> bool:
        return self.is_constant and not self.negated


class Immediate(NamedTuple):
    """Bits from the instruction. `format` is "hex", "signed", "f32", "f64" or a pair of halves."""

    value: int
    format: str = "hex"


class Constant(NamedTuple):
    """`c[bank][register + offset]`."""

    bank: int
    offset: int
    register: Register | None = None
    sign: str = ""
    absolute: bool = False
    part: str = ""
    packed: bool = False  # read as several narrow values


class Address(NamedTuple):
    """`[base * scale + uniform + offset]`. The base is a register pair if `wide`."""

    base: Register
    offset: int
    scale: int = 1
    uniform: Register | None = None
    wide: bool = False
    descriptor: Register | None = None
    offset_bits: int = 24


class Target(NamedTuple):
    """A place in the code, as a distance from the next instruction."""

    distance: int


class Name(NamedTuple):
    """An operand that is a fixed word, such as a special register."""

    text: str


Operand = Register | Predicate | Immediate | Constant | Address | Target | Name


class Instruction(NamedTuple):
    """A decoded instruction. Operands are keyed by role, and both maps are in printing order."""

    mnemonic: str
    guard: Predicate
    modifiers: Mapping[str, str]
    operands: Mapping[str, Operand]
    unprinted: frozenset[str]


class DecodeError(ValueError):
    """A word that the tables do not explain completely."""
