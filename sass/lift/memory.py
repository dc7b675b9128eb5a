"""Loads, stores and fences."""

import re

from ...ir import I8, I16, I32, I64, Builder, Const, Type, Unsupported, Value
from ...ir.idioms.places import lies_in
from ...ir.ops import OFFSET_SPACES, WEAK, Ordering
from ..operands import Address
from .machine import SassMachine, lifts

_SPACES = {
    **dict.fromkeys(("LDG", "STG", "ATOMG", "REDG", "LDGSTS", "ULDC", "LDCU"), "global"),
    **dict.fromkeys(("LDL", "STL"), "local"),
    **dict.fromkeys(("LD", "ST", "QSPC", "ATOM"), "generic"),
    **dict.fromkeys(("RED", "LDGMC"), "global"),
}
_SCOPES = {"CTA": "block", "SM": "block", "GPU": "device", "SYS": "system"}
SIZES = {"U8": [I8], "S8": [I8], "U16": [I16], "S16": [I16]}
SIZES |= {"": [I32], "64": [I64], "128": [I32] * 4, "U.128": [I32] * 4}
_ACCESS = "E U eviction l2_eviction prefetch size order"


def space_of(m: SassMachine) -> str:
    return _SPACES.get(m.instruction.mnemonic, "shared")


def address_of(m: SassMachine, role: str = "address", space: str = "") -> Value:
    b, operand, short = m.b, m.operand(role), (space or space_of(m)) in OFFSET_SPACES
    terms = [each for each in (operand.base, operand.uniform) if each]
    if not short and not m.modifier("e") and operand.base:
        raise Unsupported("32-bit global addresses are not supported")
    address: Value = Const(I32 if short else I64, 0)
    for each in terms:
        term = m.register_pair(each) if each.width == 2 else m.register(each)
        term = b("mul", b.resize(term, address.type), operand.scale if each is operand.base else 1)
        address = b("add", address, term)
    return b("add", address, m.displacement(operand, address.type))


def _scope(m: SassMachine, words: str) -> str:
    """Shared memory is only the block's. Where the code does not say, the widest is safe."""
    named = (_SCOPES[word] for word in words.split(".") if word in _SCOPES)
    return next(named, "block" if m.instruction.mnemonic == "ATOMS" else "system")


def atomic_ordering(m: SassMachine) -> Ordering:
    """Machine code has no stronger order than this. It uses fences."""
    return Ordering("relaxed", _scope(m, m.modifier("order")))


def _ordering(m: SassMachine) -> Ordering:
    return atomic_ordering(m) if m.modifier("order").startswith(("STRONG", "MMIO")) else WEAK


def set_loaded(m: SassMachine, values: list[Value]) -> None:
    if m.modifier("size").startswith("S"):
        values = [m.b.resize(values[0], I32, signed=True)]
    m.set_words("d", values)


def stored(m: SassMachine, role: str, type: Type, index: int = 0) -> Value:
    if type is I64:
        return m.register_pair(m.operand(role), index)
    return m.b.resize(m.register(m.operand(role), index), type)


@lifts("LDG", "LDS", "LDL", "LD", knows=_ACCESS)
def load(m: SassMachine, b: Builder) -> None:
    """Where `s` is false, nothing is read and the result is zero."""
    address, wanted = address_of(m), m.predicate("s") if m.has("s") else Const(m.guard.type, 1)
    guard, long = b("and", m.guard, wanted), m.modifier("size") == "256"
    types = SIZES["128" if long else m.modifier("size")]
    parts = [
        b.load(space_of(m), b("add", address, 16 * part), types, guard, _ordering(m))
        for part in range(1 + long)
    ]
    parts = [[b.select(wanted, each, 0) for each in part] for part in parts]
    if not long:
        set_loaded(m, parts[0])
        return
    for at, word in enumerate([*parts[0], *parts[1]]):
        if m.operand("mask").value >> at & 1 and m.wants(role := "de"[at // 4]):
            m.put(("R", m.operand(role).number + at % 4), word)


@lifts("LDC", "ULDC", "LDCU", knows="U8 S8 U16 S16 64 128")
def load_constant(m: SassMachine, b: Builder) -> None:
    operand = m.operand("address")
    if isinstance(operand, Address):
        load(m, b)
        return
    places = (operand._replace(offset=operand.offset + 4 * index) for index in range(4))
    set_loaded(m, [*map(m.constant, places, SIZES[m.modifier("size")])])


@lifts("STG", "STS", "STL", "ST", knows=_ACCESS)
def store(m: SassMachine, b: Builder) -> None:
    if m.modifier("size") == "256":
        chosen = [at for at in range(8) if m.operand("mask").value >> at & 1]
        pieces = {4 * at: [stored(m, "bc"[at // 4], I32, at % 4)] for at in chosen}
        m.ignore("b", "c")
    else:
        pieces = {0: [stored(m, "b", type, i) for i, type in enumerate(SIZES[m.modifier("size")])]}
    for offset, values in pieces.items():
        b.store(space_of(m), b("add", address_of(m), offset), values, m.guard, _ordering(m))


@lifts("LDGMC", knows="E operation type order", branches=True)
def load_multicast(m: SassMachine, b: Builder) -> None:
    name, element = m.modifier("operation"), re.split("[x.]", m.modifier("type"))[0].lower()
    words, widened = m.operand("d").width, name in ("HPADD", "F32ADD")
    attrs = {"operation": "add" if widened else name.lower(), "widened": int(widened)}
    if element in ("f32", "f64") and name != "ADD":
        raise Unsupported(f"LDGMC.{name} on {element.upper()} is not supported")
    attrs |= {"element": "u" * element.isdecimal() + element, "words": words}
    m.set_words("d", b.append("multicast_load", [address_of(m)], [I32] * words, **attrs))


@lifts("QSPC", knows="E space")
def qspc(m: SassMachine, b: Builder) -> None:
    if m.wants("d"):
        raise Unsupported("QSPC with a register result is not supported")
    space = {"D": "cluster", "L": "local", "G": "global", "S": "shared"}[m.modifier("space")]
    m.set("p", lies_in(b, address_of(m), space))


@lifts("MEMBAR", knows="kind scope MMIO ASYNC")
def membar(m: SassMachine, b: Builder) -> None:
    b.fence("acq_rel" if m.modifier("kind") == "ALL" else "seq_cst", _scope(m, m.modifier("scope")))


@lifts("CCTL", "CCTLL", knows="E cache unit operation DEEP")
@lifts("ERRBAR", "CGAERRBAR", "FENCE", knows="VIEW ASYNC space")
def order_caches(m: SassMachine, b: Builder) -> None:
    """Emptying the cache is how code acquires. The rest only keep accesses from moving across."""
    m.ignore("address")
    if m.modifier("operation").startswith("IVALL"):
        b.fence("acquire", "system")
    else:
        b.fence("acq_rel", "block")
