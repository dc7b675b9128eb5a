"""Atomics, reductions and barriers in memory."""

from collections.abc import Iterator

from ..encoding import Bits, Choice
from .addresses import (
    ATOMIC_ORDER,
    EVICTION,
    GLOBAL,
    OFFSET,
    SHARED,
    E,
    address,
    summed_modes,
    uniform_address,
)
from .fields import RB, RC, RD, P, nonzero, ones, wide, width_by
from .rows import SM, Row, U, always, flag, mark, row, uniform_row, when

OPERATIONS = "ADD MIN MAX INC DEC AND OR XOR"
ATOMIC = Choice("operation", Bits(87, 91), f"{OPERATIONS} EXCH")
GLOBAL_ATOMIC = when(
    SM[90], ATOMIC, Choice("operation", Bits(87, 91), f"{OPERATIONS} EXCH SAFEADD")
)
REDUCTION = Choice("operation", Bits(87, 90), OPERATIONS)
SWAP = Choice("operation", Bits(87, 89), "CAS CAST ? CAST.SPIN")
_TYPE = Bits(73, 76)
EARLY_TYPE = Choice("type", _TYPE, "_ S32 64 F32.FTZ.RN F16x2.RN S64 F64.RN")
TYPE = when(SM[90:], Choice("type", _TYPE, "_ S32 64 S64 128"), EARLY_TYPE)
REDUCED_TYPE = when(SM[90:], Choice("type", _TYPE, "_ S32 64 S64"), EARLY_TYPE)
SWAPPED_TYPE = when(SM[90:], *(Choice("type", _TYPE, f"_ S32 64 ? {x}") for x in ("128", "?")))
_HALVES = "F16x2.RN F16x4.RN F16x8.RN BF16x2.RN BF16x4.RN BF16x8.RN"
_FLOATS = "F32.RN F32x2.RN F32x4.RN F64.RN"
FLOAT_TYPE = Choice(
    "type", Bits(73, 77), f"{_HALVES} ? ? ? F32.FTZ.RN F32x2.FTZ.RN F32x4.FTZ.RN {_FLOATS}"
)
FLOAT_OPERATION = Choice("operation", Bits(88, 90), "ADD MIN MAX")
_PAIRS = "64 S64 U64 F64.RN F16x4.RN BF16x4.RN F32x2.RN F32x2.FTZ.RN E5M2x8.RN E4M3x8.RN"
_QUADS = "128 F16x8.RN BF16x8.RN F32x4.RN F32x4.FTZ.RN E5M2x16.RN E4M3x16.RN"
_WIDTHS: dict[str, int] = {**dict.fromkeys(_PAIRS.split(), 2), **dict.fromkeys(_QUADS.split(), 4)}
BY_TYPE = width_by("type", _WIDTHS)
D, B, C = (wide(each, BY_TYPE) for each in (RD, RB, RC))
RED = when(SM[90:], "REDG", "RED")
NO_C = ones(64, 72)


def _global() -> Iterator[list[Row]]:
    floats = [FLOAT_OPERATION, EVICTION, FLOAT_TYPE, ATOMIC_ORDER]
    stated, offset = when(SM[100:], 63, 70), when(SM[100:], Bits(40, 63), OFFSET)
    # fmt: off
    for mnemonic, operation, integer, float in [
        ("ATOMG", GLOBAL_ATOMIC, 0x1A8, 0x1A3), ("ATOM", ATOMIC, 0x18A, 0x1A2)
    ]:
        integers = [operation, EVICTION, TYPE, ATOMIC_ORDER]
        yield row(mnemonic, 0x200 | integer, [E, *integers], fixed=when(SM[:90], NO_C),
                  p=P, d=D, address=GLOBAL, b=B)
        yield row(mnemonic, 0x200 | float, [E, *floats], SM[90:], p=P, d=D, address=GLOBAL, b=B)
        for e, at, on in summed_modes(64, stated, when(SM[100:], 76, 71), offset):
            yield row(mnemonic, 0x800 | integer | U, [e, *integers], on, p=P, d=D, address=at, b=B)
        for e, at, on in summed_modes(64, stated, when(SM[100:], 90, 71), offset):
            yield row(mnemonic, 0x800 | float | U, [e, *floats], on & SM[90:],
                      p=P, d=D, address=at, b=B)
    integers = [REDUCTION, EVICTION, REDUCED_TYPE, ATOMIC_ORDER]
    yield row(RED, 0x98E, [E, *integers], address=GLOBAL, b=B)
    yield row(RED, 0x9A6, [E, *floats], SM[90:], address=GLOBAL, b=B)
    for e, at, on in summed_modes(64, 90, when(SM[100:], 81, 71)):
        yield row(RED, 0x98E | U, [e, *integers], on, address=at, b=B)
        yield row(RED, 0x9A6 | U, [e, *floats], on & SM[90:], address=at, b=B)
    # fmt: on


def _multicast_loads() -> Iterator[list[Row]]:
    """Loads that reduce over the copies on several GPUs."""
    spellings = f"{_HALVES} ? ? ? ? ? ? {_FLOATS}"
    bytes_too = f"{spellings} ? E5M2x4.RN E5M2x8.RN E5M2x16.RN E4M3x4.RN E4M3x8.RN E4M3x16.RN"
    floats = [
        when(SM[100:],
             *(Choice("operation", Bits(88, 90), f"ADD MIN MAX {x}ADD") for x in ("HP", "F32"))),
        when(SM[100:],
             *(Choice("type", Bits(73, 77) + Bits(87), x) for x in (bytes_too, spellings))),
    ]  # fmt: skip
    integers = [Choice("operation", Bits(87, 90), "ADD MIN MAX ? ? AND OR XOR"),
                Choice("type", _TYPE, "32 S32 64 S64")]  # fmt: skip
    order = Choice("order", Bits(77, 81), {10: "STRONG.SYS"})
    for _, at, _ in summed_modes(
        64, when(SM[100:], 81, 70), when(SM[100:], 82, 71), extended=always("E")
    ):
        yield row("LDGMC", 0x9A5 | U, [mark("E", 72), *floats, order], SM[90:], d=D, address=at)
        yield row("LDGMC", 0x9A4 | U, [mark("E", 72), *integers, order], SM[90:], d=D, address=at)


BARRIER = address(24, 64)
UNIFORM_BARRIER = uniform_address(24, OFFSET)
SHARED_SUM = address(24, 64, scaled=True)
TRANSACTIONS, LONG = always("TRANS64"), always("64", "type")
_COUNTS = "_ A1T0 A0T1 A0TR A0TX ART0"
ARRIVE = [
    always("ARRIVE", "operation"),
    TRANSACTIONS,
    Choice("result", Bits(73, 75), "_ TMASK RED"),
    flag("OPTOUT", 75),
    when(SM[107], *(Choice("counts", Bits(84, 87), f"{_COUNTS} {x}") for x in ("ACT0", "?"))),
]
CHECK = [always("PHASECHK", "operation"), TRANSACTIONS, flag("TRYWAIT", 72),
         when(SM[107], flag("CONDITIONAL", 74))]  # fmt: skip
ARRIVES = [
    always("LDGSTSBAR"),
    Choice("type", Bits(73, 76), {5: "64"}),
    when(SM[107], Choice("count", Bits(76, 78), "? ARVCNT TRANSCNT"),
         when(SM[100:], Choice("count", Bits(76, 78), "_ ARVCNT TRANSCNT"),
              when(SM[90], Choice("count", Bits(70, 72), "_ ARVCNT TRANSCNT")))),
]  # fmt: skip
UNIFORM_SYNCS, CONTROL = when(SM[107], "USYNCS", "SYNCS"), always("CCTL", "operation")
REMOTE_SIZE = Choice("type", _TYPE, "? ? ? ? _ 64 128")

# fmt: off
ROWS = [
    *_global(),
    row("ATOMG", 0x3A9, [E, always("CAS", "operation"), EVICTION, SWAPPED_TYPE, ATOMIC_ORDER],
        p=P, d=D, address=GLOBAL, b=nonzero(B, 32), c=nonzero(C, 64)),
    row("ATOM", 0x38B, [E, SWAP, EVICTION, SWAPPED_TYPE, ATOMIC_ORDER],
        p=P, d=D, address=GLOBAL, b=B, c=C),
    *_multicast_loads(),

    row("ATOMS", 0x38C, [ATOMIC, SWAPPED_TYPE], fixed=when(SM[:80], NO_C), d=D, address=SHARED,
        b=B),
    row("ATOMS", 0x98C | U, [ATOMIC, SWAPPED_TYPE], d=D, address=SHARED_SUM, b=B),
    row("ATOMS", 0x38D, [SWAP, SWAPPED_TYPE], d=D, address=SHARED, b=B, c=C),
    row("ATOMS", 0x58D, [Choice("operation", Bits(87, 89), "? CAST ? CAST.SPIN"), SWAPPED_TYPE],
        SM[100:], p=P, address=SHARED, b=B, c=C),
    row("ATOMS", 0xF8C | U, [always("POPC.INC.32", "operation")], SM[80:],
        fixed=when(SM[90:], Bits(87, 91).holding(11), Bits(87, 91).holding(10)),
        d=RD, address=SHARED_SUM),
    row("ATOMS", 0xF8C | U,
        [Choice("operation", Bits(87, 91), {9: "ARRIVE"}), mark("64", 74, "type")], SM[80:90],
        d=wide(RD), address=SHARED_SUM),
    row("STAS", 0xDBD | U, [REMOTE_SIZE], SM[90:],
        address=address(24, 64, wide=True, stated=90, optional=True), b=B),
    row("REDAS", 0xDBE | U, [Choice("operation", Bits(87, 91), OPERATIONS),
                             Choice("type", _TYPE, "_ S32 64")], SM[90:],
        address=address(24, 64, wide=True, stated=72, optional=True), b=B),

    row("ARRIVES", 0x9B0 | U, ARRIVES, SM[80:], address=BARRIER),
    row("SYNCS", 0x9A7 | U, ARRIVE, SM[90:], d=wide(RD), address=BARRIER, b=RB),
    row("SYNCS", 0x5A7 | U, CHECK, SM[90:], fixed=when(SM[90], ones(70), ones(76)),
        p=P, address=BARRIER, b=RB),
    row("SYNCS", 0x5B1 | U | ones(73), [always("LD", "operation"), LONG, flag("WATCH", 74)],
        SM[90:],
        d=wide(RD), address=BARRIER),
    row("SYNCS", 0x9B1, [CONTROL, Choice("action", Bits(72), "IVALL WBALL")], SM[90:]),
    row("SYNCS", 0x9B1 | U, [CONTROL, Choice("action", Bits(72), "IV WB")], SM[90:],
        address=BARRIER),
    row("SYNCS", 0x3A7 | ones(77), [always("FLUSH", "operation")], SM[100:]),
    uniform_row(UNIFORM_SYNCS, 0x5B2 | U | ones(72), [always("EXCH", "operation"), LONG], SM[90:],
                d=wide(RD), address=UNIFORM_BARRIER, b=wide(RB)),
    uniform_row(UNIFORM_SYNCS, 0x9B2 | U, [always("LD", "operation"), LONG], SM[90:],
                d=wide(RD), address=UNIFORM_BARRIER),
]
# fmt: on
