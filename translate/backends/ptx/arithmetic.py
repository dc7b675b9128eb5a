"""Pure operations. Each writer returns the register that has the result."""

import math
from collections.abc import Callable

from ....ir import F16, F32, F64, I1, I16, I32, I64, Const, Op, Type, Unsupported, Value, constant
from ....ir.floats import MANTISSA_BITS, to_bits
from .writer import Writer, braced, register_class

ROUNDINGS = {"nearest": "rn", "zero": "rz", "down": "rm", "up": "rp"}
# `{0}` is the width of the first argument.
_PLAIN = {
    "add": "add.s{0}", "sub": "sub.s{0}", "mul": "mul.lo.s{0}", "reverse": "brev.b{0}",
    "smin": "min.s{0}", "smax": "max.s{0}", "umin": "min.u{0}", "umax": "max.u{0}",
    "fmin": "min.f{0}", "fmax": "max.f{0}",
}  # fmt: skip
_ROUNDED = {"fadd": "add", "fmul": "mul", "ffma": "fma", "fdiv": "div", "fsqrt": "sqrt"}
_SHIFTS = {"shl": "shl.b", "lshr": "shr.u", "ashr": "shr.s"}
_ESTIMATES = {"rsqrt": "rsqrt", "exp2": "ex2", "log2": "lg2", "tanh": "tanh"}
# They give any NaN for a NaN, so the bits of one do not matter to them.
_ARITHMETIC = frozenset((*_ROUNDED, "fmin", "fmax", "estimate"))
_TURN = constant(F32, 1 / math.tau)


def _logic(w: Writer, op: Op, type: Type) -> str:
    return w(type, f"{op.name}.{register_class(type)}", *map(w.bits, op.args))


def _shift(w: Writer, op: Op, type: Type) -> str:
    value, count = op.args
    if isinstance(count, Const):
        steps = count.bits % type.bits
    else:
        steps = w(I32, "cvt.u32.u64", w.register(count)) if type is I64 else w.register(count)
        steps = w(I32, "and.b32", steps, type.bits - 1)
    return w(type, f"{_SHIFTS[op.name]}{type.bits}", w.bits(value), steps)


def _divide(w: Writer, op: Op, type: Type) -> str:
    x, y = map(w.register, op.args)
    result = w(type, f"{op.name[1:]}.{op.name[0]}{type.bits}", x, y)
    return w(type, f"selp.b{type.bits}", -1, result, w(I1, f"setp.eq.b{type.bits}", y, 0))


def _count(w: Writer, op: Op, type: Type) -> str:
    if type.bits < 32:
        raise Unsupported(f"{op.name} of {type} has no PTX form")
    name = "popc" if op.name == "popcount" else "clz"
    count = w(I32, f"{name}.b{type.bits}", w.register(op.args[0]))
    return w(I64, "cvt.u64.u32", count) if type is I64 else count


def _compare(w: Writer, op: Op, type: Type) -> str:
    test, source = op.attrs["test"], op.args[0].type
    if source.is_float:
        name = {"ord": "num", "uno": "nan"}.get(test) or test[1:] + "u" * (test[0] == "u")
    else:
        name = test[-2:]
    kind = "f" if source.is_float else "s" if test[0] == "s" else "u"
    return w(I1, f"setp.{name}.{kind}{source.bits}", *map(w.number, op.args))


def _select(w: Writer, op: Op, type: Type) -> str:
    condition, x, y = map(w.bits, op.args)
    if type is not I1:
        return w(type, f"selp.{register_class(type)}", x, y, condition)
    other = w(I1, "and.pred", w(I1, "not.pred", condition), y)
    return w(I1, "or.pred", w(I1, "and.pred", condition, x), other)


def _resize(w: Writer, op: Op, type: Type) -> str:
    source, value = op.args[0].type, w.register(op.args[0])
    if source is I1:
        return w(type, f"selp.{register_class(type)}", -1 if op.name == "sext" else 1, 0, value)
    if type is I1:
        kind = register_class(source)
        return w(I1, f"setp.ne.{kind}", w(source, f"and.{kind}", value, 1), 0)
    if op.name == "trunc" and source is I16:
        return value
    sign = "s" if op.name == "sext" else "u"
    return w(type, f"cvt.{sign}{max(type.bits, 16)}.{sign}{source.bits}", value)


def _high(w: Writer, op: Op, type: Type) -> str:
    halves = w.temporary(I32), w.temporary(I32)
    w.do("mov.b64", braced(halves), w.register(op.args[0]))
    return halves[1]


def _in_mode(w: Writer, op: Op, type: Type, instruction: str, *args: str) -> str:
    """`instruction` has a place for the rounding. To round to odd, it is done three ways."""
    if (mode := op.attrs["round"]) != "odd":
        return w(type, instruction.format(ROUNDINGS[mode]), *args)
    cut, below, above = (w(type, instruction.format(each), *args) for each in ("rz", "rm", "rp"))
    return w(type, "or.b32", cut, w(I32, "selp.b32", 1, 0, w(I1, "setp.ne.f32", below, above)))


def _rounded(w: Writer, op: Op, type: Type) -> str:
    """A single's root or reciprocal with its subnormals flushed was the special-function unit's."""
    if type is F32 and op.args[-1].made_by("flush"):
        if op.name == "fsqrt":
            return w(type, "sqrt.approx.ftz.f32", w.register(op.args[0]))
        flushed = all(user.name == "flush" for user in w.users[op.results[0]])
        if op.name == "fdiv" and op.args[0] is constant(F32, 1.0) and flushed:
            return w(type, "rcp.approx.ftz.f32", w.register(op.args[1]))
    instruction = f"{_ROUNDED[op.name]}.{{}}.f{type.bits}"
    return _in_mode(w, op, type, instruction, *map(w.number, op.args))


def _as_half(value: Value) -> Value | None:
    while value.type is not F16 and (op := value.made_by("fconvert")):
        if op.args[0].type.bits > value.type.bits:
            return None
        value = op.args[0]
    return value if value.type is F16 else None


def _convert(w: Writer, op: Op, type: Type) -> str:
    source, made = op.args[0].type, op.args[0].made_by("fadd", "fmul", "ffma")
    if source is type:
        return _canonical(w, op, type)
    if source.bits < type.bits:
        return w(type, f"cvt.f{type.bits}.f{source.bits}", w.register(op.args[0]))
    # The wider type holds enough that rounding twice gives what arithmetic on halves does.
    if made and type is F16 and made.attrs["round"] == op.attrs["round"] == "nearest":
        halves = [half for each in made.args if (half := _as_half(each))]
        if len(halves) == len(made.args) and (made.name != "ffma" or source is F64):
            return w(F16, f"{_ROUNDED[made.name]}.rn.f16", *map(w.register, halves))
    return _in_mode(w, op, type, f"cvt.{{}}.f{type.bits}.f{source.bits}", w.register(op.args[0]))


def _from_integer(w: Writer, op: Op, type: Type) -> str:
    source = f"{'s' if op.attrs['signed'] else 'u'}{op.args[0].type.bits}"
    return _in_mode(w, op, type, f"cvt.{{}}.f{type.bits}.{source}", w.register(op.args[0]))


def _is_nan(w: Writer, value: Value) -> str:
    return w(I1, f"setp.nan.f{value.type.bits}", *[w.register(value)] * 2)


def _to_integer(w: Writer, op: Op, type: Type) -> str:
    (value,), result = op.args, f"{'s' if op.attrs['signed'] else 'u'}{type.bits}"
    whole = w(type, f"cvt.rzi.{result}.f{value.type.bits}", w.register(value))
    return w(type, f"selp.{register_class(type)}", 0, whole, _is_nan(w, value))


def _is_blind(w: Writer, op: Op) -> bool:
    users = w.users[op.results[0]]
    return all(each.name in _ARITHMETIC or each.name == "fcmp" for each in users)


def _sign(w: Writer, op: Op, type: Type) -> str:
    """PTX's own instructions may change a NaN."""
    value, sign = w.register(op.args[0]), 1 << type.bits - 1
    if type is not F16 and _is_blind(w, op):
        return w(type, f"{op.name[1:]}.f{type.bits}", value)
    name, mask = ("xor", sign) if op.name == "fneg" else ("and", sign - 1)
    return w(type, f"{name}.b{type.bits}", value, hex(mask))


def _flush(w: Writer, op: Op, type: Type) -> str:
    value, kind = w.register(op.args[0]), f"b{type.bits}"
    if type is F32 and (_is_blind(w, op) or op.args[0].made_by(*_ARITHMETIC)):
        return w(type, "add.rn.ftz.f32", value, w.number(constant(F32, -0.0)))
    exponent = w(type, f"and.{kind}", value, hex(type.mask >> 1 & -1 << MANTISSA_BITS[type]))
    zero = w(type, f"and.{kind}", value, hex(1 << type.bits - 1))
    return w(type, f"selp.{kind}", zero, value, w(I1, f"setp.eq.{kind}", exponent, 0))


def _canonical(w: Writer, op: Op, type: Type) -> str:
    nan, (value,) = hex(to_bits(type, math.nan)), op.args
    return w(type, f"selp.b{type.bits}", nan, w.register(value), _is_nan(w, value))


def radians_of(op: Op) -> Value | None:
    """The angle of a sine or cosine, if it was scaled to turns just as ptxas does."""
    turns = op.args[0]
    while flush := turns.made_by("flush"):
        turns = flush.args[0]
    product = turns.made_by("fmul")
    scaled = product and product.args[1] is _TURN and product.attrs["round"] == "zero"
    return product.args[0] if product and scaled and turns is not op.args[0] else None


def _estimate(w: Writer, op: Op, type: Type) -> str:
    function, (value,) = op.attrs["function"], op.args
    if angle := function.endswith("turns") and radians_of(op):
        return w(type, f"{function[:3]}.approx.f32", w.register(angle))
    keeps = function == "tanh" or not value.made_by("flush")
    keeps |= function == "exp2" and any(each.name != "flush" for each in w.users[op.results[0]])
    return w(type, f"{_ESTIMATES[function]}.approx{'.ftz' * (not keeps)}.f32", w.register(value))


def _plain(w: Writer, op: Op, type: Type) -> str:
    return w(type, _PLAIN[op.name].format(type.bits), *map(w.number, op.args))


def _integral(w: Writer, op: Op, type: Type) -> str:
    instruction = f"cvt.{{}}i.f{type.bits}.f{type.bits}"
    return _in_mode(w, op, type, instruction, w.register(op.args[0]))


PURE: dict[str, Callable[[Writer, Op, Type], str]] = {
    **dict.fromkeys(_PLAIN, _plain),
    **dict.fromkeys(_ROUNDED, _rounded),
    **dict.fromkeys(_SHIFTS, _shift),
    **dict.fromkeys(("and", "or", "xor"), _logic),
    **dict.fromkeys(("udiv", "sdiv", "urem", "srem"), _divide),
    **dict.fromkeys(("popcount", "leading_zeros"), _count),
    **dict.fromkeys(("icmp", "fcmp"), _compare),
    **dict.fromkeys(("zext", "sext", "trunc"), _resize),
    **dict.fromkeys(("fneg", "fabs"), _sign),
    "bitcast": lambda w, op, type: w.register(op.args[0]),
    "pack": lambda w, op, type: w(type, "mov.b64", braced(map(w.register, op.args))),
    "select": _select,
    "high": _high,
    "fround": _integral,
    "fconvert": _convert,
    "itof": _from_integer,
    "ftoi": _to_integer,
    "flush": _flush,
    "canonical": _canonical,
    "estimate": _estimate,
}
