"""Integer arithmetic and comparison."""

from collections.abc import Iterator

from ..encoding import Alias, Bits, Choice, mask_of
from ..operands import TRUE, ZERO
from .fields import (
    COMBINE,
    IMM32,
    NO_P,
    PLAIN,
    RD,
    UNSIGNED,
    P,
    Q,
    S,
    immediate,
    omit_if,
    ones,
    optional_result,
    predicate,
    source,
    unused,
    wide,
    width_by,
)
from .rows import (
    ALL,
    B_VARIES,
    BOTH_VARY,
    SM,
    Context,
    Row,
    U,
    Varying,
    alu,
    always,
    flag,
    mark,
    per_thread,
    uniform_alu,
    when,
)

SIGNED, NEGATABLE = source("signed"), source("signed", "-")
WITH_64_BITS = SM[107, 120]
CARRYLESS, VECTORS = SM[100, 103, 107], SM[90, 100, 103]
NO_CARRY, NO_SECOND_CARRY = ones(87, 91), ones(77, 81)
CARRY_OUT = optional_result(81)
TEST = Choice("test", Bits(76, 79), "F LT EQ LE GT NE GE T")
BY_TYPE = width_by("type", {"64": 2, "U64": 2, "S64": 2})
RELU = flag("RELU", 76)
LANES = Choice("type", Bits(72, 74), "U32 _ U16x2 S16x2")
NEW_LANES = Choice("type", Bits(72, 75), "U32 S32 U16x2 S16x2 U8x4 S8x4")
NO_IMMEDIATE_C = (1, 3, 4, 5, 6, 7)
_A, _B, _C, _FORM = Bits(24, 32), Bits(32, 40), Bits(64, 72), Bits(9, 12)


def _multiply_alias(word: int) -> str:
    """IMAD is shown as a move, an addition or a shift where it amounts to one."""
    form = _FORM(word)
    if word & U:
        return ""
    factor = IMM32(word) if form == 4 else None
    zero_b = form < 4 and (_B if form == 1 else _C)(word) == ZERO
    zero_c = form in (1, 4, 5) and _C(word) == ZERO
    if _A(word) == ZERO or zero_b or factor == 0 or (factor == 1 and zero_c):
        return "MOV"
    if factor == 1:
        return "IADD"
    shifts = factor and factor.bit_count() == 1 and factor not in (1 << 16, 1 << 31)
    return "SHL" if shifts and zero_c else ""


ALIAS = per_thread(Alias(U | mask_of(_FORM, _A, IMM32, _C), _multiply_alias))


def _additions(extended: bool) -> Iterator[list[Row]]:
    """With `.X` they take carries, and a source's sign bit complements it."""
    x, sign = (mark("X", 74), "~") if extended else (None, "-")
    carry, carry2 = (S, predicate(77)) if extended else (None, None)
    none, neither = (0, 0) if extended else (NO_CARRY, NO_CARRY | NO_SECOND_CARRY)
    term, part = source("signed", sign), source("hex", sign)
    pair, sized, shift = wide(term), wide(term, BY_TYPE), immediate(Bits(75, 80))
    p, q = when(SM[100:], P, CARRY_OUT), when(SM[100:], Q, optional_result(84))
    # fmt: off
    yield from [
        alu("IADD3", 0x010 | neither, B_VARIES, [x], twin=(0x090, ALL),
            d=RD, p=p, q=q, a=term, b=term, c=term, carry=carry, carry2=carry2),
        uniform_alu("UIADD3", 0x097 | neither, B_VARIES, [always("64", "type"), x],
                    d=wide(RD), p=p, q=q, a=pair, b=pair, c=pair, carry=carry, carry2=carry2),
        alu("IADD", 0x035 | none, B_VARIES, [Choice("type", Bits(73), "_ 64"), x], on=WITH_64_BITS,
            d=wide(RD, BY_TYPE), p=CARRY_OUT, a=sized, b=sized, carry=carry),
        alu("IADD", 0x010 | ones(76) | none, B_VARIES, [x, always("XOR")], on=CARRYLESS,
            d=RD, p=when(SM[107], CARRY_OUT, P), a=term, b=term, c=PLAIN, carry=carry),
        alu("IMAD", 0x024 | NO_P | none, BOTH_VARY, [None if extended else ALIAS, UNSIGNED, x],
            twin=(0x0A4, ALL), d=RD, a=SIGNED, b=SIGNED, c=term, carry=carry),
        alu("IMAD", 0x025 | none, NO_IMMEDIATE_C, [always("WIDE"), UNSIGNED, x], twin=(0x0A5, ALL),
            d=wide(RD), p=CARRY_OUT, a=SIGNED, b=SIGNED, c=pair, carry=carry),
        alu("IMAD", 0x027 | none, NO_IMMEDIATE_C, [always("HI"), UNSIGNED, x], on=SM[72:],
            twin=(0x0A6, SM[120]), d=RD, p=CARRY_OUT, a=SIGNED, b=SIGNED, c=pair, carry=carry),
        alu("LEA", 0x011 | none, B_VARIES, [x], twin=(0x091, ALL), fixed=unused(64),
            d=RD, p=CARRY_OUT, a=part, b=part, shift=shift, carry=carry),
        alu("LEA", 0x011 | none, B_VARIES, [mark("HI", 80), x], twin=(0x091, ALL),
            d=RD, p=CARRY_OUT, a=part, b=part, c=PLAIN, shift=shift, carry=carry),
        alu("LEA", 0x011 | none, (2,), [mark("HI", 80), x], twin=(0x091, ALL),
            d=RD, p=CARRY_OUT, a=part, b=PLAIN, c=PLAIN, shift=shift, carry=carry),
        alu("LEA", 0x011 | none, B_VARIES, [mark("HI", 80), x, mark("SX32", 73)], twin=(0x091, ALL),
            fixed=unused(64), d=RD, p=CARRY_OUT, a=part, b=part, shift=shift, carry=carry),
    ]
    # fmt: on


def _compared_type(context: Context) -> Choice:
    has_pairs = context.sm in (SM[120] if context.uniform else WITH_64_BITS)
    return Choice("type", Bits(73) + Bits(80), "U32 _ U64 S64") if has_pairs else UNSIGNED


COMPARISON = [TEST, Varying(_compared_type), COMBINE]
SIZED = wide(SIGNED, BY_TYPE)
LOW = predicate(68)
EARLY_LOW = per_thread(when(SM[:80], omit_if(LOW, Bits(68, 72), TRUE), LOW), LOW)
DOT_B = Choice("b", Bits(74), "U8 S8")
DOT_4 = [always("4A", "kind"), Choice("a", Bits(73), "U8 S8"), DOT_B]
DOT_2 = [Choice("kind", Bits(76, 78), "? 2A.LO ? 2A.HI"), Choice("a", Bits(73), "U16 S16"), DOT_B]
DOT_C = when(SM[75:], NEGATABLE, PLAIN)
VECTOR_ADD = [Choice("type", Bits(73, 76), "32 16x2 S32 S16x2 U8x4 S8x4"), flag("ISAT", 80)]
EITHER_UNUSED = [when(SM[90], Bits(low, low + 3).equal(TRUE)) for low in (81, 84)]
NEGATABLE_HEX = source("hex", "-")

# fmt: off
ROWS = [
    *_additions(extended=False),
    *_additions(extended=True),
    alu("IMUL", 0x024 | ones(76), BOTH_VARY, [always("XOR"), UNSIGNED], on=CARRYLESS,
        d=RD, a=SIGNED, b=SIGNED, c=SIGNED),
    alu("IMUL", 0x025 | ones(76), NO_IMMEDIATE_C, [always("WIDE"), always("XOR"), UNSIGNED],
        on=CARRYLESS, d=wide(RD), a=SIGNED, b=SIGNED, c=wide(SIGNED)),
    alu("CLMAD", 0x02C, (1, 3, 5, 6, 7), [Choice("half", Bits(77), "LO HI")], on=SM[80:],
        reuse=SM[:120], d=wide(RD), a=wide(PLAIN), b=wide(PLAIN), c=wide(PLAIN)),
    uniform_alu("UCLEA", 0x0BC, {4: 4}, d=wide(RD), p=P, a=wide(PLAIN), b=immediate(Bits(32, 48)),
                size=when(SM[100:], immediate(Bits(73, 78)), immediate(Bits(73, 77)))),

    alu("ISETP", 0x00C | ones(68, 71), B_VARIES, COMPARISON, twin=(0x08C, ALL),
        p=P, q=Q, a=SIZED, b=SIZED, s=S),
    alu("ISETP", 0x00C, B_VARIES, [*COMPARISON, mark("EX", 72)], twin=(0x08C, ALL),
        p=P, q=Q, a=SIZED, b=SIZED, s=S, low=EARLY_LOW),
    alu("IMNMX", 0x017, B_VARIES, [UNSIGNED], on=SM[72:] - WITH_64_BITS,
        fixed=when(SM[110], ones(77, 87)), d=RD, a=SIGNED, b=SIGNED, s=S),
    alu("IMNMX", 0x017, B_VARIES, [Choice("type", Bits(73, 75), "U32 _ U64 S64")], on=WITH_64_BITS,
        twin=(0x085, SM[120]), p=P, q=Q, d=wide(RD, BY_TYPE), a=SIZED, b=SIZED, s=S,
        t=predicate(77)),
    alu("IABS", 0x013, B_VARIES, twin=(0x04D, SM[120]), d=RD, b=SIGNED),
    alu("IDP", 0x026, (1, 5, 6), DOT_4, d=RD, a=PLAIN, b=PLAIN, c=DOT_C),
    alu("IDP", 0x026, (1, 5, 6), DOT_2, d=RD, a=PLAIN, b=PLAIN, c=DOT_C),

    alu("VABSDIFF", 0x014, BOTH_VARY, [UNSIGNED], on=ALL - WITH_64_BITS,
        d=RD, p=CARRY_OUT, a=PLAIN, b=PLAIN, c=PLAIN),
    alu("VABSDIFF4", 0x015, BOTH_VARY, [Choice("type", Bits(73), "U8 _"), flag("ACC", 75)],
        on=ALL - WITH_64_BITS, d=RD, p=CARRY_OUT, a=PLAIN, b=PLAIN, c=PLAIN),
    alu("VIADD", 0x036, B_VARIES, [Choice("type", Bits(73), "_ 16x2")], on=VECTORS,
        d=RD, a=PLAIN, b=NEGATABLE_HEX),
    alu("VIADD", 0x036, B_VARIES, VECTOR_ADD, on=WITH_64_BITS, twin=(0x049, SM[120]),
        d=RD, a=NEGATABLE_HEX, b=NEGATABLE_HEX),
    alu("VIMNMX", 0x048 | ones(81, 87), B_VARIES, [LANES, RELU], on=SM[90],
        d=RD, a=SIGNED, b=SIGNED, s=S),
    alu("VIMNMX", 0x048, B_VARIES, [LANES, RELU], on=VECTORS, excluded=EITHER_UNUSED,
        d=RD, p=P, q=Q, a=SIGNED, b=SIGNED, s=S),
    alu("VIMNMX", 0x048 | ones(81, 87), B_VARIES, [NEW_LANES, RELU], on=WITH_64_BITS,
        twin=(0x04A, SM[120]), d=RD, a=SIGNED, b=SIGNED, s=S),
    alu("VIMNMX3", 0x00F, B_VARIES, [LANES, RELU], on=VECTORS,
        d=RD, a=PLAIN, b=PLAIN, c=PLAIN, s=S),
    alu("VIADDMNMX", 0x046, BOTH_VARY, [LANES, RELU], on=VECTORS,
        d=RD, a=PLAIN, b=NEGATABLE_HEX, c=PLAIN, s=S),
    alu("VISET", 0x047, B_VARIES, [always("BM"), Choice("test", Bits(77, 80), TEST.spellings),
                                   Choice("type", Bits(73, 76), NEW_LANES.spellings)],
        on=SM[107], d=RD, a=PLAIN, b=PLAIN),
]
# fmt: on
