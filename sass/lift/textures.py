"""Textures and surfaces. No array has more than one level, so the level of detail is ignored."""

from ...ir import F32, I32, I64, TRUE, Builder, Const, Unsupported, Value
from ...ir.idioms.bits import joined
from ...ir.idioms.formats import encode
from ..operands import Constant, Register
from .atomics import apply_atomic
from .machine import SassMachine, lifts
from .memory import SIZES, set_loaded, stored

_ZERO = Const(I32, 0)
_SHAPES = {"1D": ("line", 1), "2D": ("plane", 2), "3D": ("volume", 3), "CUBE": ("cube", 3)}
_MODES = {"TEX": "sample", "TLD": "fetch", "TLD4": "gather"}
_BOUNDS = {"IGN": "ignore", "": "clamp", "TRAP": "trap"}


def _handle(m: SassMachine) -> Value:
    """From a register, or from the constant that the instruction names."""
    if m.has("index") and m.operand("index").value:
        raise Unsupported("a texture handle with an index is not supported")
    handle = m.operand("handle")
    if isinstance(handle, Register):
        return m.register(handle)
    return m.constant(Constant(m.operand("bank").value, 4 * handle.value), I32)


def _sources(m: SassMachine, first: int, second: int) -> list[Value]:
    """So many registers from `a` and from `b`. With .SCR they are shared out evenly instead."""
    if m.modifier("scr"):
        first, second = (first + second + 1) // 2, (first + second) // 2
    groups = (("a", first), ("b", second))
    return [m.register(m.operand(role), index) for role, count in groups for index in range(count)]


@lifts(*_MODES, knows="SCR B LZ LL F16.RN channel eviction NDV NODEP", branches=True)
def texture(m: SassMachine, b: Builder) -> None:
    name, bindless = m.operand("shape").text, bool(m.modifier("b"))
    layered, (shape, axes) = "ARRAY" in name, _SHAPES[name.removeprefix("ARRAY_")]
    sources = _sources(m, layered + axes, bindless + (m.modifier("level") == "LL"))
    args = [
        sources[layered + axes] if bindless else _handle(m),
        b("and", sources[0], 0xFFFF) if layered else _ZERO,
        *[*sources[layered : layered + axes], _ZERO, _ZERO][:3],
    ]
    mode, channel = _MODES[m.instruction.mnemonic], "RGBA".index(m.modifier("channel"))
    texel = b.append("texture", args, [I32] * 4, mode=mode, shape=shape, channel=channel)
    _set_channels(m, b, texel)


@lifts("TXQ", knows="B NODEP", branches=True)
def query(m: SassMachine, b: Builder) -> None:
    if m.operand("query").text != "TEX_HEADER_DIMENSION":
        raise Unsupported("this query of a texture is not supported")
    handle = m.word("a")
    args = [handle if m.modifier("b") else _handle(m), *[_ZERO] * 4]
    _set_channels(
        m, b, b.append("texture", args, [I32] * 4, mode="measure", shape="line", channel=0)
    )


def _set_channels(m: SassMachine, b: Builder, texel: list[Value]) -> None:
    wanted = [each for at, each in enumerate(texel) if m.operand("channels").value >> at & 1]
    if m.modifier("format"):
        halves = [encode(b, b.cast(each, F32), "F16") for each in wanted]
        wanted = [joined(b, halves[at : at + 2], 16) for at in range(0, len(halves), 2)]
    split = 1 if m.modifier("format") else 2
    m.set_words("d", wanted[:split])
    m.set_words("e", wanted[split:])
    m.set("p", TRUE)


def _surface_address(m: SassMachine, size: int) -> tuple[Value, Value]:
    """The address, and whether there is anything there."""
    b, name, base = m.b, m.modifier("shape"), m.operand("address").base
    axes = int(name[0])
    place = [*(m.register(base, axis) for axis in range(axes)), _ZERO, _ZERO][:3]
    place[0] = place[0] if m.modifier("ba") else b("mul", place[0], size)
    layer = b("and", m.register(base, axes), 0xFFFF) if "ARRAY" in name else _ZERO
    bounds = _BOUNDS[m.modifier("bounds")]
    address = b.make("surface_address", I64, _handle(m), layer, *place, size=size, bounds=bounds)
    return address, b.compare("ne", address, 0)


_SURFACE = "D BA shape eviction order bounds"


@lifts("SULD", "SUST", knows=f"{_SURFACE} size", branches=True)
def surface_access(m: SassMachine, b: Builder) -> None:
    types = SIZES[m.modifier("size")]
    address, inside = _surface_address(m, sum(type.size for type in types))
    if m.has("d"):
        set_loaded(
            m, [b.select(inside, each, 0) for each in b.load("global", address, types, inside)]
        )
        m.set("p", TRUE)
    else:
        values = [stored(m, "b", type, index) for index, type in enumerate(types)]
        b.store("global", address, values, inside)


@lifts("SURED", knows=f"{_SURFACE} operation S32 U64 S64", branches=True)
def surface_reduction(m: SassMachine, b: Builder) -> None:
    apply_atomic(m, "global", *_surface_address(m, 4 * m.operand("b").width))
