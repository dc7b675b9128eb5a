"""Integer minima, maxima, dot products and packing, on whole words or on their halves or bytes."""

from collections.abc import Callable
from functools import reduce

from ...ir import FALSE, I64, Builder, Unsupported, Value
from ...ir.idioms.bits import distance, field, joined, saturated
from .bits import byte_place
from .machine import SassMachine, lifts


def integer_kind(text: str) -> tuple[int, bool]:
    """The bits of the type that a modifier such as "U16" or "S8x4" names, and its signedness."""
    return (int(text.lstrip("SU").partition("x")[0]), text[0] != "U") if text else (32, True)


def _each_field(m: SassMachine, compute: Callable[..., Value], *roles: str) -> None:
    """`compute` gets the fields with their signs applied, and its result is cut to a field."""
    b, (bits, signed) = m.b, integer_kind(m.modifier("type"))

    def source(role: str, index: int) -> Value:
        value = field(b, m.word(role), index, bits, signed)
        return b("sub", 0, value) if m.sign(role) else value

    results = [compute(*(source(role, index) for role in roles)) for index in range(32 // bits)]
    m.set("d", joined(b, results, bits))


def _extreme(m: SassMachine, *values: Value) -> Value:
    b, kind = m.b, "s" if integer_kind(m.modifier("type"))[1] else "u"
    least, most = (reduce(lambda x, y, n=n: b(kind + n, x, y), values) for n in ("min", "max"))
    result = b.select(m.predicate("s"), least, most)
    return b("smax", result, 0) if m.modifier("relu") else result


@lifts("IMNMX", "UIMNMX", knows="type")
def imnmx(m: SassMachine, b: Builder) -> None:
    if m.has("t") and m.predicate("t") != FALSE:
        raise Unsupported("IMNMX with a second condition is not supported")
    m.set("d", _extreme(m, m.integer("a"), m.integer("b")))


@lifts("VIMNMX", "UVIMNMX", "VIMNMX3", knows="type RELU")
def vimnmx(m: SassMachine, b: Builder) -> None:
    chose_a: list[Value] = []

    def extreme(*values: Value) -> Value:
        chose_a.append(b.compare("eq", result := _extreme(m, *values), values[0]))
        return result

    _each_field(m, extreme, *filter(m.has, "abc"))
    if len(chose_a) == 2 and not m.modifier("relu"):
        m.set("p", chose_a[0])
        m.set("q", chose_a[1])


@lifts("VIADDMNMX", knows="type RELU")
def viaddmnmx(m: SassMachine, b: Builder) -> None:
    kind = integer_kind(m.modifier("type"))
    _each_field(m, lambda x, y, z: _extreme(m, field(b, b("add", x, y), 0, *kind), z), *"abc")


@lifts("VIADD", "UVIADD", knows="type ISAT")
def viadd(m: SassMachine, b: Builder) -> None:
    if not m.modifier("isat"):
        _each_field(m, lambda x, y: b("add", x, y), *"ab")
    elif m.modifier("type") == "S32":
        x, y = (b("mul", b.resize(m.word(r), I64, True), -1 if m.sign(r) else 1) for r in "ab")
        m.set("d", b.low(saturated(b, b("add", x, y), 32, True)))
    else:
        raise Unsupported("a saturating VIADD of this type is not supported")


@lifts("VABSDIFF", knows="U32")
def vabsdiff(m: SassMachine, b: Builder) -> None:
    m.set("d", b("add", distance(b, m.word("a"), m.word("b"), not m.modifier("type")), m.word("c")))


@lifts("VABSDIFF4", knows="U8 ACC")
def vabsdiff4(m: SassMachine, b: Builder) -> None:
    signed, total = not m.modifier("type"), m.word("c")
    pairs = ([field(b, m.word(role), index, 8, signed) for role in "ab"] for index in range(4))
    distances = [distance(b, x, y, signed) for x, y in pairs]
    if m.modifier("acc"):
        m.set("d", reduce(lambda x, y: b("add", x, y), distances, total))
    else:
        m.set("d", joined(b, distances, 8))


@lifts("IDP", knows="kind a b")
def idp(m: SassMachine, b: Builder) -> None:
    def element(role: str, index: int) -> Value:
        return field(b, m.word(role), index, *integer_kind(m.modifier(role)))

    total, kind = b("sub", 0, m.word("c")) if m.sign("c") else m.word("c"), m.modifier("kind")
    for index in range(int(kind[0])):
        product = b("mul", element("a", index), element("b", index + 2 * kind.endswith("HI")))
        total = b("add", total, product)
    m.set("d", total)


@lifts("I2I", "UI2I", knows="result S32 SAT")
def i2i(m: SassMachine, b: Builder) -> None:
    m.set("d", saturated(b, m.word("b"), *integer_kind(m.modifier("result"))))


def merged(m: SassMachine, fields: list[Value], bits: int) -> Value:
    """Two fields, under what is left of `c`."""
    b, rest = m.b, m.word("c")
    rest = b("lshr", rest, byte_place("H1")) if m.part("c") == "H1" else rest
    low = joined(b, fields, bits)
    return b("or", low, b("shl", rest, bits * len(fields))) if bits * len(fields) < 32 else low


@lifts("I2IP", "UI2IP", knows="result S32 SAT SATRELU part")
def i2ip(m: SassMachine, b: Builder) -> None:
    bits, signed = integer_kind(m.modifier("result"))
    fields = [m.word(role) for role in "ba"]
    if m.modifier("sat"):
        fields = [saturated(b, each, bits, signed) for each in fields]
    if m.modifier("sat") == "SATRELU":
        fields = [b("smax", each, 0) for each in fields]
    m.set("d", merged(m, fields, bits))
