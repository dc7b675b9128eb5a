"""Atomics."""

from collections.abc import Callable

from ...ir import I16, I32, TRUE, Builder, Unsupported, Value
from ...ir.idioms.places import lies_in
from ...ir.idioms.reals import narrow_arithmetic
from ...ir.ops import ATOMIC_SPACES
from .addresses import SPACES, address, generic_address, space_of
from .bits import pieces, whole
from .floating import elements, packed
from .machine import PtxMachine
from .memory import HINTS, shape_of
from .registry import ORDERS, lifts

OPERATIONS = "and or xor exch cas add inc dec min max"
_NAMES = {"exch": "swap", "inc": "increment", "dec": "decrement"}
_KNOWN = f"{SPACES} {ORDERS} {HINTS} {OPERATIONS} noftz v2 v4 v8"


def update_of(name: str, kind: str) -> str:
    """The IR's name for an operation on a type. Halves are updated in pairs."""
    if "f16" in kind and name in ("add", "min", "max"):
        return f"f{name}_{kind.removesuffix('x2')}x2"
    if "f" not in kind and name != "cas" and kind[1:] in ("32", "64"):
        extreme = name in ("min", "max")
        return ("s" if kind[0] == "s" else "u") + name if extreme else _NAMES.get(name, name)
    if kind in ("f32", "f64") and name == "add":
        return "fadd"
    raise Unsupported(f"the atomic operation {name} on .{kind} is not supported")


def apply_atomic(
    m: PtxMachine, operation: str, space: str, place: Value, values: list[Value], guard: Value
) -> Value:
    return m.b.atomic(operation, space, place, values, guard, m.ordering("relaxed", "device"))


def _update_half(
    m: PtxMachine, space: str, place: Value, change: Callable[[Value], Value]
) -> Value:
    """By swapping its whole word, until nothing has come between. Gives the old half."""
    b = m.b
    word, shift = b("and", place, -4), b("shl", b("and", b.resize(place, I32), 2), 3)

    def half(of: Value) -> Value:
        return b.resize(b("lshr", of, shift), I16)

    def attempt(old: Value) -> list[Value]:
        changed = b("shl", b.resize(b("xor", half(old), change(half(old))), I32), shift)
        seen = apply_atomic(m, "compare_swap", space, word, [old, b("xor", old, changed)], TRUE)
        return [b.compare("ne", seen, old), seen]

    return half(m.repeat(b.load(space, word, [I32]), attempt)[0])


def _half(m: PtxMachine, space: str, place: Value, name: str, values: list[Value]) -> Value:
    b, kind = m.b, m.op.kind
    if name == "cas":
        return _update_half(
            m, space, place, lambda old: b.select(b.compare("eq", old, values[0]), values[1], old)
        )
    if name != "add" or "f" not in kind:
        raise Unsupported(f"the atomic operation {name} on .{kind} is not supported")

    def add(old: Value) -> Value:
        numbers = [elements(m, each, kind)[0] for each in (old, values[0])]
        return b.bits(packed(b, [narrow_arithmetic(b, "fadd", numbers, kind.upper())], kind))

    return _update_half(m, space, place, add)


def _update(m: PtxMachine, space: str, place: Value, operation: str, value: Value) -> Value:
    b = m.b

    def apply(operation: str, guard: Value) -> Value:
        return apply_atomic(m, operation, space, place, [value], b("and", m.guard, guard))

    if m.op.kind != "f32" or space in ("shared", "cluster"):
        return apply(operation, TRUE)
    # Only in global memory does a sum of singles flush subnormals.
    if space == "global" or not m.layout.shared:
        return apply("fadd_flush", TRUE)
    shared = lies_in(b, place, "cluster")
    return b.select(shared, apply(operation, shared), apply("fadd_flush", b.invert(shared)))


def _wide_swap(m: PtxMachine, name: str) -> None:
    if name not in ("exch", "cas") or m.op.name != "atom":
        raise Unsupported(f"the atomic operation {name} on .b128 is not supported")
    words = [*m.words(2, 4, "b64"), *m.words(2 + (name == "cas"), 4, "b64")]
    args = [generic_address(m, 1, space_of(m)), *words]
    attrs = {"always": int(name == "exch"), **m.ordering("relaxed", "device")._asdict()}
    m.set_words(m.b.append("wide_swap", args, [I32] * 4, **attrs), "b64")


@lifts("atom", "b16|b128|b?f16", range(3, 6), _KNOWN, branches=True)
@lifts("red", "b?f16", (2, 3), _KNOWN, branches=True)
@lifts("atom", "[bsu](32|64)|f32|f64|b?f16x2", range(3, 6), _KNOWN)
@lifts("red", "[bsu](32|64)|f32|f64|b?f16x2", (2, 3), _KNOWN)
def atomic(m: PtxMachine, b: Builder) -> None:
    first, name, (kind, count) = int(m.op.name == "atom"), m.pick(OPERATIONS), shape_of(m)
    if m.op.kind == "b128":
        return _wide_swap(m, name)
    space, place = address(m, first)
    if space not in ATOMIC_SPACES:
        raise Unsupported(f"atomics in .{space} are not supported")
    values = [b.bits(m.read(each, kind)) for each in m.items(m.operand(first + 1), count)]
    values += [b.bits(m.get(first + 2))] if name == "cas" else []
    type = values[0].type
    if type is I16 and count == 1:
        results = [_half(m, space, place, name, values)]
    elif name == "cas" and count == 1:
        results = [apply_atomic(m, "compare_swap", space, place, values, m.guard)]
    else:
        step, operation, results = 2 if type is I16 else 1, update_of(name, kind), list[Value]()
        for at in range(0, count, step):
            value = whole(b, values[at : at + step])
            old = _update(m, space, b("add", place, at * type.size), operation, value)
            results += pieces(b, old, step)
    for each, result in zip(m.items(m.operands[0], count) if first else (), results, strict=False):
        m.write(each, result)
