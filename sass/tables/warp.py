"""Barriers, exchanges within a warp, special registers, and the state of blocks and grids."""

from collections.abc import Iterator
from functools import cache

from ..encoding import Bits, Choice, Field
from ..operands import TRUE
from .fields import (
    RA,
    RB,
    RC,
    RD,
    URA,
    URB,
    URD,
    P,
    S,
    immediate,
    name,
    omit_if,
    ones,
    optional_result,
    register,
    result_predicate,
    unless_zero,
    wide,
    width_by,
)
from .rows import ALL, SM, Row, U, Varying, always, flag, mark, row, uniform_row, when

_COUNTERS = [
    f"{kind}PM{high}{n}" for kind in ("", "SNAP_") for n in range(8) for high in ("", "_HI")
]
# Runs of special registers: the first number, the names without `SR_`, and who has them.
_SPECIAL_REGISTERS = [
    (0, "LANEID CLOCK VIRTCFG VIRTID", ALL),
    (15, "ORDERING_TICKET PRIM_TYPE INVOCATION_ID Y_DIRECTION THREAD_KILL SM_SHADER_TYPE", ALL),
    (21, "DIRECTCBEWRITEADDRESSLOW DIRECTCBEWRITEADDRESSHIGH DIRECTCBEWRITEENABLED", ALL),
    (24, "MACHINE_ID_0 MACHINE_ID_1 MACHINE_ID_2 MACHINE_ID_3 AFFINITY INVOCATION_INFO", ALL),
    (24, "SW_SCRATCH", SM[80:]),
    (30, "WSCALEFACTOR_XY WSCALEFACTOR_Z TID TID.X TID.Y TID.Z", ALL),
    (37, "CTAID.X CTAID.Y CTAID.Z NTID CirQueueIncrMinusOne NLATC", ALL),
    (44, "SM_SPA_VERSION MULTIPASSSHADERINFO LWINHI SWINHI SWINLO SWINSZ SMEMSZ SMEMBANKS", ALL),
    (52, "LWINLO LWINSZ LMEMLOSZ LMEMHIOFF EQMASK LTMASK LEMASK GTMASK GEMASK", ALL),
    (61, "REGALLOC BARRIERALLOC", ALL),
    (64, "GLOBALERRORSTATUS", ALL),
    (65, "CGAERRORSTATUS", SM[90:]),
    (66, "WARPERRORSTATUS VIRTUALSMID VIRTUALENGINEID", ALL),
    (80, "CLOCKLO CLOCKHI GLOBALTIMERLO GLOBALTIMERHI ESR_PC ESR_PC_HI", ALL),
    (96, "HWTASKID CIRCULARQUEUEENTRYINDEX", ALL),
    (98, "CIRCULARQUEUEENTRYADDRESSLOW CIRCULARQUEUEENTRYADDRESSHIGH", ALL),
    (100, " ".join(_COUNTERS), ALL),
    (132, "VARIABLE_RATE", SM[75:]),
    (134, "WARPGROUP_INFO WARPGROUPID", SM[90, 110]),
    (136, "CgaCtaId GpcLocalCgaId", SM[90:]),
    (138, "CgaSize", SM[100:]),
    (139, "CTARegPoolSz", SM[90:]),
    (141, "TMemSz", SM[100:]),
    (142, "CONTEXT_SAVE_ADDR_LO CONTEXT_SAVE_ADDR_HI", SM[107, 120]),
]


@cache
def _special(sm: int) -> Field:
    names = {
        number: f"SR_{text}"
        for first, texts, on in _SPECIAL_REGISTERS
        for number, text in enumerate(texts.split(), first)
        if sm in on
    }
    return name(Bits(72, 80), names | {20: "SM_SHADER_TYPE", 255: "SRZ"})


SPECIAL = Varying(lambda context: _special(context.sm))
SPECIAL_SIZE, SPECIAL_RESULT = Choice("size", Bits(80), "32 _"), wide(RD, width_by("size", {"": 2}))
SHUFFLE = [Choice("mode", Bits(58, 60), "IDX UP DOWN BFLY")]
LANE, CLAMP = immediate(Bits(53, 58)), immediate(Bits(40, 53))
VOTE = [Choice("mode", Bits(72, 74), "ALL ANY EQ")]
MATCHED, LONG = wide(RA, width_by("type", {"U64": 2})), Choice("type", Bits(73), "_ U64")
REDUX = [
    Choice("operation", Bits(78, 81), "_ OR XOR SUM MIN MAX"),
    Choice("type", Bits(73), "_ S32"),
]
FAST_REDUX = [Choice("operation", Bits(78, 80), "MAX MAXABS MIN MINABS"),
              Choice("type", Bits(73, 75), "_ S32 F32"), flag("NAN", 77)]  # fmt: skip
DEFER = flag("DEFER_BLOCKING", 80)
_MODE, _COUNT = Bits(77, 79), Bits(42, 54)
NUMBER, COUNT = immediate(Bits(54, 58)), immediate(_COUNT)
REUSED_A = register(24, reuse=122)
DIFFERS = omit_if(P, Bits(81, 85), TRUE)
SPREAD = when(SM[100:], Choice("mode", Bits(86, 88), "_ FILL BROADCAST"))
POOL = mark("CTAPOOL", 74, "pool")


def _barriers(opcode: int, number: object, count: object) -> Iterator[list[Row]]:
    reduction = [
        Choice("mode", _MODE, {2: "RED"}),
        Choice("operation", Bits(74, 76), "POPC AND OR"),
    ]
    optional = omit_if(count, _COUNT, 0) if count is COUNT else count
    if number is NUMBER and count is RB:
        optional = when(SM[90:], unless_zero(32), RB)
    yield row("BAR", opcode, [always("SYNC", "mode"), DEFER], number=number, count=optional)
    yield row("BAR", opcode, [Choice("mode", _MODE, {1: "ARV"})], number=number, count=count)
    yield row("BAR", opcode, [*reduction, DEFER], number=number, count=optional, s=S)
    yield row("BAR", opcode, [Choice("mode", _MODE, {3: "SCAN"})], number=number, count=count, s=S)


# fmt: off
ROWS = [
    *_barriers(0xB1D, NUMBER, COUNT),
    *_barriers(0x51D, RB, COUNT),
    *_barriers(0x91D, NUMBER, RB),
    *_barriers(0x31D, RB, RB),
    row("B2R", 0x31C, d=RD, number=NUMBER),
    row("B2R", 0x31C, [mark("RESULT", 78, "mode")], d=RD, p=optional_result(81)),
    row("B2R", 0x31C, [mark("WARP", 79, "mode")], d=RD),
    uniform_row("UCGABAR_ARV", 0x9C7 | U, on=SM[90:]),
    uniform_row("UCGABAR_WAIT", 0xDC7 | U, on=SM[90:]),

    row("SHFL", 0x389, SHUFFLE, p=P, d=RD, a=RA, b=RB, c=RC),
    row("SHFL", 0x589, SHUFFLE, p=P, d=RD, a=RA, b=RB, c=CLAMP),
    row("SHFL", 0x989, SHUFFLE, p=P, d=RD, a=RA, b=LANE, c=RC),
    row("SHFL", 0xF89, SHUFFLE, p=P, d=RD, a=RA, b=LANE, c=CLAMP),
    row("VOTE", 0x806, VOTE, d=unless_zero(16), p=P, s=S),
    row("VOTEU", 0x886, VOTE, SM[75:], d=unless_zero(16, "UR"), p=result_predicate(81, "UP"), s=S),
    row("MATCH", 0x3A1, [always("ALL", "mode"), LONG], p=P, d=RD, a=MATCHED),
    row("MATCH", 0x3A1 | ones(81, 84), [mark("ANY", 79, "mode"), LONG], d=RD, a=MATCHED),
    row("REDUX", 0x3C4, REDUX, SM[80:], d=URD, a=RA),
    row("CREDUX", 0x2CC, FAST_REDUX, SM[100, 103, 107], d=URD, a=REUSED_A),
    row("R2UR", 0x3C2, [flag("OR", 84)], SM[75:90], p=DIFFERS, d=URD, a=RA),
    row("R2UR", 0x2CA, [flag("OR", 84), SPREAD], SM[90:], p=DIFFERS, d=URD, a=REUSED_A),
    row("ELECT", 0x82F, [flag("IGNOREKILL", 85)], SM[90:], p=P, d=URD, s=S),
    row("ELECT", 0x82F | U, [flag("IGNOREKILL", 85)], SM[90:], p=P, d=URD,
        mask=register(24, "UR", "~", 72)),

    row("S2R", 0x919, d=RD, source=SPECIAL),
    uniform_row("S2UR", 0x9C3, d=RD, source=SPECIAL),
    row("CS2R", 0x805, [SPECIAL_SIZE], d=SPECIAL_RESULT, source=SPECIAL),
    uniform_row("CS2UR", 0x8CB, [SPECIAL_SIZE], SM[107, 120], d=SPECIAL_RESULT, source=SPECIAL),
    row("GETLMEMBASE", 0x3C0, d=wide(RD)),
    row("SETLMEMBASE", 0x3C1, a=wide(RA)),
    row("SETCTAID", 0x31F, [Choice("axis", Bits(78, 80), "X Y Z _")], a=RA),

    row("PREEXIT", 0x82D, on=SM[90:]),
    row("ACQBULK", 0x82E, on=SM[90:]),
    row("ACQSHMINIT", 0x877, on=SM[100:]),
    uniform_row("USETMAXREG", 0x9C8 | U, [mark("DEALLOC", 72, "operation"), POOL], SM[90:],
                fixed=ones(81, 84), count=immediate(Bits(32, 42))),
    uniform_row("USETMAXREG", 0x9C8 | U, [mark("TRY_ALLOC", 73, "operation"), POOL], SM[90:],
                p=P, count=immediate(Bits(32, 42))),
    uniform_row("USETSHMSZ", 0x3C9 | U, on=SM[90:], size=URB),
    uniform_row("USETSHMSZ", 0x9C9 | U, on=SM[90:], size=immediate(Bits(32, 52))),
    uniform_row("USETSHMSZ", 0x9C9 | U, [mark("FLUSH", 72)], SM[90:]),
    uniform_row("UVIRTCOUNT", 0x44C | U, [always("DEALLOC"), always("SMPOOL")], SM[100:],
                ignored=ones(73), a=URA),
    uniform_row("UVIRTCOUNT", 0x84C, [always("DEALLOC"), always("SMPOOL")], SM[100:],
                ignored=ones(73),
                a=immediate(Bits(32, 64))),
]
# fmt: on
