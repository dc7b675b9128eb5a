"""The video instructions, which work on a word, on its halves or on its bytes."""

import re
from functools import reduce
from typing import Any

from ...ir import I32, I64, Builder, Const, Value
from ...ir.idioms.bits import field, joined, saturated
from ..syntax import Decorated
from .machine import PtxMachine
from .registry import WORD, lifts

_TESTS = "eq ne lt le gt ge"
_TWO, _THREE = f"{WORD} {WORD}", f"{WORD} {WORD} {WORD}"
_SIMD = "vadd2 vsub2 vavrg2 vabsdiff2 vmin2 vmax2 vadd4 vsub4 vavrg4 vabsdiff4 vmin4 vmax4"


def _parts(m: PtxMachine, index: int, pattern: str) -> tuple[Any, str, bool]:
    """An operand's register, its selector, and whether it is negated."""
    operand = m.operand(index)
    if not isinstance(operand, Decorated):
        return operand, "", False
    negates = operand.prefix == "-" and m.op.name == "vmad"
    if not re.fullmatch(f"({pattern})?", operand.selector) or (operand.prefix and not negates):
        raise m.refuse("with this selector or sign")
    return operand.register, operand.selector, negates


def _span(selector: str) -> tuple[int, int]:
    """Which field a scalar selector names, and its bits."""
    return (int(selector[1]), 8 if selector[0] == "b" else 16) if selector else (0, 32)


def _scalar(m: PtxMachine, index: int, kind: str) -> tuple[Value, bool]:
    register, selector, negated = _parts(m, index, "b[0-3]|h[01]")
    part = field(m.b, m.read(register, "b32"), *_span(selector), kind == "s32")
    return m.b.resize(part, I64, kind == "s32"), negated


def _operate(m: PtxMachine, x: Value, y: Value) -> Value:
    """On signed numbers that have room to spare."""
    b, name = m.b, m.op.name[1:].rstrip("24")
    if name == "set":
        test = m.pick(_TESTS)
        return b.resize(b.compare(test if test in ("eq", "ne") else f"s{test}", x, y), x.type)
    if name in ("shl", "shr"):
        count = b("umin", y, 32) if m.pick("clamp wrap") == "clamp" else b("and", y, 31)
        return b("shl" if name == "shl" else "ashr", x, count)
    if name == "absdiff":
        return b("sub", b("smax", x, y), b("smin", x, y))
    if name == "avrg":
        total = b("add", x, y)
        return b("ashr", b("add", total, b.resize(b.compare("sge", total, 0), total.type)), 1)
    return b(name if name in ("add", "sub") else f"s{name}", x, y)


@lifts("vadd vsub vabsdiff vmin vmax", _THREE, (3, 4), "sat add min max")
@lifts("vshl vshr", f"{_TWO} u32", (3, 4), "sat add min max clamp wrap")
@lifts("vset", _TWO, (3, 4), f"{_TESTS} add min max")
def scalar(m: PtxMachine, b: Builder) -> None:
    *result_kind, first, second = m.op.kinds
    signed, (register, selector, _) = result_kind == ["s32"], _parts(m, 0, "b[0-3]|h[01]")
    (index, bits), then = _span(selector), m.pick("add min max", "")
    result = _operate(m, _scalar(m, 1, first)[0], _scalar(m, 2, second)[0])
    if selector and m.has("sat"):
        raise m.refuse("with .sat and a part of a word, where ptxas and the ISA disagree,")
    result = saturated(b, result, 32, signed) if m.has("sat") else result
    if then:
        other = b.resize(m.get(3, "b32"), I64, signed)
        result = b(then if then == "add" else f"s{then}", result, other)
    word, mask = b.low(result), (1 << bits) - 1 << bits * index
    if selector:
        kept = b("and", m.get(3, "b32"), ~mask)
        word = b("or", kept, b("and", b("shl", word, bits * index), mask))
    m.write(register, word)


@lifts("vmad", _THREE, 4, "sat po shr7 shr15")
def vmad(m: PtxMachine, b: Builder) -> None:
    (x, first), (y, second) = _scalar(m, 1, m.op.kinds[1]), _scalar(m, 2, m.op.kinds[2])
    register, _, subtracts = _parts(m, 3, "")
    if m.has("sat") and "s32" not in m.op.kinds[1:]:
        raise m.refuse("with .sat and unsigned factors")
    product, addend = b("mul", x, y), b.resize(m.read(register, "b32"), I64, True)
    product = b("sub", 0, product) if first != second else product
    total = b("add", b("sub" if subtracts else "add", product, addend), m.has("po"))
    total = b("ashr", total, int(m.pick("shr7 shr15", "shr0")[3:]))
    m.set(b.low(saturated(b, total, 32, True) if m.has("sat") else total))


@lifts(_SIMD, _THREE, 4, "sat add")
@lifts("vset2 vset4", _TWO, 4, f"{_TESTS} add")
def simd(m: PtxMachine, b: Builder) -> None:
    count, (*result_kind, first, second) = int(m.op.name[-1]), m.op.kinds
    bits, letter = 32 // count, "h" if count == 2 else "b"
    operands = [_parts(m, index, f"{letter}[0-{2 * count - 1}]{{{count}}}") for index in (1, 2)]
    words = [m.read(register, "b32") for register, _, _ in operands]

    def elements(side: int, kind: str) -> list[Value]:
        digits = operands[side][1][:0:-1]
        picks = map(int, digits) if digits else range(side * count, (side + 1) * count)
        return [field(b, words[at // count], at % count, bits, kind == "s32") for at in picks]

    pairs = zip(elements(0, first), elements(1, second), strict=True)
    results, other = [_operate(m, x, y) for x, y in pairs], m.get(3, "b32")
    if m.has("sat"):
        results = [saturated(b, each, bits, result_kind == ["s32"]) for each in results]
    register, selector, _ = _parts(m, 0, f"{letter}[0-{count - 1}]+")
    chosen = [index for index in range(count) if str(index) in selector or not selector]
    if m.has("add"):
        m.write(register, reduce(lambda x, index: b("add", x, results[index]), chosen, other))
        return
    mask = Const(I32, sum((1 << bits) - 1 << bits * index for index in chosen))
    merged = b("and", joined(b, results, bits), mask), b("and", other, b.invert(mask))
    m.write(register, b("or", *merged))
