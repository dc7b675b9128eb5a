"""Words to instructions."""

from functools import cache, lru_cache

from ..fatbin import Arch, FormatError
from .encoding import OPCODE, Form
from .operands import INSTRUCTION_SIZE, DecodeError, Instruction
from .tables import FORMS


def can_decode(arch: Arch) -> bool:
    return arch.sm in FORMS


def split_words(code: bytes) -> list[int]:
    """The 128-bit words of a code section."""
    if len(code) % INSTRUCTION_SIZE:
        raise FormatError(f"{len(code)} bytes of code are not a whole number of instructions")
    starts = range(0, len(code), INSTRUCTION_SIZE)
    return [int.from_bytes(code[at : at + INSTRUCTION_SIZE], "little") for at in starts]


@cache
def _forms_by_opcode(arch: Arch) -> dict[int, list[Form]]:
    if not can_decode(arch):
        known = ", ".join(str(Arch(sm)) for sm in FORMS)
        raise DecodeError(f"{arch} machine code is not supported (only {known} is)")
    index: dict[int, list[Form]] = {}
    for form in FORMS[arch.sm]:
        index.setdefault(OPCODE(form.fixed), []).append(form)
    return index


def _read(form: Form, word: int) -> Instruction:
    fields = form.operands.items()
    return Instruction(
        form.mnemonic,
        form.guard.read(word),  # type: ignore[arg-type]
        {choice.name: text for choice in form.modifiers if (text := choice(word))},
        {role: field.read(word) for role, field in fields},
        frozenset(role for role, field in fields if field.omitted and field.omitted(word)),
    )


@lru_cache(maxsize=1 << 16)
def decode(word: int, arch: Arch) -> Instruction:
    """Decode one word, or raise `DecodeError` if any of its bits is unexplained."""
    forms = _forms_by_opcode(arch).get(OPCODE(word))
    if not forms:
        raise DecodeError(f"unknown opcode {OPCODE(word):#05x}")
    for form in forms:
        if word & form.fixed_mask == form.fixed:
            try:
                return _read(form, word)
            except DecodeError as error:
                raise DecodeError(f"{form.mnemonic} with an {error}") from None
    stray = min(((word ^ form.fixed) & form.fixed_mask for form in forms), key=int.bit_count)
    bits = ", ".join(str(bit) for bit in range(128) if stray >> bit & 1)
    raise DecodeError(f"unknown form of {forms[0].mnemonic} (bits {bits})")
