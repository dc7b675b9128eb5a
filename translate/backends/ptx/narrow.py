"""PTX has little arithmetic on bytes, and not all on 16 bits, so it is done on words."""

from ....ir import F16, F32, I32, Builder, Op, Value
from ...passes.rounding import lower_rounding

_ANY_WIDTH = ("select", "bitcast", "zext", "sext", "trunc", "and", "or", "xor")
_SIGNED = ("ashr", "smin", "smax", "sdiv", "srem")
_SHIFTS = ("shl", "lshr", "ashr")
_ON_INTEGERS = ("add", "sub", "mul", "umin", "umax", "udiv", "urem", "popcount", "icmp", "itof")
_ON_INTEGERS += (*_SIGNED, *_SHIFTS)


def _integers(b: Builder, op: Op) -> Value:
    type, result = op.args[0].type, op.results[0].type
    signed = op.name in _SIGNED or op.attrs.get("signed") or op.attrs.get("test", "u")[0] == "s"
    args = [b.resize(each, I32, bool(signed)) for each in op.args]
    if op.name in ("icmp", "itof"):
        return b.make(op.name, result, *args, **op.attrs)
    if op.name in _SHIFTS:
        args[1] = b("and", args[1], type.bits - 1)
    return b.resize(b(op.name, *args), type)


def widen(b: Builder, op: Op) -> list[Value] | None:
    type = op.args[0].type if op.args else I32
    if op.name == "carry":
        x, y, carry = op.args
        return [b.select(carry, *(b.compare(test, y, b.invert(x)) for test in ("uge", "ugt")))]
    if type.bits >= 32 or op.name in _ANY_WIDTH:
        return None
    if op.name in _ON_INTEGERS:
        return [_integers(b, op)]
    if type is F16 and op.name in ("fcmp", "fmin", "fmax", "fround", "ftoi"):
        result = op.results[0].type
        args = [b.convert(each, F32) for each in op.args]
        value = b.make(op.name, F32 if result is F16 else result, *args, **op.attrs)
        return [b.convert(value, F16) if result is F16 else value]
    return lower_rounding(b, op) if type is F16 and op.name != "fconvert" else None
