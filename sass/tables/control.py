"""Branches, calls, convergence and waiting."""

from collections.abc import Iterator
from typing import Any

from ..encoding import NO_BITS, Bits, Choice, Field
from ..operands import Name
from .fields import (
    CONDITION,
    CONSTANT_WORD,
    IMM32,
    RA,
    RB,
    RD,
    URA,
    URB,
    changed,
    immediate,
    name,
    omit_if,
    ones,
    predicate,
    register,
    signed_immediate,
    target,
    wide,
)
from .rows import ALL, SM, Row, U, always, flag, mark, row, uniform_row, when

_DISTANCES = (Bits(16, 24) + Bits(34, 82), Bits(34, 82))
TARGET = when(SM[90:], *map(target, _DISTANCES))
BESIDE_TARGET = changed(TARGET, separator=" ")
BESIDE_OFFSET = changed(
    when(SM[90:], *(omit_if(signed_immediate(bits, 4), bits, 0) for bits in _DISTANCES)),
    separator=" ",
)
ABSOLUTE = when(
    SM[90:], immediate(Bits(16, 24) + Bits(34, 81), scale=4), immediate(Bits(34, 81), scale=4)
)
DEPTH = Choice("depth", Bits(85, 87), "_ INC DEC")
_MODE = Bits(32, 34)
DIVERGENCE = Choice("mode", _MODE, "_ ? DIV CONV")
UNANIMOUS, ANY = Choice("mode", _MODE, "? U"), when(SM[90:], flag("ANY", 84))
LANES = when(SM[100:], register(24, "UR", "~", 82), register(24, "UR", "~", 30))
NOINC = flag("NOINC", 86)
BARRIER, FAR_BARRIER = register(16, "B"), register(24, "B")
RECONVERGENCE = when(SM[100:], Choice("kind", Bits(72, 74), "_ RELIABLE RECONVERGENT"))
RELATIVE, ABS = always("REL", "mode"), always("ABS", "mode")
NODEC = flag("NODEC", 86)


def _jumps(direct: str, opcode: int, place: Any, role: str) -> Iterator[list[Row]]:
    to = {role: place}
    not_first = when(SM[100:], flag("NOT_TID0", 83)) if direct == "BRA" else None
    # fmt: off
    yield from [
        row(direct, 0x800 | opcode, [DEPTH, DIVERGENCE], s=CONDITION, **to),
        row(direct, 0x800 | opcode, [DEPTH, UNANIMOUS, ANY, not_first],
            s=CONDITION, **to),
        row(direct, 0x800 | opcode | U, [DEPTH, Choice("mode", _MODE, "? ? DIV CONV")], SM[80:],
            s=CONDITION, mask=LANES, **to),
        row(direct, 0x400 | opcode | U, [DEPTH, UNANIMOUS, ANY], SM[80:],
            s=CONDITION, t=predicate(24, "UP"), **to),
    ]
    # fmt: on


def _with_any_source(
    mnemonic: str,
    opcode: int,
    modifiers: list[Any],
    on: frozenset[int] = ALL,
    **operands: Any,
) -> Iterator[list[Row]]:
    yield row(mnemonic, 0x200 | opcode, modifiers, on, **operands, b=RB)
    yield row(mnemonic, 0x800 | opcode, modifiers, on, **operands, b=immediate(IMM32))
    yield row(mnemonic, 0xA00 | opcode, modifiers, on & SM[:100], **operands, b=CONSTANT_WORD)
    yield row(mnemonic, 0xC00 | opcode | U, modifiers, on, **operands, b=URB)


_STATES = [f"THREAD_STATE_ENUM.{n}" for n in range(5)] + [
    "TRAP_RETURN_PC.LO",
    "TRAP_RETURN_PC.HI",
    "TRAP_RETURN_MASK",
    "MEXITED",
    "MKILL",
    "MACTIVE",
    "MATEXIT",
    "OPT_STACK",
    "API_CALL_DEPTH",
    "ATEXIT_PC.LO",
    "ATEXIT_PC.HI",
    "MCOLLECTIVE",
]
STATE = when(
    SM[90:], *(name(Bits(24, 30), dict(enumerate(s, 16))) for s in (_STATES, _STATES[:-1]))
)
WORD, QUADS = always("32", "size"), flag("PQUAD", 84)
RETURN_ADDRESS = name(Bits(31), "Rpc.LO Rpc.HI")
SLEEP = [flag("RAND", 86), flag("WARP", 85), when(SM[90:], flag("SYNCS", 84))]
_SCOREBOARD_SET = Bits(32, 38)
SCOREBOARDS = Field(
    _SCOREBOARD_SET.mask,
    lambda w: Name(f"{{{','.join(n for n in '543210' if _SCOREBOARD_SET(w) >> int(n) & 1)}}}"),
    omitted=_SCOREBOARD_SET.equal(0),
)
SCOREBOARD = name(Bits(44, 47), "SB0 SB1 SB2 SB3 SB4 SB5")
TRAP_CODE = omit_if(immediate(Bits(34, 37)), Bits(34, 37), 0)
EXCLUSIVE = when(SM[80:], flag("EXCLUSIVE", 86))

# fmt: off
ROWS = [
    *_jumps("BRA", 0x147, TARGET, "target"),
    *_jumps("JMP", 0x14A, ABSOLUTE, "address"),
    row("BRX", 0x949, [DEPTH], s=CONDITION, a=wide(RA), offset=BESIDE_OFFSET),
    row("JMX", 0x94C, [DEPTH], s=CONDITION, a=wide(RA), offset=BESIDE_OFFSET),
    row("BRXU", 0x958 | U, [DEPTH, Choice("mode", _MODE, "_ U DIV CONV")],
        s=CONDITION, a=wide(URA), offset=BESIDE_OFFSET),
    row("JMXU", 0x959 | U, [DEPTH, Choice("mode", _MODE, "_ U DIV CONV")],
        s=CONDITION, a=wide(URA), offset=BESIDE_OFFSET),
    row("CALL", 0x944, [RELATIVE, NOINC], s=CONDITION, target=TARGET),
    row("CALL", 0x344, [RELATIVE, NOINC], s=CONDITION, a=wide(RA), target=BESIDE_TARGET),
    row("CALL", 0x944 | U, [RELATIVE, NOINC], s=CONDITION, a=wide(URA), target=BESIDE_TARGET),
    row("CALL", 0x943, [ABS, NOINC], s=CONDITION, address=ABSOLUTE),
    row("CALL", 0x343, [ABS, NOINC], s=CONDITION, a=wide(RA), offset=BESIDE_OFFSET),
    row("CALL", 0x943 | U, [ABS, NOINC], s=CONDITION, a=wide(URA), offset=BESIDE_OFFSET),
    row("CALL", 0xB43, [ABS, NOINC], SM[:100], s=CONDITION, a=wide(CONSTANT_WORD)),
    *(rows for bits, a in [(0, wide(RA)), (U, wide(URA))] for rows in [
        row("RET", 0x950 | bits, [RELATIVE, NODEC], s=CONDITION, a=a, target=BESIDE_TARGET),
        row("RET", 0x950 | bits | ones(85), [ABS, NODEC], s=CONDITION, a=a,
            offset=changed(BESIDE_OFFSET, omitted=None)),
    ]),
    row("LEPC", 0x34E, d=wide(RD)),
    row("LEPC", 0x94E, on=SM[90:], d=wide(RD), target=target(Bits(24, 82), 1)),
    uniform_row("ULEPC", 0x3CE | U, on=SM[90:], d=wide(RD)),
    uniform_row("ULEPC", 0x9CE | U, on=SM[90:], d=wide(RD), target=target(Bits(24, 82), 1)),
    row("RPCMOV", 0x353, [WORD], d=RD, b=RETURN_ADDRESS),
    row("RPCMOV", 0x352, [WORD], d=RETURN_ADDRESS, b=register(32, reuse=123)),
    row("RPCMOV", 0x952, [WORD], d=RETURN_ADDRESS, b=immediate(IMM32)),
    row("RPCMOV", 0xD52 | U, [WORD], d=RETURN_ADDRESS, b=URB),
    row("RPCMOV", 0x954, [always("64", "size")], d=name(NO_BITS, "Rpc"), b=ABSOLUTE),

    row("EXIT", 0x94D, [Choice("mode", Bits(84, 86), "_ KEEPREFCOUNT PREEMPTED"),
                        flag("NO_ATEXIT", 86)], s=CONDITION),
    row("KILL", 0x95B, s=CONDITION),
    row("BPT", 0x95C, [Choice("kind", Bits(84, 87), "? ? ? TRAP INT")],
        code=TRAP_CODE),
    row("PMTRIG", 0x801, s=CONDITION, b=immediate(Bits(32, 48))),
    row("NOP", 0x918),
    row("YIELD", 0x946, s=CONDITION),
    *_with_any_source("NANOSLEEP", 0x15D, SLEEP, s=CONDITION),
    row("NANOSLEEP", 0x95D, [mark("CLEAR", 83)], SM[80:], s=CONDITION),
    row("DEPBAR", 0x91A, [mark("LE", 47)],
        scoreboard=SCOREBOARD, count=immediate(Bits(38, 44)), others=SCOREBOARDS),
    row("DEPBAR", 0x91A, others=SCOREBOARDS),

    row("BSSY", 0x945, [RECONVERGENCE], s=CONDITION, barrier=BARRIER, target=target(Bits(34, 64))),
    row("BSYNC", 0x941, [RECONVERGENCE], s=CONDITION, barrier=BARRIER),
    row("BREAK", 0x942, [when(SM[100:], flag("RELIABLE", 72))], s=CONDITION, barrier=BARRIER),
    row("BMOV", 0x355, [WORD, flag("CLEAR", 84)], d=RD, b=FAR_BARRIER),
    row("BMOV", 0x355, [WORD, flag("CLEAR", 84)], d=RD, b=STATE),
    *_with_any_source("BMOV", 0x156, [WORD, QUADS], d=FAR_BARRIER),
    *_with_any_source("BMOV", 0x156, [WORD, QUADS], d=STATE),
    row("BMOV", 0xF55, [WORD, mark("CLEAR", 84)], d=BARRIER, b=FAR_BARRIER),
    row("BMOV", 0xF55, [WORD], d=BARRIER, b=STATE),
    row("BMOV", 0xF56, [WORD, QUADS], d=FAR_BARRIER, b=BARRIER),
    row("BMOV", 0xF56, [WORD, QUADS], d=STATE, b=BARRIER),
    row("WARPSYNC", 0x348, [EXCLUSIVE], SM[:90], s=CONDITION, mask=RB),
    row("WARPSYNC", 0x948, on=SM[:90], s=CONDITION, mask=immediate(IMM32)),
    row("WARPSYNC", 0xB48, on=SM[:90], s=CONDITION, mask=CONSTANT_WORD),
    row("WARPSYNC", 0xD48 | U, on=SM[:90], s=CONDITION, mask=URB),
    row("WARPSYNC", 0x348, [flag("EXCLUSIVE", 85)], SM[90:], s=CONDITION, mask=RA),
    row("WARPSYNC", 0x348, [mark("COLLECTIVE", 86)], SM[90:], s=CONDITION, mask=RA, target=TARGET),
    row("WARPSYNC", 0x948, [always("ALL")], SM[90:], s=CONDITION),
    row("WARPSYNC", 0x948, [mark("COLLECTIVE", 86), always("ALL")], SM[90:],
        s=CONDITION, target=TARGET),
    row("ENDCOLLECTIVE", 0x91B, on=SM[90:], s=CONDITION),
]
# fmt: on
