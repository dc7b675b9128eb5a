"""Comparisons and selections."""

from ...ir import F32, Builder, Const, Value, constant
from ...ir.idioms.bits import joined
from .floating import HALVES, REAL, elements
from .machine import TYPES, PtxMachine
from .registry import BITS, INTEGER, lifts

_ORDERED = ("eq", "ne", "lt", "le", "gt", "ge")
_UNSIGNED = {"eq": "eq", "ne": "ne", "lo": "ult", "ls": "ule", "hi": "ugt", "hs": "uge"}
_TESTS = {
    "s": {test: f"s{test}" for test in _ORDERED} | _UNSIGNED,
    "u": {test: f"u{test}" for test in _ORDERED} | _UNSIGNED,
    "f": {test: f"o{test}" for test in _ORDERED}
    | {f"{test}u": f"u{test}" for test in _ORDERED}
    | {"num": "ord", "nan": "uno"},
}
_CHOICES = {family: " ".join(tests) for family, tests in _TESTS.items()}
_KNOWN = f"{_CHOICES['s']} {_CHOICES['f']} and or xor ftz"
_ANY, _PLAIN = f"({INTEGER}|{BITS}|{REAL})", f"({INTEGER}|{BITS}|f32|f64)"
_ONES = {"f32": 0x3F800000, "f16": 0x3C00, "bf16": 0x3F80}


def _tests(m: PtxMachine) -> list[Value]:
    """The comparison of each element."""
    kind, x, y = m.op.kind, m.get(1), m.get(2)
    family = "f" if "f" in kind else "s" if kind[0] == "s" else "u"
    test = _TESTS[family][m.pick(_CHOICES[family])]
    if family != "f":
        return [m.b.compare(test, x, y)]
    pairs = zip(elements(m, x, kind), elements(m, y, kind), strict=True)
    return [m.b.compare(test, *pair) for pair in pairs]


def _combined(m: PtxMachine, holds: Value) -> Value:
    if len(m.operands) == 3 and m.op.modifiers.isdisjoint(("and", "or", "xor")):
        return holds
    return m.b(m.pick("and or xor"), holds, m.get(3, "pred"))


@lifts("setp", _ANY, (3, 4), _KNOWN)
def setp(m: PtxMachine, b: Builder) -> None:
    tests = _tests(m)
    if len(tests) == 1 and isinstance(m.operands[0], tuple):
        tests.append(b.invert(tests[0]))
    m.set(*[_combined(m, each) for each in tests])


@lifts("set", f"([su](16|32)|f32|{HALVES}) {_ANY}", (3, 4), _KNOWN)
def set_value(m: PtxMachine, b: Builder) -> None:
    kind, tests = m.op.kinds[0], [_combined(m, each) for each in _tests(m)]
    type = TYPES[kind].integer
    true, false = Const(type, _ONES.get(kind.removesuffix("x2"), -1)), Const(type, 0)
    results = [b.select(each, true, false) for each in tests]
    m.set(joined(b, results, 16) if results[1:] else results[0])


@lifts("selp", _PLAIN, 4)
def selp(m: PtxMachine, b: Builder) -> None:
    m.set(b.select(m.get(3, "pred"), m.get(1), m.get(2)))


@lifts("slct", f"{_PLAIN} (s32|f32)", 4, "ftz")
def slct(m: PtxMachine, b: Builder) -> None:
    kind, selector = m.op.kinds[0], m.get(3)
    if selector.type is F32:
        first = b.compare("oge", elements(m, selector, "f32")[0], constant(F32, 0.0))
    else:
        first = b.compare("sge", selector, 0)
    m.set(b.select(first, m.get(1, kind), m.get(2, kind)))
