"""Textures and surfaces."""

from collections.abc import Iterator
from typing import Any

from ..encoding import NO_BITS, Bits, Choice
from ..operands import Immediate, Instruction
from .addresses import (
    ATOMIC_ORDER,
    BY_SIZE,
    EVICTION,
    SIZE,
    STORE_ORDER,
    SURFACE_LOAD_ORDER,
    address,
)
from .atomics import ATOMIC, REDUCTION
from .fields import (
    BANK,
    RA,
    RB,
    RC,
    RD,
    immediate,
    name,
    nonzero,
    omit_if,
    ones,
    optional_result,
    register,
    unless_zero,
    wide,
    width_by,
)
from .rows import SM, Row, U, always, flag, row, when

EARLY, LATE = SM[:100], SM[100:] - SM[107]
_BOUND = {"bank": immediate(BANK), "handle": immediate(Bits(40, 54))}
_SEPARATE = {
    "bank": immediate(BANK),
    "sampler": immediate(Bits(40, 46)),
    "handle": immediate(Bits(46, 54)),
}
HANDLE = nonzero(register(40, "UR"), 40, "UR")
_UNIFORM = {"handle": wide(HANDLE), "index": when(EARLY, immediate(Bits(46, 54)))}
EXTRA = when(SM[120], unless_zero(48, "UR"))
NO_EXTRA = when(SM[100, 103, 110], ones(48, 56))
_CHANNELS = Bits(72, 76)
ALL_CHANNELS = immediate(_CHANNELS)
CHANNELS = omit_if(ALL_CHANNELS, _CHANNELS, 0xF)
_SHAPES = "1D 2D 3D CUBE ARRAY_1D ARRAY_2D ? ARRAY_CUBE"


def _shape(*absent: str) -> object:
    return name(Bits(61, 64), " ".join("?" if s in absent else s for s in _SHAPES.split()))


def _results(second: bool) -> Any:
    """The first two registers of the result are in `d`, and the others in `e`."""

    def width(instruction: Instruction) -> int:
        channels = instruction.operands["channels"]
        assert isinstance(channels, Immediate)
        words = channels.value.bit_count()
        if "format" in instruction.modifiers:
            return 1
        return max(min(words - 2 * second, 2), 1)

    return width


RESULTS = {"e": wide(RC, _results(second=True)), "d": wide(RD, _results(second=False))}
RESIDENT = {"p": optional_result(81)}
SOURCES = {"a": nonzero(RA, 24), "b": unless_zero(32)}
FORMAT = Choice("format", Bits(79, 81), "_ F16.RN F16.RZ")
SCREEN, NODEP, COMPARE = flag("SCR", 60), flag("NODEP", 90), flag("DC", 78)
OFFSETS = when(
    SM[120], Choice("offsets", Bits(56, 58), "_ AOFFI UAOFFI"),
    when(LATE, Choice("offsets", Bits(56), "_ AOFFI"), Choice("offsets", Bits(76), "_ AOFFI")),
)  # fmt: skip
UNIFORM_INDEX = when(SM[120], flag("UAI", 58))
_LEVELS = "_ LZ LB LL LC LB.LC"
LEVEL = when(
    SM[120], Choice("level", Bits(59) + Bits(87, 90), f"{_LEVELS} ULB ULL ULC ULB.LC LB.ULC"),
    when(LATE, Choice("level", Bits(59) + Bits(87, 90), _LEVELS),
         when(SM[75:],
              *(Choice("level", Bits(87, 90), f"{_LEVELS} {x}") for x in ("LC.FDV", "?")))),
)  # fmt: skip
DIVERGENCE = when(
    SM[120], Choice("divergence", Bits(76, 78), "_ NDV ? DXY"),
    when(LATE, Choice("divergence", Bits(76, 78), "_ NDV FDV"),
         Choice("divergence", Bits(77), "_ NDV")),
)  # fmt: skip
FETCH_LEVEL = when(
    SM[120], Choice("level", Bits(87, 89), "LZ LL ULL"),
    when(LATE, Choice("level", Bits(87), "LZ LL"), Choice("level", Bits(87, 90), "? LZ ? LL")),
)  # fmt: skip
SAMPLES = when(
    SM[120], Choice("ms", Bits(77, 79), "_ MS UMS"), when(LATE, flag("MS", 77), flag("MS", 78))
)
CLAMP = when(LATE, flag("CL", 76), flag("CL", 77))
GATHER_OFFSETS = when(
    SM[120], *(Choice("offsets", Bits(76, 78), f"_ AOFFI PTP {x}") for x in ("UAOFFI", "?"))
)
LEVEL_CLAMP = when(
    SM[120], Choice("level", Bits(87, 89), "_ LC ULC"), Choice("level", Bits(87), "_ LC")
)
QUERY = name(Bits(62, 64), "TEX_HEADER_DIMENSION TEX_HEADER_TEXTURE_TYPE TEX_HEADER_SAMPLER_POS")


def _texture(
    mnemonic: str,
    opcode: int,
    before: list[Any],
    after: list[Any],
    first: dict[str, Any],
    last: dict[str, Any],
    samples: bool = True,
) -> Iterator[list[Row]]:
    """An instruction with each way to name a texture. With `.B` its handle is in a register.

    Modifiers come `before` and `after` that one, and operands `first` and `last` around the name.
    """
    extra, unused = (EXTRA, NO_EXTRA) if samples else (None, 0)
    index = {} if "b" in first else {"index": when(EARLY, _UNIFORM["index"], immediate(NO_BITS))}
    for bits, on, bindless, named, fixed in [
        (0xB00, EARLY, None, _BOUND, 0),
        (0xB00 | ones(59), EARLY, always("B"), _BOUND, 0),
        (0xF00 | U, EARLY | LATE, None, {**_UNIFORM, **index, "extra": extra}, unused),
        (0x301 | ones(59), EARLY, always("B"), {}, 0),
        (0xD01 | U if samples else 0x301, LATE, always("B"), {"extra": extra}, unused),
        (0xB02 | ones(59), EARLY, always("B"), _SEPARATE, 0),
    ]:
        modifiers = [*before, bindless, *after, NODEP]
        operands = {
            **first,
            **named,
            **last,
            "channels": CHANNELS if "b" in first else ALL_CHANNELS,
        }
        if bindless and "b" in first and mnemonic != "TXD":
            operands["b"] = nonzero(RB, 32)
        yield row(mnemonic, opcode + bits, modifiers, on, fixed, **operands)


SAMPLED = {**RESIDENT, **RESULTS, **SOURCES}
_SURFACES = "1D 1D_BUFFER 1D_ARRAY 2D 2D_ARRAY 3D"
SURFACE = [Choice("shape", Bits(61, 64), _SURFACES), UNIFORM_INDEX]
BOUNDS = Choice("bounds", Bits(59, 61), "IGN _ TRAP")
RAW, FORMATTED = [always("D", "kind"), flag("BA", 72), *SURFACE], [always("P", "kind"), *SURFACE]
COLOURS = Choice("colours", _CHANNELS, {1: "R", 3: "RG", 15: "_"})
BY_COLOURS = width_by("colours", {"RG": 2, "": 4})
SURFACE_TYPE = Choice("type", Bits(73, 76), "_ S32 U64 F32.FTZ.RN F16x2.RN S64 SD32 SD64")
SWAPPED_TYPE = when(SM[80:90], *(Choice("type", Bits(73, 76), f"_ S32 {x}") for x in ("U64", "64")))
BY_TYPE = width_by("type", dict.fromkeys(("64", "U64", "S64", "SD64"), 2))
AT = nonzero(address(offset=NO_BITS), 24)


def _surface(
    mnemonic: str, opcode: int, forms: tuple[int, int], modifiers: list[Any], **operands: Any
) -> Iterator[list[Row]]:
    """With each way to name a surface. `forms` are those of a bound and of a free one."""
    for bits, on, named in [
        (forms[0], EARLY, _BOUND),
        (0x700, EARLY, _SEPARATE),
        (0xF00 | U, EARLY | LATE, {**_UNIFORM, "extra": EXTRA}),
        (forms[1] + 1, EARLY | LATE, {"handle": nonzero(RC, 64), "extra": EXTRA}),
    ]:
        yield row(mnemonic, opcode + bits, [*modifiers, BOUNDS], on, NO_EXTRA, **operands, **named)


TRANSFER, UPDATE = (0xB00, 0x900), (0x500, 0x300)
UPDATED = wide(RD, BY_TYPE)

# fmt: off
ROWS = [
    *_texture("TEX", 0x60, [SCREEN],
              [FORMAT, LEVEL, OFFSETS, UNIFORM_INDEX, COMPARE, EVICTION, DIVERGENCE],
              SAMPLED, {"shape": _shape()}),
    *_texture("TLD", 0x66, [SCREEN],
              [FORMAT, FETCH_LEVEL, OFFSETS, UNIFORM_INDEX, EVICTION, SAMPLES, CLAMP],
              SAMPLED, {"shape": _shape("CUBE", "ARRAY_CUBE")}),
    *_texture("TLD4", 0x63, [SCREEN, Choice("channel", Bits(87, 89), "R G B A")],
              [FORMAT, GATHER_OFFSETS, UNIFORM_INDEX, COMPARE, EVICTION],
              SAMPLED, {"shape": _shape("1D", "3D", "ARRAY_1D")}),
    *_texture("TXD", 0x6C, [], [FORMAT, LEVEL_CLAMP, OFFSETS, UNIFORM_INDEX, EVICTION],
              {**SAMPLED, "b": RB}, {"shape": _shape("3D", "CUBE", "ARRAY_CUBE")}),
    *_texture("TMML", 0x69, [], [always("LOD"), when(LATE - SM[120], flag("NDV", 76), DIVERGENCE)],
              {**RESULTS, **SOURCES},
              {"shape": _shape()}, samples=False),
    *_texture("TXQ", 0x6F, [], [], {**RESULTS, "a": nonzero(RA, 24), "query": QUERY}, {},
              samples=False),

    *_surface("SULD", 0x97, TRANSFER, [*FORMATTED, EVICTION, SURFACE_LOAD_ORDER, COLOURS],
              **RESIDENT, d=wide(RD, BY_COLOURS), address=AT),
    *_surface("SULD", 0x99, TRANSFER, [*RAW, EVICTION, SIZE, SURFACE_LOAD_ORDER],
              **RESIDENT, d=wide(RD, BY_SIZE), address=AT),
    *_surface("SUST", 0x9B, TRANSFER, [*FORMATTED, EVICTION, STORE_ORDER, COLOURS],
              address=AT, b=wide(RB, BY_COLOURS)),
    *_surface("SUST", 0x9D, TRANSFER, [*RAW, EVICTION, SIZE, STORE_ORDER], address=AT,
              b=wide(RB, BY_SIZE)),
    *_surface("SURED", 0x9F, UPDATE, [*RAW, REDUCTION, EVICTION, SURFACE_TYPE, ATOMIC_ORDER],
              address=AT, b=wide(RB, BY_TYPE)),
    *_surface("SUATOM", 0x93, UPDATE, [*RAW, ATOMIC, EVICTION, SURFACE_TYPE, ATOMIC_ORDER],
              **RESIDENT, d=UPDATED, address=AT, b=wide(RB, BY_TYPE)),
    *_surface("SUATOM", 0x95, UPDATE,
              [*RAW, always("CAS", "operation"), EVICTION, SWAPPED_TYPE, ATOMIC_ORDER],
              **RESIDENT, d=UPDATED, address=AT, b=wide(RB, lambda i: 2 * BY_TYPE(i))),
]
# fmt: on
