"""Conversions between number formats."""

from ...ir import F32, I32, I64, Builder, Type, Unsupported, Value
from ...ir.idioms.bits import field, joined, saturated
from ...ir.idioms.formats import FORMATS, decode, encode, stochastic_pair
from ...ir.idioms.reals import rectified
from .bits import byte_place
from .floating import finish
from .halves import half
from .machine import SassMachine, lifts
from .video import integer_kind, merged


def _source(m: SassMachine) -> Value:
    kind = m.modifier("source")
    if kind == "F64":
        return m.double("b")
    if kind == "F16":
        # Only subnormal singles are flushed.
        return m.decorate("b", decode(m.b, m.b("lshr", m.word("b"), byte_place(m.part("b"))), kind))
    return half(m, "b", 0, kind) if kind == "BF16" else m.single("b")


@lifts("F2F", "UF2F", knows="FTZ result source round H1")
def f2f(m: SassMachine, b: Builder) -> None:
    kind, number = m.modifier("result"), _source(m)
    if kind == "BF16":
        m.set("d", encode(b, b.convert(number, F32, "odd"), kind, m.rounding))
    else:
        result = b.convert(number, Type(kind.lower()), m.rounding)
        m.set("d", finish(m, result) if kind == "F32" else result)


@lifts("FRND", "UFRND", knows="FTZ source round H1")
def frnd(m: SassMachine, b: Builder) -> None:
    whole, kind = b("fround", _source(m), round=m.rounding), m.modifier("source")
    m.set("d", encode(b, whole, kind) if kind in FORMATS else whole)


def _to_integer(m: SassMachine, number: Value, bits: int, signed: bool) -> Value:
    b, type = m.b, Type(f"i{bits}")
    whole = number if m.rounding == "zero" else b("fround", number, round=m.rounding)
    result = b.make("ftoi", type, whole, signed=int(signed))
    if not m.modifier("ntz"):
        result = b.select(b.compare("uno", number, number), 1 << bits - 1, result)
    return result if type is I64 else b.resize(result, I32, signed)


@lifts("F2I", "UF2I", knows="FTZ result source round NTZ H1")
def f2i(m: SassMachine, b: Builder) -> None:
    m.set("d", _to_integer(m, _source(m), *integer_kind(m.modifier("result"))))


@lifts("F2IP", "UF2IP", knows="result F32 round NTZ RELU H1")
def f2ip(m: SassMachine, b: Builder) -> None:
    bits, signed = integer_kind(m.modifier("result"))
    fields = [saturated(b, _to_integer(m, m.single(role), 32, True), bits, signed) for role in "ba"]
    m.set(
        "d",
        merged(m, [b("smax", each, 0) if m.modifier("relu") else each for each in fields], bits),
    )


@lifts("I2F", "I2FP", "UI2F", "UI2FP", knows="result source round part")
def i2f(m: SassMachine, b: Builder) -> None:
    (bits, signed), kind = integer_kind(m.modifier("source")), m.modifier("result") or "F32"
    index = byte_place(m.part("b")) // bits
    number = m.pair("b") if bits == 64 else field(b, m.word("b"), index, bits, signed)
    if kind == "BF16":
        single = b.make("itof", F32, number, signed=int(signed), round="odd")
        m.set("d", encode(b, single, kind, m.rounding))
    else:
        type = Type(kind.lower())
        m.set("d", b.make("itof", type, number, signed=int(signed), round=m.rounding))


_CONTAINERS = {"F32": 32, "TF32": 19, "F16": 16, "BF16": 16, "E2M1": 4}


@lifts("F2FP", "UF2FP", knows=f"SATFINITE RELU F32 E8 {' '.join(FORMATS)} layout RZ RP RS part")
def f2fp(m: SassMachine, b: Builder) -> None:
    """Converts one or two numbers. The first source gives the upper one."""
    kind, source = m.modifier("result") or "F16", m.modifier("source") or "F32"
    size, step, layout = _CONTAINERS.get(kind, 8), _CONTAINERS.get(source, 8), m.modifier("layout")
    stochastic, finite = m.modifier("round") == "RS", bool(m.modifier("satfinite"))
    if not stochastic and m.rounding != "nearest" and size < 16 and kind != "E8":
        raise Unsupported(f"directed rounding to {kind} is not supported")
    if layout.startswith("UNPACK"):
        word = b("lshr", m.word("b"), byte_place(m.part("b")))
        numbers = [decode(b, b("lshr", word, step * index), source) for index in (0, 1)]
    else:
        numbers = [m.single(role) for role in "ba" if m.has(role)]
    numbers = [rectified(b, each) if m.modifier("relu") else each for each in numbers]
    if not stochastic:
        codes = [encode(b, each, kind, m.rounding, finite) for each in numbers]
    elif source == "F32" and len(numbers) == 2 and m.has("c") and not m.part("c"):
        codes = stochastic_pair(b, numbers, kind, m.word("c"), finite)
    else:
        raise Unsupported(f"stochastic rounding of this form to {kind} is not supported")
    if kind == "TF32":
        m.set("d", b("shl", codes[0], 32 - size))
    else:
        m.set("d", merged(m, codes, size) if m.has("c") else joined(b, codes, size))
