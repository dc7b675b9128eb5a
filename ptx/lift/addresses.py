"""Addresses, and conversions between state spaces."""

from typing import Any

from ...ir import I32, I64, Builder, Const, Unsupported, Value
from ...ir.idioms.places import in_cluster, in_window, lies_in
from ...ir.ops import OFFSET_SPACES, RANK_SHIFT
from ..syntax import Address, Register, Symbol, Variable
from .machine import FIRST_WITH_CLUSTERS, TYPES, PtxMachine
from .registry import lifts

_SPACES = {name: name for name in ("global", "const", "local", "shared", "param")}
_SPACES |= {"shared::cta": "shared", "shared::cluster": "cluster"}
_SPACES |= {"param::entry": "param", "param::func": "param"}
SPACES = " ".join(_SPACES)


def space_of(m: PtxMachine) -> str:
    return next((_SPACES[word] for word in m.op.words if word in _SPACES), "generic")


def window(m: PtxMachine, space: str) -> Value:
    """What an address in the space is added to, to make it generic."""
    start = m.b.make("window", I64, space="shared" if space == "cluster" else space)
    ranked = space in ("shared", "cluster") and m.sm >= FIRST_WITH_CLUSTERS
    return m.b("and", start, ~I32.mask) if ranked else start


def bracketed(m: PtxMachine, index: int) -> Address:
    if not isinstance(operand := m.operand(index), Address):
        raise Unsupported(f"operand {index + 1} of {m.op.name} is not an address")
    return operand


def _variable_space(m: PtxMachine, variable: Variable) -> str:
    return "local" if variable in m.scope.offsets else variable.space


def address(m: PtxMachine, index: int, space: str = "") -> tuple[str, Value]:
    """A space of the IR, and the address that an operand names in it."""
    b, (base, offset, _), space = m.b, bracketed(m, index), space or space_of(m)
    if isinstance(base, Register):
        value = b.bits(m.register(base))
        in_function = not (m.scope.graph.function.is_kernel or m.has("param::entry"))
        space = "local" if space == "param" and in_function else space
    elif base:
        own = _variable_space(m, base)
        if space not in ("generic", base.space, own) and (space, own) != ("cluster", "shared"):
            raise Unsupported(f"{base.name} is in .{base.space}, and not in .{space}")
        space, value = own, m.address_of(base)
    else:
        value = Const(I64, 0)
    short = space in OFFSET_SPACES or space == "cluster"
    value = b("add", b.resize(value, I32 if short else I64), offset)
    return (space == "generic" and in_window(b, value)) or (space, value)


def generic_address(m: PtxMachine, index: int, space: str) -> Value:
    space, value = address(m, index, space)
    if space == "cluster":
        return in_cluster(m.b, value)
    return m.b("add", window(m, space), m.b.resize(value, I64)) if value.type is I32 else value


def shared_offset(m: PtxMachine, index: int) -> Value:
    """For an operand that must be in the block's shared memory, though it may be generic."""
    return m.b.resize(address(m, index)[1], I32)


def _symbol_space(m: PtxMachine, operand: Any, otherwise: str) -> str:
    named = operand.target if isinstance(operand, Symbol) else None
    return _variable_space(m, named) if isinstance(named, Variable) else otherwise


@lifts("cvta", "u32|u64", 2, f"to {SPACES}")
def cvta(m: PtxMachine, b: Builder) -> None:
    value, space = m.get(1), _symbol_space(m, m.operands[1], _SPACES[m.pick(SPACES)])
    if space in ("global", "const"):
        m.set(value)
    elif value.type is I32:
        raise m.refuse("with generic addresses of 32 bits")
    elif m.has("to"):
        found = in_window(b, value)
        m.set(b.resize(found[1], I64, True) if found else b("sub", value, window(m, space)))
    else:
        m.set(b("add", window(m, space), value))


@lifts("isspacep", "", 2, "global local shared shared::cta shared::cluster param param::entry")
def isspacep(m: PtxMachine, b: Builder) -> None:
    value, space = m.get(1, "u64"), _SPACES[m.pick(SPACES)]
    if space == "param":
        m.set(b.compare("ult", b("sub", value, window(m, space)), m.layout.parameter_size))
    else:
        m.set(lies_in(b, value, space))


@lifts("mapa", "u32|u64", 3, "shared::cluster")
def mapa(m: PtxMachine, b: Builder) -> None:
    value, rank = m.get(1), b("and", m.get(2, "u32"), 0xFF)
    others = b("and", value, ~(0xFF << RANK_SHIFT))
    m.set(b("or", others, b.resize(b("shl", rank, RANK_SHIFT), TYPES[m.op.kind])))


@lifts("getctarank", "u32|u64", 2, "shared::cluster")
def getctarank(m: PtxMachine, b: Builder) -> None:
    m.set(b("lshr", b.resize(m.get(1), I32), RANK_SHIFT))
