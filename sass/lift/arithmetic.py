"""Integer addition, multiplication and comparison, with their carries.

ptxas splits 64-bit arithmetic into a low instruction that makes a carry and a high one that
takes it. Where the two meet, the high word is lifted as the top of a true 64-bit operation.
"""

from itertools import permutations
from typing import NamedTuple

from ...ir import FALSE, I1, I32, I64, TRUE, Builder, Const, Value
from ...ir.peephole import belong_together
from ..operands import Constant, Register
from .machine import SassMachine, lifts

_ZERO = Const(I32, 0)


class Term(NamedTuple):
    """An addend. `-x` is `~x` with `plus_one`. `home` is where its source was kept."""

    value: Value
    plus_one: bool = False
    home: tuple[str, int] | None = None


def _term(m: SassMachine, role: str, value: Value | None = None) -> Term:
    operand, sign = m.operand(role), m.sign(role)
    home = None
    if isinstance(operand, Register) and not operand.is_zero:
        home = operand.file, operand.number
    elif isinstance(operand, Constant):
        home = f"c{operand.bank}", operand.offset // 4
    value = value or m.integer(role)
    return Term(m.b.invert(value) if sign else value, sign == "-", home)


def _sum(b: Builder, terms: list[Term], carries: list[Value]) -> tuple[Value, list[Value]]:
    """The sum, and a flag for each time that it overflowed."""
    pending = [TRUE for term in terms if term.plus_one] + [c for c in carries if c != FALSE]
    total, *rest = (term.value for term in terms)
    rest += [Const(total.type, 0)] * (len(pending) - len(rest))
    overflows: list[Value] = []
    for value in rest:
        carry = pending.pop() if pending else FALSE
        overflows.append(b.make("carry", I1, total, value, carry))
        total = b("add", b("add", total, value), b.resize(carry, total.type))
    return total, overflows


def _affinity(low: Term, high: Term) -> int:
    if belong_together(low.value, high.value):
        return 4
    if low.home and high.home == (low.home[0], low.home[1] + 1):
        return 2
    return isinstance(low.value, Const) and isinstance(high.value, Const)


def _fused_high(b: Builder, lows: list[Term], highs: list[Term]) -> Value:
    """Any pairing of low and high words gives the same sum; the true one simplifies best."""
    lows, highs = ([*terms, Term(_ZERO)][:3] for terms in (lows, highs))
    best = max(permutations(highs), key=lambda order: sum(map(_affinity, lows, order)))
    total: Value = Const(I64, sum(low.plus_one for low in lows))
    for low, high in zip(lows, best, strict=True):
        total = b("add", total, b.pack(low.value, high.value))
    return b.high(total)


def _add(m: SassMachine, terms: list[Term]) -> Value:
    """Add the terms and the instruction's carries. Writes the carries out."""
    b = m.b
    carries = [m.predicate(role) for role in ("carry", "carry2") if m.has(role)]
    carries = [carry for carry in carries if carry != FALSE]
    total, overflows = _sum(b, terms, carries)
    if total.type is I32 and (lows := m.additions.get(tuple(carries))):
        total = _fused_high(b, lows, terms)
    if m.wants("p") or m.wants("q"):
        once: Value = FALSE
        twice: Value = FALSE
        for overflow in overflows:
            once, twice = b("or", once, overflow), b("or", twice, b("and", once, overflow))
        made = tuple(flag for flag in (once, twice) if flag != FALSE)
        fusible = len(overflows) <= 2 and not any(isinstance(flag, Const) for flag in made)
        if made and fusible and total.type is I32 and not carries:
            m.additions[made] = m.additions[made[::-1]] = terms
        m.set("p", once)
        m.set("q", twice)
    return total


@lifts("IADD3", "UIADD3", "IADD", knows="X 64")
def iadd(m: SassMachine, b: Builder) -> None:
    terms = [_term(m, role) for role in "abc" if m.has(role)]
    terms.sort(key=lambda term: term.value == _ZERO)
    m.set("d", _add(m, terms))


@lifts("IMAD", "UIMAD", knows="alias WIDE HI U32 X")
def imad(m: SassMachine, b: Builder) -> None:
    if not (m.modifier("wide") or m.modifier("hi")):
        factor = m.word("b")
        product = b("mul", m.word("a"), factor)
        first = _term(m, "a", product) if factor == Const(I32, 1) else Term(product)
        m.set("d", _add(m, [first, _term(m, "c")]))
        return
    factors = (b.resize(m.word(role), I64, not m.modifier("type")) for role in "ab")
    total = _add(m, [Term(b("mul", *factors)), _term(m, "c", m.pair("c"))])
    m.set("d", b.high(total) if m.modifier("hi") else total)


@lifts("LEA", "ULEA", knows="HI X SX32")
def lea(m: SassMachine, b: Builder) -> None:
    low, count = m.word("a"), m.operand("shift").value
    if not m.modifier("hi"):
        shifted = b("shl", low, count)
    else:
        high = b("ashr", low, 31) if m.modifier("sx32") else m.word("c")
        if m.modifier("x") or count == 0:
            shifted = b.high(b("shl", b.pack(low, high), count))
        elif m.modifier("sx32"):
            shifted = b("ashr", low, 32 - count)
        else:
            shifted = b("or", b("shl", high, count), b("lshr", low, 32 - count))
    m.set("d", _add(m, [_term(m, "a", shifted)._replace(home=None), _term(m, "b")]))


class _LowComparison(NamedTuple):
    test: str
    a: Value
    b: Value


@lifts("ISETP", "UISETP", knows="test type combine EX")
def isetp(m: SassMachine, b: Builder) -> None:
    name, x, y = m.modifier("test").lower(), m.integer("a"), m.integer("b")
    if name in ("f", "t"):
        m.ignore("low")
        m.set_test(TRUE if name == "t" else FALSE)
        return
    unsigned = name if name in ("eq", "ne") else "u" + name
    test = unsigned if m.modifier("type").startswith("U") else unsigned.replace("u", "s")
    holds = b.compare(test, x, y)
    if m.modifier("ex"):
        low = m.predicate("low")
        earlier = m.comparisons.get(low)
        if earlier and earlier.test == unsigned and x.type is I32:
            holds = b.compare(test, b.pack(earlier.a, x), b.pack(earlier.b, y))
        else:
            holds = b.select(b.compare("eq", x, y), low, holds)
    elif not isinstance(holds, Const) and x.type is I32:
        m.comparisons[holds] = _LowComparison(test, x, y)
    m.set_test(holds)


@lifts("IABS", "UIABS")
def iabs(m: SassMachine, b: Builder) -> None:
    x = m.word("b")
    m.set("d", b("smax", x, b("sub", 0, x)))
