"""Instructions to text, as NVIDIA's tools print them."""

import math
import struct
from collections.abc import Iterator

from ..fatbin import Kernel
from .decoder import decode, split_words
from .encoding import SCHEDULING
from .operands import (
    INSTRUCTION_SIZE,
    Address,
    Constant,
    DecodeError,
    Immediate,
    Instruction,
    Name,
    Operand,
    Predicate,
    Register,
    Target,
)

# For each format: struct's code, and the place of the bit that makes a NaN quiet.
_FLOATS = {"f16": ("<e", 9), "f32": ("<f", 22), "f64": ("<d", 51)}
_NO_SCHEDULING, _YIELD_FLAG = 0x7E0, 0x10


def _float(bits: int, format: str) -> str:
    code, quiet = _FLOATS[format]
    size = struct.calcsize(code)
    (value,) = struct.unpack(code, bits.to_bytes(size, "little"))
    sign = "-" if bits >> 8 * size - 1 else "+"
    if math.isnan(value):
        return f"{sign}{'Q' if bits >> quiet & 1 else 'S'}NAN "
    if math.isinf(value):
        return f"{sign}INF "
    if value == 0 and sign == "-":
        return "-0.0 "
    return f"{value:.20e}" if abs(value) >= 1e9 else f"{value:.20g}"


def _immediate(operand: Immediate) -> str:
    value = operand.value
    match operand.format:
        case "f32":
            return _float(value, "f32")
        case "f64":
            return _float(value << 32, "f64")
        case "f16x2":
            return f"{_float(value >> 16, 'f16')}, {_float(value & 0xFFFF, 'f16')}"
        case "bf16x2":
            return f"{_float(value & 0xFFFF0000, 'f32')}, {_float(value << 16 & 0xFFFF0000, 'f32')}"
        case "signed":
            return hex(value - (value >> 31 << 32))
        case _:
            return hex(value)


def _register(register: Register) -> str:
    return f"{register.file}{'Z' if register.is_zero else register.number}"


def _decorated(text: str, operand: Register | Constant, reuse: bool = False) -> str:
    part = f".{operand.part}" if operand.part else ""
    hint = ".reuse" if reuse else ""
    if operand.absolute and (
        isinstance(operand, Constant) or operand.file == "UR" or part == ".H1"
    ):
        return f"{operand.sign}|{text}{part}|"
    return f"{operand.sign}{f'|{text}|' if operand.absolute else text}{hint}{part}"


def _constant(operand: Constant) -> str:
    register = operand.register
    implied = register is None or (register.file == "R" and register.is_zero and operand.offset)
    terms = [_register(register)] if register and not implied else []
    if operand.offset or not terms:
        terms.append(hex(operand.offset))
    gap = " " if operand.packed else ""
    return _decorated(f"c[{operand.bank:#x}]{gap}[{'+'.join(terms)}]", operand)


def _address(operand: Address) -> str:
    base, offset = operand.base, operand.offset
    suffix = ".64" if operand.wide else f".X{operand.scale}" if operand.scale > 1 else ""
    terms = [_register(base) + suffix]
    if base.is_zero and (operand.scale == 1 if operand.uniform else not operand.wide):
        terms = [] if operand.uniform or offset else [_register(base)]
    if operand.uniform:
        terms.append(_register(operand.uniform))
    if offset:
        terms.append(hex(offset if terms else offset & (1 << operand.offset_bits) - 1))
    descriptor = f"desc[{_register(operand.descriptor)}]" if operand.descriptor else ""
    return f"{descriptor}[{'+'.join(terms)}]"


def _operand(operand: Operand, address: int) -> str:
    match operand:
        case Register():
            return _decorated(_register(operand), operand, operand.reuse)
        case Predicate(file, number, negated):
            return f"{'!' * negated}{file}{'T' if operand.is_constant else number}"
        case Immediate():
            return _immediate(operand)
        case Constant():
            return _constant(operand)
        case Address():
            return _address(operand)
        case Target(distance):
            return hex(address + INSTRUCTION_SIZE + distance)
        case Name(text):
            return text


def _multiply_alias(instruction: Instruction) -> list[str]:
    """IMAD is shown as a move, an addition or a shift where it amounts to one."""
    if instruction.mnemonic != "IMAD" or instruction.modifiers.keys() - {"unsigned"}:
        return []
    a, b, c = (instruction.operands[role] for role in "abc")
    if any(isinstance(source, Register) and source.file == "UR" for source in (b, c)):
        return []
    zero_a, zero_b, zero_c = (isinstance(s, Register) and s.is_zero for s in (a, b, c))
    factor = b.value if isinstance(b, Immediate) else None
    if zero_a or zero_b or factor == 0 or (factor == 1 and zero_c):
        return ["MOV"]
    if factor == 1:
        return ["IADD"]
    if factor and zero_c and factor.bit_count() == 1 and factor not in (1 << 16, 1 << 31):
        return ["SHL"]
    return []


def format_instruction(instruction: Instruction, address: int = 0) -> str:
    """The instruction's text, without the closing semicolon."""
    guard = "" if instruction.guard.is_true else f"@{_operand(instruction.guard, address)} "
    words = [instruction.mnemonic, *_multiply_alias(instruction), *instruction.modifiers.values()]
    text = ""
    for role, operand in instruction.operands.items():
        if role not in instruction.unprinted:
            joined = role == "target" and "a" in instruction.operands
            text += (" " if joined or not text else ", ") + _operand(operand, address)
    return f"{guard}{'.'.join(words)}{text}"


def format_word(word: int, kernel: Kernel, address: int) -> str:
    """The text of a word of `kernel`; for one that cannot be decoded, its bytes."""
    try:
        return format_instruction(decode(word, kernel.cubin.arch), address)
    except DecodeError:
        return f".word {word:#034x}"


def disassemble(kernel: Kernel) -> Iterator[tuple[int, str]]:
    """The address and text, with its semicolon, of each instruction in a kernel's section."""
    for index, word in enumerate(split_words(kernel.code)):
        address = index * INSTRUCTION_SIZE
        # NVIDIA's tools leave a space where they could have shown scheduling information.
        end = ";" if SCHEDULING(word) & ~_YIELD_FLAG == _NO_SCHEDULING else " ;"
        yield address, format_word(word, kernel, address) + end
