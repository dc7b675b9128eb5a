"""Arithmetic on pairs of halves and of bfloat16 numbers, and on groups of four 8-bit floats."""

from collections.abc import Iterator

from ..encoding import KEEPS_GOING, Bits, Choice
from .fields import FLAGS, FTZ, RD, SAT, P, Q, S, omit_if, result_predicate, source
from .floating import EXTREME, FLUSH, TEST
from .rows import (
    ALL,
    B_VARIES,
    BOTH_VARY,
    C_VARIES,
    SM,
    Row,
    Varying,
    alu,
    always,
    flag,
    mark,
    when,
)

_FLAGS = FLAGS | {64: (84, 83)}
COMBINE = Choice("combine", Bits(69, 71), "AND OR XOR")
FMA_FLUSH = when(SM[90:], Choice("ftz", FLUSH.bits, "_ FMZ FTZ OOB"), FLUSH)
RELU, RELU_IF = mark("RELU", 79), omit_if(S, Bits(87, 91), 7)


def _parts(single: str, far: int = 81) -> dict[int, Choice]:
    lows = {24: 74, 32: 60, 64: far}
    spellings = f"_ {single} H0_H0 H1_H1"
    return {slot: Choice("part", Bits(low, low + 2), spellings) for slot, low in lows.items()}


_PARTS = when(SM[:90], _parts("F32"), _parts("?"))


def _pair(format: str, parts: object = _PARTS, absolute: bool = True) -> Varying:
    return source(format, "-", absolute, parts, _FLAGS, packed=True)


def _factor(format: str) -> Varying:
    """From sm_86 the second factor may also be its low half beside its negated high half."""

    def parts(single: str) -> dict[int, Choice]:
        return {
            slot: Choice("part", part.bits + Bits(86), {**part.spellings, 4: "H0_NH1"})
            for slot, part in _parts(single).items()
        }

    return _pair(format, when(SM[90:], parts("?"), when(SM[86:], parts("F32"), _PARTS)))


def _rows(format: str) -> Iterator[list[Row]]:
    brain = format == "bf16x2"
    kind, compared = (mark("BF16_V2", bit, "type") if brain else None for bit in (85, 65))
    early, late = (SM[80:], SM[90:]) if brain else (ALL, ALL)
    x, b, whole = _pair(format), _factor(format), source(format, "-", True, flags=_FLAGS)
    triple = _pair(format, _parts("?", far=76))
    mma = [always("MMA"), kind, FLUSH]
    # fmt: off
    yield from [
        alu("HADD2", 0x030, C_VARIES, [kind, FTZ, SAT], on=late, second="c", d=RD, a=x, b=x),
        alu("HMUL2", 0x032, B_VARIES, [kind, FLUSH, SAT], on=late, d=RD, a=x, b=x),
        alu("HFMA2", 0x031, BOTH_VARY, [kind, FMA_FLUSH, SAT], on=early, d=RD, a=x, b=b, c=x),
        alu("HFMA2", 0x031, BOTH_VARY, [kind, FMA_FLUSH, RELU], on=SM[80:],
            d=RD, a=x, b=b, c=x, s=RELU_IF),
        alu("HFMA2", 0x035, BOTH_VARY, [*mma, SAT], on=late & SM[80:100],
            d=RD, a=whole, b=whole, c=whole),
        alu("HFMA2", 0x035, BOTH_VARY, [*mma, RELU], on=late & SM[80:100],
            d=RD, a=whole, b=whole, c=whole, s=RELU_IF),
        alu("HSET2", 0x033, C_VARIES, [compared, flag("BF", 71), TEST, FTZ, COMBINE], on=late,
            second="c", d=RD, a=x, b=x, s=S),
        alu("HSETP2", 0x034, C_VARIES, [compared, TEST, flag("H_AND", 71), FTZ, COMBINE], on=late,
            second="c", p=P, q=Q, a=x, b=x, s=S),
        alu("HMNMX2", 0x040, B_VARIES, [kind, *EXTREME], on=SM[80:], d=RD, a=x, b=x, s=S),
        alu("HMNMX2", 0x040, B_VARIES, [kind, *EXTREME, mark("IS_A", 65)], on=SM[90:],
            d=RD, p=result_predicate(66), q=result_predicate(69), a=x, b=x, s=S),
        alu("VHMNMX", 0x047, B_VARIES, [kind, *EXTREME], on=SM[90, 100, 103],
            d=RD, a=triple, b=triple, c=triple, s=S),
    ]
    # fmt: on


NO_REUSE_OF_A = when(SM[86:], Bits(122).equal(1) & KEEPS_GOING.equal(1))
WIDEN, HALVES = mark("F32", 78, "type"), _pair("f16x2")

_SELECTORS = "B3210 B3 B2 B1 B0"
_FORMATS = "E5M2x4 E4M3x4 ? E3M2x4 E2M3x4 E2M1x4 ? E8x4"
_QUAD_FLAGS = {24: (73, 72), 32: (63, 62), 64: (84, 83)}


def _quad(low: int, selectors: str = f"{_SELECTORS} N7654 N3210 N6420") -> Varying:
    return source("hex", "-", True, Choice("part", Bits(low, low + 3), selectors), _QUAD_FLAGS)


QUAD_A, QUAD_B, QUAD_C = _quad(74), _quad(59), _quad(85, _SELECTORS)
RESULT, FINITE = Choice("result", Bits(88), "E5M2x4 E4M3x4"), flag("SATFINITE", 90)
FORMAT_A, FORMAT_B = Choice("a", Bits(77, 80), _FORMATS), Choice("b", Bits(80, 83), _FORMATS)
WITH_QUADS = SM[100, 103]

# fmt: off
ROWS = [
    *_rows("f16x2"),
    *_rows("bf16x2"),
    alu("HADD2", 0x030, C_VARIES, [WIDEN, FTZ, SAT], second="c", excluded=[NO_REUSE_OF_A],
        d=RD, a=_pair("f16x2", absolute=False), b=when(SM[86:], _pair("f16"), HALVES)),
    alu("HMUL2", 0x032, B_VARIES, [WIDEN, FLUSH, SAT], on=SM[:90], d=RD, a=HALVES, b=HALVES),
    alu("HFMA2", 0x031, BOTH_VARY, [WIDEN, FMA_FLUSH, SAT], d=RD, a=HALVES, b=HALVES, c=HALVES),

    alu("QADD4", 0x07D, (1,), [RESULT, FORMAT_A, FINITE], on=WITH_QUADS, d=RD, a=QUAD_A, c=QUAD_C),
    alu("QMUL4", 0x07C, (1, 6), [RESULT, FORMAT_A, FORMAT_B, FINITE], on=WITH_QUADS,
        d=RD, a=QUAD_A, b=QUAD_B),
    alu("QFMA4", 0x07B, (1, 6), [RESULT, FORMAT_A, FORMAT_B, FINITE], on=WITH_QUADS,
        d=RD, a=QUAD_A, b=QUAD_B, c=QUAD_C),
]
# fmt: on
