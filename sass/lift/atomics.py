"""Atomics, and barriers in memory."""

from ...ir import I1, I32, I64, TRUE, Builder, Const, Unsupported, Value
from ...ir.ops import RANK_SHIFT, WEAK, Ordering, barrier_layout
from .machine import SassMachine, lifts
from .memory import address_of, atomic_ordering, space_of, stored

_INTEGERS = {"ADD": "add", "AND": "and", "OR": "or", "XOR": "xor", "EXCH": "swap"}
_INTEGERS |= {"INC": "increment", "DEC": "decrement", "POPC.INC.32": "add"}
_OWN = (1 << RANK_SHIFT) - 1
_ZERO, _ONE = Const(I32, 0), Const(I32, 1)
_WHOLE, _TEST = Ordering("relaxed", "cluster"), Ordering("acquire", "cluster")
# For each way to count: whether the arrivals and the bytes are one or the register, and their sign.
_COUNTS = {"": "1+r", "A1T0": "1+0", "A0T1": "0+1", "A0TR": "0+r", "A0TX": "0-r", "ART0": "r+0"}


def update_of(name: str, kind: str) -> tuple[str, int]:
    """The IR's name for an operation on a type, and the bytes that it updates at a time."""
    size = 8 if "64" in kind else 4
    if "F16" in kind and name in ("ADD", "MIN", "MAX"):
        return f"f{name.lower()}_{'bf16x2' if kind.startswith('B') else 'f16x2'}", size
    is_float = "F" in kind
    if is_float and name == "ADD":
        return "fadd_flush" if "FTZ" in kind else "fadd", size
    if not is_float and kind != "128" and name in (*_INTEGERS, "MIN", "MAX"):
        return _INTEGERS.get(name) or ("s" if kind.startswith("S") else "u") + name.lower(), size
    raise Unsupported(f"the atomic operation {name} on {kind or 'U32'} is not supported")


def _compare_swap(m: SassMachine, space: str, address: Value, guard: Value) -> None:
    b, size = m.b, update_of("EXCH", m.modifier("type"))[1]
    type = I64 if size == 8 else I32
    expected = stored(m, "b", type)
    # A surface has both values in one group of registers.
    new = stored(m, "c", type) if m.has("c") else stored(m, "b", type, size // 4)
    old = b.atomic("compare_swap", space, address, [expected, new], guard, atomic_ordering(m))
    gives_old = m.modifier("operation") == "CAS"
    success = TRUE if gives_old else b.compare("eq", old, expected)
    m.set_words("d", [old if gives_old else b.resize(success, type)])
    m.set("p", TRUE if m.has("d") else success)


def apply_atomic(m: SassMachine, space: str, address: Value, guard: Value) -> None:
    b, name = m.b, m.modifier("operation")
    if name.startswith("CAS"):
        return _compare_swap(m, space, address, guard)
    operation, size = update_of(name, m.modifier("type"))
    type = I64 if size == 8 else I32
    if m.has("b"):
        count = m.operand("b").width * 4 // size
        values = [stored(m, "b", type, index) for index in range(count)]
    else:
        values = [Const(type, 1)]
    results = [
        b.atomic(operation, space, b("add", address, 4 * index), [value], guard, atomic_ordering(m))
        for index, value in enumerate(values)
    ]
    m.set_words("d", results)
    m.set("p", TRUE)


def _wide_swap(m: SassMachine, b: Builder) -> None:
    address, always = address_of(m), m.modifier("operation") == "EXCH"
    if space_of(m) == "shared":
        address = b(
            "add", b.make("window", I64, space="shared"), b.resize(b("and", address, _OWN), I64)
        )
    words = [stored(m, role, I32, at) for role in ("bb" if always else "bc") for at in range(4)]
    with m.only_where_guarded():
        attrs = {"always": int(always), **atomic_ordering(m)._asdict()}
        m.set_words("d", b.append("wide_swap", [address, *words], [I32] * 4, **attrs))
        m.set("p", TRUE)


def _count(
    m: SassMachine, space: str, address: Value, layout: str, arrivals: Value = _ZERO,
    due: Value = _ZERO, drop: bool = False,
) -> Value:  # fmt: skip
    """Gives the barrier's old state."""
    scope = "cluster" if layout == "transactions" else "block"
    attrs = {
        "space": space,
        "layout": layout,
        "order": "release",
        "scope": scope,
        "drop": int(drop),
    }
    return m.b.make("mbarrier_arrive", I64, address, m.guard, arrivals, due, **attrs)


@lifts("ATOMG", "ATOMS", "ATOM", "RED", "REDG", knows="E operation eviction type order")
def atomic(m: SassMachine, b: Builder) -> None:
    if m.modifier("operation") == "ARRIVE":
        state = b.high(_count(m, "shared", address_of(m), "arrivals", _ONE))
        m.set_words("d", [state, state])
    elif m.modifier("type") == "128" and m.modifier("operation") in ("CAS", "EXCH"):
        _wide_swap(m, b)
    elif m.instruction.mnemonic == "ATOM" and "FTZ" in m.modifier("type") and m.wants("p"):
        # It fails in shared memory. The code then goes another way, which keeps subnormals.
        address = address_of(m)
        works = b.compare("ne", b.high(address), b.high(b.make("window", I64, space="shared")))
        apply_atomic(m, "global", address, b("and", m.guard, works))
        m.set("p", works)
    else:
        apply_atomic(m, space_of(m), address_of(m), m.guard)


def complete_bytes(m: SassMachine, barrier: Value, count: int) -> None:
    """Tell a barrier anywhere in the cluster that some bytes have arrived."""
    _count(m, "cluster", barrier, "transactions", due=Const(I32, -count))


def arrive_in_cluster(m: SassMachine, barrier: Value) -> None:
    _count(m, "cluster", barrier, "transactions", _ONE)


@lifts("ARRIVES", knows="LDGSTSBAR 64 count")
def arrives(m: SassMachine, b: Builder) -> None:
    """Arrives when the thread's earlier copies are done."""
    finish_copies(m, b)
    b.append("copy_waited", pending=0)
    if m.modifier("count") == "TRANSCNT":
        _count(m, "shared", address_of(m), "transactions", due=Const(I32, -1))
    elif m.modifier("count") or m.sm < 90:
        _count(m, "shared", address_of(m), barrier_layout(m.sm), _ONE)
    else:
        raise Unsupported("ARRIVES on the barriers of sm_80 is not supported")


@lifts("LDGDEPBAR")
def finish_copies(m: SassMachine, b: Builder) -> None:
    """Code waits for this by scoreboards, which the IR lacks. So the wait comes at once."""
    b.append("copy_commit")
    b.append("copy_await", pending=0)


def _arrive(m: SassMachine, b: Builder) -> None:
    values = {"0": _ZERO, "1": _ONE, "r": m.word("b")}
    arrivals, sign, due = _COUNTS[m.modifier("counts")]
    more = b("sub", 0, values[due]) if sign == "-" else values[due]
    space = "cluster" if m.modifier("result") == "RED" else "shared"
    drop = bool(m.modifier("optout"))
    state = _count(m, space, address_of(m), "transactions", values[arrivals], more, drop)
    # With .TMASK, code corrects a state that all lanes share by a mask. Here each has its own.
    m.set("d", b.pack(_ZERO, b.high(state)) if m.modifier("result") else state)


@lifts(
    "SYNCS",
    "USYNCS",
    knows=f"operation TRANS64 64 result OPTOUT TRYWAIT action {' '.join(_COUNTS)}",
)
def syncs(m: SassMachine, b: Builder) -> None:
    match m.modifier("operation"):
        case "ARRIVE":
            _arrive(m, b)
        case "PHASECHK":
            args, attrs = (address_of(m), m.guard, m.word("b")), _TEST._asdict()
            m.set(
                "p",
                b.make("mbarrier_test", I1, *args, space="shared", layout="transactions", **attrs),
            )
        case "EXCH" | "LD":
            address = address_of(m)
            (old,) = b.load("shared", address, [I64], m.guard, _WHOLE if m.wants("d") else WEAK)
            if m.has("b"):
                b.store("shared", address, [m.pair("b")], m.guard, _WHOLE)
            m.set("d", old)
        case _:  # the cache of barriers, which the IR does not have
            m.ignore("address")


@lifts("STAS", "REDAS", knows="operation type")
def store_to_cluster(m: SassMachine, b: Builder) -> None:
    """The address is a pair: the data's place, and that of the barrier which counts it."""
    operand, words = m.operand("address"), m.operand("b").width
    if operand.base.width != 2 or operand.uniform:
        raise Unsupported("a barrier that a uniform register names is not supported")
    address = b("add", m.register(operand.base), operand.offset)
    if m.modifier("operation"):
        apply_atomic(m, "cluster", address, m.guard)
    else:
        values = [stored(m, "b", I32, index) for index in range(words)]
        b.store("cluster", address, values, m.guard)
    complete_bytes(m, m.register(operand.base, 1), 4 * words)
