"""Loads, stores and reductions on surfaces."""

from ...ir import I32, I64, TRUE, Builder, Const, Unsupported, Value
from ...ir.idioms.textures import in_space, reduce_by_format
from .atomics import apply_atomic
from .machine import SassMachine, lifts
from .memory import SIZES, atomic_ordering, set_loaded, stored
from .textures import handle_of

_ZERO = Const(I32, 0)
_BOUNDS = {"IGN": "ignore", "": "clamp", "TRAP": "trap"}
_COMMON = "D BA shape eviction order bounds"


def _place(m: SassMachine) -> list[Value]:
    """The handle, the layer and three coordinates."""
    name, base = m.modifier("shape"), m.operand("address").base
    axes = int(name[0])
    layer = m.b("and", m.register(base, axes), 0xFFFF) if "ARRAY" in name else _ZERO
    return [handle_of(m), layer, *in_space([m.register(base, axis) for axis in range(axes)])]


def _address(m: SassMachine, size: int) -> tuple[Value, Value]:
    """The address, and whether there is anything there."""
    b, (handle, layer, x, y, z) = m.b, _place(m)
    x, bounds = x if m.modifier("ba") else b("mul", x, size), _BOUNDS[m.modifier("bounds")]
    address = b.make("surface_address", I64, handle, layer, x, y, z, size=size, bounds=bounds)
    return address, b.compare("ne", address, 0)


@lifts("SULD", knows=f"{_COMMON} size", branches=True)
def load(m: SassMachine, b: Builder) -> None:
    types = SIZES[m.modifier("size")]
    address, inside = _address(m, sum(type.size for type in types))
    set_loaded(m, [b.select(inside, each, 0) for each in b.load("global", address, types, inside)])
    m.set("p", TRUE)


@lifts("SUST", knows=f"{_COMMON} size P colours", branches=True)
def store(m: SassMachine, b: Builder) -> None:
    if m.modifier("kind") == "P":
        given = [stored(m, "b", I32, index) for index in range(m.operand("b").width)]
        texel = [*given, _ZERO, _ZERO, _ZERO][:4]
        b.append("surface_store", [*_place(m), *texel], bounds=_BOUNDS[m.modifier("bounds")])
        return
    types = SIZES[m.modifier("size")]
    address, inside = _address(m, sum(type.size for type in types))
    values = [stored(m, "b", type, index) for index, type in enumerate(types)]
    b.store("global", address, values, inside)


@lifts("SURED", knows=f"{_COMMON} operation S32 U64 S64 SD32 SD64", branches=True)
def reduce(m: SassMachine, b: Builder) -> None:
    """With .SD, the surface says whether its numbers are signed."""
    kind, name = m.modifier("type"), m.modifier("operation").lower()
    address, inside = _address(m, 4 * m.operand("b").width)
    if not kind.startswith("SD"):
        return apply_atomic(m, "global", address, inside)
    if name not in ("min", "max"):
        raise Unsupported(f"SURED.{name.upper()} with .{kind} is not supported")
    value = stored(m, "b", I64 if kind == "SD64" else I32)
    reduce_by_format(b, name, handle_of(m), address, value, atomic_ordering(m))
