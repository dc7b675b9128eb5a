"""Branches, convergence, barriers, warp-wide operations and special registers."""

from ..encoding import Bits, Choice, Field, Form, always, flag
from ..operands import DecodeError, Immediate, Name
from .fields import (
    CONDITION,
    IMM32,
    RA,
    RB,
    RC,
    RD,
    UNIFORM,
    UNIFORM_OPERAND,
    URD,
    immediate,
    name,
    optional_result,
    predicate,
    register,
    result_predicate,
    row,
    target,
)

_SPECIAL_REGISTERS = {
    0: "SR_LANEID",
    3: "SR_VIRTID",
    33: "SR_TID.X",
    34: "SR_TID.Y",
    35: "SR_TID.Z",
    37: "SR_CTAID.X",
    38: "SR_CTAID.Y",
    39: "SR_CTAID.Z",
    55: "SR_LMEMHIOFF",
    56: "SR_EQMASK",
    57: "SR_LTMASK",
    58: "SR_LEMASK",
    59: "SR_GTMASK",
    60: "SR_GEMASK",
    67: "SR_VIRTUALSMID",
    80: "SR_CLOCKLO",
    81: "SR_CLOCKHI",
    82: "SR_GLOBALTIMERLO",
    83: "SR_GLOBALTIMERHI",
    255: "SRZ",
}
_SPECIAL = Bits(72, 80)


def _special_register(word: int) -> Name:
    if _SPECIAL(word) not in _SPECIAL_REGISTERS:
        raise DecodeError(f"unknown special register {_SPECIAL(word)}")
    return Name(_SPECIAL_REGISTERS[_SPECIAL(word)])


SPECIAL = Field(_SPECIAL.mask, _special_register)
DISTANCE = Bits(34, 82)
TARGET = target(DISTANCE)
TABLE_OFFSET = Field(DISTANCE.mask, lambda w: Immediate(4 * DISTANCE.signed(w)))
BARRIER = register(16, "B")
NO_CONDITION = {Bits(87, 91): 7}
NOINC = flag("NOINC", 86)
P = result_predicate(81)
SHUFFLE = [Choice("mode", Bits(58, 60), "IDX UP DOWN BFLY")]
LANE, CLAMP = immediate(Bits(53, 58)), immediate(Bits(40, 53))
VOTE = [Choice("mode", Bits(72, 74), "ALL ANY EQ")]
REDUX = [Choice("operation", Bits(78, 81), "_ OR XOR SUM MIN MAX"), flag("S32", 73)]
SCOREBOARD = name(Choice("scoreboard", Bits(44, 47), "SB0 SB1 SB2 SB3 SB4 SB5"))
_SCOREBOARD_SET = Bits(32, 38)
SCOREBOARDS = Field(
    _SCOREBOARD_SET.mask,
    lambda w: Name(f"{{{','.join(n for n in '543210' if _SCOREBOARD_SET(w) >> int(n) & 1)}}}"),
).omit_if(_SCOREBOARD_SET, 0)
DEFER = flag("DEFER_BLOCKING", 80)
BAR_MODE, BAR_COUNT = Bits(77, 79), Bits(42, 54)
COUNT = immediate(BAR_COUNT)


def _barriers(opcode: int, number: Field, count: Field) -> list[Form]:
    reduction = [always("RED", "mode"), Choice("operation", Bits(74, 76), "POPC AND OR"), DEFER]
    optional = count.omit_if(BAR_COUNT, 0) if count is COUNT else count
    # fmt: off
    return [
        *row("BAR", opcode, [always("SYNC", "mode"), DEFER], number=number, count=optional),
        *row("BAR", opcode, [always("ARV", "mode")], {BAR_MODE: 1}, number=number, count=count),
        *row("BAR", opcode, reduction, {BAR_MODE: 2}, number=number, count=optional,
             s=predicate(87)),
    ]
    # fmt: on


# fmt: off
FORMS = [
    *row("BRA", 0x947, [Choice("mode", Bits(32, 34), "_ U DIV CONV")], s=CONDITION, target=TARGET),
    *row("BRA", 0x947, [Choice("mode", Bits(32, 34), "? ? DIV CONV")], {UNIFORM_OPERAND: 1},
         s=CONDITION, mask=register(24, "UR", "~", Bits(30)), target=TARGET),
    *row("BRX", 0x949, s=CONDITION, a=RA, target=TABLE_OFFSET.omit_if(DISTANCE, 0)),
    *row("CALL", 0x944, [always("REL", "mode"), NOINC], s=CONDITION, target=TARGET),
    *row("CALL", 0x344, [always("REL", "mode"), NOINC], s=CONDITION, a=RA, target=TARGET),
    *row("CALL", 0x343, [always("ABS", "mode"), NOINC], s=CONDITION, a=RA),
    *row("CALL", 0x943, [always("ABS", "mode"), NOINC], s=CONDITION, target=immediate(Bits(0, 0))),
    *row("RET", 0x950, [always("REL", "mode"), flag("NODEC", 86)], s=CONDITION, a=RA,
         target=TARGET),
    *row("LEPC", 0x34E, d=RD),
    *row("EXIT", 0x94D, s=CONDITION),
    *row("BPT", 0x95C, [always("TRAP")], {Bits(84, 87): 3, Bits(34, 37): 1},
         code=Field(0, lambda w: Immediate(1))),
    *row("NOP", 0x918),
    *row("DEPBAR", 0x91A, [always("LE")], {Bits(47): 1}, scoreboard=SCOREBOARD,
         count=immediate(Bits(38, 44)), others=SCOREBOARDS),
    *row("DEPBAR", 0x91A, others=SCOREBOARDS),
    *row("YIELD", 0x946, s=CONDITION),
    *row("NANOSLEEP", 0x35D, [], NO_CONDITION, b=RB),
    *row("NANOSLEEP", 0x95D, [], NO_CONDITION, b=immediate(IMM32)),

    *row("BSSY", 0x945, [], NO_CONDITION, barrier=BARRIER, target=target(Bits(34, 64))),
    *row("BSYNC", 0x941, [], NO_CONDITION, barrier=BARRIER),
    *row("BREAK", 0x942, s=CONDITION, barrier=BARRIER),
    *row("BMOV", 0x355, [always("32"), flag("CLEAR", 84)], d=RD, barrier=register(24, "B")),
    *row("BMOV", 0x356, [always("32")], barrier=register(24, "B"), b=RB),
    *row("WARPSYNC", 0x348, [flag("EXCLUSIVE", 86)], NO_CONDITION, mask=RB),
    *row("WARPSYNC", 0x948, [], NO_CONDITION, mask=immediate(IMM32)),
    *_barriers(0xB1D, immediate(Bits(54, 58)), COUNT),
    *_barriers(0x51D, RB, COUNT),
    *_barriers(0x91D, immediate(Bits(54, 58)), RB),
    *row("B2R", 0x31C, [always("RESULT")], {Bits(78): 1}, d=RD, p=optional_result(81)),

    *row("SHFL", 0x389, SHUFFLE, p=P, d=RD, a=RA, b=RB, c=RC),
    *row("SHFL", 0x589, SHUFFLE, p=P, d=RD, a=RA, b=RB, c=CLAMP),
    *row("SHFL", 0x989, SHUFFLE, p=P, d=RD, a=RA, b=LANE, c=RC),
    *row("SHFL", 0xF89, SHUFFLE, p=P, d=RD, a=RA, b=LANE, c=CLAMP),
    *row("VOTE", 0x806, VOTE, d=RD.omit_if(Bits(16, 24), 255), p=P, s=predicate(87)),
    *row("VOTEU", 0x886, VOTE, d=URD.omit_if(Bits(16, 22), 63), p=UNIFORM.result(81),
         s=predicate(87)),
    *row("MATCH", 0x3A1, [always("ALL", "mode"), flag("U64", 73)], p=P, d=RD, a=RA),
    *row("MATCH", 0x3A1, [always("ANY", "mode"), flag("U64", 73)], {Bits(79): 1, Bits(81, 84): 7},
         d=RD, a=RA),
    *row("REDUX", 0x3C4, REDUX, d=URD, a=RA),
    *row("R2UR", 0x3C2, p=optional_result(81), d=URD, a=RA),

    *row("S2R", 0x919, d=RD, source=SPECIAL),
    *row("S2UR", 0x9C3, guard=UNIFORM.source(12), d=URD, source=SPECIAL),
    *row("CS2R", 0x805, [Choice("size", Bits(80), "32 _")], d=RD, source=SPECIAL),
]
# fmt: on
