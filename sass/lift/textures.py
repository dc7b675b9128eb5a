"""Reads of textures."""

from collections.abc import Sequence

from ...ir import I32, TRUE, Builder, Const, Unsupported, Value
from ...ir.idioms.textures import GradientFunction, Lookup, as_halves, query, read_texture
from ..abi import FIRST_ARGUMENT, STACK_POINTER
from ..operands import Constant, Register
from .machine import SassMachine, lifts

_ZERO = Const(I32, 0)
_SHAPES = {"1D": ("line", 1), "2D": ("plane", 2), "3D": ("volume", 3), "CUBE": ("cube", 3)}
_MODES = {"TEX": "sample", "TLD": "fetch", "TLD4": "gather"}
_EXTENTS = ("width", "height", "depth")
_COMMON = "B AOFFI F16.RN eviction NODEP"


def handle_of(m: SassMachine) -> Value:
    """From a register, or from the constant that the instruction names."""
    if m.has("index") and m.operand("index").value:
        raise Unsupported("a texture handle with an index is not supported")
    handle = m.operand("handle")
    if isinstance(handle, Register):
        return m.register(handle)
    return m.constant(Constant(m.operand("bank").value, 4 * handle.value), I32)


def _geometry(m: SassMachine) -> tuple[bool, str, int]:
    """Whether it is layered, its shape, and its axes."""
    name = m.operand("shape").text
    return "ARRAY" in name, *_SHAPES[name.removeprefix("ARRAY_")]


def _sources(m: SassMachine, first: int, second: int) -> list[Value]:
    """So many registers from `a` and from `b`. With .SCR they are shared out evenly instead."""
    if m.modifier("scr"):
        first, second = (first + second + 1) // 2, (first + second) // 2
    groups = (("a", first), ("b", second))
    return [m.register(m.operand(role), index) for role, count in groups for index in range(count)]


def _offset(b: Builder, word: Value, axes: int, step: int, first: int = 0) -> list[Value]:
    return [b("lshr", word, first + step * axis) for axis in range(axes)]


def lookup_of(m: SassMachine) -> Lookup:
    """The sources are the layer and the coordinates; and then a handle, a level and offsets."""
    b, (layered, shape, axes), level = m.b, _geometry(m), m.modifier("level")
    bindless, moved = bool(m.modifier("b")), bool(m.modifier("offsets"))
    sources = iter(_sources(m, layered + axes, bindless + (level == "LL") + moved))
    layer = b("and", next(sources), 0xFFFF) if layered else _ZERO
    place = [next(sources) for _ in range(axes)]
    handle = next(sources) if bindless else handle_of(m)
    # Without .CL, a fetch from level 0 gives zeros outside the texture.
    has_level = level and (m.instruction.mnemonic != "TLD" or level == "LL" or m.modifier("cl"))
    detail = [[next(sources) if level == "LL" else _ZERO]] if has_level else []
    step = 8 if m.instruction.mnemonic == "TLD4" else 4
    offset = _offset(b, next(sources), axes, step) if moved else []
    return Lookup(shape, handle, place, layer, offset, detail)


@lifts(*_MODES, knows=f"{_COMMON} SCR LZ LL CL DC channel NDV", branches=True)
def texture(m: SassMachine, b: Builder) -> None:
    if m.modifier("dc"):
        raise Unsupported("depth comparison is not supported")
    if m.modifier("divergence") and not m.modifier("level"):
        raise Unsupported("a level of detail from neighbouring lanes is not supported")
    mode, channel = _MODES[m.instruction.mnemonic], "RGBA".index(m.modifier("channel"))
    set_channels(m, read_texture(b, lookup_of(m), mode, channel))


@lifts("TXD", knows=_COMMON, branches=True)
def with_gradients(m: SassMachine, b: Builder) -> None:
    """`a` has a handle, the coordinates, and a word with the layer and the offsets.

    `b` has both gradients' parts along one axis, and then along the next.
    """
    (layered, shape, axes), bindless = _geometry(m), bool(m.modifier("b"))
    moved = bool(m.modifier("offsets"))
    sources = iter(_sources(m, bindless + axes + (layered or moved), 2 * axes))
    handle = next(sources) if bindless else handle_of(m)
    place = [next(sources) for _ in range(axes)]
    word = next(sources) if layered or moved else _ZERO
    layer, parts = b("and", word, 0xFFFF) if layered else _ZERO, [*sources]
    offset = _offset(b, word, axes, 4, 16) if moved else []
    lookup = Lookup(shape, handle, place, layer, offset, [parts[::2], parts[1::2]])
    set_channels(m, read_texture(b, lookup))


def call_with_gradients(m: SassMachine, function: GradientFunction) -> None:
    """It takes a handle, and vectors of four words: a place, two gradients, and perhaps offsets.

    The last two are on the stack. It gives whether the texel is resident, and then the texel.
    """
    b, (_, geometry, kind, moved) = m.b, function

    def registers(first: int, count: int) -> list[Value]:
        return [m.get(("R", FIRST_ARGUMENT + first + index)) for index in range(count)]

    def on_stack(start: int) -> list[Value]:
        places = (b("add", m.get(("R", STACK_POINTER)), start + 4 * axis) for axis in range(3))
        return [b.load("local", place, [I32])[0] for place in places]

    layered = geometry == "acube"
    lookup = Lookup(
        "volume" if geometry == "3d" else "cube",
        *registers(0, 1),
        place=registers(4 + layered, 3),
        layer=b("umin", *registers(4, 1), 0xFFFF) if layered else _ZERO,
        offset=on_stack(16) if moved else [],
        detail=[registers(8, 3), on_stack(0)],
    )
    texel = read_texture(b, lookup)
    for index, word in enumerate(
        [Const(I32, 1), *(as_halves(b, texel) if "16" in kind else texel)]
    ):
        m.put(("R", FIRST_ARGUMENT + index), word)


@lifts("TXQ", knows="B NODEP", branches=True)
def measure(m: SassMachine, b: Builder) -> None:
    if m.operand("query").text != "TEX_HEADER_DIMENSION" or m.operand("channels").value >> 3:
        raise Unsupported("this query of a texture is not supported")
    bindless = bool(m.modifier("b"))
    handle = m.word("a") if bindless else handle_of(m)
    level = m.register(m.operand("a"), bindless)
    set_channels(m, [query(b, handle, each, level) for each in _EXTENTS])


def set_channels(m: SassMachine, texel: Sequence[Value]) -> None:
    wanted = [each for at, each in enumerate(texel) if m.operand("channels").value >> at & 1]
    words, split = (as_halves(m.b, wanted), 1) if m.modifier("format") else (wanted, 2)
    m.set_words("d", words[:split])
    m.set_words("e", words[split:])
    m.set("p", TRUE)
