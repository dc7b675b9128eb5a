"""Operands to text, as NVIDIA's tools print them."""

import math
import struct

from .operands import Address, Constant, Immediate, Name, Operand, Predicate, Register, Target

# For each format: struct's code, and the place of the bit that makes a NaN quiet.
_FLOATS = {"f16": ("<e", 9), "f32": ("<f", 22), "f64": ("<d", 51)}
# Bars enclose these parts, and come before the others.
_INNER_PARTS = ("H1",)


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


def _immediate(value: int, format: str) -> str:
    match format:
        case "hex":
            return hex(value)
        case "signed":
            return hex(value - (value >> 31 << 32))
        case "f64":
            return _float(value << 32, "f64")
        case "bf16":
            return _float(value << 16, "f32")
        case "f16x2" | "bf16x2":
            return ", ".join(_immediate(half, format[:-2]) for half in divmod(value, 1 << 16))
        case _:
            return _float(value, format)


def _register(register: Register) -> str:
    return f"{register.file}{'Z' if register.is_zero else register.number}"


def _decorated(text: str, operand: Register | Constant, reuse: bool = False) -> str:
    part = f".{operand.part}" if operand.part else ""
    hint = ".reuse" if reuse else ""
    if operand.absolute and (
        isinstance(operand, Constant) or operand.file == "UR" or operand.part in _INNER_PARTS
    ):
        return f"{operand.sign}|{text}{part}|{hint}"
    return f"{operand.sign}{f'|{text}|' if operand.absolute else text}{hint}{part}"


def _constant(operand: Constant) -> str:
    register, bank = operand.register, operand.bank
    implied = register is None or (register.is_zero and register.file == "R" and operand.offset)
    terms = [_register(register)] if register and not implied else []
    if operand.offset or not terms:
        terms.append(hex(operand.offset))
    name = f"cx[{_register(bank)}]" if isinstance(bank, Register) else f"c[{bank:#x}]"
    return _decorated(f"{name}{' ' * operand.packed}[{'+'.join(terms)}]", operand)


def _address(operand: Address) -> str:
    base, offset, uniform = operand.base, operand.offset, operand.uniform
    terms: list[str] = []
    if base and operand.states_width:
        terms.append(_register(base) + (".64" if base.width == 2 else ".U32"))
    elif base and not (base.is_zero and (operand.scale == 1 or not uniform)):
        terms.append(_register(base) + (f".X{operand.scale}" if operand.scale > 1 else ""))
    if uniform:
        terms.append(_register(uniform))
    if offset:
        signed = terms or not operand.offset_bits
        terms.append(hex(offset if signed else offset & (1 << operand.offset_bits) - 1))
    descriptor = operand.descriptor if operand.states_descriptor else None
    prefix = f"desc[{_register(descriptor)}]" if descriptor else operand.space
    return f"{prefix}[{'+'.join(terms) or 'RZ'}]{'.' * bool(operand.part)}{operand.part}"


def spell(operand: Operand) -> str:
    """An operand's text. That of a `Target` depends on the address, and is left to the caller."""
    match operand:
        case Register():
            return _decorated(_register(operand), operand, operand.reuse)
        case Predicate(file, number, negated):
            return f"{'!' * negated}{file}{'T' if operand.is_constant else number}"
        case Immediate(value, format):
            return _immediate(value, format)
        case Constant():
            return _constant(operand)
        case Address():
            return _address(operand)
        case Target():
            return ""
        case Name(text):
            return text
