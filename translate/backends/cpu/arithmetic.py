"""Pure operations. One definition of each serves scalars and vectors."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ....ir import F64, I1, I32, I64, Const, Op, Type, Value
from ....ir.floats import MANTISSA_BITS, to_bits, to_float
from ...contract import WARP_SIZE
from .lanes import Forms, Lanes
from .writer import Writer, literal, scalar_type


class Site(NamedTuple):
    """One operation, about to be written for `width` lanes or, with None, for a scalar."""

    w: Writer
    op: Op
    width: int | None

    @property
    def source(self) -> Type:
        return self.op.args[-1 if self.op.name == "select" else 0].type

    @property
    def result(self) -> Type:
        return self.op.results[0].type

    def kind(self, type: Type | None = None) -> str:
        name = scalar_type(type or self.source)
        return f"<{self.width} x {name}>" if self.width else name

    def constant(self, number: float, type: Type | None = None) -> str:
        type = type or self.source
        text = literal(type, to_bits(type, number) if type.is_float else int(number))
        return f"splat ({scalar_type(type)} {text})" if self.width else text

    def binary(self, name: str, x: str, y: str, type: Type | None = None) -> str:
        return self.w(f"{name} {self.kind(type)} {x}, {y}")

    def cast(
        self, name: str, x: str, source: Type | None = None, result: Type | None = None
    ) -> str:
        return self.w(f"{name} {self.kind(source)} {x} to {self.kind(result or self.result)}")

    def call(self, name: str, *args: str) -> str:
        return self.w.intrinsic(name, self.kind(), *((self.kind(), arg) for arg in args))

    def select(self, condition: str, x: str, y: str, type: Type | None = None) -> str:
        return self.w(
            f"select {self.kind(I1)} {condition}, {self.kind(type)} {x}, {self.kind(type)} {y}"
        )


def _shift(s: Site, x: str, count: str) -> str:
    return s.binary(s.op.name, x, s.binary("and", count, s.constant(s.source.bits - 1)))


def _divide(s: Site, x: str, y: str) -> str:
    """x86 faults on a zero divisor and on overflow. Most CPUs cannot divide vectors of integers."""
    name, divisor = s.op.name, s.op.args[1]
    if isinstance(divisor, Const) and divisor.bits not in (0, s.source.mask):
        return s.binary(name, x, y)
    signed, zero = name[0] == "s", s.binary("icmp eq", y, s.constant(0))
    negates = s.binary("icmp eq", y, s.constant(-1)) if signed else s.constant(0, I1)
    safe = s.select(s.binary("or", zero, negates, I1), s.constant(1), y)
    if s.width and s.source is not I64 and not s.w.module.traits.divides_vectors:
        reals = (s.cast(f"{name[0]}itofp", each, result=F64) for each in (x, safe))
        quotient = s.cast(f"fpto{name[0]}i", s.binary("fdiv", *reals, type=F64), F64)
    else:
        quotient = s.binary(f"{name[0]}div", x, safe)
    if name.endswith("rem"):
        result = s.binary("sub", x, s.binary("mul", quotient, safe))
    else:
        result = s.select(negates, s.binary("sub", s.constant(0), x), quotient)
    return s.select(zero, s.constant(-1), result)


def _carry(s: Site, x: str, y: str, carry: str) -> str:
    room = s.binary("xor", x, s.constant(-1))
    return s.select(carry, s.binary("icmp uge", y, room), s.binary("icmp ugt", y, room), I1)


def _pack(s: Site, low: str, high: str) -> str:
    if s.width:
        picks = (lane + half * s.width for lane in range(s.width) for half in (0, 1))
        woven = s.w.shuffle(s.kind(), low, high, picks)
        return s.w(f"bitcast <{2 * s.width} x i32> {woven} to {s.kind(I64)}")
    top = s.binary("shl", s.cast("zext", high), "32", I64)
    return s.binary("or", s.cast("zext", low), top, I64)


def _convert(s: Site, x: str) -> str:
    if s.source is s.result:
        return x
    return s.cast("fpext" if s.result.bits > s.source.bits else "fptrunc", x)


def _truncates(s: Site) -> bool:
    return s.w.module.traits.truncates or not s.width


def _integral(s: Site, x: str) -> str:
    if s.op.attrs["round"] != "zero" or _truncates(s):
        return s.call(_ROUNDERS[s.op.attrs["round"]], x)
    return s.call("copysign", s.call("floor", s.call("fabs", x)), x)


def _truncated(s: Site, x: str) -> str:
    """Of a number that the result can hold."""
    if _truncates(s):
        return s.cast("fptosi" if s.op.attrs["signed"] else "fptoui", x)
    size = s.call("floor", s.call("fabs", x))
    wraps = s.binary("fcmp oge", size, s.constant(2.0**63))
    size = s.select(wraps, s.binary("fsub", size, s.constant(2.0**64)), size)
    whole = s.w.intrinsic("llrint", s.kind(I64), (s.kind(), size))
    negated = s.binary("sub", s.constant(0, I64), whole, I64)
    whole = s.select(s.binary("fcmp olt", x, s.constant(0)), negated, whole, I64)
    return whole if s.result is I64 else s.cast("trunc", whole, I64)


def _to_integer(s: Site, x: str) -> str:
    """LLVM's saturating conversion works lane by lane; this stays a vector."""
    type, signed = s.result, s.op.attrs["signed"]
    low, limit = (-1 << type.bits - 1, 1 << type.bits - 1) if signed else (0, 1 << type.bits)
    above = s.binary("fcmp oge", x, s.constant(limit))
    inside = s.binary(
        "and",
        s.binary("fcmp ogt", x, s.constant(low)),
        s.binary("fcmp olt", x, s.constant(limit)),
        I1,
    )
    whole = _truncated(s, s.select(inside, x, s.constant(0)))
    whole = s.select(s.binary("fcmp ole", x, s.constant(low)), s.constant(low, type), whole, type)
    return s.select(above, s.constant(limit - 1, type), whole, type)


def _flush(s: Site, x: str) -> str:
    type, integer = s.source, s.source.integer
    bits = s.cast("bitcast", x, result=integer)
    exponent = s.constant(type.mask >> 1 & -1 << MANTISSA_BITS[type], integer)
    tiny = s.binary(
        "icmp eq", s.binary("and", bits, exponent, integer), s.constant(0, integer), integer
    )
    sign = s.binary("and", bits, s.constant(1 << type.bits - 1, integer), integer)
    return s.cast("bitcast", s.select(tiny, sign, bits, integer), integer)


def _canonical(s: Site, x: str) -> str:
    """Selects integers: LLVM would feel free to swap one float NaN for another."""
    integer = s.source.integer
    nan = s.constant(to_bits(s.source, float("nan")), integer)
    bits = s.select(s.binary("fcmp uno", x, x), nan, s.cast("bitcast", x, result=integer), integer)
    return s.cast("bitcast", bits, integer)


def _extreme(s: Site, x: str, y: str) -> str:
    """Of equal operands only zeros differ, and combining their bits gives the right sign."""
    integer, least, bound = s.source.integer, s.op.name == "fmin", s.op.args[1]
    losing_zero = 0 if least else 1 << integer.bits - 1
    is_number = isinstance(bound, Const) and not math.isnan(to_float(s.source, bound.bits))
    if is_number and bound is not Const(s.source, losing_zero):
        return s.select(s.binary("fcmp olt" if least else "fcmp ogt", x, y), x, y)
    bits = (s.cast("bitcast", each, result=integer) for each in (x, y))
    tie = s.cast("bitcast", s.binary("or" if least else "and", *bits, type=integer), integer)
    result = s.select(s.binary("fcmp olt" if least else "fcmp ogt", x, y), x, y)
    result = s.select(s.binary("fcmp oeq", x, y), tie, result)
    return s.select(s.binary("fcmp uno", y, y), x, result)


_ROUNDERS = {"nearest": "roundeven", "zero": "trunc", "down": "floor", "up": "ceil"}
_INTRINSICS = {"popcount": "ctpop", "reverse": "bitreverse", "ffma": "fma", "fsqrt": "sqrt"}
_INTRINSICS |= {name: name for name in ("smin", "smax", "umin", "umax", "fabs")}
_BINARY = ("add", "sub", "mul", "and", "or", "xor", "fadd", "fmul", "fdiv")

WRITERS: dict[str, Callable[..., str]] = {
    **dict.fromkeys(_BINARY, lambda s, x, y: s.binary(s.op.name, x, y)),
    **dict.fromkeys(_INTRINSICS, lambda s, *args: s.call(_INTRINSICS[s.op.name], *args)),
    **dict.fromkeys(("zext", "sext", "trunc", "bitcast"), lambda s, x: s.cast(s.op.name, x)),
    **dict.fromkeys(("shl", "lshr", "ashr"), _shift),
    **dict.fromkeys(("udiv", "sdiv", "urem", "srem"), _divide),
    **dict.fromkeys(("fmin", "fmax"), _extreme),
    "icmp": lambda s, x, y: s.binary(f"icmp {s.op.attrs['test']}", x, y),
    "fcmp": lambda s, x, y: s.binary(f"fcmp {s.op.attrs['test']}", x, y),
    "leading_zeros": lambda s, x: s.w.intrinsic("ctlz", s.kind(), (s.kind(), x), ("i1", "false")),
    "high": lambda s, x: s.cast("trunc", s.binary("lshr", x, s.constant(32))),
    "fneg": lambda s, x: s.w(f"fneg {s.kind()} {x}"),
    "fround": _integral,
    "itof": lambda s, x: s.cast("sitofp" if s.op.attrs["signed"] else "uitofp", x),
    "select": Site.select,
    "carry": _carry,
    "pack": _pack,
    "fconvert": _convert,
    "ftoi": _to_integer,
    "flush": _flush,
    "canonical": _canonical,
}


def is_directed(op: Op) -> bool:
    return op.name in ("ffma", "fdiv", "fsqrt") and op.attrs["round"] != "nearest"


def _directed(lanes: Lanes, op: Op) -> Forms:
    w, kind = lanes.w, lanes.vector_type(op.results[0].type)
    for index, arg in enumerate(op.args):
        w.store(kind, lanes.vector(arg), w.offset(lanes.scratch, 8 * WARP_SIZE * index))
    # A result with a shape is read from the first lanes of its groups, whether they run or not.
    mask = lanes.full if lanes.shape(op.results[0]) else lanes.mask
    w.runtime(f"directed.{op.name}.{op.attrs['round']}", lanes.scratch, mask)
    return Forms(vector=w.load(kind, lanes.scratch))


def _leading_lanes(lanes: Lanes, test: str, x: Value, y: Value) -> str | None:
    """The mask for comparing consecutive numbers with one bound, such as `i < n`, from scalars."""
    shape = lanes.shape(x)
    if not (shape and lanes.facts.is_uniform(y) and x.type is I32 and test[0] in "su"):
        return None
    if shape.known < WARP_SIZE.bit_length() - 1 or shape.lanes != tuple(range(WARP_SIZE)):
        return None
    w, extend = lanes.w, "sext" if test[0] == "s" else "zext"
    first, bound = (w(f"{extend} i32 {lanes.scalar(each)} to i64") for each in (x, y))
    count = w(f"add i64 {w(f'sub i64 {bound}, {first}')}, {int(test[1:] in ('le', 'gt'))}")
    for name, limit in (("smax", 0), ("smin", WARP_SIZE)):
        count = w.intrinsic(name, "i64", ("i64", count), ("i64", str(limit)))
    rest = w(f"trunc i64 {w(f'shl i64 -1, {count}')} to i32")
    return rest if test[1] == "g" else w(f"xor i32 {rest}, -1")


def _varying(lanes: Lanes, op: Op) -> Forms:
    w, type = lanes.w, op.results[0].type
    if op.name == "icmp" and (bits := _leading_lanes(lanes, op.attrs["test"], *op.args)):
        return Forms(bits=bits)
    if type is I1 and op.name in ("and", "or", "xor") and not any(map(lanes.is_vector, op.args)):
        return Forms(bits=w(f"{op.name} i32 {lanes.bits(op.args[0])}, {lanes.bits(op.args[1])}"))
    if op.name == "select" and lanes.facts.is_uniform(op.args[0]):
        arms = ", ".join(f"{lanes.vector_type(type)} {lanes.vector(arm)}" for arm in op.args[1:])
        return Forms(vector=w(f"select i1 {lanes.scalar(op.args[0])}, {arms}"))
    return Forms(vector=WRITERS[op.name](Site(w, op, lanes.width), *map(lanes.vector, op.args)))


def write_pure(lanes: Lanes, op: Op) -> None:
    result, shape = op.results[0], lanes.shape(op.results[0])
    if is_directed(op):
        lanes.define(result, _directed(lanes, op))
    elif shape is None:
        lanes.define(result, _varying(lanes, op))
    elif not shape.is_constant:
        site, write = Site(lanes.w, op, None), WRITERS[op.name]
        scalars = [write(site, *(lanes.scalar(arg, at) for arg in op.args)) for at in shape.firsts]
        if shape.index and op.args[0].type is I32:
            scalars += [lanes.scalar(op.args[0], at) for at in shape.firsts]
        elif shape.index:
            source = next(arg for arg in op.args if lanes.has_index(arg, shape.groups))
            scalars += [lanes.index(source, at) for at in shape.firsts]
        lanes.define(result, Forms(scalars))
