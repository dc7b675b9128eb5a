"""Moves, logic, shifts and bit counting."""

from typing import Any

from ..encoding import NO_BITS, Bits, Choice
from .fields import (
    IMM32,
    PLAIN,
    RD,
    UNSIGNED,
    URB,
    P,
    Q,
    S,
    immediate,
    name,
    omit_if,
    ones,
    optional_result,
    predicate,
    signed_immediate,
    source,
    wide,
)
from .integer import CARRYLESS, WITH_64_BITS
from .rows import (
    ALL,
    B_VARIES,
    BOTH_VARY,
    SM,
    U,
    alu,
    always,
    flag,
    mark,
    per_thread,
    row,
    uniform_alu,
    uniform_row,
    when,
)

WRAP = flag("W", 75)
SHIFT = [
    per_thread(when(CARRYLESS, flag("XOR", 77))),
    Choice("direction", Bits(76), "L R"),
    WRAP,
    Choice("type", Bits(73, 75), "S64 U64 S32 U32"),
    flag("HI", 80),
]
PERMUTE = per_thread(Choice("mode", Bits(72, 75), "_ F4E B4E RC8 ECL ECR RC16"))
BYTE = Choice("byte", Bits(76, 78), "_ B1 B2 B3")
PREDICATES = per_thread(name(NO_BITS, "PR"), name(NO_BITS, "UPR"))
LANE_MASK = omit_if(immediate(Bits(72, 76)), Bits(72, 76), 0xF)
IMM64 = immediate(Bits(24, 88))
PAIR, LONG, IMM33 = wide(PLAIN), always("64", "type"), signed_immediate(Bits(32, 65))
COUNTED, SIGN = source("hex", "~"), source(part=always("SIGN"), packed=True)
LUT, TABLE, SECOND_TABLE = [always("LUT")], immediate(Bits(72, 80)), immediate(Bits(16, 24))
SPLIT: dict[str, Any] = {"lut": immediate(Bits(64, 67) + Bits(72, 77)), "lut2": SECOND_TABLE}
TABLES: dict[str, Any] = {"lut": TABLE, "lut2": SECOND_TABLE}
MASK = per_thread(when(SM[:90], source("signed"), PLAIN), PLAIN)

# fmt: off
ROWS = [
    alu("MOV", 0x002, B_VARIES, d=RD, b=PLAIN, lanes=LANE_MASK),
    alu("MOV", 0x002, (6,), [mark("SPILL", 88)], on=SM[100:], ignored=ones(72, 76), d=RD, b=PLAIN),
    alu("MOV", 0x002 | ones(72, 76), (1, 6), [mark("64", 80, "type")], on=WITH_64_BITS,
        d=wide(RD), b=PAIR),
    row("MOV", 0x402, [LONG], on=WITH_64_BITS, d=wide(RD), b=IMM64),
    row("MOV64IUR", 0x554, on=WITH_64_BITS, d=wide(RD), b=IMM64),
    row("MOV64IUR", 0xF54 | U, on=WITH_64_BITS, d=wide(RD), b=wide(URB)),
    uniform_row("UMOV", 0x882, d=RD, b=immediate(IMM32)),
    uniform_row("UMOV", 0xC82 | U, d=RD, b=URB),
    uniform_row("UMOV", 0xC82 | U, [mark("64", 80, "type")], on=SM[120], d=wide(RD), b=wide(URB)),
    uniform_row("UMOV", 0x482 | U, [LONG], on=SM[120], d=wide(RD), b=IMM64),
    alu("SEL", 0x007, B_VARIES, twin=(0x087, ALL), d=RD, a=PLAIN, b=PLAIN, s=S),
    alu("SEL", 0x007, {3: 1, 7: 6}, [LONG], on=WITH_64_BITS, d=wide(RD), a=PAIR, b=PAIR, s=S),
    alu("SEL", 0x007, {2: 4}, [LONG], on=WITH_64_BITS, twin=(0x087, SM[120]),
        d=wide(RD), a=PAIR, b=IMM33, s=S),
    uniform_alu("USEL", 0x087, {6: 1}, [LONG], on=SM[120], d=wide(RD), a=PAIR, b=PAIR, s=S),
    alu("PRMT", 0x016, BOTH_VARY, [PERMUTE], d=RD, a=PLAIN, b=PLAIN, c=PLAIN),
    uniform_alu("UPRMT", 0x096, B_VARIES, d=RD, a=PLAIN, b=PLAIN, c=PLAIN),
    alu("P2R", 0x003, B_VARIES, [BYTE], d=RD, file=PREDICATES, a=PLAIN, b=MASK),
    uniform_alu("UP2UR", 0x083, {4: 4, 6: 1}, [BYTE], d=RD, file=PREDICATES, a=PLAIN, b=MASK),
    alu("R2P", 0x004, (1, 5, 6), d=PREDICATES, a=source(part=BYTE), b=PLAIN),
    alu("R2P", 0x004, (4,), d=PREDICATES, a=source(part=BYTE), b=omit_if(PLAIN, IMM32, 0xFF)),
    uniform_alu("UR2UP", 0x084, {6: 1}, d=PREDICATES, a=source(part=BYTE), b=PLAIN),
    uniform_alu("UR2UP", 0x084, (4,), d=PREDICATES, a=source(part=BYTE),
                b=omit_if(PLAIN, IMM32, 0xFF)),

    alu("LOP3", 0x012, B_VARIES, [*LUT, flag("PAND", 80)], twin=(0x092, ALL),
        p=optional_result(81), d=RD, a=PLAIN, b=PLAIN, c=PLAIN, lut=TABLE, s=S),
    row("PLOP3", 0x81C, LUT, p=P, q=Q, a=S, b=predicate(77), c=predicate(68), **SPLIT),
    row("PLOP3", 0x81C | ones(67), LUT, on=SM[75:],
        p=P, q=Q, a=S, b=predicate(77), c=predicate(68, "UP"), **SPLIT),
    uniform_row("UPLOP3", 0x89C, LUT, p=P, q=Q, a=S, b=predicate(77), c=predicate(68), **SPLIT),
    alu("PLOP3", 0x01D, (1, 5, 6), LUT, twin=(0x09D, ALL),
        p=P, q=Q, a=S, b=SIGN, c=predicate(68), **TABLES),
    alu("PLOP3", 0x01E, (1, 5, 6), LUT, twin=(0x09E, ALL), reuse=SM[72:], p=P, q=Q, a=S, b=SIGN,
        c=SIGN, **TABLES),
    alu("PLOP3", 0x01F, (1, 5, 6), LUT, twin=(0x09F, ALL),
        p=P, q=Q, a=SIGN, b=SIGN, c=SIGN, **TABLES),

    alu("SHF", 0x019, BOTH_VARY, SHIFT, twin=(0x099, ALL), d=RD, a=PLAIN, b=PLAIN, c=PLAIN),
    alu("SGXT", 0x01A, B_VARIES, [WRAP, UNSIGNED], twin=(0x09A, ALL), d=RD, a=PLAIN, b=PLAIN),
    alu("BMSK", 0x01B, B_VARIES, [WRAP], twin=(0x09B, ALL), d=RD, a=PLAIN, b=PLAIN),
    alu("FLO", 0x100, B_VARIES, [UNSIGNED, flag("SH", 74)], twin=(0x0BD, ALL),
        d=RD, p=optional_result(81), b=COUNTED),
    alu("BREV", 0x101, B_VARIES, twin=(0x0BE, ALL), d=RD, b=PLAIN),
    alu("POPC", 0x109, B_VARIES, twin=(0x0BF, ALL), d=RD, b=COUNTED),
]
# fmt: on
