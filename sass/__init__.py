"""NVIDIA machine code: decoding, printing and, in `lift`, its meaning."""

from typing import TYPE_CHECKING

from ..fatbin import Arch
from . import listing
from .decoder import can_decode, decode, instructions
from .operands import (
    Address,
    Constant,
    DecodeError,
    Immediate,
    Instruction,
    Name,
    Predicate,
    Register,
    Scheduling,
    Target,
)
from .printer import disassemble, format_word

if TYPE_CHECKING:
    from .bulk import Identified

__all__ = [
    "Address", "Constant", "DecodeError", "Immediate", "Instruction", "Name", "Predicate",
    "Register", "Scheduling", "Target", "can_decode", "decode", "disassemble", "format_word",
    "identify", "instructions", "listing",
]  # fmt: skip


def identify(code: bytes, arch: Arch) -> "Identified":
    """The mnemonic of each word in `code`, millions a second. Only this call loads numpy."""
    from . import bulk

    return bulk.identify(code, arch)
