"""The tensor memory of sm_100 to sm_110, and the matrix products that accumulate in it."""

from collections.abc import Iterator
from typing import Any

from ..encoding import NO_BITS, Bits, Choice
from ..operands import Instruction
from .addresses import uniform_address
from .fields import (
    RB,
    RC,
    RD,
    WHOLE,
    P,
    S,
    flags_part,
    following,
    immediate,
    omit_if,
    ones,
    register,
    unless_zero,
    wide,
)
from .rows import SM, Row, U, Varying, always, flag, mark, uniform_row, when

ON = SM[100:120]
_OFFSET = Bits(40, 64) + Bits(72, 80)
PAIRED = flag("2CTA", 85)
_SHAPES = "16dp128bit 16dp256bit _ 16dp64bit 16dp32bit_t0_t15 16dp32bit_t16_t31"
SHAPE = Choice("shape", Bits(81, 83) + Bits(87), _SHAPES)
REPEAT = Choice("repeat", Bits(83, 86), "_ x2 x4 x8 x16 x32 x64 x128")


def _cell(low: int, offset: Bits = NO_BITS, **options: Any) -> Varying:
    return uniform_address(low, offset, space="tmem", optional=True, **options)


def _registers(instruction: Instruction) -> int:
    per_repeat = {"16dp128bit": 2, "16dp256bit": 4}.get(instruction.modifiers.get("shape", ""), 1)
    return per_repeat * int(instruction.modifiers.get("repeat", "x1")[1:])


def _per_thread(low: int) -> Varying:
    """A general register in an instruction that is otherwise uniform."""
    field = wide(register(low), _registers)
    return Varying(lambda context: field.pick(context._replace(uniform=False)))


KEEP_A = flags_part({86: "A_REUSE", 84: "A_KEEP"})
KEEP_B = flags_part({82: "B_REUSE", 81: "B_KEEP"})
BUFFERED_B = Choice(
    "part",
    KEEP_B.bits + Bits(79, 81),
    {
        buffer << 2 | value: ".".join(filter(None, [text, f"BUFFER{buffer}" * bool(buffer)])) or "_"
        for value, text in KEEP_B.spellings.items()
        for buffer in range(4)
    },
)
KIND = Bits(72, 74)
SCALE = omit_if(immediate(Bits(75, 79)), Bits(75, 79), 0)
BLOCKS = when(
    SM[100, 110], Choice("blocks", Bits(62), "4X _"), Choice("blocks", Bits(62), "BLOCK16 _")
)


def _products() -> Iterator[list[Row]]:
    """`a` is in shared memory or in tensor memory."""
    for opcode, a, shift in [
        (0x5EA, uniform_address(24, space="gdesc", part=KEEP_A, wide=True), None),
        (0x9EA, _cell(24, part=KEEP_A), flag("ASHIFT", 74)),
    ]:
        b = uniform_address(32, space="gdesc", part=when(SM[107], KEEP_B, WHOLE), wide=True)
        common = {"a": a, "b": b, "c": _cell(64), "metadata": _cell(40)}
        common["descriptor"] = following(uniform_address(40, space="idesc"))
        modifiers = [PAIRED, shift]
        lanes = {"lanes": unless_zero(48, "UR"), "s": S}
        scaled = {**common, "scales": _cell(48, wide=True), "s": S}
        kept = uniform_address(32, space="gdesc", part=when(SM[107], KEEP_B, BUFFERED_B), wide=True)
        buffered, stationary = {**common, "b": kept}, [mark("WS", 83), shift]
        # fmt: off
        for mnemonic, kind, on, last in [
            ("UTCHMMA", 0, ON, {"scale": SCALE}), ("UTCIMMA", 1, SM[100, 110], {}),
            ("UTCQMMA", 3, ON, {}),
        ]:
            bits = opcode | U | KIND.holding(kind)
            yield uniform_row(mnemonic, bits, modifiers, on, **common, **lanes, **last)
            yield uniform_row(mnemonic, bits, stationary, on, **buffered, **lanes, **last)
        yield from [
            uniform_row("UTCOMMA", opcode | U | ones(63), [PAIRED, BLOCKS], ON, **scaled),
            uniform_row("UTCQMMA", (0xDEA if opcode == 0x5EA else 0xFEA) | U | KIND.holding(3),
                        [PAIRED], ON, **scaled),
        ]
        # fmt: on


_COPIES = "_ ? 4dp256bit 128dp128bit 2x64dp128bit_lw02_lw13 2x64dp128bit_lw01_lw23 4x32dp128bit"
COPY = [always("T.S", "direction"), PAIRED, Choice("shape", Bits(83, 85) + Bits(88), _COPIES),
        Choice("expand", Bits(80, 82), "_ U4x16P64 U6x16P32")]  # fmt: skip
STATISTICS = [always("STAT"), Choice("shape", SHAPE.bits, {2: "_"}),
              Choice("repeat", REPEAT.bits, "? x2 x4 x8 x16 x32 x64 x128"),
              Choice("operation", Bits(66, 68), "MAX MAXABS MIN MINABS"),
              Choice("type", Bits(64, 66), "_ S32 F32"), flag("NAN", 68)]  # fmt: skip
COMMIT = [
    PAIRED,
    flag("A0TX", 77),
    flag("MULTICAST", 75),
    when(SM[107], flag("MMA_READ_SHM_A", 74)),
]

# fmt: off
ROWS = [
    uniform_row("LDTM", 0x9EE | U, [SHAPE, REPEAT, flag("PACK16BIT", 80)], ON,
                d=_per_thread(16), address=_cell(32, _OFFSET)),
    uniform_row("LDTM", 0x5EE | U, STATISTICS, SM[103, 107, 110],
                e=wide(_per_thread(24), 1), d=_per_thread(16), address=_cell(32, _OFFSET)),
    uniform_row("STTM", 0x9ED | U, [SHAPE, REPEAT, flag("EXPAND16BIT", 80)], ON,
                address=_cell(64, _OFFSET), b=_per_thread(32)),
    uniform_row("UTCCP", 0x9E7 | U, COPY, ON,
                address=_cell(24, _OFFSET), b=uniform_address(32, space="gdesc", wide=True)),
    uniform_row("UTCSHIFT", 0x9E6 | U, [PAIRED, mark("DOWN", 80)], ON, address=_cell(24, _OFFSET)),
    *_products(),
    uniform_row("UTCBAR", 0x3E9 | U, COMMIT, ON, address=uniform_address(24), b=RB,
                c=unless_zero(64, "UR")),
    uniform_row("UTCBAR", 0x9E9, [always("FLUSH")], ON),
    uniform_row("UTCATOMSWS", 0x3E3 | U, [PAIRED, always("CAS", "operation")], ON, p=P, d=RD, b=RB,
                c=RC),
    uniform_row("UTCATOMSWS", 0x5E3 | U,
                [PAIRED, always("FIND_AND_SET", "operation"), flag("ALIGN", 75)],
                ON, p=P, d=RD, b=RB),
    uniform_row("UTCATOMSWS", 0x9E3 | U, [PAIRED, Choice("operation", Bits(87), "AND OR")], ON,
                d=RD, b=RB),
    uniform_row("UGETNEXTWORKID", 0x3CA | U, [Choice("mode", Bits(72), "SELFCAST BROADCAST")],
                SM[100:],
                excluded=[Bits(25, 32).equal(0x7F)], address=uniform_address(24),
                barrier=following(uniform_address(24))),
]
# fmt: on
