"""A product of fragments, as shuffles and one dot product for each of a lane's results.

`ir/matrices.py` says what must come out, to the last bit.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from typing import Any

from ...ir import F16, F32, F64, I32, I64, Builder, Op, Unsupported, Value, constant
from ...ir.idioms.bits import field, joined
from ...ir.idioms.formats import decode
from ...ir.idioms.lanes import lane_of
from ...ir.matrices import FORMATS, operand_words

Attributes = Mapping[str, Any]
# Is given the words of a row, those of a column and the addend's bits, and gives the result's.
Dot = Callable[[Sequence[Value], Sequence[Value], Value], Value]
_REALS = ("f16", "bf16", "tf32", "e4m3", "e5m2")
_ELEMENTS = (*_REALS, "f64", "s8", "u8", "s4", "u4", "b1")
_ZERO_EXPONENT, _FRACTION, _BIAS = -126, 52, 1023


def _elements(b: Builder, words: Sequence[Value], kind: str) -> list[Value]:
    size = FORMATS[kind].size
    if size == 64:
        return [b.cast(each, F64) for each in map(b.pack, words[::2], words[1::2])]
    return [field(b, word, at, size, kind[0] == "s") for word in words for at in range(32 // size)]


def _number(b: Builder, kind: str, bits: Value) -> tuple[Value, Value]:
    """An element's value as a double, and the exponent by which it is aligned."""
    _, exponent, fraction, padding = FORMATS[kind]
    if kind in ("f32", "tf32"):
        single = b.cast(b("and", bits, -1 << padding), F32)
    else:
        single = decode(b, bits, kind.upper())
    biased = b("umax", b("and", b("lshr", bits, fraction + padding), (1 << exponent) - 1), 1)
    power = b("sub", biased, (1 << exponent - 1) - 1)
    return b.convert(single, F64), b.select(b.compare("oeq", single, 0.0), _ZERO_EXPONENT, power)


def _power_of_two(b: Builder, exponent: Value) -> Value:
    return b.cast(b("shl", b.resize(b("add", exponent, _BIAS), I64), _FRACTION), F64)


def _fused(
    b: Builder, attrs: Attributes, products: list[tuple[Value, Value]], bits: Value
) -> Value:
    """Doubles hold every term and the sum exactly."""
    terms, kept = [*products, _number(b, attrs["result"], bits)], attrs["kept_bits"]
    unit = b("sub", reduce(lambda x, y: b("smax", x, y), (power for _, power in terms)), kept)
    scale, total = _power_of_two(b, b("sub", 0, unit)), constant(F64, 0.0)
    for value, _ in terms:
        total = b("fadd", total, b("fround", b("fmul", value, scale), round="zero"))
    total = b("fmul", total, _power_of_two(b, unit))
    if attrs["result"] == "f16":
        return b.resize(b.bits(b("canonical", b.convert(total, F16))), I32)
    cut = b("and", b.bits(b.convert(total, F32, "zero")), -1 << max(23 - kept, 0))
    beyond = b.bits(b("canonical", b.convert(total, F32)))
    return b.select(b.compare("uge", b("fabs", total), math.ldexp(1, 128)), beyond, cut)


def _whole(
    b: Builder, attrs: Attributes, row: Sequence[Value], column: Sequence[Value], bits: Value
) -> Value:
    if attrs["a"] == "b1":
        name = "xor" if attrs["differences"] else "and"
        terms = [b("popcount", b(name, x, y)) for x, y in zip(row, column, strict=True)]
    else:
        pairs = zip(_elements(b, row, attrs["a"]), _elements(b, column, attrs["b"]), strict=True)
        terms = [b("mul", x, y) for x, y in pairs]
    total = reduce(lambda x, y: b("add", x, y), terms)
    if not attrs["saturate"]:
        return b("add", total, bits)
    exact = b("add", b.resize(total, I64, True), b.resize(bits, I64, True))
    return b.low(b("smin", b("smax", exact, -(2**31)), 2**31 - 1))


def dot_product(
    b: Builder, attrs: Attributes, row: Sequence[Value], column: Sequence[Value], bits: Value
) -> Value:
    """One element of the result. Its bits are an i64 for doubles, and otherwise an i32."""
    if attrs["result"] == "s32":
        return _whole(b, attrs, row, column, bits)
    pairs = [*zip(_elements(b, row, attrs["a"]), _elements(b, column, attrs["b"]), strict=True)]
    if attrs["result"] == "f64":
        total = b.cast(bits, F64)
        for x, y in pairs:
            total = b(
                "ffma", b("fneg", x) if attrs["negate"] else x, y, total, round=attrs["round"]
            )
        return b.bits(total)
    products: list[tuple[Value, Value]] = []
    for x, y in pairs:
        (first, i), (second, j) = _number(b, attrs["a"], x), _number(b, attrs["b"], y)
        value = b("fmul", first, second)
        products.append((b("fneg", value) if attrs["negate"] else value, b("add", i, j)))
    for start in range(0, len(products), attrs["fused"]):
        bits = _fused(b, attrs, products[start : start + attrs["fused"]], bits)
    return bits


def _kept(
    b: Builder, attrs: Attributes, column: list[Value], metadata: Value, leader: Value, part: int
) -> list[Value]:
    """The elements of a column that a sparse row has partners for, in the row's order."""
    size = FORMATS[attrs["a"]].size
    slot, found = max(min(size, 16), 8), list[Value]()
    first = attrs["selector"] * attrs["k"] * size // slot // 16
    for group in range(8 * len(column) // slot):
        lane, nibble = (
            (group // 4, 4 * part + group % 4) if slot == 16 else (group // 8 * 2 + part, group % 8)
        )
        word = b.make("shuffle", I32, metadata, b("and", b("add", leader, first + lane), 31))
        words = column[group * slot // 8 :][: slot // 8]
        for at in (2 * nibble, 2 * nibble + 1)[: 1 if size == 32 else 2]:
            index = field(b, word, at, 2, False)
            whole = b.select(b.compare("ult", index, 2), words[0], words[-1])
            found.append(whole if size == 32 else b("lshr", whole, b("mul", index, slot)))
    each = 32 // max(size, slot)
    return [joined(b, found[at : at + each], 32 // each) for at in range(0, len(found), each)]


def expand_product(b: Builder, op: Op, dot: Dot) -> list[Value]:
    it = op.attrs
    if {it["a_layout"], it["b_layout"]} != {"fragments"} or it["n"] != 8:
        raise Unsupported("only matrix products of fragments are supported", op.address)
    if it["a"] not in _ELEMENTS or it["b"] not in _ELEMENTS:
        raise Unsupported(f"products of {it['a']} matrices are not supported", op.address)
    if it.get("scale", "none") != "none":
        raise Unsupported("products with scale factors are not supported", op.address)
    args, sparse = op.args[:-4] if "sparse" in it else op.args, it.get("sparse", 0)
    first = operand_words("fragments", it["a"], it["m"], it["k"] >> sparse)
    second = first + operand_words("fragments", it["b"], it["n"], it["k"])
    sides = {"a": op.args[:first], "b": op.args[first:second]}
    group, member = b("and", lane_of(b), 28), b("and", lane_of(b), 3)

    @cache
    def line(side: str, part: int, leader: Value) -> list[Value]:
        """The words of a row or a column, which four lanes from `leader` on hold in turn."""
        words, step = sides[side], max(FORMATS[it[side]].size // 32, 1)
        parts = it["m"] // 8 if side == "a" else 1
        return [
            b.make("shuffle", I32, word, b("add", leader, lane))
            for start in range(step * part, len(words), step * parts)
            for lane in range(4)
            for word in words[start : start + step]
        ]

    size, addends = FORMATS[it["result"]].size, args[second:]
    if size == 64:
        addends = [*map(b.pack, addends[::2], addends[1::2])]
    elif size == 16:
        addends = _elements(b, addends, "f16")
    results: list[Value] = []
    for index, addend in enumerate(addends):
        column = line("b", 0, b("add", b("shl", member, 3), 4 * (index % 2)))
        column = _kept(b, it, column, op.args[-4], group, index // 2) if sparse else column
        results.append(dot(line("a", index // 2, group), column, addend))
    if size == 64:
        return [half(each) for each in results for half in (b.low, b.high)]
    if size == 16:
        return [joined(b, results[at : at + 2], 16) for at in range(0, len(results), 2)]
    return results
