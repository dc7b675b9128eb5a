"""Integer arithmetic."""

from ...ir import FALSE, I1, I32, I64, Builder, Value
from ...ir.idioms.bits import distance, field, joined, saturated
from .machine import PtxMachine
from .registry import INTEGER, WORD, lifts

_CARRY = "carry"


def is_signed(m: PtxMachine) -> bool:
    return m.op.kind[0] == "s"


def _wide_product(b: Builder, x: Value, y: Value, signed: bool) -> Value:
    wide = I64 if x.type is I32 else I32
    return b("mul", b.resize(x, wide, signed), b.resize(y, wide, signed))


def _high_product(b: Builder, x: Value, y: Value, signed: bool) -> Value:
    if x.type is not I64:
        whole = _wide_product(b, x, y, signed)
        return b.high(whole) if x.type is I32 else b.resize(b("lshr", whole, 16), x.type)
    (low, first), (second, high) = (
        [_wide_product(b, half(x), other(y), False) for other in (b.low, b.high)]
        for half in (b.low, b.high)
    )
    first = b("add", first, b("lshr", low, 32))
    second = b("add", second, b("and", first, I32.mask))
    high = b("add", b("add", high, b("lshr", first, 32)), b("lshr", second, 32))
    for one, other in ((x, y), (y, x)) if signed else ():
        high = b("sub", high, b("and", b("ashr", one, 63), other))
    return high


def _sum(m: PtxMachine, name: str, x: Value, y: Value) -> None:
    """Writes `x + y` or `x - y`, with saturation or with the carry as the instruction asks."""
    b, takes_carry = m.b, m.op.name.endswith("c")
    if m.has("sat"):
        exact = b(name, b.resize(x, I64, True), b.resize(y, I64, True))
        m.set(b.low(saturated(b, exact, 32, True)))
    elif takes_carry or m.has("cc"):
        # After a subtraction, ptxas keeps the carry of `x + ~y + 1`, and not a borrow.
        y, plain = (y, FALSE) if name == "add" else (b.invert(y), b.invert(FALSE))
        carry = m.variable(_CARRY, I1) if takes_carry else plain
        m.set(b("add", b("add", x, y), b.resize(carry, x.type)))
        if m.has("cc"):
            m.assign(_CARRY, b.make("carry", I1, x, y, carry))
    else:
        m.set(b(name, x, y))


@lifts("add sub addc subc", "s32", 3, "sat cc")
@lifts("add sub addc subc", "[su](16|64)|u32", 3, "cc")
def add(m: PtxMachine, b: Builder) -> None:
    _sum(m, m.op.name[:3], *m.sources())


@lifts("mul", INTEGER, 3, "lo hi wide")
@lifts("mad madc", "s32", 4, "lo hi wide sat cc")
@lifts("mad madc", "[su](16|64)|u32", 4, "lo hi wide cc")
def multiply(m: PtxMachine, b: Builder) -> None:
    x, y, part = m.get(1), m.get(2), m.pick("lo hi wide")
    if part == "wide" and x.type is I64:
        raise m.refuse("with .wide and 64 bits")
    if part == "lo":
        product = b("mul", x, y)
    else:
        product = (_wide_product if part == "wide" else _high_product)(b, x, y, is_signed(m))
    if m.op.name == "mul":
        m.set(product)
    else:
        _sum(m, "add", product, m.get(3, f"b{product.type.bits}"))


@lifts("mul24", WORD, 3, "lo hi")
@lifts("mad24", WORD, 4, "lo hi sat")
def multiply_24(m: PtxMachine, b: Builder) -> None:
    x, y = (field(b, m.get(index), 0, 24, is_signed(m)) for index in (1, 2))
    product = b.low(b("lshr", _wide_product(b, x, y, True), 16 * (m.pick("lo hi") == "hi")))
    if m.op.name == "mul24":
        m.set(product)
    else:
        _sum(m, "add", product, m.get(3))


@lifts("div rem", INTEGER, 3)
def divide(m: PtxMachine, b: Builder) -> None:
    m.set(b(m.op.kind[0] + m.op.name, *m.sources()))


@lifts("sad", INTEGER, 4)
def sad(m: PtxMachine, b: Builder) -> None:
    m.set(b("add", distance(b, m.get(1), m.get(2), is_signed(m)), m.get(3)))


@lifts("abs neg", "s(16|32|64)", 2)
def change_sign(m: PtxMachine, b: Builder) -> None:
    negated = b("sub", 0, x := m.get(1))
    m.set(negated if m.op.name == "neg" else b("smax", x, negated))


def _on_numbers(m: PtxMachine, x: Value, y: Value) -> Value:
    result = m.b("add" if m.op.name == "add" else m.op.kind[0] + m.op.name, x, y)
    return m.b("smax", result, 0) if m.has("relu") else result


@lifts("min max", INTEGER, 3, "relu")
def extreme(m: PtxMachine, b: Builder) -> None:
    m.set(_on_numbers(m, *m.sources()))


@lifts("add", "[su]16x2", 3)
@lifts("min max", "[su]16x2", 3, "relu")
def on_halves(m: PtxMachine, b: Builder) -> None:
    pairs = ([field(b, each, index, 16, is_signed(m)) for each in m.sources()] for index in (0, 1))
    m.set(joined(b, [_on_numbers(m, *pair) for pair in pairs], 16))


@lifts("dp4a", f"{WORD} {WORD}", 4)
@lifts("dp2a", f"{WORD} {WORD}", 4, "lo hi")
def dot_product(m: PtxMachine, b: Builder) -> None:
    (x, y, total), count = m.sources(), int(m.op.name[2])
    first, second = (kind[0] == "s" for kind in m.op.kinds)
    skipped = 2 * (count == 2 and m.pick("lo hi") == "hi")
    for index in range(count):
        factors = field(b, x, index, 32 // count, first), field(b, y, index + skipped, 8, second)
        total = b("add", total, b("mul", *factors))
    m.set(total)
