"""Loads, stores, atomics and fences."""

from ...ir import I8, I16, I32, I64, TRUE, Builder, Const, Type, Unsupported, Value
from ...ir.ops import OFFSET_SPACES
from ..operands import Address
from .machine import Machine, lifts

_SPACES = {
    **dict.fromkeys(("LDG", "STG", "ATOMG"), "global"),
    **dict.fromkeys(("LDS", "STS", "ATOMS"), "shared"),
    **dict.fromkeys(("LDL", "STL"), "local"),
    **dict.fromkeys(("LD", "ST", "QSPC"), "generic"),
    # An atomic cannot be in local memory, and the other windows are ordinary addresses.
    **dict.fromkeys(("ATOM", "RED"), "global"),
}
_SIZES = {"U8": [I8], "S8": [I8], "U16": [I16], "S16": [I16]}
_SIZES |= {"": [I32], "64": [I64], "128": [I32] * 4, "U.128": [I32] * 4}
_ATOMIC_TYPES = {"": I32, "S32": I32, "F32.FTZ.RN": I32, "64": I64, "S64": I64, "F64.RN": I64}
_ATOMICS = {"ADD": "add", "AND": "and", "OR": "or", "XOR": "xor", "EXCH": "swap"}
_ATOMICS |= {"INC": "increment", "DEC": "decrement", "POPC.INC.32": "add"}
_FLOAT_ATOMICS = {("ADD", "F32.FTZ.RN"): "fadd_flush", ("ADD", "F64.RN"): "fadd"}


def _space(m: Machine) -> str:
    return _SPACES[m.instruction.mnemonic]


def _address(m: Machine) -> Value:
    b, operand = m.b, m.operand("address")
    assert isinstance(operand, Address)
    read = m.register if _space(m) in OFFSET_SPACES else m.register_pair
    assert operand.base
    base = m.register_pair(operand.base) if operand.base.width == 2 else m.register(operand.base)
    if _space(m) not in OFFSET_SPACES:
        if not m.modifier("e"):
            raise Unsupported("32-bit global addresses are not supported")
        base = b.resize(base, I64)
    address = b("mul", base, operand.scale)
    if operand.uniform:
        address = b("add", address, read(operand.uniform))
    return b("add", address, operand.offset)


def _volatile(m: Machine) -> int:
    return int(m.modifier("order").startswith("STRONG"))


def _set_loaded(m: Machine, values: list[Value]) -> None:
    if m.modifier("size").startswith("S"):
        values = [m.b.resize(values[0], I32, signed=True)]
    m.set_words("d", values)


def _source(m: Machine, role: str, type: Type, index: int = 0) -> Value:
    if type is I64:
        return m.pair(role)
    return m.b.resize(m.register(m.operand(role), index), type)


@lifts("LDG", "LDS", "LDL", "LD", knows="E U eviction prefetch size order")
def load(m: Machine, b: Builder) -> None:
    types = _SIZES[m.modifier("size")]
    _set_loaded(m, b.load(_space(m), _address(m), types, m.guard, _volatile(m)))


@lifts("LDC", "ULDC", knows="size")
def load_constant(m: Machine, b: Builder) -> None:
    if isinstance(m.operand("address"), Address):
        raise Unsupported("uniform loads from global memory are not supported")
    _set_loaded(m, [m.constant(m.operand("address"), _SIZES[m.modifier("size")][0])])


@lifts("STG", "STS", "STL", "ST", knows="E U eviction prefetch size order")
def store(m: Machine, b: Builder) -> None:
    values = [_source(m, "b", type, i) for i, type in enumerate(_SIZES[m.modifier("size")])]
    b.append("store", [_address(m), m.guard, *values], space=_space(m), volatile=_volatile(m))


def _atomic_operation(name: str, kind: str) -> str | None:
    if kind.startswith("F"):
        return _FLOAT_ATOMICS.get((name, kind))
    if name in ("MIN", "MAX"):
        return ("s" if kind.startswith("S") else "u") + name.lower()
    return _ATOMICS.get(name)


@lifts("ATOMG", "ATOMS", "ATOM", "RED", knows="E operation eviction type order")
def atomic(m: Machine, b: Builder) -> None:
    name, kind, space = m.modifier("operation"), m.modifier("type"), _space(m)
    type, operation = _ATOMIC_TYPES.get(kind), _atomic_operation(name, kind)
    if type is None or not (operation or name in ("CAS", "CAST.SPIN")):
        raise Unsupported("this kind of atomic operation is not supported")
    args = [_address(m), m.guard, _source(m, "b", type) if m.has("b") else Const(type, 1)]
    if operation:
        result = b.make("atomic", type, *args, space=space, operation=operation)
    else:
        result = b.make("compare_swap", type, *args, _source(m, "c", type), space=space)
    if name == "CAST.SPIN":
        result = b.resize(b.compare("eq", result, args[2]), type)
    m.set("d", result)
    m.set("p", TRUE)


@lifts("QSPC", knows="E G L S")
def qspc(m: Machine, b: Builder) -> None:
    if m.wants("d"):
        raise Unsupported("QSPC with a register result is not supported")
    page = b.high(_address(m))
    inside = {
        letter: b.compare("eq", page, b.high(b.make("window", I64, space=space)))
        for letter, space in (("S", "shared"), ("L", "local"))
    }
    m.set("p", inside.get(m.modifier("space")) or b.invert(b("or", *inside.values())))


@lifts("MEMBAR", knows="kind scope")
def membar(m: Machine, b: Builder) -> None:
    b.append("fence", scope="block" if m.modifier("scope") == "CTA" else "system")


@lifts("CCTL", "ERRBAR", knows="E cache operation")
def order_caches(m: Machine, b: Builder) -> None:
    """Memory is coherent in the IR, so these only keep accesses from moving across them."""
    m.ignore("address")
    b.append("fence", scope="block")
