"""Textures and surfaces."""

from typing import Any

from ...ir import I16, I32, I64, TRUE, Builder, Const, Type, Value
from ...ir.idioms.textures import Lookup, as_halves, in_space, query, read_texture, reduce_by_format
from ..syntax import KIND_BITS, Group, Register, Symbol
from .addresses import bracketed
from .atomics import update_of
from .machine import PtxMachine
from .memory import shape_of, store_values, stored_values
from .registry import lifts

_ZERO = Const(I32, 0)
_SHAPES = {"1d": ("line", 1), "2d": ("plane", 2), "3d": ("volume", 3), "cube": ("cube", 3)}
_GEOMETRIES = "1d 2d 3d a1d a2d cube acube"
_QUERIES = {name: name for name in ("width", "height", "depth")}
_QUERIES |= {"num_mipmap_levels": "levels", "array_size": "layers"}
_QUERIES |= {"normalized_coords": "normalized", "filter_mode": "filtered"}
_QUERIES |= {f"addr_mode_{number}": f"addressing_{axis}" for number, axis in enumerate("xyz")}
_BOUNDS = {"zero": "ignore", "clamp": "clamp", "trap": "trap"}
_SURFACE = "1d 2d 3d a1d a2d zero clamp trap"
_REDUCTIONS = "add min max and or"


def _handle(m: PtxMachine, index: int) -> Value:
    if not (base := bracketed(m, index).base):
        raise m.refuse("without a texture or a surface")
    return m.b.low(m.read(base if isinstance(base, Register) else Symbol(base, 0), "b64"))


def _vector(m: PtxMachine, operand: Any, count: int, kind: str, first: int = 0) -> list[Value]:
    """Any further elements are padding."""
    if len(items := m.items(operand)) < first + count:
        raise m.refuse("with too short a vector")
    return [m.b.bits(m.read(each, kind)) for each in items[first : first + count]]


def _lookup(m: PtxMachine, index: int, kind: str) -> Lookup:
    geometry, rest = m.pick(_GEOMETRIES), bracketed(m, index).rest
    layered, (shape, axes) = geometry[0] == "a", _SHAPES[geometry.removeprefix("a")]
    if len(rest) != 1:
        raise m.refuse("with a sampler of its own, or without coordinates,")
    layer = m.b("umin", *_vector(m, rest[0], 1, "u32"), 0xFFFF) if layered else _ZERO
    return Lookup(shape, _handle(m, index), _vector(m, rest[0], axes, kind, layered), layer)


@lifts(
    "tex",
    "([usf]32|f16|f16x2) [sf]32",
    (2, 3, 4, 5, 6),
    f"{_GEOMETRIES} base level grad v2 v4",
    branches=True,
)
@lifts("tld4", "[usf]32 f32", (2, 3, 4), f"{_GEOMETRIES} r g b a v4", branches=True)
def texture(m: PtxMachine, b: Builder) -> None:
    (result, kind), lookup = m.op.kinds, _lookup(m, 1, m.op.kind)
    axes, used = (
        len(lookup.place),
        ("base", "level", "grad").index(m.pick("base level grad", "base")),
    )
    if used == 2 and kind == "s32":
        raise m.refuse("with gradients and integer coordinates")
    detail = [_vector(m, m.operand(2 + at), axes if used == 2 else 1, kind) for at in range(used)]
    # Offsets are a vector, and a depth to compare is not.
    rest = m.operands[2 + used :]
    if rest[1:] or not all(isinstance(each, Group) for each in rest):
        raise m.refuse("with depth comparison")
    if rest and lookup.shape == "cube":
        raise m.refuse("with offsets in a cube")
    lookup = lookup._replace(detail=detail, offset=_vector(m, rest[0], axes, "s32") if rest else [])
    if m.op.name == "tld4":
        texel = read_texture(b, lookup, "gather", "rgba".index(m.pick("r g b a")))
    else:
        texel = read_texture(b, lookup, "fetch" if kind == "s32" else "sample")
    if result == "f16x2":
        texel = as_halves(b, texel)
    elif result == "f16":
        texel = [b.resize(*as_halves(b, [each]), I16) for each in texel]
    targets = m.operands[0]
    if isinstance(targets, Group) and targets.mark == "|":
        targets, resident = targets.items
        m.write(resident, TRUE)
    for each, value in zip(m.items(targets, len(texel)), texel, strict=True):
        m.write(each, value)


@lifts("txq suq", "b32", (2, 3), f"level {' '.join(_QUERIES)}", branches=True)
def measure(m: PtxMachine, b: Builder) -> None:
    level = m.get(2, "s32") if m.has("level") else _ZERO
    m.set(query(b, _handle(m, 1), _QUERIES[m.pick(" ".join(_QUERIES))], level))


def _place(m: PtxMachine, index: int) -> list[Value]:
    """The handle, the layer and three coordinates."""
    it = _lookup(m, index, "s32")
    return [it.handle, it.layer, *in_space(it.place)]


def _bounds(m: PtxMachine) -> str:
    return _BOUNDS[m.pick(" ".join(_BOUNDS))]


def _surface_address(m: PtxMachine, index: int, size: int) -> tuple[Value, Value]:
    """The address, and whether there is anything there."""
    b, (handle, layer, x, y, z) = m.b, _place(m, index)
    x = b("mul", x, size) if m.pick("b p") == "p" else x
    address = b.make("surface_address", I64, handle, layer, x, y, z, size=size, bounds=_bounds(m))
    return address, b.compare("ne", address, 0)


@lifts("suld", "b(8|16|32|64)", 2, f"{_SURFACE} b v2 v4 ca cg cs cv", branches=True)
def load_surface(m: PtxMachine, b: Builder) -> None:
    (kind, count), bits = shape_of(m), KIND_BITS[m.op.kind]
    address, inside = _surface_address(m, 1, bits * count // 8)
    type = Type(f"i{bits}")
    for index, each in enumerate(m.items(m.operands[0], count)):
        (value,) = b.load("global", b("add", address, index * type.size), [type], inside)
        m.write(each, b.select(inside, value, 0), kind)


@lifts("sust", "b(8|16|32|64)", 2, f"{_SURFACE} b p v2 v4 wb cg cs wt", branches=True)
def store_surface(m: PtxMachine, b: Builder) -> None:
    values = stored_values(m)
    if not m.has("p"):
        address, inside = _surface_address(m, 0, sum(each.type.size for each in values))
        store_values(m, "global", address, values, inside)
    elif m.op.kind == "b32":
        texel = [*map(b.bits, values), _ZERO, _ZERO, _ZERO][:4]
        b.append("surface_store", [*_place(m, 0), *texel], bounds=_bounds(m))
    else:
        raise m.refuse(f"with .p and .{m.op.kind}")


@lifts("sured", "[bsu](32|64)", 2, f"{_SURFACE} b p {_REDUCTIONS}", branches=True)
def reduce_surface(m: PtxMachine, b: Builder) -> None:
    (value,), name = stored_values(m), m.pick(_REDUCTIONS)
    address, inside = _surface_address(m, 0, value.type.size)
    ordering = m.ordering("relaxed", "device")
    if m.has("p") and name in ("min", "max"):
        reduce_by_format(b, name, _handle(m, 0), address, value, ordering)
    else:
        b.atomic(update_of(name, m.op.kind), "global", address, [value], inside, ordering)
