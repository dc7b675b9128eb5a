"""Integer, logic and move instructions."""

from typing import Any

from ..encoding import NO_BITS, Bits, Choice, Field, Form, always, flag, mask_of
from ..operands import Immediate
from .fields import (
    B_VARIES,
    BOTH_VARY,
    COMBINE,
    IMM32,
    RD,
    THREAD,
    UNIFORM,
    UNIFORM_OPERAND,
    UNSIGNED,
    URD,
    Datapath,
    Source,
    alu,
    immediate,
    name,
    predicate,
    register,
    row,
)

PLAIN, SIGNED = Source(), Source("signed")
NEGATABLE, INVERTIBLE = Source("signed", "-"), Source("signed", "~")
X, HI, SX32, EX = Bits(74), Bits(80), Bits(73), Bits(72)
NO_CARRY_IN = {Bits(87, 91): 0xF}
NO_CARRY_OUT = {Bits(81, 84): 7}
TEST = Choice("test", Bits(76, 79), "F LT EQ LE GT NE GE T")
SHIFT = [
    Choice("direction", Bits(76), "L R"),
    flag("W", 75),
    Choice("type", Bits(73, 75), "S64 U64 S32 U32"),
    flag("HI", 80),
]
BYTE = Choice("byte", Bits(76, 78), "_ B1 B2 B3")
_LUT_LOW, _LUT_HIGH = Bits(64, 67), Bits(72, 77)
PREDICATE_LUT = Field(
    mask_of(_LUT_LOW, _LUT_HIGH), lambda w: Immediate(_LUT_HIGH(w) << 3 | _LUT_LOW(w))
)


def _with_carries(u: Datapath, extended: bool) -> list[Form]:
    """Additions. With `.X` they take carries, and a source's sign bit complements it."""
    x = [always("X")] if extended else []
    fixed = {X: 1} if extended else NO_CARRY_IN
    carry: dict[str, Any] = {"carry": u.source(87)} if extended else {}
    second: dict[str, Any] = {"carry2": u.source(77)} if extended else {}
    s = INVERTIBLE if extended else NEGATABLE
    h = Source("hex", s.sign)
    shift = immediate(Bits(75, 80))
    d, p = u.rd, u.optional(81)
    # fmt: off
    return [
        *u.alu("IADD3", 0x010, B_VARIES, x, fixed if extended else {**fixed, Bits(77, 81): 0xF},
               d=d, p=p, q=u.optional(84), a=s, b=s, c=s, **carry, **second),
        *u.alu("IMAD", 0x024, BOTH_VARY, [UNSIGNED, *x], fixed | NO_CARRY_OUT,
               d=d, a=SIGNED, b=SIGNED, c=s, **carry),
        *u.alu("IMAD", 0x025, (1, 3, 4, 5, 6, 7), [always("WIDE"), UNSIGNED, *x], fixed,
               d=d, p=p, a=SIGNED, b=SIGNED, c=s, **carry),
        *u.alu("IMAD", 0x027, () if u.prefix else (1, 3, 4, 5, 6, 7), [always("HI"), UNSIGNED, *x],
               fixed, d=d, p=p, a=SIGNED, b=SIGNED, c=s, **carry),
        *u.alu("LEA", 0x011, B_VARIES, x, fixed | _unused_c(u),
               d=d, p=p, a=h, b=h, shift=shift, **carry),
        *u.alu("LEA", 0x011, B_VARIES, [always("HI"), *x], fixed | {HI: 1},
               d=d, p=p, a=h, b=h, c=PLAIN, shift=shift, **carry),
        *u.alu("LEA", 0x011, B_VARIES, [always("HI"), *x, always("SX32")],
               fixed | {HI: 1, SX32: 1} | _unused_c(u), d=d, p=p, a=h, b=h, shift=shift, **carry),
    ]
    # fmt: on


def _unused_c(u: Datapath) -> dict[Bits, int]:
    return {Bits(64, 72): 0x3F if u.prefix else 0xFF}


def _mirrored(u: Datapath) -> list[Form]:
    """Instructions that both datapaths have."""
    d = u.rd
    compared = {"p": u.result(81), "q": u.result(84), "a": SIGNED, "b": SIGNED, "s": u.source(87)}
    predicates = name(Choice("file", NO_BITS, u.prefix + "PR"))
    # fmt: off
    return [
        *_with_carries(u, extended=False),
        *_with_carries(u, extended=True),
        *u.alu("ISETP", 0x00C, B_VARIES, [TEST, UNSIGNED, COMBINE], {Bits(68, 72): 7}, **compared),
        *u.alu("ISETP", 0x00C, B_VARIES, [TEST, UNSIGNED, COMBINE, always("EX")], {EX: 1},
               **compared, low=u.source(68)),
        *u.alu("LOP3", 0x012, B_VARIES, [always("LUT")], p=u.optional(81), d=d,
               a=PLAIN, b=PLAIN, c=PLAIN, lut=immediate(Bits(72, 80)), s=u.source(87)),
        *u.alu("SHF", 0x019, BOTH_VARY, SHIFT, d=d, a=PLAIN, b=PLAIN, c=PLAIN),
        *u.alu("PRMT", 0x016, B_VARIES if u.prefix else BOTH_VARY, d=d, a=PLAIN, b=PLAIN, c=PLAIN),
        *u.alu("SEL", 0x007, B_VARIES, d=d, a=PLAIN, b=PLAIN, s=u.source(87)),
        *u.alu("SGXT", 0x01A, B_VARIES, [flag("W", 75), UNSIGNED], d=d, a=PLAIN, b=PLAIN),
        *u.alu("BMSK", 0x01B, B_VARIES, [flag("W", 75)], d=d, a=PLAIN, b=PLAIN),
        *row("UP2UR" if u.prefix else "P2R", 0x883 if u.prefix else 0x803, [BYTE],
             {UNIFORM_OPERAND: len(u.prefix)}, u.source(12),
             d=d, file=predicates, a=PLAIN.placed(u.prefix + "R", 24, Bits(122)),
             mask=immediate(IMM32, "hex" if u.prefix else "signed")),
    ]
    # fmt: on


def _predicate_logic(u: Datapath, opcode: int, last: str, fixed: dict[Bits, int]) -> list[Form]:
    # fmt: off
    return row(u.prefix + "PLOP3", opcode, [always("LUT")], fixed, u.source(12),
               p=u.result(81), q=u.result(84), a=u.source(87), b=u.source(77),
               c=predicate(68, last), lut=PREDICATE_LUT, second_lut=immediate(Bits(16, 24)))
    # fmt: on


COUNTED = Source("hex", "~")
FIND = [UNSIGNED, flag("SH", 74)]
DOT_4 = [always("4A", "kind"), Choice("a", Bits(73), "U8 S8"), Choice("b", Bits(74), "U8 S8")]
DOT_2 = [Choice("kind", Bits(77), "2A.LO 2A.HI"), Choice("a", Bits(73), "U16 S16"), DOT_4[-1]]
NARROW = [Choice("result", Bits(76, 78), "U8 S8 U16 S16"), always("S32"), always("SAT")]
SIGN = Source(part=always("SIGN"))

# fmt: off
FORMS = [
    *_mirrored(THREAD),
    *_mirrored(UNIFORM),
    *_predicate_logic(THREAD, 0x81C, "P", {}),
    *_predicate_logic(THREAD, 0x81C, "UP", {Bits(67): 1}),
    *_predicate_logic(UNIFORM, 0x89C, "UP", {}),
    *alu("PLOP3", 0x01F, (1,), [always("LUT")], p=THREAD.result(81), q=THREAD.result(84),
         a=SIGN, b=SIGN, c=SIGN, lut=immediate(Bits(72, 80)), second_lut=immediate(Bits(16, 24))),
    *alu("MOV", 0x002, B_VARIES, fixed={Bits(72, 76): 0xF}, d=RD, b=PLAIN),
    *row("UMOV", 0x882, guard=UNIFORM.source(12), d=URD, b=immediate(IMM32)),
    *row("UMOV", 0xC82, [], {UNIFORM_OPERAND: 1}, UNIFORM.source(12), d=URD, b=register(32, "UR")),
    *alu("R2P", 0x004, (4,), file=name(Choice("file", NO_BITS, "PR")), a=Source(part=BYTE),
         mask=immediate(IMM32).omit_if(IMM32, 0xFF)),
    *alu("IABS", 0x013, B_VARIES, d=RD, b=SIGNED),
    *alu("IMNMX", 0x017, B_VARIES, [UNSIGNED], d=RD, a=SIGNED, b=SIGNED, s=predicate(87)),
    *alu("VABSDIFF", 0x014, BOTH_VARY, [UNSIGNED], NO_CARRY_OUT, d=RD, a=PLAIN, b=PLAIN, c=PLAIN),
    *alu("IDP", 0x026, (1, 5, 6), DOT_4, d=RD, a=PLAIN, b=PLAIN, c=PLAIN),
    *alu("IDP", 0x026, (1, 5, 6), DOT_2, {Bits(76): 1}, d=RD, a=PLAIN, b=PLAIN, c=PLAIN),
    *alu("I2I", 0x038, B_VARIES, NARROW, d=RD, b=SIGNED),
    *alu("FLO", 0x100, B_VARIES, FIND, NO_CARRY_OUT, d=RD, b=COUNTED),
    *alu("BREV", 0x101, B_VARIES, d=RD, b=PLAIN),
    *alu("POPC", 0x109, B_VARIES, d=RD, b=COUNTED),
    *UNIFORM.alu("FLO", 0x03D, (1,), FIND, NO_CARRY_OUT, d=URD, b=COUNTED),
    *UNIFORM.alu("BREV", 0x03E, (1,), d=URD, b=PLAIN),
    *UNIFORM.alu("POPC", 0x03F, (1,), d=URD, b=COUNTED),
]
# fmt: on
