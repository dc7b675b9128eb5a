"""Conversions between number formats."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..encoding import Bits, Choice
from .fields import FTZ, PLAIN, RD, ROUND, ones, source, wide
from .floating import F32, F64, UNIFORM, one_half
from .rows import (
    ALL,
    B_VARIES,
    BOTH_VARY,
    SM,
    Row,
    Varying,
    alu,
    always,
    flag,
    mark,
    per_thread,
    when,
)

TO_INTEGRAL = Choice("round", Bits(78, 80), "_ FLOOR CEIL TRUNC")
RESULT, SOURCE = Bits(75, 78), Bits(84, 87)
_FLOAT_CODES = {"F16": 1, "F32": 2, "F64": 3, "BF16": 4}
_FLOAT_SOURCES = {"F16": one_half("f16"), "F32": F32, "F64": F64, "BF16": one_half("bf16")}
_INTEGERS = {8: (0, "U8 S8"), 16: (1, "U16 S16"), 32: (2, "U32 _"), 64: (3, "U64 S64")}
_INTEGER_PARTS = {8: "_ B1 B2 B3", 16: "_ H1"}


def _float(role: str, kind: str, implied: str = "") -> Choice:
    bits = RESULT if role == "result" else SOURCE
    return Choice(role, bits, {_FLOAT_CODES[kind]: "_" if kind == implied else kind})


def _having(*kinds: str) -> frozenset[int]:
    return SM[90:] if "BF16" in kinds else ALL


def _between_floats(result: str, kind: str, on: frozenset[int] = ALL) -> list[Row]:
    double = "F64" in (result, kind)
    modifiers = [FTZ, _float("result", result), _float("source", kind), ROUND]
    # fmt: off
    return alu("F2F", 0x110 if double else 0x104, B_VARIES, modifiers, on=on,
               twin=None if double else (0x05B, UNIFORM),
               d=wide(RD, 1 + (result == "F64")), b=_FLOAT_SOURCES[kind])
    # fmt: on


def _to_integral(kind: str) -> list[Row]:
    double = kind == "F64"
    modifiers = [FTZ, _float("result", kind, kind), _float("source", kind, "F32"), TO_INTEGRAL]
    # fmt: off
    return alu("FRND", 0x113 if double else 0x107, B_VARIES, modifiers, on=_having(kind),
               twin=None if double else (0x05D, UNIFORM),
               d=wide(RD, 1 + double), b=_FLOAT_SOURCES[kind])
    # fmt: on


def _with_integers(kind: str, size: int) -> Iterator[list[Row]]:
    (code, names), long = _INTEGERS[size], size == 64 or kind == "F64"
    integer = Choice("result", Bits(72), names)
    modifiers = [FTZ, integer, _float("source", kind, "F32"), TO_INTEGRAL, flag("NTZ", 77)]
    # fmt: off
    yield alu("F2I", (0x111 if long else 0x105) | Bits(75, 77).holding(code), B_VARIES, modifiers,
              on=_having(kind), twin=None if long else (0x05C, UNIFORM),
              d=wide(RD, 1 + (size == 64)), b=_FLOAT_SOURCES[kind])
    part = Choice("part", Bits(60, 62), _INTEGER_PARTS.get(size, "_"))
    for signed, spelling in enumerate(names.split()):
        number = source("signed" if signed and size >= 32 else "hex", part=part, packed=size < 32)
        modifiers = [_float("result", kind, "F32"), Choice("source", Bits(74), {signed: spelling})]
        forms = B_VARIES if size == 32 else (1, 5, 6)
        yield alu("I2F", (0x112 if long else 0x106) | SOURCE.holding(code), forms,
                  [*modifiers, ROUND], on=_having(kind), twin=None if long else (0x05A, UNIFORM),
                  d=wide(RD, 1 + (kind == "F64")), b=wide(number, 1 + (size == 64)))
    # fmt: on


def _exactly_from(kind: str, signed: int, number: Varying) -> list[Row]:
    rounding = Choice("round", Bits(78, 80), "_ ? ? RZ")
    modifiers = [_float("result", "F32"), Choice("source", Bits(74), {signed: kind}), rounding]
    # fmt: off
    return alu("I2FP", 0x045 | SOURCE.holding(2), B_VARIES, modifiers, on=SM[86:],
               twin=(0x05E, UNIFORM), d=RD, b=number)
    # fmt: on


# F2FP converts and packs. Its `layout` says which of the three sources it takes.
_LAYOUT = Bits(78) + Bits(89, 91)
_PACKED_RESULT, _PACKED_SOURCE = Bits(76) + Bits(85, 88), Bits(73, 75) + Bits(82, 84)
_RESULTS = {"F16": 0, "BF16": 1, "E2M1": 3, "TF32": 5, "E2M3": 6, "E3M2": 7, "E5M2": 8, "E4M3": 9}
_RESULTS |= {"S2_6": 11, "E8": 12, "UE5M3": 13}
_SOURCES = {"F32": 0, "F16": 1, "E5M2": 2, "E4M3": 3, "E2M1": 5, "E2M3": 6, "E3M2": 7}
_SOURCES |= {"BF16": 9, "E8": 11, "UE5M3": 12}
_LAYOUTS = {"PACK_AB": 0, "MERGE_C": 1, "UNPACK_B": 2, "PACK_B": 3}
_LAYOUTS |= {"UNPACK_B_MERGE_C": 4, "PACK_AB_MERGE_C": 5}
_UNIFORM_RESULTS = {"BF16": 0, "F16": 1, "TF32": 3, "E5M2": 4, "E4M3": 5}
_UNIFORM_SOURCES = {"E5M2": 0, "E4M3": 1, "F32": 2, "F16": 3}
_ROUND = Bits(79, 81)
NEAREST_OR_ZERO = when(SM[80:], Choice("round", _ROUND, "_ ? ? RZ"))
NEAREST_OR_UP = Choice("round", _ROUND, "_ ? RP RZ")
STOCHASTIC = mark("RS", 81, "round")
FINITE = when(SM[80:], per_thread(flag("SATFINITE", 77), flag("SATFINITE", 82)))
RELU = when(SM[80:], per_thread(flag("RELU", 75), flag("RELU", 74)))
_WORD = source("f32")
_HALF_OF_C = source("f32", part=Choice("part", Bits(72), "_ H1"), packed=True)
_HALF_OF_B = source("f32", part=Choice("part", Bits(88), "_ H1"), packed=True)
_BYTE_OF_B = source("f32", part=Choice("part", Bits(72) + Bits(88), "_ B1 B2 B3"), packed=True)


def _kinds(name: str, bits: Bits, codes: dict[str, int], listed: str, implied: str) -> Varying:
    spelled = {codes[kind]: kind for kind in listed.split() if kind in codes}
    early = {code: "_" if kind == implied else kind for code, kind in spelled.items()}
    return when(SM[89:], Choice(name, bits, spelled), Choice(name, bits, early))


def _pack(
    results: str,
    sources: str,
    layout: str,
    on: frozenset[int],
    before: Sequence[Any] = (FINITE, RELU),
    after: Sequence[Any] = (),
    **changed: Any,
) -> list[Row]:
    modifiers = [
        *before,
        per_thread(_kinds("result", _PACKED_RESULT, _RESULTS, results, "F16"),
                   _kinds("result", RESULT, _UNIFORM_RESULTS, results, "")),
        per_thread(_kinds("source", _PACKED_SOURCE, _SOURCES, sources, "F32"),
                   _kinds("source", Bits(84, 86), _UNIFORM_SOURCES, sources, "")),
        Choice("layout", _LAYOUT, {_LAYOUTS[layout]: layout}),
        *(per_thread(each) for each in after),
    ]  # fmt: skip
    operands = {
        "a": _WORD if "AB" in layout else None,
        "b": per_thread(_HALF_OF_B, _WORD) if layout == "UNPACK_B" else _WORD,
        "c": _HALF_OF_C if "MERGE" in layout else None,
    } | changed
    absent = sum(ones(low, low + 8) for role, low in (("a", 24), ("c", 64)) if not operands[role])
    twin = (0x0BA, UNIFORM) if min(on) < 100 else None
    forms = BOTH_VARY if operands["c"] else B_VARIES
    # fmt: off
    return alu("F2FP", 0x03E, forms, modifiers, on=on, twin=twin, fixed=per_thread(absent),
               ignored=per_thread(0, absent), d=RD, **operands)
    # fmt: on


def _narrowing(results: str, on: frozenset[int], **options: Any) -> Iterator[list[Row]]:
    """Two singles, or a pair of halves, into part of a register whose rest comes from `c`."""
    yield _pack(results, "F32", "PACK_AB_MERGE_C", on, **options)
    yield _pack(results, "F16", "UNPACK_B_MERGE_C", on, **options)
    yield _pack(results, "BF16", "UNPACK_B_MERGE_C", on & SM[100:], **options)


EIGHT_BITS, SIX_BITS = "E5M2 E4M3", "E2M3 E3M2"
WITH_STOCHASTIC = SM[100, 103, 107]
ALWAYS_FINITE = [mark("SATFINITE", 77), RELU]
USUALLY_FINITE = [Choice("satfinite", Bits(77), "SATFINITE _"), RELU]
UPWARDS = when(SM[100:], Choice("round", _ROUND, "_ ? RP"))
SCALED = mark("SCALE_BY_C", 84)
NARROW = Choice("result", Bits(76, 78), "U8 S8 U16 S16")
SATURATION = when(
    SM[90:],
    per_thread(*(Choice("sat", Bits(74, 76), f"_ SAT {relu}") for relu in ("SATRELU", "RELU"))),
    when(SM[86:], Choice("sat", Bits(74, 76), "SAT _ SATRELU"), always("SAT")),
)
TO_BYTES = [Choice("result", Bits(76), "U8 S8"), always("F32", "source"),
            Choice("round", Bits(78, 80), "_ ? ? TRUNC"), flag("NTZ", 74),
            flag("RELU", 75)]  # fmt: skip


def _into_nibbles(results: str, kept: str) -> list[Row]:
    """The part of `c` says how many of its bits are kept."""
    modifiers = [Choice("result", Bits(76, 79), results), always("S32", "source"), SATURATION]
    c = source(part=Choice("part", Bits(72, 74), kept), packed=True)
    return alu(
        "I2IP", 0x039, B_VARIES, modifiers, on=SM[75:], d=RD, a=PLAIN, b=source("signed"), c=c
    )


# fmt: off
ROWS = [
    *(_between_floats(*kinds) for kinds in [("F16", "F32"), ("F32", "F16"), ("F16", "F64"),
                                            ("F64", "F16"), ("F32", "F64"), ("F64", "F32")]),
    _between_floats("BF16", "F32", SM[80:]),
    *(_between_floats(*kinds, SM[90:]) for kinds in [("F32", "BF16"), ("F64", "BF16"),
                                       ("BF16", "F64"), ("F16", "BF16"), ("BF16", "F16")]),
    *map(_to_integral, _FLOAT_CODES),
    *(rows for kind in _FLOAT_CODES for size in _INTEGERS for rows in _with_integers(kind, size)),
    _exactly_from("U32", 0, PLAIN),
    _exactly_from("S32", 1, source("signed")),
    alu("F2IP", 0x043, BOTH_VARY, TO_BYTES, on=SM[86:], twin=(0x059, UNIFORM),
        d=RD, a=source("f32"), b=source("f32"), c=_HALF_OF_C),
    alu("I2I", 0x038, B_VARIES, [NARROW, always("S32", "source"), always("SAT")], on=SM[72:],
        twin=(0x04E, UNIFORM), d=RD, b=source("signed")),
    _into_nibbles("? ? ? ? ? ? U4 S4", "? ? 24"),
    _into_nibbles("? ? ? ? U2 S2", "? ? ? 28"),
    alu("I2IP", 0x039, B_VARIES, [NARROW, always("S32", "source"), SATURATION], on=SM[72:],
        twin=(0x04F, UNIFORM), d=RD, a=PLAIN, b=source("signed"), c=_HALF_OF_C),

    _pack("F16", "F32", "PACK_AB", SM[75]),
    _pack("F16 BF16", "F32", "PACK_AB", SM[80:], after=[NEAREST_OR_ZERO]),
    _pack("F16 BF16", "F32", "MERGE_C", SM[80:], after=[NEAREST_OR_ZERO]),
    _pack("TF32", "F32", "PACK_B", SM[89:], [when(SM[100:], FINITE), RELU], [NEAREST_OR_ZERO]),
    *_narrowing(EIGHT_BITS, SM[89:], after=[UPWARDS]),
    *_narrowing(SIX_BITS, SM[100:]),
    *_narrowing("E2M1", SM[100:], before=ALWAYS_FINITE, c=_WORD),
    *_narrowing(f"{EIGHT_BITS} {SIX_BITS}", SM[107], after=[SCALED], c=_WORD),
    *_narrowing("E2M1", SM[107], before=ALWAYS_FINITE, after=[SCALED], c=_WORD),
    *_narrowing("E8", SM[100:], after=[NEAREST_OR_UP]),
    *_narrowing("UE5M3", SM[107], after=[NEAREST_OR_UP]),
    _pack("S2_6", "F32", "PACK_AB_MERGE_C", SM[100:], USUALLY_FINITE, c=_WORD),
    _pack("S2_6", "BF16", "UNPACK_B_MERGE_C", SM[100:], USUALLY_FINITE, c=_WORD),
    _pack("F16", EIGHT_BITS, "UNPACK_B", SM[89:], [RELU]),
    _pack("F16", SIX_BITS, "UNPACK_B", SM[100:], [RELU]),
    _pack("F16", "E2M1", "UNPACK_B", SM[100:], [RELU], b=_BYTE_OF_B),
    _pack("F16", "UE5M3", "UNPACK_B", SM[107], []),
    _pack("BF16", "E8", "UNPACK_B", SM[100:], []),
    _pack("F16 BF16", "F32", "PACK_AB", WITH_STOCHASTIC, after=[STOCHASTIC], c=_WORD),
    _pack(f"{EIGHT_BITS} {SIX_BITS} E2M1", "F32", "PACK_AB_MERGE_C", WITH_STOCHASTIC,
          ALWAYS_FINITE, [STOCHASTIC], c=_WORD),
]
# fmt: on
