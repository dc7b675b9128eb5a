"""Floating-point arithmetic and conversions."""

from ..encoding import Bits, Choice, Form, always, flag
from .fields import (
    B_VARIES,
    BOTH_VARY,
    C_VARIES,
    COMBINE,
    FLOAT_TESTS,
    FTZ,
    RD,
    ROUND,
    SAT,
    Source,
    alu,
    predicate,
    result_predicate,
)

F32, F64 = Source("f32", "-", absolute=True), Source("f64", "-", absolute=True)
F16_PAIR = Source("f16x2", "-", absolute=True)
P, Q, S = result_predicate(81), result_predicate(84), predicate(87)
TEST = Choice("test", Bits(76, 80), f"F {FLOAT_TESTS} T")
DOUBLE_TEST = Choice("test", Bits(76, 80), f"MIN {FLOAT_TESTS} MAX")
SCALE = Choice("scale", Bits(84, 87), "? D8 D4 D2 _ M2 M4 M8")
TO_INTEGRAL = Choice("round", Bits(78, 80), "_ FLOOR CEIL TRUNC")

RESULT_SIZE, SOURCE_SIZE = Bits(75, 78), Bits(84, 87)
_FLOAT_SIZES = {"F16": 1, "F32": 2, "F64": 3, "BF16": 4}
_INTEGER_SIZES = {0: "U8 S8", 1: "U16 S16", 2: "U32 _", 3: "U64 S64"}
_INTEGER_PARTS = {0: "_ B1 B2 B3", 1: "_ H1"}


def _float_to_float(result: str, source: str) -> list[Form]:
    opcode = 0x110 if "F64" in (result, source) else 0x104
    sizes = {RESULT_SIZE: _FLOAT_SIZES[result], SOURCE_SIZE: _FLOAT_SIZES[source]}
    modifiers = [FTZ, always(result, "result"), always(source, "source"), ROUND]
    return alu("F2F", opcode, B_VARIES, modifiers, sizes, d=RD, b=F64 if source == "F64" else F32)


def _float_to_integer(size: int, source: str) -> list[Form]:
    opcode = 0x111 if size == 3 or source == "F64" else 0x105
    modifiers = [
        FTZ,
        Choice("result", Bits(72), _INTEGER_SIZES[size]),
        always("_" if source == "F32" else source, "source"),
        TO_INTEGRAL,
        flag("NTZ", 77),
    ]
    sizes = {Bits(75, 77): size, SOURCE_SIZE: _FLOAT_SIZES[source]}
    forms = (1, 5, 6) if source == "F16" else B_VARIES
    operand = {"F16": ONE_HALF, "F32": F32, "F64": F64}[source]
    return alu("F2I", opcode, forms, modifiers, sizes, d=RD, b=operand)


def _integer_to_float(result: str, size: int, signed: int) -> list[Form]:
    opcode = 0x112 if size == 3 or result == "F64" else 0x106
    modifiers = [
        always("_" if result == "F32" else result, "result"),
        always(_INTEGER_SIZES[size].split()[signed], "source"),
        ROUND,
    ]
    sizes = {RESULT_SIZE: _FLOAT_SIZES[result], SOURCE_SIZE: size, Bits(74): signed}
    part = Choice("part", Bits(60, 62), _INTEGER_PARTS.get(size, "_"))
    source = Source("packed" if size < 2 else "signed" if signed else "hex", part=part)
    forms = B_VARIES if size == 2 else (1, 5, 6)
    return alu("I2F", opcode, forms, modifiers, sizes, d=RD, b=source)


def _half(format: str, low: int, flags: tuple[int, int] | None = None) -> Source:
    part = Choice("part", Bits(low, low + 2), "_ ? H0_H0 H1_H1")
    return Source(format, "-", absolute=True, part=part, flags=flags)


HALF_A, HALF_B = _half("f16x2", 74), _half("f16x2", 60)
LOW_SLOT = (84, 83)
HALF_TEST = [TEST, FTZ, Choice("combine", Bits(69, 71), "AND OR XOR")]


def _half_fma(format: str, modifiers: list[Choice], fixed: dict[Bits, int]) -> list[Form]:
    a, near, far = _half(format, 74), _half(format, 60), _half(format, 81, LOW_SLOT)
    return alu("HFMA2", 0x031, B_VARIES, modifiers, fixed, d=RD, a=a, b=near, c=far) + alu(
        "HFMA2", 0x031, (2, 3, 7), modifiers, fixed, d=RD, a=a, b=far, c=near
    )


ONE_HALF = Source("packed", "-", absolute=True, part=Choice("part", Bits(60), "_ H1"))
FAR_PAIR = Source("f16x2", "-", absolute=True, flags=LOW_SLOT)
MMA = [always("MMA"), FTZ, SAT]
_F2F = [("F16", "F32"), ("BF16", "F32"), ("F32", "F64"), ("F64", "F32"), ("F16", "F64")]

# fmt: off
FORMS = [
    *alu("FADD", 0x021, C_VARIES, [FTZ, ROUND, SAT], second="c", d=RD, a=F32, b=F32),
    *alu("FMUL", 0x020, B_VARIES, [FTZ, SCALE, ROUND, SAT], d=RD, a=F32, b=F32),
    *alu("FFMA", 0x023, BOTH_VARY, [FTZ, ROUND, SAT], d=RD, a=F32, b=F32, c=F32),
    *alu("FMNMX", 0x009, B_VARIES, [FTZ, flag("NAN", 81)], d=RD, a=F32, b=F32, s=S),
    *alu("FSEL", 0x008, B_VARIES, d=RD, a=F32, b=F32, s=S),
    *alu("FSET", 0x00A, B_VARIES, [always("BF"), TEST, FTZ, COMBINE], d=RD, a=F32, b=F32, s=S),
    *alu("FSETP", 0x00B, B_VARIES, [TEST, FTZ, COMBINE], p=P, q=Q, a=F32, b=F32, s=S),
    *alu("FCHK", 0x102, B_VARIES, p=P, a=F32, b=F32),
    *alu("MUFU", 0x108, B_VARIES, [Choice("function", Bits(74, 76), "COS SIN EX2 LG2")],
         d=RD, b=F32),
    *alu("MUFU", 0x108, B_VARIES, [Choice("function", Bits(74), "RCP RSQ")], {Bits(75, 78): 2},
         d=RD, b=F32),
    *alu("MUFU", 0x108, B_VARIES, [Choice("function", Bits(74), "RCP64H RSQ64H")],
         {Bits(75, 78): 3}, d=RD, b=F64),
    *alu("MUFU", 0x108, B_VARIES, [Choice("function", Bits(74), "SQRT TANH")], {Bits(75, 78): 4},
         d=RD, b=F32),

    *alu("DADD", 0x029, C_VARIES, [ROUND], d=RD, a=F64, c=F64),
    *alu("DMUL", 0x028, B_VARIES, [ROUND], d=RD, a=F64, b=F64),
    *alu("DFMA", 0x02B, BOTH_VARY, [ROUND], d=RD, a=F64, b=F64, c=F64),
    *alu("DSETP", 0x02A, C_VARIES, [DOUBLE_TEST, COMBINE], second="c",
         p=P, q=Q, a=F64, b=F64, s=S),

    *alu("HADD2", 0x030, C_VARIES, [flag("F32", 78), FTZ, SAT], second="c",
         d=RD, a=HALF_A, b=HALF_B),
    *alu("HMUL2", 0x032, B_VARIES, [FTZ, SAT], d=RD, a=HALF_A, b=HALF_B),
    *_half_fma("f16x2", [FTZ, SAT], {}),
    *_half_fma("bf16x2", [always("BF16_V2")], {Bits(85): 1}),
    *alu("HFMA2", 0x035, B_VARIES, MMA, d=RD, a=F16_PAIR, b=F16_PAIR, c=FAR_PAIR),
    *alu("HFMA2", 0x035, (2, 3, 7), MMA, d=RD, a=F16_PAIR, b=FAR_PAIR, c=F16_PAIR),
    *alu("HMNMX2", 0x040, B_VARIES, [FTZ, flag("NAN", 81)], d=RD, a=HALF_A, b=HALF_B, s=S),
    *alu("HSET2", 0x033, C_VARIES, [flag("BF", 71), *HALF_TEST], second="c",
         d=RD, a=HALF_A, b=HALF_B, s=S),
    *alu("HSETP2", 0x034, C_VARIES, HALF_TEST, second="c", p=P, q=Q, a=HALF_A, b=HALF_B, s=S),

    *alu("F2FP", 0x03E, B_VARIES, [flag("BF16", 76), always("PACK_AB"),
         Choice("round", Bits(79, 81), "_ ? ? RZ")], {Bits(64, 72): 0xFF},
         d=RD, a=Source("f32"), b=Source("f32")),
    *alu("FRND", 0x107, B_VARIES, [FTZ, TO_INTEGRAL], {RESULT_SIZE: 2, SOURCE_SIZE: 2},
         d=RD, b=F32),
    *alu("FRND", 0x113, B_VARIES, [always("F64", "source"), TO_INTEGRAL],
         {RESULT_SIZE: 3, SOURCE_SIZE: 3}, d=RD, b=F64),
    *alu("FRND", 0x107, (1, 5, 6), [always("F16", "source"), TO_INTEGRAL],
         {RESULT_SIZE: 1, SOURCE_SIZE: 1}, d=RD, b=ONE_HALF),
    *(form for types in _F2F for form in _float_to_float(*types)),
    *(form for size in range(4) for kind in ("F16", "F32", "F64")
      for form in _float_to_integer(size, kind)
      + _integer_to_float(kind, size, 0) + _integer_to_float(kind, size, 1)),
]
# fmt: on
