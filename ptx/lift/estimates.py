"""Division, roots and the special functions. Estimates are scaled as ptxas scales them."""

import math

from ...ir import F32, F64, I32, Builder, Const, Value, constant
from ...ir.idioms.formats import decode, encode
from ...ir.idioms.reals import estimate, high_word_estimate
from .floating import HALVES, each_element, elements, exact_quotient, finish
from .machine import PtxMachine
from .registry import lifts

_MODES = "rn rz rm rp"
_LEAST_NORMAL, _BOOST = 2.0**-126, 2.0**24
_FUNCTIONS = {"rcp": "RCP", "sqrt": "SQRT", "rsqrt": "RSQ", "lg2": "LG2", "ex2": "EX2"}
_FUNCTIONS |= {"sin": "SIN", "cos": "COS", "tanh": "TANH"}


def _is_tiny(b: Builder, x: Value) -> Value:
    return b.compare("olt", b("fabs", x), _LEAST_NORMAL)


def _scale(m: PtxMachine, divisor: Value, large_too: bool) -> Value:
    """What brings a divisor to where its reciprocal is a normal number."""
    b, scale = m.b, constant(F32, 1.0)
    scale = scale if m.has("ftz") else b.select(_is_tiny(b, divisor), _BOOST, scale)
    large = b.compare("ogt", b("fabs", divisor), 1 / _LEAST_NORMAL)
    return b.select(large, 0.25, scale) if large_too else scale


def _times(b: Builder, x: Value, scale: Value) -> Value:
    return x if scale is constant(F32, 1.0) else b("fmul", x, scale)


@lifts("div", "f32", 3, f"{_MODES} approx full ftz")
@lifts("div", "f64", 3, _MODES)
def divide(m: PtxMachine, b: Builder) -> None:
    if m.pick(f"{_MODES} approx full") in _MODES:
        return exact_quotient(m, b)
    (x,), (y,) = (elements(m, each, "f32") for each in m.sources())
    scale = _scale(m, y, m.has("full"))
    factors = finish(m, _times(b, x, scale)), estimate(b, "RCP", _times(b, y, scale))
    m.products[m.operands[0]] = *factors, False
    m.set(finish(m, b("fmul", *factors)))


def _single(m: PtxMachine, x: Value) -> Value:
    b, name = m.b, m.op.name
    function = _FUNCTIONS[name]
    if name in ("sin", "cos"):
        return estimate(b, function, b("fmul", x, 1 / math.tau, round="zero"))
    if m.has("ftz") or name == "tanh":
        return estimate(b, function, x)
    if name == "rcp":
        scale = _scale(m, x, True)
        return b("fmul", estimate(b, function, b("fmul", x, scale)), scale)
    if name == "ex2":
        tiny = b.compare("olt", x, -126.0)
        result = estimate(b, function, b.select(tiny, b("fmul", x, 0.5), x))
        return b.select(tiny, b("fmul", result, result), result)
    result = estimate(b, function, b.select(tiny := _is_tiny(b, x), b("fmul", x, _BOOST), x))
    undo = {"lg2": ("fadd", -24.0), "sqrt": ("fmul", 2.0**-12), "rsqrt": ("fmul", 2.0**12)}[name]
    return b.select(tiny, b(undo[0], result, undo[1]), result)


@lifts("rcp sqrt", "f32", 2, f"{_MODES} approx ftz")
@lifts("rsqrt sin cos lg2 ex2 tanh", "f32", 2, "approx ftz")
def on_single(m: PtxMachine, b: Builder) -> None:
    if m.pick(f"{_MODES} approx") in _MODES:
        return exact_quotient(m, b)
    m.set(_single(m, m.get(1)))


@lifts("rcp", "f64", 2, f"{_MODES} approx ftz")
@lifts("sqrt", "f64", 2, _MODES)
@lifts("rsqrt", "f64", 2, "approx ftz")
def on_double(m: PtxMachine, b: Builder) -> None:
    if m.pick(f"{_MODES} approx") in _MODES:
        return exact_quotient(m, b)
    x, zero = m.get(1), Const(I32, 0)

    def rough(x: Value) -> Value:
        top = b.cast(b.pack(zero, b.high(b.bits(x))), F64)
        return b.cast(b.pack(zero, high_word_estimate(b, _FUNCTIONS[m.op.name], top)), F64)

    if m.has("ftz") or m.op.name == "rcp":
        m.set(rough(x))
        return
    # One step of Halley's method, where the number is finite and above zero.
    tiny = b.compare("olt", x, 2.0**-1022)
    first = rough(scaled := b.select(tiny, b("fmul", x, 2.0**54), x))
    error = b("ffma", scaled, b("fneg", b("fmul", first, first)), 1.0)
    better = b("ffma", b("ffma", error, 0.375, 0.5), b("fmul", first, error), first)
    better = b.select(tiny, b("fmul", better, 2.0**27), better)
    m.set(b.select(b.compare("ord", error, error), better, first))


@lifts("ex2 tanh", HALVES, 2, "approx ftz")
def on_halves(m: PtxMachine, b: Builder) -> None:
    kind = m.op.kind.removesuffix("x2").upper()

    def compute(x: Value) -> Value:
        return decode(b, encode(b, estimate(b, _FUNCTIONS[m.op.name], x), kind), kind)

    each_element(m, compute, m.sources())
