"""Operations as expressions of OpenCL C. Integers are unsigned, and a half is its bits."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ....ir import F16, F32, F64, I1, I8, I16, I32, I64, Op, Type
from ....ir.floats import to_float
from ....ir.ops import SIGNATURES, TEXTURE_OPERATIONS, is_strong
from .features import lacking
from .helpers import Builtin
from .indexing import INDEXED
from .memory import WARP

TYPES = {I1: "bool", I8: "uchar", I16: "ushort", I32: "uint", I64: "ulong"}
TYPES |= {F16: "ushort", F32: "float", F64: "double"}
_SIGNED = {I1: "bool", I8: "char", I16: "short", I32: "int", I64: "long"}
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^", "udiv": "/"}
_OPERATORS |= {"urem": "%", "fadd": "+", "fmul": "*", "fdiv": "/"}
_TESTS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITES = {"eq": "ne", "ne": "eq", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}
_FUNCTIONS = {"umin": "min", "umax": "max", "popcount": "popcount", "leading_zeros": "clz"}
_FUNCTIONS |= {"ffma": "fma", "fsqrt": "sqrt", "fabs": "fabs"}
_ROUNDERS = {"nearest": "rint", "zero": "trunc", "down": "floor", "up": "ceil"}
_SCOPES = {WARP: "memory_scope_sub_group", "block": "memory_scope_work_group"}
_SCOPES |= {"device": "memory_scope_device", "system": "SYSTEM_SCOPE"}
_BOTH_SPACES = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE"
_PLACES = {"global": "GLOBAL", "shared": "SHARED", "local": "STACK"}
_SHORT_NUMBER = 1024


class Text(NamedTuple):
    """It is `loose` if it needs parentheses as an operand. It has the type of its value."""

    text: str
    loose: bool = False
    opposite: "Text | None" = None  # of a condition, if there is a plainer one than with `!`

    def __str__(self) -> str:
        return f"({self.text})" if self.loose else self.text


def negated(x: Text) -> Text:
    return (x.opposite or Text(f"!{x}"))._replace(opposite=x)


def literal(type: Type, bits: int) -> Text:
    if type is I1:
        return Text("true" if bits else "false")
    if type in (F32, F64):
        number, suffix = to_float(type, bits), "f" * (type is F32)
        if not math.isfinite(number):
            return Text(f"as_{TYPES[type]}({literal(type.integer, bits)})")
        is_short = abs(number) < _SHORT_NUMBER and (number * 16).is_integer()
        digits, _, power = number.hex().partition("p")
        text = repr(number) if is_short else f"{digits.rstrip('0')}p{power}"
        return Text(text + suffix, text[0] == "-")
    digits = str(bits) if bits <= _SHORT_NUMBER else hex(bits)
    if type.bits < 32:
        return Text(f"({TYPES[type]}){digits}")
    suffix = "ul" if type is I64 else "u"
    small = -_SHORT_NUMBER <= type.signed(bits) < 0
    return Text(f"{type.signed(bits)}{suffix}" if small else digits + suffix)


def _call(name: str, *args: Text | str) -> Text:
    return Text(
        f"{name}({', '.join(each if isinstance(each, str) else each.text for each in args)})"
    )


def _cast(name: str, x: Text) -> Text:
    return Text(f"({name}){x}")


def _signed(op: Op, x: Text) -> Text:
    if (
        op.name == "icmp"
        and op.args[0].type is I32
        and x.text.removesuffix("u").lstrip("-").isdigit()
    ):
        return Text(x.text.removesuffix("u"))
    return _cast(_SIGNED[op.args[0].type], x)


def _typed(op: Op, x: Text) -> Text:
    return _cast(TYPES[op.results[0].type], x)


def _unpromoted(op: Op, x: Text) -> Text:
    return _typed(op, x) if op.results[0].type.bits in (8, 16) else x


def _infix(x: Text, operator: str, y: Text) -> Text:
    return Text(f"{x} {operator} {y}", True)


def _binary(op: Op, x: Text, y: Text) -> Text:
    if op.name == "xor" and y == literal(op.args[0].type, op.args[0].type.mask):
        return negated(x) if op.args[0].type is I1 else _unpromoted(op, Text(f"~{x}"))
    if op.name == "add" and y.text[0] == "-" and y.text[1:].rstrip("ul").isdigit():
        return _infix(x, "-", Text(y.text[1:]))
    return _unpromoted(op, _infix(x, _OPERATORS[op.name], y))


def _compare_integers(op: Op, x: Text, y: Text) -> Text:
    test = op.attrs["test"]
    x, y = (_signed(op, each) if test[0] == "s" else each for each in (x, y))
    opposite = _infix(x, _TESTS[_OPPOSITES[test[-2:]]], y)
    return _infix(x, _TESTS[test[-2:]], y)._replace(opposite=opposite)


def _compare_floats(op: Op, x: Text, y: Text) -> Text:
    test = op.attrs["test"]
    if test in ("ord", "uno", "one", "ueq"):
        found = _call("isordered" if test in ("ord", "uno") else "islessgreater", x, y)
        return Text(f"!{found}") if test[0] == "u" else found
    if test[0] == "o" or test == "une":
        return _infix(x, _TESTS[test[1:]], y)
    return Text(f"!{_infix(x, _TESTS[_OPPOSITES[test[1:]]], y)}")


def _sign_extend(op: Op, x: Text) -> Text:
    return _typed(op, Text(f"-(int){x}") if op.args[0].type is I1 else _signed(op, x))


def _convert(op: Op, x: Text) -> Text:
    if F16 in (op.args[0].type, op.results[0].type):
        return _call("to_half" if op.results[0].type is F16 else "from_half", x)
    return _typed(op, x)


def _to_integer(op: Op, x: Text) -> Text:
    return _typed(op, _cast(_SIGNED[op.results[0].type], x) if op.attrs["signed"] else x)


_PURE: dict[str, Callable[..., Text]] = {
    **dict.fromkeys(_OPERATORS, _binary),
    **dict.fromkeys(_FUNCTIONS, lambda op, *args: _call(_FUNCTIONS[op.name], *args)),
    **dict.fromkeys(
        ("smin", "smax"),
        lambda op, x, y: _typed(op, _call(op.name[1:], _signed(op, x), _signed(op, y))),
    ),
    **dict.fromkeys(
        ("sdiv", "srem"),
        lambda op, x, y: _typed(
            op, _infix(_signed(op, x), _OPERATORS["u" + op.name[1:]], _signed(op, y))
        ),
    ),
    # OpenCL takes a shift's count modulo the width, as the IR does.
    "shl": lambda op, x, y: _infix(x, "<<", y),
    "lshr": lambda op, x, y: _infix(x, ">>", y),
    "ashr": lambda op, x, y: _typed(op, _infix(_signed(op, x), ">>", y)),
    "icmp": _compare_integers,
    "fcmp": _compare_floats,
    "select": lambda op, test, x, y: _unpromoted(op, Text(f"{test} ? {x} : {y}", True)),
    "zext": _typed,
    "sext": _sign_extend,
    "trunc": lambda op, x: _typed(op, _infix(x, "&", Text("1")) if op.results[0].type is I1 else x),
    "bitcast": lambda op, x: (
        x if op.args[0].type.bits == 16 else _call(f"as_{TYPES[op.results[0].type]}", x)
    ),
    "pack": lambda op, low, high: _call("upsample", high, low),
    "high": lambda op, x: _typed(op, _infix(x, ">>", Text("32"))),
    "fneg": lambda op, x: Text(f"-{x}", True),
    "fround": lambda op, x: _call(_ROUNDERS[op.attrs["round"]], x),
    "fconvert": _convert,
    "itof": lambda op, x: _typed(op, _signed(op, x) if op.attrs["signed"] else x),
    "ftoi": _to_integer,
}


def _place(op: Op, type: str, address: Text) -> Text:
    return _call(_PLACES[op.attrs["space"]], type, address)


def _atomically(op: Op, function: str, address: Text, *values: Text, signed: bool = False) -> Text:
    type = (_SIGNED if signed else TYPES)[(op.results or op.args[2:])[0].type]
    pointer = f"&{_place(op, f'volatile atomic_{type}', address)}"
    return _call(function, pointer, *values, "memory_order_relaxed", _SCOPES[op.attrs["scope"]])


def _access(op: Op, address: Text, guard: Text, *stored: Text) -> Text:
    type = (op.results or op.args[2:])[0].type
    if is_strong(op) and type.bits >= 32:
        return _atomically(op, f"atomic_{op.name}_explicit", address, *stored)
    place = _place(op, f"{'volatile ' * is_strong(op)}u{type.bits}", address)
    if INDEXED in op.attrs:
        array = _call(f"{_PLACES[op.attrs['space']]}_ARRAY", f"u{type.bits}", address)
        place, stored = Text(f"{array}[{stored[-1].text}]"), stored[:-1]
    return Text(f"{place} = {stored[0].text}") if stored else place


def _atomic(op: Op, address: Text, guard: Text, value: Text) -> Text:
    name = op.attrs["operation"]
    if name in ("smin", "smax"):
        value = _cast(_SIGNED[op.results[0].type], value)
        return _typed(
            op, _atomically(op, f"atomic_fetch_{name[1:]}_explicit", address, value, signed=True)
        )
    function = "exchange" if name == "swap" else f"fetch_{name.removeprefix('u')}"
    return _atomically(op, f"atomic_{function}_explicit", address, value)


def _compare_swap(op: Op, address: Text, guard: Text, expected: Text, new: Text) -> Text:
    name = f"compare_swap_{op.attrs['space']}_{TYPES[op.results[0].type]}"
    return _atomically(op, name, address, expected, new)


def _fence(op: Op) -> Text:
    scope = op.attrs["scope"]
    spaces = "CLK_LOCAL_MEM_FENCE" if scope == WARP else _BOTH_SPACES
    order = "seq_cst" if op.attrs["order"] == "seq_cst" else "acq_rel"
    return _call("atomic_work_item_fence", spaces, f"memory_order_{order}", _SCOPES[scope])


def _invoke(op: Op, *args: Text) -> Text:
    match name := op.attrs["callee"]:
        case Builtin.BARRIER | Builtin.SUB_GROUP_BARRIER:
            return _call(name, _BOTH_SPACES)
        case Builtin.LOCAL_ID:
            return _call("local_id", *args)
        case Builtin.BALLOT:
            return Text(f"as_ulong({_call(name, *args)}.lo)")
        case Builtin() if name.startswith("get_") or name is Builtin.ANY:
            return _typed(op, _call(name, *args))
    return _call(name, *args)


def _use_texture_unit(op: Op, unit: Text, guard: Text, *words: Text) -> Text:
    """An attribute that is one of several names is passed as its place among them."""
    attrs = (
        str(kinds.index(op.attrs[name]) if isinstance(kinds, tuple) else op.attrs[name])
        for name, kinds in SIGNATURES[op.name].attrs.items()
    )
    listed = f"(uint[]){{{', '.join(each.text for each in words)}}}"
    return _call(op.name, _cast("global TextureUnit*", unit), *attrs, listed)


_WRITERS: dict[str, Callable[..., Text]] = _PURE | {
    **dict.fromkeys(("load", "store"), _access),
    **dict.fromkeys(TEXTURE_OPERATIONS, _use_texture_unit),
    "atomic": _atomic,
    "compare_swap": _compare_swap,
    "fence": _fence,
    "call": _invoke,
}


def expression(op: Op, args: list[Text]) -> Text:
    if op.name not in _WRITERS:
        raise lacking(f"operation {op.name}", op)
    return _WRITERS[op.name](op, *args)
