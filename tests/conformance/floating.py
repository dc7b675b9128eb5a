"""Floating-point arithmetic."""

import math
import operator
from fractions import Fraction
from functools import partial

from .case import Near, case, combinations, dotted
from .numbers import FLOATS, fields, fused, join, relu, saturate, split

MODES = "rn rz rm rp"


def on_numbers(t, ftz, function, *codes, mode="rn"):
    """Applies a function of numbers to each element of packed sources, and rounds its results."""
    element, count = split(t)
    it, results = FLOATS[element], []
    for row in zip(*(fields(code, it.bits, count) for code in codes), strict=True):
        result = function(*(it.flush(it.value(x)) if ftz else it.value(x) for x in row))
        if result is not None and not isinstance(result, Near):
            result = it.code(result, mode)
            result = it.code(it.flush(it.value(result))) if ftz else result
        results.append(result)
    return [results] if count > 1 else results


def real(code, t, count, function, sms=70):
    words = code.split(".")
    mode = next((word for word in words if word in MODES.split()), "rn")
    ending = saturate if "sat" in words else relu if "relu" in words else lambda x: x
    model = partial(on_numbers, t, "ftz" in words, lambda *x: ending(function(*x)), mode=mode)
    case(code, t, " ".join([t] * count), model, sms)


def basics(mode):
    def multiply(a, b):
        return fused(a, b, 0.0, mode) if a and b else a * b

    return {
        "add": (2, lambda a, b: fused(a, 1.0, b, mode)),
        "sub": (2, lambda a, b: fused(a, 1.0, -b, mode)),
        "mul": (2, multiply),
        "fma": (3, lambda a, b, c: fused(a, b, c, mode)),
    }


def divide(a, b):
    if a and b and math.isfinite(a) and math.isfinite(b):
        return Fraction(a) / Fraction(b)
    return a / b if b else a * math.copysign(math.inf, b)


def root(a):
    """To 600 bits after the point, and then a little more if it is not exact."""
    if not 0 < a < math.inf:
        return math.nan if a < 0 else a
    whole = math.isqrt(square := int(Fraction(a) * 4**600))
    return Fraction(2 * whole + (whole * whole != square), 2**601)


for (mode,) in combinations(MODES):
    for name, (count, function) in basics(mode).items():
        real(f"{name}.{mode}.f64", "f64", count, function)
        for ftz, sat in combinations("_ ftz", "_ sat"):
            real(dotted(name, mode, ftz, sat, "f32"), "f32", count, function)
        real(dotted(name, mode, "ftz" * (mode == "rz"), "f32x2"), "f32x2", count, function, 100)
    for (ending,) in combinations("f32 ftz.f32 f64"):
        real(f"div.{mode}.{ending}", ending[-3:], 2, divide)
        real(f"rcp.{mode}.{ending}", ending[-3:], 1, partial(divide, 1.0))
        real(f"sqrt.{mode}.{ending}", ending[-3:], 1, root)


def with_opposite_signs(first, second):
    """As in a complex product. ptxas folds the signs into the paired instruction."""
    steps = {"x": lambda x, y: x, "y": lambda x, y: y}
    steps |= {"-x": lambda x, y: x ^ 1 << 31, "-y": lambda x, y: y ^ 1 << 31}
    steps |= {"|x|": lambda x, y: x & ~(1 << 31), "-|y|": lambda x, y: y | 1 << 31}
    names = dict(zip(steps, ("x", "y", "nx", "ny", "ax", "nay"), strict=True))

    def model(a, b, c):
        pair = [steps[each](*fields(a, 32, 2)) for each in (first, second)]
        return on_numbers("f32x2", False, basics("rn")["fma"][1], join(pair, 32), b, c)

    code = (
        ".reg .f32 x, y, nx, ny, ax, ay, nay; .reg .b64 pair; mov.b64 {x, y}, %a0; "
        "neg.f32 nx, x; neg.f32 ny, y; abs.f32 ax, x; abs.f32 ay, y; neg.f32 nay, ay; "
        f"mov.b64 pair, {{{names[first]}, {names[second]}}}; fma.rn.f32x2 %d0, pair, %a1, %a2"
    )
    case(code, "f32x2", "f32x2 f32x2 f32x2", model, 100)


for elements in ("x -y", "-x y", "y -x", "-y x", "x -x", "-y y", "|x| -|y|"):
    with_opposite_signs(*elements.split())

for name, (count, function) in basics("rn").items():
    for t, ftz, sat in combinations("f16 f16x2", "_ ftz", "_ sat"):
        real(dotted(name, "rn", ftz, sat, t), t, count, function)
    for (t,) in combinations("bf16 bf16x2"):
        real(f"{name}.rn.{t}", t, count, function, 80 if name == "fma" else 90)
for (t,) in combinations("f16 f16x2 ftz.f16x2 bf16 bf16x2"):
    real(
        f"fma.rn.{t.replace('.', '.relu.') if '.' in t else 'relu.' + t}",
        t.split(".")[-1],
        3,
        basics("rn")["fma"][1],
        80,
    )


def mixed(t, mode, *codes):
    *narrow, c = (*map(FLOATS[t].value, codes[:-1]), FLOATS["f32"].value(codes[-1]))
    return FLOATS["f32"].code(fused(*(*narrow, 1.0)[:2], c, mode), mode)


for t, mode in combinations("f16 bf16", "rn rm"):
    case(f"add.{mode}.f32.{t}", "f32", f"{t} f32", partial(mixed, t, mode), 100)
    minus = lambda a, c, t=t, mode=mode: mixed(t, mode, a, c ^ 1 << 31)  # noqa: E731
    case(f"sub.{mode}.f32.{t}", "f32", f"{t} f32", minus, 100)
    case(f"fma.{mode}.f32.{t}", "f32", f"{t} {t} f32", partial(mixed, t, mode), 100)


def extreme(name, nan, xorsign, *numbers):
    known = [abs(x) if xorsign else x for x in numbers if x == x]
    if not known or (nan and len(known) < len(numbers)):
        return math.nan
    result = {"min": min, "max": max}[name](known, key=lambda x: (x, math.copysign(1, x)))
    return result * math.prod(math.copysign(1, x) for x in numbers) if xorsign else result


for t, ftz in combinations("f16 f16x2 bf16 bf16x2 f32 f64", "_ ftz"):
    if ftz and t[:3] not in ("f16", "f32"):
        continue
    for name, function in (("abs", abs), ("neg", operator.neg)):
        real(dotted(name, ftz, t), t, 1, function, 80 if "b" in t else 70)
    for name, nan, xorsign in combinations("min max", "_ NaN", "_ xorsign.abs"):
        if t != "f64" or not (nan or xorsign):
            first = 86 if xorsign else 80 if nan or "16" in t else 70
            real(
                dotted(name, ftz, nan, xorsign, t),
                t,
                2,
                partial(extreme, name, nan, xorsign),
                first,
            )
for name, ftz, nan in combinations("min max", "_ ftz", "_ NaN"):
    real(dotted(name, ftz, nan, "f32"), "f32", 3, partial(extreme, name, nan, ""), 100)


def compare(test, a, b):
    if math.isnan(a) or math.isnan(b):
        return test == "nan" or (test.endswith("u") and test != "num")
    return test == "num" or (test != "nan" and getattr(operator, test[:2])(a, b))


def compared(t, test, ftz, a, b):
    element, count = split(t)
    it = FLOATS[element]
    numbers = ([*map(it.value, fields(x, it.bits, count))] for x in (a, b))
    numbers = ([*map(it.flush, each)] if ftz else each for each in numbers)
    return [*map(partial(compare, test), *numbers)]


TESTS = "eq ne lt le gt ge equ neu ltu leu gtu geu num nan"
for test, ending in combinations(TESTS, "f32 ftz.f32 f64 f16 bf16"):
    ftz, _, t = ending.rpartition(".")
    first = 90 if t == "bf16" else 70
    case(f"setp.{test}.{ending}", "pred", f"{t} {t}", partial(compared, t, test, ftz), first)
for test, ending in combinations("lt neu", "f16x2 ftz.f16x2 bf16x2"):
    ftz, _, t = ending.rpartition(".")
    holds, first = partial(compared, t, test, ftz), 90 if "b" in t else 70
    case(f"setp.{test}.{ending} %d0|%d1, %a0, %a1", "pred pred", f"{t} {t}", holds, first)
    for result, true in (("u32", 0xFFFF), (t, FLOATS[t[:-2]].code(1.0))):
        model = lambda a, b, f=holds, true=true: join([true * x for x in f(a, b)], 16)  # noqa: E731
        case(dotted("set", test, ftz, result, t), "b32", f"{t} {t}", model, first)

CLASSES = {
    "finite": lambda it, x: math.isfinite(x),
    "infinite": lambda it, x: math.isinf(x),
    "number": lambda it, x: x == x,
    "notanumber": lambda it, x: x != x,
    "normal": lambda it, x: math.isfinite(x) and not 0 < abs(x) < 2.0**it.least_power,
    "subnormal": lambda it, x: 0 < abs(x) < 2.0**it.least_power,
}
for (t,) in combinations("f32 f64"):
    real(f"copysign.{t}", t, 2, lambda a, b: math.copysign(b, a))
    one = lambda a, b, t=t: 0x3F800000 * compared(t, "gtu", "", a, b)[0]  # noqa: E731
    case(f"set.gtu.f32.{t}", "f32", f"{t} {t}", one)
    for name, test in CLASSES.items():
        case(f"testp.{name}.{t}", "pred", t, lambda a, f=test, it=FLOATS[t]: f(it, it.value(a)))


def within(t, function, relative=0.0, absolute=0.0, domain=lambda *numbers: True):
    """The error bounds are the PTX ISA's. A tiny result may be flushed, or lose its last place."""
    it = FLOATS[split(t)[0]]

    def near(*numbers):
        if not domain(*numbers):
            return None
        exact = function(*numbers)
        rounded = it.value(it.code(exact))
        if not math.isfinite(rounded):
            return rounded
        tiny = 2.0**it.least_power
        return Near(
            float(exact), max(abs(rounded) * relative, absolute, tiny * (abs(rounded) <= tiny))
        )

    return near


def exp2(a):
    return math.exp2(min(a, 1000))


def log2(a):
    return math.log2(a) if a > 0 else -math.inf if a == 0 else math.nan


def inverse_root(a):
    return divide(1.0, float(root(a)))


ESTIMATES = {
    "rcp.approx": (1, within("f32", partial(divide, 1.0), 2**-23)),
    "sqrt.approx": (1, within("f32", root, 2**-23)),
    "rsqrt.approx": (1, within("f32", inverse_root, 2**-22.9)),
    "sin.approx": (1, within("f32", math.sin, 0, 2**-20.5, lambda a: abs(a) < 2 * math.pi)),
    "cos.approx": (1, within("f32", math.cos, 0, 2**-20.5, lambda a: abs(a) < 2 * math.pi)),
    "lg2.approx": (1, within("f32", log2, 2**-22, 2**-22)),
    "ex2.approx": (1, within("f32", exp2, 2**-22)),
    "div.full": (2, within("f32", divide, 2**-22)),
    "div.approx": (2, within("f32", divide, 2**-22, 0, lambda a, b: 2**-126 <= abs(b) <= 2**126)),
}
for name, (count, function) in ESTIMATES.items():
    for (ftz,) in combinations("_ ftz"):
        real(dotted(name, ftz, "f32"), "f32", count, function)
real("rsqrt.approx.f64", "f64", 1, within("f64", inverse_root, 2**-50))
real("rsqrt.approx.ftz.f64", "f64", 1, within("f64", inverse_root, 2**-19))
real("rcp.approx.ftz.f64", "f64", 1, within("f64", partial(divide, 1.0), 2**-19))
real("tanh.approx.f32", "f32", 1, within("f32", math.tanh, 2**-11), 75)
for (t,) in combinations("f16 f16x2"):
    real(f"tanh.approx.{t}", t, 1, within(t, math.tanh, 0, 2**-10.987), 75)
    real(f"ex2.approx.{t}", t, 1, within(t, exp2, 2**-9.9), 75)
    real(f"tanh.approx.b{t}", f"b{t}", 1, within(f"b{t}", math.tanh, 0, 2**-8), 90)
    real(f"ex2.approx.ftz.b{t}", f"b{t}", 1, within(f"b{t}", exp2, 2**-7), 90)


def either_way(first, second, a, b, c, d):
    """A sum of two products may be fused with either, or with neither."""
    x, y = a * b * first, c * d * second
    usual = all(map(math.isfinite, (x, y))) and max(abs(x), abs(y)) < 2.0**127
    return Near(x + y, (abs(x) + abs(y)) * 2**-22 + 2**-148) if usual else None


for ending, signs in {
    "add.f32 %d0, %w, %u": (1, 1),
    "sub.f32 %d0, %u, %w": (-1, 1),
    "neg.f32 %v, %w; sub.f32 %d0, %v, %u": (-1, -1),
}.items():
    code = f"mul.f32 %w, %a0, %a1; mul.f32 %u, %a2, %a3; {ending}"
    model = partial(on_numbers, "f32", False, partial(either_way, *signs))
    case(f".reg .f32 %w, %u, %v; {code}", "f32", "f32 f32 f32 f32", model)
