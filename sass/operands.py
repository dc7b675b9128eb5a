"""What the decoder gives: instructions and their typed operands."""

from collections.abc import Mapping
from typing import NamedTuple

INSTRUCTION_SIZE = 16
# The last register of a file is not storage: it reads as zero, or as true. The uniform file has
# 64 or 256 registers, and its zero register gets this number either way.
ZERO, TRUE = 255, 7
RESULT_ROLES = frozenset(("d", "e", "p", "q"))


class Register(NamedTuple):
    """`width` consecutive general (`R`), uniform (`UR`) or convergence barrier (`B`) registers."""

    file: str
    number: int
    sign: str = ""  # "-" negates, "~" complements
    absolute: bool = False
    part: str = ""  # which halves or byte, such as "H1_H1" or "B2"
    reuse: bool = False
    width: int = 1

    @property
    def is_zero(self) -> bool:
        return self.number == ZERO


class Predicate(NamedTuple):
    """A general (`P`) or uniform (`UP`) predicate."""

    file: str
    number: int
    negated: bool = False

    @property
    def is_constant(self) -> bool:
        return self.number == TRUE

    @property
    def is_true(self) -> bool:
        return self.is_constant and not self.negated


class Immediate(NamedTuple):
    """Bits from the instruction.

    `format` is "hex", "signed" (32 bits), "f32", "f64" (the high word), "f16", "bf16", or "f16x2"
    or "bf16x2" for a pair.
    """

    value: int
    format: str = "hex"


class Constant(NamedTuple):
    """`width` words at `c[bank][register + offset]`. A uniform register may name the bank."""

    bank: int | Register
    offset: int
    register: Register | None = None
    sign: str = ""
    absolute: bool = False
    part: str = ""
    packed: bool = False  # read as several narrow values
    width: int = 1


class Address(NamedTuple):
    """`[base * scale + uniform + offset]`.

    `space` is "tmem" for tensor memory, and "desc", "gdesc" or "idesc" where the registers hold a
    descriptor and not an address. `descriptor` holds the cache policy of a global access.
    """

    base: Register | None
    offset: int = 0
    scale: int = 1
    uniform: Register | None = None
    descriptor: Register | None = None
    space: str = ""
    part: str = ""
    # These three only affect the text.
    states_width: bool = False
    states_descriptor: bool = True
    offset_bits: int = 24  # an offset that stands alone is cut to these, unless they are 0


class Target(NamedTuple):
    """A place in the code, as a distance from the next instruction."""

    distance: int


class Name(NamedTuple):
    """An operand that is a fixed word, such as a special register."""

    text: str


Operand = Register | Predicate | Immediate | Constant | Address | Target | Name


class Scheduling(NamedTuple):
    """What the compiler tells the hardware about dependences."""

    stall: int  # cycles before the warp's next instruction
    yields: bool  # whether another warp should go first
    write_barrier: int | None  # the scoreboard that is busy until the results are written
    read_barrier: int | None  # the scoreboard that is busy until the sources are read
    waits: tuple[int, ...]  # the scoreboards that must be clear first


class Instruction(NamedTuple):
    """A decoded instruction. Operands are keyed by role, and both maps are in printing order."""

    mnemonic: str
    guard: Predicate
    modifiers: Mapping[str, str]
    operands: Mapping[str, Operand]
    scheduling: Scheduling

    @property
    def results(self) -> dict[str, Operand]:
        """The operands that the instruction writes."""
        return {role: each for role, each in self.operands.items() if role in RESULT_ROLES}

    @property
    def sources(self) -> dict[str, Operand]:
        """The operands that it reads. The address of a store is one of them."""
        return {role: each for role, each in self.operands.items() if role not in RESULT_ROLES}


class DecodeError(ValueError):
    """A word that the tables do not explain completely, or an architecture without tables."""
