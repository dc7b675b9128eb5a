"""Single, double and half arithmetic, and conversions."""

from ...ir import (
    F16,
    F32,
    F64,
    FALSE,
    I16,
    I32,
    I64,
    TRUE,
    Builder,
    Type,
    Value,
)
from .arithmetic import integer_kind
from .bits import byte_place
from .machine import Machine, lifts

_ROUNDINGS = {"": "nearest", "RM": "down", "RP": "up", "RZ": "zero"}
_ROUNDINGS |= {"FLOOR": "down", "CEIL": "up", "TRUNC": "zero"}
_TESTS = {"NUM": "ord", "NAN": "uno"}
_ESTIMATES = {"RSQ": "rsqrt", "EX2": "exp2", "LG2": "log2", "SIN": "sin_turns", "COS": "cos_turns"}
_OPERATIONS = {"ADD": "fadd", "MUL": "fmul", "FMA": "ffma"}


def _rounding(m: Machine) -> str:
    return _ROUNDINGS[m.modifier("round")]


def _sources(m: Machine) -> list[str]:
    return [role for role in "abc" if m.has(role)]


def _finish(m: Machine, result: Value) -> Value:
    if m.modifier("ftz"):
        result = m.b("flush", result)
    return m.b("fmin", m.b("fmax", result, 0.0), 1.0) if m.modifier("sat") else result


def _test(m: Machine, x: Value, y: Value) -> Value:
    name = m.modifier("test")
    if name in ("F", "T"):
        return TRUE if name == "T" else FALSE
    test = _TESTS.get(name) or ("u" if name.endswith("U") else "o") + name[:2].lower()
    return m.b.compare(test, x, y)


@lifts("FADD", "FMUL", "FFMA", knows="FTZ scale round SAT")
def single_arithmetic(m: Machine, b: Builder) -> None:
    sources = [m.single(role) for role in _sources(m)]
    if scale := m.modifier("scale"):
        exact = b("fmul", *(b.convert(source, F64) for source in sources))
        factor = float(scale[1]) if scale[0] == "M" else 1 / float(scale[1])
        result = b.convert(b("fmul", exact, factor), F32, _rounding(m))
    else:
        result = b(_OPERATIONS[m.instruction.mnemonic[1:]], *sources, round=_rounding(m))
    m.set("d", _finish(m, result))


@lifts("DADD", "DMUL", "DFMA", knows="round")
def double_arithmetic(m: Machine, b: Builder) -> None:
    sources = [m.double(role) for role in _sources(m)]
    m.set("d", b(_OPERATIONS[m.instruction.mnemonic[1:]], *sources, round=_rounding(m)))


def _extreme(m: Machine, x: Value, y: Value) -> Value:
    b = m.b
    result = b.select(m.predicate("s"), b("fmin", x, y), b("fmax", x, y))
    return b.select(b.compare("uno", x, y), float("nan"), result) if m.modifier("nan") else result


@lifts("FMNMX", knows="FTZ NAN")
def fmnmx(m: Machine, b: Builder) -> None:
    m.set("d", _extreme(m, m.single("a"), m.single("b")))


@lifts("FSEL", knows="FTZ")
def fsel(m: Machine, b: Builder) -> None:
    m.set("d", b.select(m.predicate("s"), b.bits(m.single("a")), b.bits(m.single("b"))))


@lifts("FSET", knows="BF test FTZ combine")
def fset(m: Machine, b: Builder) -> None:
    m.set("d", b.select(m.combined(_test(m, m.single("a"), m.single("b"))), 0x3F800000, 0))


@lifts("FSETP", knows="test FTZ combine")
def fsetp(m: Machine, b: Builder) -> None:
    m.set_test(_test(m, m.single("a"), m.single("b")))


@lifts("DSETP", knows="test combine")
def dsetp(m: Machine, b: Builder) -> None:
    x, y, name = m.double("a"), m.double("b"), m.modifier("test")
    if name not in ("MIN", "MAX"):
        m.set_test(_test(m, x, y))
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
def fchk(m: Machine, b: Builder) -> None:
    """Whether `a / b` needs the slow path, going by the exponents."""

    def outside(value: Value, low: int, high: int) -> Value:
        return b.compare("ugt", b("sub", value, low), high - low)

    top, bottom = (b("and", b("lshr", m.word(role), 23), 0xFF) for role in "ab")
    m.ignore("a", "b")
    extreme = b("or", outside(top, 25, 254), outside(bottom, 2, 251))
    m.set("p", b("or", extreme, outside(b("sub", top, bottom), -124, 126)))


def _high_word_estimate(m: Machine, b: Builder, function: str) -> Value:
    operand = b.cast(b("shl", b.resize(m.word("b"), I64), 32), F64)
    x = b("flush", m.decorate("b", operand))
    result = b("flush", b("fdiv", 1.0, b("fsqrt", x) if function == "RSQ64H" else x))
    rounded = b.high(b("add", b.bits(result), 1 << 31))
    return b.select(b.compare("uno", result, result), 0x7FFFFFFF, rounded)


@lifts("MUFU", knows="function")
def mufu(m: Machine, b: Builder) -> None:
    function = m.modifier("function")
    if function.endswith("64H"):
        result = _high_word_estimate(m, b, function)
    elif function == "TANH":
        result = b("estimate", m.single("b"), function="tanh")
    elif function == "RCP":
        result = b("flush", b("fdiv", 1.0, b("flush", m.single("b"))))
    elif function == "SQRT":
        result = b("fsqrt", b("flush", m.single("b")))
    else:
        result = b("estimate", b("flush", m.single("b")), function=_ESTIMATES[function])
        result = b("flush", result) if function == "EX2" else result
    m.set("d", result)


def _half(m: Machine, role: str, index: int) -> Value:
    """The half that a packed instruction uses for its result `index`."""
    part = m.part(role)
    word = m.b("lshr", m.word(role), byte_place(part) if part else 16 * index)
    number = m.decorate(role, m.b.cast(m.b.resize(word, I16), F16))
    return m.b("flush", number) if m.modifier("ftz") else number


def _join_halves(b: Builder, low: Value, high: Value) -> Value:
    return b("or", b.resize(b.bits(low), I32), b("shl", b.resize(b.bits(high), I32), 16))


@lifts("HADD2", "HMUL2", "HFMA2", knows="MMA FTZ SAT F32 H0_H0 H1_H1")
def half_arithmetic(m: Machine, b: Builder) -> None:
    name = _OPERATIONS[m.instruction.mnemonic[1:4]]

    def result(index: int) -> Value:
        # In these wider types the first rounding cannot change the second.
        wide = F64 if name == "ffma" else F32
        return b(name, *(b.convert(_half(m, role, index), wide) for role in _sources(m)))

    if m.modifier("type"):
        m.set("d", b.convert(_finish(m, b.convert(result(0), F16)), F32))
    else:
        m.set("d", _join_halves(b, *(_finish(m, b.convert(result(i), F16)) for i in (0, 1))))


def _widened_pairs(m: Machine) -> list[list[Value]]:
    return [[m.b.convert(_half(m, role, index), F32) for role in "ab"] for index in (0, 1)]


def _half_tests(m: Machine) -> list[Value]:
    return [m.combined(_test(m, *pair)) for pair in _widened_pairs(m)]


@lifts("HMNMX2", knows="FTZ NAN H0_H0 H1_H1")
def hmnmx2(m: Machine, b: Builder) -> None:
    m.set("d", _join_halves(b, *(b.convert(_extreme(m, *pair), F16) for pair in _widened_pairs(m))))


@lifts("HSET2", knows="BF test FTZ combine H0_H0 H1_H1")
def hset2(m: Machine, b: Builder) -> None:
    true = 0x3C00 if m.modifier("bf") else 0xFFFF
    m.set("d", _join_halves(b, *(b.select(holds, true, 0) for holds in _half_tests(m))))


@lifts("HSETP2", knows="test FTZ combine H0_H0 H1_H1")
def hsetp2(m: Machine, b: Builder) -> None:
    for role, holds in zip("pq", _half_tests(m), strict=True):
        m.set(role, holds)


def _narrow(m: Machine, number: Value, kind: str) -> Value:
    b, mode = m.b, _rounding(m)
    if kind != "BF16":
        return b.convert(number, Type(kind.lower()), mode)
    bits = b.bits(number)
    if mode == "nearest":
        bias = b("add", b("and", b("lshr", bits, 16), 1), 0x7FFF)
    else:
        away = {"zero": FALSE, "up": b.compare("sge", bits, 0), "down": b.compare("slt", bits, 0)}
        bias = b.select(away[mode], 0xFFFF, 0)
    return b.select(b.compare("uno", number, number), 0x7FFF, b("lshr", b("add", bits, bias), 16))


def _float_source(m: Machine) -> Value:
    match m.modifier("source"):
        case "F64":
            return m.double("b")
        case "F16":
            return m.b.convert(_half(m, "b", 0), F32)
        case _:
            return m.single("b")


@lifts("F2F", knows="FTZ result F16 F32 F64 round H1")
def f2f(m: Machine, b: Builder) -> None:
    result = _narrow(m, _float_source(m), m.modifier("result"))
    m.set("d", _finish(m, result) if result.type is F32 else result)


@lifts("F2FP", knows="F16 BF16 F32 PACK_AB RZ")
def f2fp(m: Machine, b: Builder) -> None:
    kind = m.modifier("result").partition(".")[0] or "F16"
    m.set("d", _join_halves(b, *(_narrow(m, m.single(role), kind) for role in "ba")))


@lifts("FRND", knows="FTZ F16 F64 round H1")
def frnd(m: Machine, b: Builder) -> None:
    whole = b("fround", _float_source(m), round=_rounding(m))
    m.set("d", b.convert(whole, F16) if m.modifier("source") == "F16" else whole)


@lifts("F2I", knows="FTZ result F16 F64 round NTZ H1")
def f2i(m: Machine, b: Builder) -> None:
    number, (type, signed) = _float_source(m), integer_kind(m.modifier("result"))
    whole = number if _rounding(m) == "zero" else b("fround", number, round=_rounding(m))
    result = b.make("ftoi", type, whole, signed=int(signed))
    if not m.modifier("ntz"):
        result = b.select(b.compare("uno", number, number), 1 << type.bits - 1, result)
    m.set("d", result if type is I64 else b.resize(result, I32, signed))


@lifts("I2F", "I2FP", knows="F16 F32 F64 source round part")
def i2f(m: Machine, b: Builder) -> None:
    type, signed = integer_kind(m.modifier("source"))
    if type is I64:
        number = m.pair("b")
    else:
        number = b("lshr", m.word("b"), byte_place(m.part("b")))
        number = b.resize(b.resize(number, type), I32, signed)
    result = Type((m.modifier("result") or "F32").lower())
    m.set("d", b.make("itof", result, number, signed=int(signed), round=_rounding(m)))
