"""The copy engine of sm_90 and later (TMA), for plain ranges and for tiles of tensors."""

from collections.abc import Iterator
from typing import Any

from ..encoding import Bits, Choice
from .addresses import OFFSET, PREFETCHES, uniform_address
from .atomics import OPERATIONS
from .fields import RC, name, ones
from .rows import SM, Row, U, always, flag, mark, uniform_row, when

# Each of these is the first of several registers, whose number depends on the operation.
TO, FROM = uniform_address(32), uniform_address(24, wide=True)
POLICY = uniform_address(40, space="desc", wide=True)
NEWEST, NOT_NEWEST = SM[107], SM[90:] - SM[107]
DESTINATION, SOURCE = Choice("to", Bits(73), "G S"), Choice("from", Bits(74), "G S")
ORDER = Choice("order", Bits(77, 81), {0: "_", 5: "STRONG.SM", 7: "STRONG.GPU", 10: "STRONG.SYS"})
MULTICAST = when(
    NEWEST,
    Choice("multicast", Bits(75) + Bits(87), "_ MULTICAST MULTICAST32"),
    flag("MULTICAST", 75),
)
COUNTED = when(SM[100:120], flag("COUNTED", 85))
_CHECKS = "80000000 XXXX8000 XXXXXX80 XXXXXXX8 EVERY_FF"
VALIDITY = when(NEWEST, Choice("check", Bits(60, 63), " VALIDCHK_".join(["_", *_CHECKS.split()])))
COPY = [DESTINATION, SOURCE, MULTICAST, when(SM[100:], flag("DST_G_BYTE_MASK", 84)),
        Choice("prefetch", Bits(81, 83), PREFETCHES), flag("SEQUENCED", 83), COUNTED, VALIDITY,
        ORDER]  # fmt: skip
REDUCTION = Choice("operation", Bits(87, 90), OPERATIONS)
TYPE = Choice("type", Bits(81, 85), "_ S32 U64 S64 F16.RN F32.RN F32.FTZ.RN F64.RN BF16.RN")
DIMENSIONS = Choice("dimensions", Bits(79, 82), "1D 2D 3D 4D 5D")
OVERRIDES = [when(NEWEST, flag("TENSOR_GADDR", 86)),
             when(NEWEST, flag("TENSOR_STRIDE_SIZE_MAX256", 77))]  # fmt: skip
PAIRED = when(SM[100:120], flag("2CTA", 85))
ONLY_ZERO = name(Bits(32, 40), {0xFF: "URZ"})
L2 = always("L2")
CACHE_OPERATION = Choice("operation", Bits(72, 74), "PF PM DM RM")
PREFETCH = Choice("operation", Bits(72, 74), "PF")


def _mode(*by_generation: tuple[frozenset[int], str]) -> Any:
    choice = None
    for on, spellings in by_generation:
        choice = when(on, Choice("mode", Bits(82, 85), spellings), choice)
    return choice


LOAD_MODE = _mode((SM[90], "_ IM2COL"), (SM[100:], "_ IM2COL W128 W GATHER4"),
                  (SM[120], "_ IM2COL ? W GATHER4"))  # fmt: skip
GATHER = _mode((SM[100:], "_ ? ? ? GATHER4"))
PREFETCH_MODE = _mode((SM[90], "? IM2COL"), (SM[100:], "? IM2COL W128 W"),
                      (SM[120], "? IM2COL ? W"),
                      (NEWEST, "_ IM2COL W128 W"))  # fmt: skip
STORE_MODE = _mode((SM[90], "_ IM2COL"), (SM[100:], "_ IM2COL SCATTER4"),
                   (NEWEST, "_ IM2COL SCATTER4 W"))  # fmt: skip
REDUCE_MODE = _mode((SM[90:], "_ IM2COL"), (NEWEST, "_ IM2COL ? W"))


def _with_policy(
    mnemonic: str, opcode: int, modifiers: list[Any], on: frozenset[int] = SM[90:], **operands: Any
) -> Iterator[list[Row]]:
    """Bit 76 adds a descriptor of cache policy. Without it, ptxas leaves any value in its field."""
    yield uniform_row(mnemonic, opcode | U, modifiers, on, ignored=ones(40, 48), **operands)
    modifiers = [PREFETCH if each is CACHE_OPERATION else each for each in modifiers]
    yield uniform_row(mnemonic, opcode | U | ones(76), modifiers, on, **operands, policy=POLICY)


TILE: dict[str, Any] = {"tile": TO, "address": FROM}
RANGE: dict[str, Any] = {"to": TO, "address": FROM, "size": RC}
LATE_COUNTED = when(NEWEST, COUNTED)

# fmt: off
ROWS = [
    *_with_policy("UBLKCP", 0x3BA, COPY, **RANGE),
    *_with_policy("UBLKRED", 0x3BB,
                  [DESTINATION, mark("S", 74, "from"), REDUCTION, COUNTED, TYPE, ORDER],
                  **RANGE),
    *_with_policy("UBLKPF", 0x3BC, [L2], NOT_NEWEST, address=FROM, size=RC),
    *_with_policy("UBLKL2CCTL", 0x3BC, [CACHE_OPERATION], NEWEST, address=FROM, size=RC),

    *_with_policy("UTMALDG", 0x3B4,
                  [DIMENSIONS, LOAD_MODE, MULTICAST, PAIRED, *OVERRIDES, VALIDITY],
                  **TILE, c=RC),
    *_with_policy("UTMALDG", 0x5B4, [DIMENSIONS, GATHER, PAIRED, *OVERRIDES, VALIDITY], **TILE),
    *_with_policy("UTMASTG", 0x3B5, [DIMENSIONS, STORE_MODE, *OVERRIDES, LATE_COUNTED], **TILE),
    *_with_policy("UTMAREDG", 0x3B6, [DIMENSIONS, REDUCE_MODE, REDUCTION, *OVERRIDES, LATE_COUNTED],
                  **TILE),
    *_with_policy("UTMAPF", 0x3B8, [L2, DIMENSIONS, PREFETCH_MODE], NOT_NEWEST, **TILE, c=RC),
    *_with_policy("UTMAPF", 0x5B8, [L2, DIMENSIONS, GATHER], NOT_NEWEST, **TILE),
    *_with_policy("UTMAL2CCTL", 0x3B8, [CACHE_OPERATION, DIMENSIONS, PREFETCH_MODE, *OVERRIDES],
                  NEWEST, excluded=[DIMENSIONS.bits.equal(0)], **TILE, c=RC),
    *_with_policy("UTMAL2CCTL", 0x5B8, [CACHE_OPERATION, DIMENSIONS, GATHER, *OVERRIDES], NEWEST,
                  **TILE),
    uniform_row("UTMACCTL", 0x9B9, [mark("IVALL", 83, "operation")], SM[90:]),
    uniform_row("UTMACCTL", 0x9B9 | U, [Choice("operation", Bits(82), "IV PF")], SM[90:],
                address=FROM),
    uniform_row("UMEMSETS", 0x3CB | U, [always("64", "type")], SM[100:],
                address=uniform_address(24, OFFSET, optional=True), b=ONLY_ZERO, size=RC),
    uniform_row("UTMACMDFLUSH", 0x9B7, on=SM[90:]),
]
# fmt: on
