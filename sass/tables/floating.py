"""Single and double arithmetic."""

from collections.abc import Iterator

from ..encoding import Bits, Choice, Width
from ..operands import Instruction
from .fields import (
    COMBINE,
    FTZ,
    RD,
    ROUND,
    SAT,
    P,
    Q,
    S,
    name,
    ones,
    register,
    result_predicate,
    source,
    wide,
)
from .rows import (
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
    row,
    uniform_alu,
    when,
)

F32, F64 = source("f32", "-", absolute=True), wide(source("f64", "-", absolute=True))
HIGH_WORD = source("f64", "-", absolute=True)
_TESTS = "LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU"
TEST = Choice("test", Bits(76, 80), f"F {_TESTS} T")
DOUBLE_TEST = Choice("test", Bits(76, 80), f"MIN {_TESTS} MAX")
FLUSH = Choice("ftz", Bits(76) + Bits(80), "_ FMZ FTZ")
SCALE = Choice("scale", Bits(84, 87), "? D8 D4 D2 _ M2 M4 M8")
EXTREME = [FTZ, when(SM[80:], flag("NAN", 81)), when(SM[86:], flag("XORSIGN", 82))]
UNIFORM, PACKED, DOUBLE_REUSE = SM[120], SM[100, 103, 107], SM[:120]
HALF_PART = Choice("part", Bits(60, 62), "_ H1")

_FUNCTION = Bits(74, 78)
_SINGLE_FUNCTIONS = "COS SIN EX2 LG2 RCP RSQ ? ? SQRT"
FUNCTION = when(
    SM[75:],
    Choice("function", _FUNCTION, f"{_SINGLE_FUNCTIONS} TANH"),
    Choice("function", _FUNCTION, _SINGLE_FUNCTIONS),
)
EXP2 = Choice("function", _FUNCTION, {2: "EX2"})


def one_half(format: str, part: Choice = HALF_PART) -> Varying:
    return source(format, "-", absolute=True, part=part, packed=True)


def _pair(role: str, low: int, swaps_sign: bool = True) -> Varying:
    """Two singles in a register pair, or one that is used twice."""
    spellings = "F32x2.HI_LO F32x2.LO_HI F32 ?"
    spellings += " F32x2.HI_LO.NP F32x2.LO_HI.NP F32.NP" * swaps_sign
    part = Choice("part", Bits(low, low + 2 + swaps_sign), spellings)
    return wide(source("f32", "-", absolute=True, part=part, immediate_part=2), _pair_width(role))


def _pair_width(role: str) -> Width:
    def width(instruction: Instruction) -> int:
        return 2 if "x2" in getattr(instruction.operands[role], "part", "") else 1

    return width


def _mixed(format: str) -> Iterator[list[Row]]:
    """Single-precision sums of halves."""
    kind = Choice("source", Bits(82), "? BF16" if format == "bf16" else "_")
    a, b = (
        source(format, "-", part=Choice("part", Bits(bit), "_ H1")) for bit in (83, 84)
    )  # fmt: skip
    # fmt: off
    yield alu("FHADD", 0x021 | ones(81), (1,), [kind, ROUND, SAT], on=SM[100:], second="c",
              d=RD, a=a, b=F32)
    yield uniform_alu("UFHADD", 0x054 | ones(81), (1,), [kind, ROUND, SAT], on=UNIFORM,
                      d=RD, a=a, c=F32)
    yield alu("FHFMA", 0x023 | ones(81), (1,), [kind, ROUND, SAT], on=SM[100:],
              twin=(0x055, UNIFORM), d=RD, a=a, b=b, c=F32)
    # fmt: on


_QUAD = ("PP", "PN", "NP", "ZP")
QUAD_SIGNS = name(
    Bits(32, 40), {v: "".join(_QUAD[v >> at & 3] for at in (6, 4, 2, 0)) for v in range(256)}
)
DERIVATIVE = when(SM[107, 120], Choice("mode", Bits(77) + Bits(81), "_ NDV ? DXY"), flag("NDV", 77))

# fmt: off
ROWS = [
    alu("FADD", 0x021, C_VARIES, [FTZ, ROUND, SAT], second="c", d=RD, a=F32, b=F32),
    uniform_alu("UFADD", 0x054, C_VARIES, [FTZ, ROUND, SAT], on=UNIFORM, d=RD, a=F32, c=F32),
    alu("FMUL", 0x020, B_VARIES, [FLUSH, SCALE, ROUND, SAT], twin=(0x056, UNIFORM),
        d=RD, a=F32, b=F32),
    alu("FFMA", 0x023, BOTH_VARY, [FLUSH, ROUND, SAT], twin=(0x055, UNIFORM),
        d=RD, a=F32, b=F32, c=F32),
    *_mixed("f16"),
    *_mixed("bf16"),
    alu("FADD2", 0x04B, C_VARIES, [FTZ, ROUND], on=PACKED, second="c",
        d=wide(RD), a=_pair("a", 81), b=_pair("b", 84)),
    alu("FMUL2", 0x04A, B_VARIES, [FLUSH, ROUND], on=PACKED,
        d=wide(RD), a=_pair("a", 81), b=_pair("b", 87, swaps_sign=False)),
    alu("FFMA2", 0x049, BOTH_VARY, [FLUSH, ROUND], on=PACKED,
        d=wide(RD), a=_pair("a", 81), b=_pair("b", 87, swaps_sign=False), c=_pair("c", 84)),
    row("FSWZADD", 0x822, [FTZ, ROUND, DERIVATIVE],
        d=RD, a=register(24, reuse=122), c=register(64, reuse=124), signs=QUAD_SIGNS),

    alu("FSEL", 0x008, B_VARIES, [FTZ], twin=(0x051, UNIFORM), d=RD, a=F32, b=F32, s=S),
    alu("FSET", 0x00A, B_VARIES, [always("BF"), TEST, FTZ, COMBINE], twin=(0x052, UNIFORM),
        d=RD, a=F32, b=F32, s=S),
    alu("FSETP", 0x00B, B_VARIES, [TEST, FTZ, COMBINE], twin=(0x053, UNIFORM),
        p=P, q=Q, a=F32, b=F32, s=S),
    alu("FMNMX", 0x009, B_VARIES, EXTREME, twin=(0x050, UNIFORM), d=RD, a=F32, b=F32, s=S),
    alu("FMNMX", 0x009, B_VARIES, [*EXTREME, mark("IS_A", 65)], on=SM[90:], twin=(0x050, UNIFORM),
        d=RD, p=result_predicate(66), a=F32, b=F32, s=S),
    alu("FMNMX3", 0x076, B_VARIES, EXTREME[:2], on=PACKED | SM[110], d=RD, a=F32, b=F32, c=F32,
        s=S),
    alu("FCHK", 0x102, B_VARIES, p=P, a=F32, b=F32),

    alu("MUFU", 0x108, B_VARIES, [FUNCTION], d=RD, b=F32),
    alu("MUFU", 0x108, B_VARIES, [Choice("function", _FUNCTION, {6: "RCP64H", 7: "RSQ64H"})],
        d=RD, b=HIGH_WORD),
    alu("MUFU", 0x108, B_VARIES, [FUNCTION, mark("F16", 73, "type")], on=SM[75:90],
        d=RD, b=one_half("f16")),
    alu("MUFU", 0x108, B_VARIES, [FUNCTION, mark("F16", 72, "type")], on=SM[90:],
        d=RD, b=one_half("f16")),
    alu("MUFU", 0x108, B_VARIES, [FUNCTION, mark("BF16", 73, "type")], on=SM[90:],
        d=RD, b=one_half("bf16")),
    alu("MUFU", 0x108 | ones(72), B_VARIES, [EXP2, mark("F16x2", 73, "type")], on=SM[103, 107],
        d=RD, b=source("f16x2", "-", absolute=True)),
    alu("MUFU", 0x108, B_VARIES, [EXP2, mark("BF16x2", 80, "type")], on=SM[103, 107],
        d=RD, b=source("bf16x2", "-", absolute=True)),

    alu("DADD", 0x029, C_VARIES, [ROUND], reuse=DOUBLE_REUSE, d=wide(RD), a=F64, c=F64),
    alu("DMUL", 0x028, B_VARIES, [ROUND], reuse=DOUBLE_REUSE, d=wide(RD), a=F64, b=F64),
    alu("DFMA", 0x02B, BOTH_VARY, [ROUND], reuse=DOUBLE_REUSE, d=wide(RD), a=F64, b=F64, c=F64),
    alu("DSETP", 0x02A, C_VARIES, [DOUBLE_TEST, COMBINE], reuse=DOUBLE_REUSE, second="c",
        p=P, q=Q, a=F64, b=F64, s=S),
]
# fmt: on
