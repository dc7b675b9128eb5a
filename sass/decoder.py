"""Words to instructions."""

import struct
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import TypeVar

from ..fatbin import Arch, FormatError, Kernel
from .encoding import KEEPS_GOING, OPCODE, SCHEDULING, Bits, Form
from .operands import (
    INSTRUCTION_SIZE,
    Constant,
    DecodeError,
    Instruction,
    Register,
    Scheduling,
)
from .tables import ARCHITECTURES, forms_with_opcode

T = TypeVar("T")
_STALL = Bits(105, 109)
_WRITE_BARRIER, _READ_BARRIER, _WAITS = Bits(110, 113), Bits(113, 116), Bits(116, 122)
_NO_BARRIER = 7
_WORD = struct.Struct(f"{INSTRUCTION_SIZE}s")


def can_decode(arch: Arch) -> bool:
    return arch.sm in ARCHITECTURES


def check_architecture(arch: Arch) -> None:
    """Raise `DecodeError`, with the reason, unless there are tables for `arch`."""
    if arch.sm < min(ARCHITECTURES):
        raise DecodeError(f"{arch} uses the 64-bit encoding of GPUs before sm_70")
    if not can_decode(arch):
        raise DecodeError(f"{arch} is not an architecture whose encoding is known")


def check_length(code: bytes) -> None:
    if len(code) % INSTRUCTION_SIZE:
        raise FormatError(f"{len(code)} bytes of code are not a whole number of instructions")


def split_words(code: bytes) -> list[int]:
    """The 128-bit words of a code section."""
    check_length(code)
    from_bytes = int.from_bytes
    return [from_bytes(word, "little") for (word,) in _WORD.iter_unpack(code)]


@cache
def _scheduling(bits: int) -> Scheduling:
    write, read = (
        None if f(bits) == _NO_BARRIER else f(bits) for f in (_WRITE_BARRIER, _READ_BARRIER)
    )
    waits = tuple(n for n in range(_WAITS.width) if _WAITS(bits) >> n & 1)
    return Scheduling(_STALL(bits), not KEEPS_GOING(bits), write, read, waits)


def scheduling_of(word: int) -> Scheduling:
    return _scheduling(word & SCHEDULING.mask)


def read_as(form: Form, word: int) -> Instruction:
    form.check(word)
    operands = {role: field(word) for role, field in form.operands.items()}
    instruction = Instruction(
        form.mnemonic,
        form.guard(word),  # type: ignore[arg-type]
        {choice.name: text for choice in form.modifiers if (text := choice(word))},
        operands,
        scheduling_of(word),
    )
    for role, field in form.operands.items():
        if field.width != 1 and isinstance(operand := operands[role], Register | Constant):
            width = field.width if isinstance(field.width, int) else field.width(instruction)
            operands[role] = operand._replace(width=width)
    return instruction


def with_form(read: Callable[[Form, int], T], word: int, arch: Arch) -> T:
    """Apply `read` to the word's form. It raises `DecodeError` if the word only seems to fit."""
    check_architecture(arch)
    candidates = forms_with_opcode(arch.sm, word & OPCODE.mask)
    problem = None
    for form in candidates:
        if word & form.fixed_mask == form.fixed:
            try:
                return read(form, word)
            except DecodeError as error:
                problem = f"{form.mnemonic} with an {error}"
    if problem or not candidates:
        raise DecodeError(problem or f"unknown opcode {OPCODE(word):#05x}")
    strays = {(word ^ form.fixed) & form.fixed_mask: form for form in candidates}
    stray = min(strays, key=int.bit_count)
    bits = ", ".join(str(bit) for bit in range(128) if stray >> bit & 1)
    raise DecodeError(f"unknown form of {strays[stray].mnemonic} (bits {bits})")


@lru_cache(maxsize=1 << 16)
def decode(word: int, arch: Arch) -> Instruction:
    """Decode a 128-bit word, or raise `DecodeError` if any of its bits is unexplained."""
    if word >> 8 * INSTRUCTION_SIZE:
        raise ValueError(f"{word:#x} is not a 128-bit word")
    return with_form(read_as, word, arch)


def instructions(kernel: Kernel) -> Iterator[tuple[int, Instruction | None]]:
    """Each address in a kernel's section with its instruction, or None for an unknown word."""
    arch = kernel.cubin.arch
    check_architecture(arch)
    for index, word in enumerate(split_words(kernel.code)):
        try:
            instruction = decode(word, arch)
        except DecodeError:
            instruction = None
        yield index * INSTRUCTION_SIZE, instruction
