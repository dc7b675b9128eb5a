"""Loads, stores, fences, and hints about caches."""

from ...ir import I8, I16, I32, I64, Builder, Const, Type, Unsupported, Value
from ...ir.ops import WEAK, WRITABLE, Ordering
from ..syntax import KIND_BITS, Variable
from .addresses import SPACES, address, bracketed
from .bits import pieces, whole
from .machine import PtxMachine
from .parameters import read_bytes, write_bytes
from .registry import ORDERS, lifts

HINTS = r"L[12]::\w+"
_KINDS = "[bsu](8|16|32|64)|b128|f(16|16x2|32|64)"
_KNOWN = f"{SPACES} {ORDERS} {HINTS} weak volatile mmio v2 v4 v8"
# What other threads may be waiting on, or must see whole.
_STRONG = frozenset(("volatile", "relaxed", "acquire", "release", "mmio", "cg", "cv"))
_UNITS = {1: I8, 2: I16, 4: I32, 8: I64}
_MAX_ACCESS = 16


def shape_of(m: PtxMachine) -> tuple[str, int]:
    """The kind of the elements that are moved, and their number."""
    modifiers = m.op.modifiers
    count = 2 if "v2" in modifiers else 4 if "v4" in modifiers else 8 if "v8" in modifiers else 1
    return ("b64", 2 * count) if m.op.kind == "b128" else (m.op.kind, count)


def _passed(m: PtxMachine, index: int) -> tuple[Variable, int] | None:
    """The parameter of a call that an operand names, if it is not in memory."""
    base, offset, _ = bracketed(m, index)
    if not isinstance(base, Variable) or base.space != "param":
        return None
    return None if base in m.layout.parameters or base in m.scope.offsets else (base, offset)


def _ordering(m: PtxMachine, space: str) -> Ordering:
    is_weak = space in ("local", "param", "const") or _STRONG.isdisjoint(m.op.words)
    return WEAK if is_weak else m.ordering("relaxed", "system")


def _unit(type: Type, count: int) -> Type:
    """Small elements are moved a word at a time."""
    return _UNITS[max(min(type.size * count, 4), type.size)]


def load_values(m: PtxMachine, index: int, type: Type, count: int) -> list[Value]:
    b, size = m.b, type.size * count
    if passed := _passed(m, index):
        return [read_bytes(m, passed[0], passed[1] + at, type) for at in range(0, size, type.size)]
    space, start = address(m, index)
    if (
        space == "param"
        and isinstance(start, Const)
        and start.bits + size <= m.layout.parameter_size
    ):
        return [b.make("param", type, offset=start.bits + at) for at in range(0, size, type.size)]
    unit, ordering = _unit(type, count), _ordering(m, space)
    types = [unit] * (min(size, _MAX_ACCESS) // unit.size)
    places = (b("add", start, at) for at in range(0, size, _MAX_ACCESS))
    loaded = (each for place in places for each in b.load(space, place, types, m.guard, ordering))
    return [part for each in loaded for part in pieces(b, each, unit.size // type.size)]


@lifts("ld ldu", _KINDS, (2, 3), f"{_KNOWN} nc ca cg cs lu cv unified")
def load(m: PtxMachine, b: Builder) -> None:
    kind, count = shape_of(m)
    values = load_values(m, 1, _UNITS[KIND_BITS[kind] // 8], count)
    for each, value in zip(m.items(m.operands[0], count), values, strict=True):
        m.write(each, value, kind)


def store_values(
    m: PtxMachine, space: str, start: Value, values: list[Value], guard: Value
) -> None:
    b, type = m.b, values[0].type
    if space not in WRITABLE:
        raise Unsupported(f".{space} cannot be written")
    step = _unit(type, len(values)).size // type.size
    units = [whole(b, values[at : at + step]) for at in range(0, len(values), step)]
    step = _MAX_ACCESS // units[0].type.size
    for at in range(0, len(units), step):
        place = b("add", start, at * units[0].type.size)
        b.store(space, place, units[at : at + step], guard, _ordering(m, space))


def stored_values(m: PtxMachine, index: int = 1) -> list[Value]:
    kind, count = shape_of(m)
    return [m.b.bits(m.read(each, kind, wider=True)) for each in m.items(m.operands[index], count)]


@lifts("st", _KINDS, (2, 3), f"{_KNOWN} wb cg cs wt")
def store(m: PtxMachine, b: Builder) -> None:
    items = m.items(m.operands[1])
    if None in items:
        space, start = address(m, 0)
        for index, each in ((at, each) for at, each in enumerate(items) if each is not None):
            value = b.bits(m.read(each, m.op.kind))
            store_values(m, space, b("add", start, index * value.type.size), [value], m.guard)
    elif passed := _passed(m, 0):
        for index, value in enumerate(stored_values(m)):
            write_bytes(m, passed[0], passed[1] + index * value.type.size, value)
    else:
        store_values(m, *address(m, 0), stored_values(m), m.guard)


@lifts("membar", "", 0, "cta gl sys proxy alias")
@lifts("fence", "", (0, 2), rf"{ORDERS} sc proxy alias async \w+::[\w:]+ global mbarrier_init")
def fence(m: PtxMachine, b: Builder) -> None:
    b.fence(*m.ordering("seq_cst" if m.op.name == "membar" else "acq_rel", "system"))


@lifts("prefetch prefetchu", "", 1, f"{SPACES} {HINTS} L1 L2 tensormap")
@lifts("applypriority discard", "", 2, f"global L2 {HINTS}")
def advise_cache(m: PtxMachine, b: Builder) -> None:
    """The IR has no caches."""


@lifts("createpolicy", "b64", range(1, 5), f"fractional range cvt global L2 {HINTS}")
def createpolicy(m: PtxMachine, b: Builder) -> None:
    m.set(Const(I64, 0))
