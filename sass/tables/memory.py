"""Loads, stores, asynchronous copies, fences and cache control."""

from collections.abc import Iterator

from ..encoding import NO_BITS, Bits, Choice
from ..operands import TRUE, ZERO, Instruction
from .addresses import (
    BY_SIZE,
    EVICTION,
    EXTENDED,
    GENERIC,
    GLOBAL,
    GLOBAL_SIZE,
    GLOBAL_STORE_ORDER,
    LOAD_ORDER,
    LOCAL,
    LONG_OFFSET,
    PREFETCHES,
    SHARED,
    SHORT_SIZE,
    SIZE,
    STORE_ORDER,
    E,
    address,
    constant,
    summed_modes,
    uniform_address,
)
from .fields import (
    CONDITION,
    RA,
    RB,
    RC,
    RD,
    P,
    S,
    changed,
    following,
    immediate,
    nonzero,
    omit_if,
    ones,
    optional_result,
    predicate,
    register,
    wide,
    width_by,
)
from .rows import SM, Row, U, always, flag, mark, row, uniform_row, when

LOADED, STORED = wide(RD, BY_SIZE), wide(RB, BY_SIZE)
PREFETCH = when(
    SM[80:],
    Choice("prefetch", Bits(68, 70), PREFETCHES),
    when(SM[75], Choice("prefetch", Bits(68, 70), "_ LTC64B LTC128B")),
)
LOAD = [EVICTION, PREFETCH, GLOBAL_SIZE, LOAD_ORDER]
STORE, GLOBAL_STORE = ([EVICTION, GLOBAL_SIZE, o] for o in (STORE_ORDER, GLOBAL_STORE_ORDER))
IF_TRUE = when(SM[75:], predicate(64, inverted=True))
ZERO_DETECT = when(SM[:80], flag("ZD", 87))
RESIDENT = when(
    SM[80:], optional_result(81), changed(P, omitted=Bits(81, 84).equal(TRUE) & Bits(87).equal(0))
)
L2_EVICTION = Choice("l2_eviction", Bits(81, 83), "EFL2 ENL2 ELL2")
WITH_256_BITS = SM[89] | SM[100:]


def _word_mask(bits: Bits) -> object:
    return omit_if(immediate(bits), bits, (1 << bits.width) - 1)


def _summed() -> Iterator[list[Row]]:
    """Global and generic accesses that have a uniform operand."""
    # fmt: off
    for e, at, on in summed_modes(32, stated=90, described=76):
        yield row("LDG", 0x981 | U, [e, *LOAD, ZERO_DETECT], on,
                  p=RESIDENT, d=LOADED, address=at, s=IF_TRUE)
        yield row("LD", 0x980 | U, [e, *LOAD], on, d=LOADED, address=at, s=IF_TRUE)
    for e, at, on in summed_modes(64, stated=90, described=76):
        yield row("STG", 0x986 | U, [e, *GLOBAL_STORE], on, address=at, b=STORED)
        yield row("ST", 0x985 | U, [e, *STORE], on, address=at, b=STORED)
    offset, size = when(SM[89], Bits(40, 59), Bits(40, 57)), always("256", "size")
    for e, at, on in summed_modes(32, 75, 76, offset, always("E"), unit=32, terse=True):
        mask = when(SM[89], _word_mask(Bits(38, 40) + Bits(59, 64) + Bits(72)),
                    _word_mask(Bits(57, 64) + Bits(72)))
        prefetch = Choice("prefetch", Bits(73, 75), PREFETCHES)
        yield row("LDG", 0x97E | U, [e, EVICTION, L2_EVICTION, prefetch, size, LOAD_ORDER],
                  on & WITH_256_BITS, e=wide(RC, 4), d=wide(RD, 4), address=at, mask=mask,
                  s=predicate(87, inverted=True))
    for e, at, on in summed_modes(64, 75, 76, Bits(40, 59), always("E"), unit=32, terse=True):
        mask = when(SM[89], *(_word_mask(Bits(59, 64) + Bits(low, low + 3)) for low in (70, 88)))
        yield row("STG", 0x97F | U, [e, EVICTION, L2_EVICTION, size, GLOBAL_STORE_ORDER],
                  on & WITH_256_BITS, address=at, b=wide(RB, 4), c=wide(register(16), 4), mask=mask)
    # fmt: on


def _copies() -> Iterator[list[Row]]:
    """`cp.async`. The uniform register goes with one of its two addresses."""
    orders = (
        "_ CONSTANT.PRIVATE CONSTANT.CTA CONSTANT.CTA.PRIVATE CONSTANT MMIO.CTA GPU.PRIVATE"
        " MMIO.CTA.PRIVATE MMIO.SM CONSTANT.SM MMIO.VC CONSTANT.SM.PRIVATE MMIO.GPU CONSTANT.VC"
        " CONSTANT.VC.PRIVATE CONSTANT.GPU"
    )
    near, far, stated = Bits(44, 64), Bits(32, 44), when(SM[100:], 83, 70)
    modifiers = [
        always("E"),
        Choice("bypass", Bits(81), "BYPASS _"),
        EVICTION,
        when(SM[100:], *(Choice("prefetch", Bits(n, n + 2), PREFETCHES) for n in (72, 71))),
        when(SM[100:], Choice("size", Bits(74, 76), "_ 64 128"),
             Choice("size", Bits(73, 76), "? ? ? ? _ 64 128")),
        flag("ZFILL", 82),
        Choice("order", Bits(77, 81), orders),
    ]  # fmt: skip
    # fmt: off
    for _, at, _ in summed_modes(64, stated, 76, far, always("E"), optional=True, terse=True):
        yield row("LDGSTS", 0xFAE | U, modifiers, SM[80:],
                  shared=address(16, offset=near, terse=True), address=nonzero(at, 24), s=CONDITION)
    for bits, on in [(70, SM[80:100]), (83, SM[100:])]:
        shared = address(16, 64, near)
        yield row("LDGSTS", 0xDAE | U, modifiers, on, excluded=[Bits(bits).equal(0)], shared=shared,
                  address=address(offset=far, wide=True, stated=bits), s=CONDITION)
        yield row("LDGSTS", 0xDAE | U, modifiers, on, shared=shared,
                  excluded=[Bits(65, 70).equal(31)],
                  address=following(address(24, 64, far, wide=True, stated=bits, described=76)),
                  s=CONDITION)
    # fmt: on


ROW = address(terse=True)
NEGATIVE_ROW = when(SM[75], Bits(24, 32).equal(ZERO) & Bits(63).equal(1))
MATRICES = Choice("count", Bits(72, 74), "_ 2 4")


def _fragments(instruction: Instruction) -> int:
    modifiers = instruction.modifiers
    return int(modifiers.get("count", 1)) << (modifiers["shape"] == "MT1616")


LOAD_MATRIX = [
    when(SM[100:], Choice("element", Bits(75, 78), "16 ? ? ? ? U4x16P64TO8 U6x16P32TO8 8"),
         always("16", "element")),
    when(SM[100:], Choice("shape", Bits(78, 81), "M88 MT88 M816 M832 MT1616"),
         Choice("shape", Bits(78, 80), "M88 MT88 M816 M832")),
    MATRICES,
]  # fmt: skip
STORE_MATRIX = [
    when(SM[100:], Choice("element", Bits(75), "16 8"), always("16", "element")),
    when(SM[100:], Choice("shape", Bits(78, 80), "M88 MT88 MT168"),
         Choice("shape", Bits(78), "M88 MT88")),
    MATRICES,
]  # fmt: skip
MOVE_MATRIX = [
    when(SM[100:], Choice("element", Bits(75), "16 U4TO8"), always("16", "element")),
    Choice("shape", Bits(78, 80), "MT88 M832 M864"),
]
SHARED_LOAD = [when(SM[:80], flag("U", 76)), SIZE]
SPACE = when(SM[90:], *(Choice("space", Bits(73, 75), each) for each in ("G L S D", "G L S")))
UNPACK = when(
    SM[107, 120], Choice("unpack", Bits(80, 82), "_ TEXUNPACK HDRUNPACK"), flag("TEXUNPACK", 80)
)
UNIFORM_GLOBAL = uniform_address(24, Bits(38, 70), wide=True, optional=True)
UNIFORM_CONSTANT = constant("UR", Bits(37, 54))
OCTET = {"e": wide(register(72), 4), "d": wide(RD, 4)}
OCTET_MASK = _word_mask(Bits(32, 36) + Bits(80, 84))

_SCOPES = "CTA SM GPU SYS ? VC"
MEMBAR = [
    when(SM[80:], *(Choice("kind", Bits(79, 81), f"SC ALL _ {last}") for last in ("MMIO", "?"))),
    when(SM[90:], *(Choice("scope", Bits(76, 79), f"{_SCOPES} {x}") for x in ("CTA.PARTIAL", "?"))),
    when(SM[:80], flag("MMIO", 72)),
]
VIEW = [always("VIEW"), always("ASYNC"),
        when(SM[100:120],
             *(Choice("space", Bits(72, 74), s) for s in ("S G T", "S G")))]  # fmt: skip
CACHE = Choice("cache", Bits(78, 80), "_ U C I")
_LINE_OPERATIONS = "PF1 PF2 WB IV ? RS"
ON_LINE = Choice("operation", Bits(87, 91), _LINE_OPERATIONS)
ON_ANY_LINE = when(
    SM[80:], Choice("operation", Bits(87, 91), f"{_LINE_OPERATIONS} ? ? ? PML2 DML2 RML2"), ON_LINE
)
ON_ALL = Choice("operation", Bits(87, 91), {4: "IVALL", 6: "IVALLP", 7: "WBALL", 8: "WBALLP"})
NO_BASE = Bits(24, 32).holding(ZERO)


def _invalidations(unit: str, opcode: int, index: str, *depth: Choice) -> Iterator[list[Row]]:
    """Of the constant caches, from sm_100."""
    cache = [Choice("cache", Bits(78, 80), {2: "C"}), always(unit, "unit")]
    line, whole = (Choice("operation", Bits(87, 91), x) for x in ({3: "IV"}, {4: "IVALL"}))
    # fmt: off
    yield row("CCTL", 0x200 | opcode, [*cache, whole, *depth], SM[100:])
    yield row("CCTL", 0x400 | opcode | U, [always("E"), *cache, line, *depth], SM[100:],
              address=uniform_address(24, LONG_OFFSET, wide=True, optional=True))
    yield row("CCTL", 0xA00 | opcode | U * (index == "UR"), [*cache, line, *depth], SM[100:],
              address=constant(index, Bits(37, 54)))
    # fmt: on


# fmt: off
ROWS = [
    row("LDG", 0x381, [E, *LOAD, ZERO_DETECT], p=RESIDENT, d=LOADED, address=GLOBAL, s=IF_TRUE),
    row("LD", 0x980, [E, *LOAD], d=LOADED, address=GENERIC, s=IF_TRUE),
    row("STG", 0x386, [E, *GLOBAL_STORE], address=GLOBAL, b=STORED),
    row("ST", 0x385, [E, *STORE], address=GENERIC, b=wide(RC, BY_SIZE)),
    *_summed(),
    row("QSPC", 0x3AA, [E, SPACE], p=P, d=RD, address=GLOBAL),
    row("QSPC", 0x9AA | U, [E, SPACE], p=P, d=RD,
        address=address(24, 32, wide=EXTENDED, stated=90)),

    row("LDS", 0x984, SHARED_LOAD, d=LOADED, address=SHARED),
    row("LDS", 0x984 | U, SHARED_LOAD, d=LOADED, address=address(24, 32, scaled=True)),
    row("STS", 0x388, [SIZE], address=SHARED, b=STORED),
    row("STS", 0x988 | U, [SIZE], address=address(24, 64, scaled=True), b=STORED),
    row("LDSM", 0x83B, LOAD_MATRIX, SM[75:], d=wide(RD, _fragments), address=ROW,
        excluded=[NEGATIVE_ROW]),
    row("LDSM", 0x83B | U, LOAD_MATRIX, d=wide(RD, _fragments), address=address(24, 32),
        excluded=[NEGATIVE_ROW]),
    row("STSM", 0x844, STORE_MATRIX, SM[90:], address=ROW, b=wide(RB, _fragments)),
    row("STSM", 0x844 | U, STORE_MATRIX, SM[90:], address=address(24, 64), b=wide(RB, _fragments)),
    row("MOVM", 0x23A, MOVE_MATRIX, SM[75:], d=wide(RD, width_by("shape", {"M832": 2, "M864": 4})),
        a=RA),

    row("LDL", 0x983, [EVICTION, SIZE], d=LOADED, address=LOCAL),
    row("LDL", 0x983 | U, [EVICTION, SIZE], d=LOADED, address=address(24, 32)),
    row("LDL", 0x983 | U, [EVICTION, SIZE], SM[80:], d=LOADED,
        address=address(24, 32, described=76)),
    row("STL", 0x387, [EVICTION, SIZE], address=LOCAL, b=STORED),
    row("STL", 0x987 | U, [EVICTION, SIZE], address=address(24, 64), b=STORED),
    row("STL", 0x987 | U, [EVICTION, SIZE], SM[80:], address=address(24, 64, described=76),
        b=STORED),

    row("LDC", 0xB82, [SHORT_SIZE, Choice("mode", Bits(78, 80), "_ IL IS ISL")],
        d=LOADED, address=constant("R")),
    uniform_row("ULDC", 0xAB9, [SHORT_SIZE], SM[:100], d=LOADED, address=constant()),
    uniform_row("ULDC", 0xABB | U, [SHORT_SIZE], SM[:100], d=LOADED, address=constant("UR")),
    uniform_row("ULDC", 0x8B8 | U, [SHORT_SIZE], SM[:100],
                d=LOADED, address=nonzero(UNIFORM_GLOBAL, 24, "UR"), s=S),
    uniform_row("LDCU", 0x7AC | U, [SIZE, UNPACK], SM[100:], d=LOADED, address=UNIFORM_CONSTANT),
    uniform_row("LDCU", 0x9AC | U, [SIZE, UNPACK], SM[100:],
                d=LOADED, address=UNIFORM_GLOBAL, s=S),
    uniform_row("LDCU", 0xDAC | U, [always("256", "size")], SM[107, 120],
                **OCTET, address=wide(UNIFORM_CONSTANT, 8), mask=OCTET_MASK),
    uniform_row("LDCU", 0x3AC | U, [always("256", "size")], SM[107, 120],
                **OCTET, address=UNIFORM_GLOBAL, mask=OCTET_MASK, s=S),

    *_copies(),
    row("LDGDEPBAR", 0x9AF, on=SM[80:]),

    row("MEMBAR", 0x992, MEMBAR),
    row("MEMBAR", 0x992, [Choice("scope", Bits(76, 79), {5: "VC"}), mark("ASYNC", 73)], SM[100:],
        ignored=ones(79, 81)),
    row("FENCE", 0x3C6, VIEW, SM[90:]),
    row("ERRBAR", 0x9AB),
    row("CGAERRBAR", 0x5AB, on=SM[90:]),
    row("CCTL", 0x98F, [E, CACHE, ON_ANY_LINE], address=GENERIC),
    row("CCTL", 0x98F | NO_BASE, [CACHE, ON_ALL]),
    row("CCTL", 0xD8F | U, [E, CACHE, ON_ANY_LINE],
        address=address(24, 32, NO_BITS, wide=EXTENDED)),
    row("CCTLL", 0x990, [ON_LINE], address=LOCAL),
    row("CCTLL", 0xD90 | U, [ON_LINE], address=address(24, 32, NO_BITS)),
    *_invalidations("LDC", 0x13F, "R"),
    *_invalidations("LDCU", 0x140, "UR", flag("DEEP", 86)),
]
# fmt: on
