"""Textures and surfaces. No array has more than one level, so the level of detail is ignored."""

from ...ir import F32, I16, I32, I64, TRUE, Builder, Const, Type, Unsupported, Value
from ...ir.idioms.bits import joined
from ...ir.idioms.formats import encode
from ..syntax import KIND_BITS, Group, Register
from .addresses import bracketed
from .atomics import update_of
from .machine import PtxMachine
from .memory import shape_of, store_values, stored_values
from .registry import lifts

_ZERO = Const(I32, 0)
_SHAPES = {"1d": ("line", 1), "2d": ("plane", 2), "3d": ("volume", 3), "cube": ("cube", 3)}
_GEOMETRIES = "1d 2d 3d a1d a2d cube acube"
_QUERIES = ("width", "height", "depth", "num_mipmap_levels")
_BOUNDS = {"zero": "ignore", "clamp": "clamp", "trap": "trap"}
_SURFACE = "b 1d 2d 3d a1d a2d zero clamp trap"


def _handle(m: PtxMachine, index: int) -> Value:
    base = bracketed(m, index).base
    if not isinstance(base, Register):
        raise Unsupported("texture and surface references are not supported, only objects")
    return m.b.low(m.read(base, "b64"))


def _place(m: PtxMachine, index: int, kind: str) -> tuple[str, list[Value]]:
    """The shape; and the handle, the layer and three coordinates."""
    b, geometry, handle, rest = (
        m.b,
        m.pick(_GEOMETRIES),
        _handle(m, index),
        bracketed(m, index).rest,
    )
    layered, (shape, axes) = geometry[0] == "a", _SHAPES[geometry.removeprefix("a")]
    if len(rest) != 1 or len(items := m.items(rest[0])) < layered + axes:
        raise m.refuse("with a sampler, or with too few coordinates,")
    layer = b("umin", m.read(items[0], "u32"), 0xFFFF) if layered else _ZERO
    place = [b.bits(m.read(each, kind)) for each in items[layered : layered + axes]]
    return shape, [handle, layer, *[*place, _ZERO, _ZERO][:3]]


@lifts("tex", "([usf]32|f16|f16x2) [sf]32", (2, 3, 4, 5), f"{_GEOMETRIES} base level v2 v4", True)
@lifts("tld4", "[usf]32 f32", (2, 3, 4), f"{_GEOMETRIES} r g b a v4", branches=True)
def texture(m: PtxMachine, b: Builder) -> None:
    if m.operands[2 + m.has("level") :]:
        raise m.refuse("with offsets or a depth to compare")
    (result, kind), (shape, args) = m.op.kinds, _place(m, 1, m.op.kind)
    mode = "gather" if m.op.name == "tld4" else "fetch" if kind == "s32" else "sample"
    channel = "rgba".index(m.pick("r g b a")) if mode == "gather" else 0
    texel = b.append("texture", args, [I32] * 4, mode=mode, shape=shape, channel=channel)
    if "16" in result:
        texel = [b.resize(encode(b, b.cast(each, F32), "F16"), I16) for each in texel]
        texel = [joined(b, texel[at : at + 2], 16) for at in (0, 2)] if "x2" in result else texel
    targets = m.operands[0]
    if isinstance(targets, Group) and targets.mark == "|":
        targets, resident = targets.items
        m.write(resident, TRUE)
    for each, value in zip(m.items(targets, len(texel)), texel, strict=True):
        m.write(each, value)


@lifts("txq suq", "b32", (2, 3), f"level {' '.join(_QUERIES)}", branches=True)
def query(m: PtxMachine, b: Builder) -> None:
    args = [_handle(m, 1), *[_ZERO] * 4]
    found = b.append("texture", args, [I32] * 4, mode="measure", shape="line", channel=0)
    m.set(found[_QUERIES.index(m.pick(" ".join(_QUERIES)))])


def _surface_address(m: PtxMachine, index: int, size: int) -> tuple[Value, Value]:
    """The address, and whether there is anything there."""
    m.pick("b")
    args, bounds = _place(m, index, "s32")[1], _BOUNDS[m.pick(" ".join(_BOUNDS))]
    address = m.b.make("surface_address", I64, *args, size=size, bounds=bounds)
    return address, m.b.compare("ne", address, 0)


@lifts("suld", "b(8|16|32|64)", 2, f"{_SURFACE} v2 v4 ca cg cs cv", branches=True)
def load_surface(m: PtxMachine, b: Builder) -> None:
    (kind, count), bits = shape_of(m), KIND_BITS[m.op.kind]
    address, inside = _surface_address(m, 1, bits * count // 8)
    type = Type(f"i{bits}")
    for index, each in enumerate(m.items(m.operands[0], count)):
        (value,) = b.load("global", b("add", address, index * type.size), [type], inside)
        m.write(each, b.select(inside, value, 0), kind)


@lifts("sust", "b(8|16|32|64)", 2, f"{_SURFACE} v2 v4 wb cg cs wt", branches=True)
def store_surface(m: PtxMachine, b: Builder) -> None:
    values = stored_values(m)
    address, inside = _surface_address(m, 0, sum(each.type.size for each in values))
    store_values(m, "global", address, values, inside)


@lifts("sured", "[bsu](32|64)", 2, f"{_SURFACE} add min max and or", branches=True)
def reduce_surface(m: PtxMachine, b: Builder) -> None:
    (value,), operation = stored_values(m), update_of(m.pick("add min max and or"), m.op.kind)
    place, inside = _surface_address(m, 0, value.type.size)
    b.atomic(operation, "global", place, [value], inside, m.ordering("relaxed", "device"))
