"""Logic, shifts, and the fields of a word."""

from collections.abc import Sequence
from functools import reduce

from ..builder import Builder
from ..nodes import I32, I64, Const, Value

# The truth tables of the three inputs of a lookup.
_INPUTS = (0xF0, 0xCC, 0xAA)
# For each mode of PRMT, the four selectors that it picks from.
_SELECTORS = {
    "F4E": 0x6543_5432_4321_3210,
    "B4E": 0x0123_7012_6701_5670,
    "RC8": 0x3333_2222_1111_0000,
    "ECL": 0x3333_3222_3211_3210,
    "ECR": 0x3210_2210_1110_0000,
    "RC16": 0x3232_1010_3232_1010,
}


def _fix_input(table: int, index: int, value: bool) -> int:
    step = 4 >> index
    half = (table & _INPUTS[index]) >> step if value else table & ~_INPUTS[index]
    return half | half << step


def look_up(b: Builder, table: int, inputs: Sequence[Value]) -> Value:
    """A three-input truth table as a few and, or and xor operations."""
    type = inputs[0].type
    for index, value in enumerate(inputs):
        if isinstance(value, Const) and value.bits in (0, type.mask):
            table = _fix_input(table, index, bool(value.bits))
    if table in (0, 0xFF):
        return Const(type, -(table & 1))
    splits = [
        (x, _fix_input(table, i, False), _fix_input(table, i, True)) for i, x in enumerate(inputs)
    ]
    splits = [split for split in splits if split[1] != split[2]]
    for x, if_clear, if_set in splits:
        if if_clear == 0 or if_set == 0xFF:
            name, rest = ("and", if_set) if if_clear == 0 else ("or", if_clear)
            return b(name, x, look_up(b, rest, inputs))
    for x, if_clear, if_set in splits:
        if if_set == 0 or if_clear == 0xFF:
            name, rest = ("and", if_clear) if if_set == 0 else ("or", if_set)
            return b(name, b.invert(x), look_up(b, rest, inputs))
    x, if_clear, if_set = max(splits, key=lambda split: split[1] ^ split[2] == 0xFF)
    difference = b("and", x, look_up(b, if_clear ^ if_set, inputs))
    return b("xor", look_up(b, if_clear, inputs), difference)


def shift(b: Builder, name: str, value: Value, count: Value) -> Value:
    """A shift that goes on past the width, where the IR's own would wrap the count."""
    top = value.type.bits - 1
    if name == "ashr":
        return b(name, value, b.resize(b("umin", count, top), value.type))
    return b.select(b.compare("ugt", count, top), 0, b(name, value, b.resize(count, value.type)))


def funnel(b: Builder, low: Value, high: Value, count: Value, left: bool) -> Value:
    """Two words shifted as one by up to 32: the high word of the result if `left`, else the low."""
    up, down = (count, b("sub", 32, count)) if left else (b("sub", 32, count), count)
    return b("or", shift(b, "shl", high, up), shift(b, "lshr", low, down))


def permute(b: Builder, low: Value, high: Value, selector: Value, mode: str = "") -> Value:
    """Four bytes picked from two words."""
    if mode:
        row = b.resize(b("shl", b("and", selector, 3), 4), I64)
        selector = b.low(b("lshr", Const(I64, _SELECTORS[mode]), row))
    result: Value = Const(I32, 0)
    for index in range(4):
        nibble = b("lshr", selector, 4 * index)
        word = b.select(b.compare("ne", b("and", nibble, 4), 0), high, low)
        byte = b("lshr", word, b("shl", b("and", nibble, 3), 3))
        sign = b("ashr", b("shl", byte, 24), 31)
        byte = b.select(b.compare("ne", b("and", nibble, 8), 0), sign, byte)
        result = b("or", result, b("shl", b("and", byte, 0xFF), 8 * index))
    return result


def field(b: Builder, word: Value, index: int, bits: int, signed: bool) -> Value:
    return b("ashr" if signed else "lshr", b("shl", word, 32 - bits * (index + 1)), 32 - bits)


def joined(b: Builder, fields: list[Value], bits: int) -> Value:
    """The low `bits` of each, the first one lowest."""
    words = (b("and", b.resize(b.bits(each), I32), (1 << bits) - 1) for each in fields)
    return reduce(lambda x, y: b("or", x, y), (b("shl", w, bits * i) for i, w in enumerate(words)))


def saturated(b: Builder, number: Value, bits: int, signed: bool) -> Value:
    highest = (1 << bits - signed) - 1
    return b("smin", b("smax", number, ~highest if signed else 0), highest)


def distance(b: Builder, x: Value, y: Value, signed: bool) -> Value:
    kind = "s" if signed else "u"
    return b("sub", b(kind + "max", x, y), b(kind + "min", x, y))
