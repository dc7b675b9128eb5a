"""Tensor cores: matrix products by a warp, and on sm_90 by a group of four."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from ..encoding import NO_BITS, Bits, Choice, Field
from ..operands import Instruction
from .addresses import uniform_address
from .fields import (
    RD,
    ROUND,
    flags_part,
    immediate,
    name,
    omit_if,
    ones,
    predicate,
    register,
    register_in,
    wide,
)
from .rows import SM, Row, U, Varying, always, flag, mark, row, when

_ELEMENT_BITS = {"TF32": 32, "U8": 8, "S8": 8, "U4": 4, "S4": 4}
_DEFAULT_BITS = {"HMMA": 16, "HGMMA": 16, "BMMA": 1, "BGMMA": 1, "DMMA": 64, "OMMA": 4}


def shape_of(instruction: Instruction) -> tuple[int, int, int]:
    """M, N and K, from a modifier such as "16816" or "64x8x16"."""
    text = instruction.modifiers["shape"]
    found = re.fullmatch(r"(\d+)x(\d+)x(\d+)", text) or re.fullmatch(r"(16|8)(8)(\d+)", text)
    assert found
    return int(found[1]), int(found[2]), int(found[3])


def _fragment(role: str) -> Callable[[Instruction], int]:
    """How many registers each thread has of a matrix."""

    def width(instruction: Instruction) -> int:
        (m, n, k), modifiers = shape_of(instruction), instruction.modifiers
        default = _DEFAULT_BITS.get(instruction.mnemonic, 8)
        if role == "c":
            bits = m * n * (16 if modifiers.get("result") == "F16" else max(default, 32))
        else:
            element = _ELEMENT_BITS.get(modifiers.get(role) or modifiers.get("source", ""), default)
            bits = element * (k * n if role == "b" else m * k >> ("sp" in modifiers))
        return max(bits // 32 // (128 if "GMMA" in instruction.mnemonic else 32), 1)

    return width


D, C = wide(RD, _fragment("c")), wide(register(64, reuse=when(SM[:80], 124)), _fragment("c"))
REUSE_A = when(SM[80:120], 122)


def _a(reuse: Any = REUSE_A, **options: Any) -> Varying:
    return wide(register(24, reuse=reuse, **options), _fragment("a"))


def _b(reuse: Any = 123, **options: Any) -> Varying:
    return wide(register(32, reuse=reuse, **options), _fragment("b"))


SIGNED_A, SIGNED_B = _a(sign="-", negate=72), _b(sign="-", negate=63)
ROW, COLUMN = Choice("part", Bits(73), "ROW"), Choice("part", Bits(74), "? COL")
ROW_A, COLUMN_B = _a(when(SM[:120], 122), part=ROW), _b(part=COLUMN)
ENABLED = predicate(87, "UP", inverted=True)
LATE_ENABLED = when(SM[86:], ENABLED)
DENSE: dict[str, Any] = {"s": LATE_ENABLED}
METADATA = {"metadata": register(40, reuse=when(SM[:120], 50)), "selector": immediate(Bits(48, 50))}
SPARSE = {**DENSE, **METADATA}
ACCUMULATOR = Choice("result", Bits(76), "F16 F32")
HALF_SOURCE = when(SM[80:], Choice("source", Bits(82, 84), "_ BF16 TF32"))
_HALF_SHAPE, _INTEGER_SHAPE = Bits(75) + Bits(78), Bits(75) + Bits(85, 87)
HALF_SHAPE = when(SM[80:], *(Choice("shape", _HALF_SHAPE, s) for s in ("1688 16816 1684", "1688")))
STEP = Choice("step", Bits(79, 81), "STEP0 STEP1 STEP2 STEP3")
VOLTA: dict[str, Any] = {
    "d": wide(RD),
    "a": wide(
        register(24, sign="-", negate=72, part=Choice("part", Bits(73), "ROW COL"), reuse=122)
    ),
    "b": wide(
        register(32, sign="-", negate=63, part=Choice("part", Bits(74), "ROW COL"), reuse=123)
    ),
    "c": wide(register(64, reuse=124)),
}
SATURATE = flag("SAT", 82)
BYTES = [Choice("a", Bits(76), "U8 S8"), Choice("b", Bits(78), "U8 S8"), SATURATE]
NIBBLES = [Choice("a", Bits(76) + Bits(83), "? ? U4 S4"),
           Choice("b", Bits(78) + Bits(84), "? ? U4 S4"),
           SATURATE]  # fmt: skip
INTEGERS = {"d": D, "a": ROW_A, "b": COLUMN_B, "c": C}
SPARSE_INTEGER = mark("SP", 72)


def _integer_shape(spellings: dict[int, str], early: dict[int, str] | None = None) -> Varying:
    late = {code: text for code, text in spellings.items() if text.startswith("16")}
    blackwell = Choice("shape", _INTEGER_SHAPE, late)
    ampere = Choice("shape", _INTEGER_SHAPE, spellings)
    turing = Choice("shape", _INTEGER_SHAPE, early or {})
    return when(SM[100:], blackwell, when(SM[80:], ampere, turing))


_SMALL_FLOATS = "E4M3 E5M2 ? E3M2 E2M3 E2M1"
SMALL_A = when(
    SM[89], Choice("a", Bits(78), "E4M3 E5M2"), Choice("a", Bits(78) + Bits(82, 84), _SMALL_FLOATS)
)
SMALL_B = when(
    SM[89], Choice("b", Bits(79), "E4M3 E5M2"), Choice("b", Bits(79) + Bits(84, 86), _SMALL_FLOATS)
)
SMALL = [Choice("result", Bits(77), "F16 F32"), SMALL_A, SMALL_B]
SMALL_FLOATS = {
    "d": D,
    "a": when(SM[89], _a(sign="-", negate=72, part=ROW), SIGNED_A),
    "b": when(SM[89], _b(sign="-", negate=63, part=COLUMN), SIGNED_B),
    "c": C,
}
SMALL_FIXED = when(SM[120], ones(74))
DOUBLES = {
    "d": D,
    "a": _a(sign="-", negate=72, absolute=73),
    "b": _b(when(SM[:120], 123), sign="-", negate=63, absolute=62),
    "c": wide(register(64, sign="-", negate=75, absolute=74), _fragment("c")),
}
DOUBLE_SHAPE = when(
    SM[90],
    Choice("shape", Bits(76, 78), "8x8x4 16x8x4 16x8x8 16x8x16"),
    when(SM[100:], always("8x8x4", "shape"), always("884", "shape")),
)


def _scaled(sparse: bool) -> dict[str, Any]:
    """The operands of a product whose blocks have scale factors."""
    selectors = _split_uniform(Bits(60, 63) + Bits(73, 78))
    return {
        "d": D,
        "a": SIGNED_A,
        "b": SIGNED_B,
        "c": C,
        "s": ENABLED,
        "scale_a": wide(register(40), 1 + sparse),
        "scale_b": register(52, reuse=51),
        "selectors": selectors,
        "selector": METADATA["selector"] if sparse else None,
    }


def _split_uniform(bits: Bits) -> Field:
    return Field(bits.mask, lambda word: register_in(bits, "UR", word))


GROUP_BARRIER = omit_if(name(Bits(84, 87), {0: "gsb0", 7: "_"}), Bits(84, 87), 7)
_NARROWER_N = (8, 16, 24, *range(32, 257, 16))


def _descriptor(low: int, flags: dict[int, str]) -> Varying:
    return uniform_address(low, space="gdesc", part=flags_part(flags), width=4)


def _group(
    mnemonic: str,
    opcode: int,
    shapes: tuple[dict[int, str], dict[int, str]],
    modifiers: list[Choice],
    flags: dict[int, str],
) -> Iterator[list[Row]]:
    """With `a` in shared memory or in registers, each dense and sparse."""
    of_b = {bit: text for bit, text in flags.items() if text.endswith("B")}
    a = _a(None, sign="-", negate=72) if 72 in flags else _a(None)
    selector = METADATA["selector"]
    selector = selector if mnemonic == "HGMMA" else omit_if(selector, Bits(48, 50), 0)
    for sparse, spellings in filter(lambda each: each[1], enumerate(shapes)):
        kind = [mark("SP", 73), flag("REGOFFSET", 74)] if sparse else []
        kind.append(Choice("shape", Bits(53, 60), spellings))
        rest: dict[str, Any] = {"c": wide(register(64), _fragment("c")), "s": ENABLED}
        rest |= {"metadata": register(40), "selector": selector} if sparse else {}
        # fmt: off
        yield row(mnemonic, 0x800 | opcode | U, [*kind, *modifiers], SM[90],
                  d=D, ab=_descriptor(24, flags), **rest, barrier=GROUP_BARRIER)
        yield row(mnemonic, 0xC00 | opcode | U, [*kind, *modifiers], SM[90],
                  d=D, a=a, b=_descriptor(32, of_b), **rest, barrier=GROUP_BARRIER)
        # fmt: on


def _shapes(*depths: int | None) -> dict[int, str]:
    return {32 * i + n: f"64x{8 * n + 8}x{k}" for i, k in enumerate(depths) if k for n in range(32)}


def _narrower_shapes(depth: int, first: int = 0, step: int = 1) -> dict[int, str]:
    return {first + step * i: f"64x{n}x{depth}" for i, n in enumerate(_NARROWER_N)}


GROUP_ACCUMULATOR = Choice("result", Bits(75), "F16 F32")
NEGATIONS = {72: "negA", 63: "negB"}

# fmt: off
ROWS = [
    row("HMMA", 0x236, [always("884", "shape"), always("F16", "result"), always("F16", "addend"),
                        Choice("step", Bits(79), "STEP0 STEP1"), flag("SATFINITE", 77)], SM[:80],
        **VOLTA),
    row("HMMA", 0x236, [always("884", "shape"), mark("F32", 76, "result"),
                        Choice("addend", Bits(78), "F16 F32"), STEP, flag("SATFINITE", 77)],
        SM[:80], **VOLTA),
    row("HMMA", 0x23C, [HALF_SHAPE, ACCUMULATOR, HALF_SOURCE, when(SM[75], flag("SATFINITE", 77))],
        SM[75:], d=D, a=SIGNED_A, b=SIGNED_B, c=wide(register(64), _fragment("c")), **DENSE),
    row("HMMA", 0x23C,
        [mark("SP", 73), Choice("shape", _HALF_SHAPE, "1688 16816 ? 16832"), ACCUMULATOR,
                        HALF_SOURCE], SM[80:], d=D, a=SIGNED_A, b=SIGNED_B, c=C, **SPARSE),

    row("IMMA", 0x237, [_integer_shape({0: "8816", 4: "16816", 5: "16832"}, {0: "8816"}), *BYTES],
        SM[72:], **INTEGERS, **DENSE),
    row("IMMA", 0x237, [_integer_shape({2: "8832", 5: "16832", 6: "16864"}, {2: "8832"}), *NIBBLES],
        SM[75:90], **INTEGERS, **DENSE),
    row("IMMA", 0x237,
        [SPARSE_INTEGER, _integer_shape({2: "8832", 5: "16832", 6: "16864"}), *BYTES],
        SM[80:], **INTEGERS, **SPARSE),
    row("IMMA", 0x237,
        [SPARSE_INTEGER, _integer_shape({3: "8864", 6: "16864", 7: "168128"}), *NIBBLES],
        SM[80:90], **INTEGERS, **SPARSE),
    row("BMMA", 0x23D, [when(SM[80:], Choice("shape", Bits(75, 77), "88128 168128 168256"),
                             always("88128", "shape")),
                        when(SM[90], mark("AND", 78, "operation"),
                             when(SM[80:], Choice("operation", Bits(78), "XOR AND"),
                                  always("XOR", "operation"))),
                        mark("POPC", 80)], SM[75:100], **INTEGERS, **DENSE),
    row("DMMA", 0x23F, [DOUBLE_SHAPE, ROUND], SM[80:], **DOUBLES, **DENSE),

    row("QMMA", 0x27A, [Choice("shape", Bits(75, 77), "16816 16832"), *SMALL], SM[89, 120],
        fixed=SMALL_FIXED, **SMALL_FLOATS, **DENSE),
    row("QMMA", 0x27A, [mark("SP", 80), Choice("shape", Bits(75, 77), "? 16832 16864"), *SMALL],
        SM[89, 120], fixed=SMALL_FIXED, **SMALL_FLOATS, **SPARSE),
    *(rows for sparse in (False, True) for sp in [mark("SP", 80) if sparse else None] for rows in [
        row("QMMA", 0x47A,
            [always("SF"), sp, always(f"168{32 << sparse}", "shape"), always("F32", "result"),
                            SMALL_A, SMALL_B, always("E8", "scale")], SM[120], ignored=ones(50),
            **_scaled(sparse)),
        row("OMMA", 0x47F,
            [always("SF"), sp, always(f"168{64 << sparse}", "shape"), always("F32", "result"),
                            always("E2M1", "a"), always("E2M1", "b"),
             Choice("scale", Bits(82), "E8 UE4M3"),
                            Choice("blocks", Bits(83), "4X _")], SM[120], ignored=ones(50),
            **_scaled(sparse)),
    ]),

    *_group("HGMMA", 0x1F0, (_shapes(16, 8), _shapes(16, None, 32)),
            [GROUP_ACCUMULATOR, Choice("source", Bits(76, 78), "_ BF16 TF32")],
            NEGATIONS | {61: "tnspA", 62: "tnspB"}),
    *_group("QGMMA", 0x1F3, (_shapes(32), _shapes(None, 64)),
            [GROUP_ACCUMULATOR, Choice("a", Bits(76), "E4M3 E5M2"),
             Choice("b", Bits(77), "E4M3 E5M2")],
            NEGATIONS),
    *_group("IGMMA", 0x1F1, (_narrower_shapes(32, 0, 3), _narrower_shapes(64, 1, 3)),
            [Choice("a", Bits(76), "U8 S8"), Choice("b", Bits(82), "U8 S8"), flag("SAT", 75)], {}),
    *_group("BGMMA", 0x1F2, (_narrower_shapes(256), {}),
            [mark("AND", 78, "operation"), mark("POPC", 80)], {}),
    row("WARPGROUP", 0x9C5, [Choice("operation", Bits(79), "ARRIVE WAIT")], SM[90]),
    row("WARPGROUP", 0x9C5, [mark("DEPBAR", 80, "operation"), mark("LE", 47)], SM[90],
        barrier=name(NO_BITS, "gsb0"), count=immediate(Bits(72, 75))),
]
# fmt: on
