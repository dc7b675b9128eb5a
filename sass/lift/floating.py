"""Single and double arithmetic."""

from functools import reduce

from ...ir import F32, F64, FALSE, I64, TRUE, Builder, Value
from ...ir.idioms.bits import joined
from ...ir.idioms.formats import decode, encode
from ...ir.idioms.reals import clamped, estimate, high_word_estimate, with_nans, with_sign
from .bits import byte_place
from .machine import SassMachine, lifts

_TESTS = {"NUM": "ord", "NAN": "uno"}
OPERATIONS = {"ADD": "fadd", "MUL": "fmul", "FMA": "ffma"}


def sources_of(m: SassMachine) -> list[str]:
    return [role for role in "abc" if m.has(role)]


def finish(m: SassMachine, result: Value) -> Value:
    if m.modifier("ftz") == "FTZ":
        result = m.b("flush", result)
    return clamped(m.b, result) if m.modifier("sat") else result


def test(m: SassMachine, x: Value, y: Value) -> Value:
    name = m.modifier("test")
    if name in ("F", "T"):
        return TRUE if name == "T" else FALSE
    kind = _TESTS.get(name) or ("u" if name.endswith("U") else "o") + name[:2].lower()
    return m.b.compare(kind, x, y)


@lifts("FADD", "FMUL", "FFMA", "UFADD", "UFMUL", "UFFMA", knows="FTZ scale round SAT")
def single_arithmetic(m: SassMachine, b: Builder) -> None:
    sources = [m.single(role) for role in sources_of(m)]
    if scale := m.modifier("scale"):
        exact = b("fmul", *(b.convert(source, F64) for source in sources))
        factor = float(scale[1]) if scale[0] == "M" else 1 / float(scale[1])
        result = b.convert(b("fmul", exact, factor), F32, m.rounding)
    else:
        result = b(OPERATIONS[m.instruction.mnemonic[-3:]], *sources, round=m.rounding)
    m.set("d", finish(m, result))


@lifts("DADD", "DMUL", "DFMA", knows="round")
def double_arithmetic(m: SassMachine, b: Builder) -> None:
    sources = [m.double(role) for role in sources_of(m)]
    m.set("d", b(OPERATIONS[m.instruction.mnemonic[-3:]], *sources, round=m.rounding))


@lifts("FADD2", "FMUL2", "FFMA2", knows="FTZ round part")
def paired_arithmetic(m: SassMachine, b: Builder) -> None:
    def source(role: str, index: int) -> Value:
        operand, part = m.operand(role), m.part(role)
        word = m.register(operand, index ^ ("LO_HI" in part)) if "x2" in part else m.word(role)
        number = m.decorate(role, b.cast(word, F32))
        if part.endswith("NP") and index:  # the high element, after any swap, has the other sign
            number = b("fneg", number)
        return b("flush", number) if m.modifier("ftz") else number

    name = OPERATIONS[m.instruction.mnemonic[1:4]]
    sources = [[source(role, index) for role in sources_of(m)] for index in (0, 1)]
    m.set_words("d", [finish(m, b(name, *each, round=m.rounding)) for each in sources])


def extreme(m: SassMachine, numbers: list[Value], signs: Value) -> Value:
    """The least or the greatest single. With .XORSIGN it gets the top bit of `signs`."""
    b = m.b
    least, most = (reduce(lambda x, y, n=n: b(n, x, y), numbers) for n in ("fmin", "fmax"))
    result = b.select(m.predicate("s"), least, most)
    result = with_sign(b, result, signs) if m.modifier("xorsign") else result
    return with_nans(b, result, numbers) if m.modifier("nan") else result


@lifts("FMNMX", "UFMNMX", "FMNMX3", knows="FTZ NAN XORSIGN")
def fmnmx(m: SassMachine, b: Builder) -> None:
    m.set("d", extreme(m, [*map(m.single, sources_of(m))], b("xor", m.word("a"), m.word("b"))))


@lifts("FSEL", "UFSEL", knows="FTZ")
def fsel(m: SassMachine, b: Builder) -> None:
    m.set("d", b.select(m.predicate("s"), b.bits(m.single("a")), b.bits(m.single("b"))))


@lifts("FSET", "UFSET", knows="BF test FTZ combine")
def fset(m: SassMachine, b: Builder) -> None:
    m.set("d", b.select(m.combined(test(m, m.single("a"), m.single("b"))), 0x3F800000, 0))


@lifts("FSETP", "UFSETP", knows="test FTZ combine")
def fsetp(m: SassMachine, b: Builder) -> None:
    m.set_test(test(m, m.single("a"), m.single("b")))


@lifts("DSETP", knows="test combine")
def dsetp(m: SassMachine, b: Builder) -> None:
    x, y, name = m.double("a"), m.double("b"), m.modifier("test")
    if name not in ("MIN", "MAX"):
        m.set_test(test(m, x, y))
        return
    # The first result says to pick `a`; the second that the answer is a NaN.
    low, high = (x, y) if name == "MIN" else (y, x)
    zeros = b("and", b.compare("oeq", x, y), b.compare("slt", b.bits(low), b.bits(high)))
    only_b_is_nan = b("and", b.compare("ord", x, x), b.compare("uno", y, y))
    picks_a = m.combined(b("or", b("or", b.compare("olt", low, high), zeros), only_b_is_nan))
    both_nan = m.combined(b("and", b.compare("uno", x, x), b.compare("uno", y, y)))
    m.set("p", picks_a)
    m.set("q", both_nan)


@lifts("FCHK")
def fchk(m: SassMachine, b: Builder) -> None:
    """Whether `a / b` needs the slow path, going by the exponents."""

    def outside(value: Value, low: int, high: int) -> Value:
        return b.compare("ugt", b("sub", value, low), high - low)

    top, bottom = (b("and", b("lshr", m.word(role), 23), 0xFF) for role in "ab")
    m.ignore("a", "b")
    extreme = b("or", outside(top, 25, 254), outside(bottom, 2, 251))
    m.set("p", b("or", extreme, outside(b("sub", top, bottom), -124, 126)))


@lifts("MUFU", knows="function type H1")
def mufu(m: SassMachine, b: Builder) -> None:
    function, (kind, paired, _) = m.modifier("function"), m.modifier("type").partition("x")
    if function.endswith("64H"):
        operand = b.cast(b("shl", b.resize(m.word("b"), I64), 32), F64)
        m.set("d", high_word_estimate(b, function[:3], m.decorate("b", operand)))
    elif kind:
        words = [
            b("lshr", m.word("b"), at) for at in ((0, 16) if paired else [byte_place(m.part("b"))])
        ]
        results = [estimate(b, function, m.decorate("b", decode(b, each, kind))) for each in words]
        m.set("d", joined(b, [encode(b, each, kind) for each in results], 16))
    else:
        m.set("d", estimate(b, function, m.single("b")))
