"""Moves, logic, shifts and bit fields."""

from functools import reduce

from ...ir import I32, Builder, Const, Type, Value
from ...ir.idioms.bits import funnel, look_up, permute, shift
from ..syntax import KIND_BITS, Group, Special
from .machine import PtxMachine
from .registry import BITS, INTEGER, WORD, lifts

_LONG = "(32|64)"


def pieces(b: Builder, value: Value, count: int) -> list[Value]:
    """An integer in equal parts, the lowest first."""
    if count == 1:
        return [value]
    half = Type(f"i{value.type.bits // 2}")
    high = b.high(value) if half is I32 else b.resize(b("lshr", value, half.bits), half)
    return pieces(b, b.resize(value, half), count // 2) + pieces(b, high, count // 2)


def whole(b: Builder, parts: list[Value]) -> Value:
    """The opposite of `pieces`."""
    if len(parts) == 1:
        return parts[0]
    low, high = whole(b, parts[: len(parts) // 2]), whole(b, parts[len(parts) // 2 :])
    if low.type is I32:
        return b.pack(low, high)
    wide = Type(f"i{2 * low.type.bits}")
    return b("or", b.resize(low, wide), b("shl", b.resize(high, wide), low.type.bits))


@lifts("mov", "pred|[bsu](8|16|32|64)|b128|f(16|16x2|32|64)", 2, "v2 v4 v8")
def mov(m: PtxMachine, b: Builder) -> None:
    target, source = m.operands
    if not isinstance(target, Group) and not isinstance(source, Group) and m.op.kind != "b128":
        m.set(m.get(1))
        return
    targets, sources = m.items(target), m.items(source)
    if isinstance(source, Special) and m.has("v4"):
        sources = [Special(f"{source.name}.{letter}") for letter in "xyzw"]
    total = KIND_BITS[m.op.kind] * int(m.pick("v2 v4 v8", "v1")[1])
    if any(total not in (len(each) << n for n in (3, 4, 5, 6)) for each in (targets, sources)):
        raise m.refuse("with these vectors")
    kind = m.op.kind if m.op.modifiers and m.op.kind != "b128" else f"b{total // len(sources)}"
    parts = [b.bits(m.read(each, kind)) for each in sources]
    parts = [p for each in parts for p in pieces(b, each, max(len(targets) // len(sources), 1))]
    step = len(parts) // len(targets)
    for index, each in enumerate(targets):
        m.write(each, whole(b, parts[step * index : step * (index + 1)]))


@lifts("and or xor", f"pred|{BITS}", 3)
def logic(m: PtxMachine, b: Builder) -> None:
    m.set(b(m.op.name, *m.sources()))


@lifts("not", f"pred|{BITS}", 2)
def complement(m: PtxMachine, b: Builder) -> None:
    m.set(b.invert(m.get(1)))


@lifts("cnot", BITS, 2)
def cnot(m: PtxMachine, b: Builder) -> None:
    m.set(b.resize(b.compare("eq", x := m.get(1), 0), x.type))


@lifts("lop3", "b32", (5, 6), "and or")
def lop3(m: PtxMachine, b: Builder) -> None:
    if not isinstance(table := m.get(4), Const):
        raise m.refuse("with a table that is not a number")
    result = look_up(b, table.bits & 0xFF, [m.get(index) for index in (1, 2, 3)])
    combine = m.pick("and or", "")
    m.set(result, b(combine, b.compare("ne", result, 0), m.get(5, "pred")) if combine else None)


@lifts("shl shr", f"{BITS}|{INTEGER}", 3)
def shl(m: PtxMachine, b: Builder) -> None:
    name = "shl" if m.op.name == "shl" else "ashr" if m.op.kind[0] == "s" else "lshr"
    m.set(shift(b, name, m.get(1), m.get(2, "u32")))


def _limited(m: PtxMachine, index: int) -> Value:
    count = m.get(index)
    return m.b("and", count, 31) if m.pick("clamp wrap") == "wrap" else m.b("umin", count, 32)


@lifts("shf", "b32", 4, "l r clamp wrap")
def shf(m: PtxMachine, b: Builder) -> None:
    m.set(funnel(b, m.get(1), m.get(2), _limited(m, 3), m.pick("l r") == "l"))


def _ones(b: Builder, type: Type, count: Value) -> Value:
    return b.invert(shift(b, "shl", Const(type, -1), count))


@lifts("bmsk", "b32", 3, "clamp wrap")
def bmsk(m: PtxMachine, b: Builder) -> None:
    m.set(shift(b, "shl", _ones(b, I32, _limited(m, 2)), _limited(m, 1)))


def _extended(b: Builder, value: Value, length: Value, signed: bool) -> Value:
    """The low `length` bits, which may be none or more than there are."""
    if not signed:
        return b("and", value, _ones(b, value.type, length))
    unused = b("sub", value.type.bits, b("umin", length, value.type.bits))
    return shift(b, "ashr", shift(b, "shl", value, unused), unused)


@lifts("szext", WORD, 3, "clamp wrap")
def szext(m: PtxMachine, b: Builder) -> None:
    m.set(_extended(b, m.get(1), _limited(m, 2), m.op.kind == "s32"))


@lifts("bfe", f"[su]{_LONG}", 4)
def bfe(m: PtxMachine, b: Builder) -> None:
    start, length = (b("and", m.get(index, "u32"), 0xFF) for index in (2, 3))
    signed = m.op.kind[0] == "s"
    m.set(_extended(b, shift(b, "ashr" if signed else "lshr", m.get(1), start), length, signed))


@lifts("bfi", f"b{_LONG}", 5)
def bfi(m: PtxMachine, b: Builder) -> None:
    start, length = (b("and", m.get(index, "u32"), 0xFF) for index in (3, 4))
    new, old = m.get(1), m.get(2)
    mask = shift(b, "shl", _ones(b, old.type, length), start)
    m.set(b("or", b("and", old, b.invert(mask)), b("and", shift(b, "shl", new, start), mask)))


@lifts("popc clz", f"b{_LONG}", 2)
def count_bits(m: PtxMachine, b: Builder) -> None:
    m.set(b.resize(b("popcount" if m.op.name == "popc" else "leading_zeros", m.get(1)), I32))


@lifts("brev", f"b{_LONG}", 2)
def brev(m: PtxMachine, b: Builder) -> None:
    m.set(b("reverse", m.get(1)))


@lifts("bfind", f"[su]{_LONG}", 2, "shiftamt")
def bfind(m: PtxMachine, b: Builder) -> None:
    x = m.get(1)
    x = b("xor", x, b("ashr", x, x.type.bits - 1)) if m.op.kind[0] == "s" else x
    zeros = b.resize(b("leading_zeros", x), I32)
    if m.has("shiftamt"):
        m.set(b.select(b.compare("eq", x, 0), -1, zeros))
    else:
        m.set(b("sub", x.type.bits - 1, zeros))


@lifts("fns", "b32", 4)
def fns(m: PtxMachine, b: Builder) -> None:
    """The place of the nth set bit from a base, upward or, for a negative n, downward."""
    mask, base, count = m.sources()
    down = b.compare("slt", count, 0)
    start = b.select(down, b("sub", 31, base), base)
    mask = b(
        "and", b.select(down, b("reverse", mask), mask), shift(b, "shl", Const(I32, -1), start)
    )
    mask = b.select(b.compare("eq", count, 0), b("and", mask, b("shl", 1, start)), mask)
    skipped = b("sub", b("smax", b("smax", count, b("sub", 0, count)), 1), 1)

    def narrow(place: Value, step: int) -> Value:
        below = b("popcount", b("and", mask, _ones(b, I32, b("add", place, step))))
        return b.select(b.compare("ule", below, skipped), b("add", place, step), place)

    found = reduce(narrow, (16, 8, 4, 2, 1), Const(I32, 0))
    found = b.select(down, b("sub", 31, found), found)
    m.set(b.select(b.compare("ugt", b("popcount", mask), skipped), found, -1))


@lifts("prmt", "b32", 4, "f4e b4e rc8 ecl ecr rc16")
def prmt(m: PtxMachine, b: Builder) -> None:
    low, high, selector = m.sources()
    m.set(permute(b, low, high, selector, m.pick("f4e b4e rc8 ecl ecr rc16", "").upper()))
