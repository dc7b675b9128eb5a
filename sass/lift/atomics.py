"""Atomics, and barriers in memory."""

from ...ir import I32, I64, TRUE, Builder, Const, Unsupported, Value
from ...ir.idioms.places import in_cluster
from ...ir.ops import RANK_SHIFT
from .machine import SassMachine, lifts
from .memory import address_of, space_of, stored

_INTEGERS = {"ADD": "add", "AND": "and", "OR": "or", "XOR": "xor", "EXCH": "swap"}
_INTEGERS |= {"INC": "increment", "DEC": "decrement", "POPC.INC.32": "add"}
_PHASE, _OWN = 1 << 31, (1 << RANK_SHIFT) - 1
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


def apply_atomic(m: SassMachine, space: str, address: Value, guard: Value) -> None:
    b, name, kind = m.b, m.modifier("operation"), m.modifier("type")
    swaps = name.startswith("CAS")
    operation, size = update_of("EXCH" if swaps else name, kind)
    type, results, success = I64 if size == 8 else I32, list[Value](), TRUE
    if swaps:
        # A surface has both values in one group of registers.
        new = stored(m, "c", type) if m.has("c") else stored(m, "b", type, size // 4)
        old = b.make("compare_swap", type, address, guard, stored(m, "b", type), new, space=space)
        success = b.compare("eq", old, stored(m, "b", type)) if name != "CAS" else TRUE
        results.append(old if name == "CAS" else b.resize(success, type))
    for index in range(0 if swaps else m.operand("b").width * 4 // size if m.has("b") else 1):
        value = stored(m, "b", type, index) if m.has("b") else Const(type, 1)
        args = b("add", address, 4 * index), guard, value
        results.append(b.make("atomic", type, *args, space=space, operation=operation))
    m.set_words("d", results)
    m.set("p", TRUE if m.has("d") else success)


def _wide_swap(m: SassMachine, b: Builder) -> None:
    address, always = address_of(m), m.modifier("operation") == "EXCH"
    if space_of(m) == "shared":
        address = b(
            "add", b.make("window", I64, space="shared"), b.resize(b("and", address, _OWN), I64)
        )
    words = [stored(m, role, I32, at) for role in ("bb" if always else "bc") for at in range(4)]
    with m.only_where_guarded():
        m.set_words("d", b.append("wide_swap", [address, *words], [I32] * 4, always=int(always)))
        m.set("p", TRUE)


def _count(m: SassMachine, space: str, address: Value, operation: str, change: Value) -> Value:
    return m.b.make("atomic", I64, address, m.guard, change, space=space, operation=operation)


@lifts("ATOMG", "ATOMS", "ATOM", "RED", "REDG", knows="E operation eviction type order")
def atomic(m: SassMachine, b: Builder) -> None:
    if m.modifier("operation") == "ARRIVE":
        state = b.high(_count(m, "shared", address_of(m), "count_arrival", Const(I64, 1)))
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
    change = Const(I64, -count & I32.mask)
    _count(m, "global", in_cluster(m.b, barrier), "count_transaction", change)


@lifts("ARRIVES", knows="LDGSTSBAR 64 count")
def arrives(m: SassMachine, b: Builder) -> None:
    """Arrives when the thread's earlier copies are done, and here they always are."""
    if m.modifier("count") == "TRANSCNT":
        _count(m, "shared", address_of(m), "count_transaction", Const(I64, I32.mask))
    elif m.modifier("count") or m.sm < 90:
        name, change = ("count_transaction", 1 << 32) if m.sm >= 90 else ("count_arrival", 1)
        _count(m, "shared", address_of(m), name, Const(I64, change))
    else:
        raise Unsupported("ARRIVES on the barriers of sm_80 is not supported")


def _arrive(m: SassMachine, b: Builder) -> None:
    values = {"0": Const(I32, 0), "1": Const(I32, 1), "r": m.word("b")}
    arrivals, sign, due = _COUNTS[m.modifier("counts")]
    change = b.pack(
        b("sub", 0, values[due]) if sign == "-" else values[due],
        b("or", values[arrivals], bool(m.modifier("optout")) << 31),
    )
    remote, address = m.modifier("result") == "RED", address_of(m)
    place = ("global", in_cluster(b, address)) if remote else ("shared", address)
    state = _count(m, *place, "count_transaction", change)
    # With .TMASK, code corrects a state that all lanes share by a mask. Here each has its own.
    m.set("d", b.pack(Const(I32, 0), b.high(state)) if m.modifier("result") else state)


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
            (state,) = b.load("shared", b("add", address_of(m), 4), [I32], m.guard, volatile=1)
            m.set("p", b.compare("ne", b("and", b("xor", state, m.word("b")), _PHASE), 0))
        case "EXCH" | "LD":
            address = address_of(m)
            (old,) = b.load("shared", address, [I64], m.guard, volatile=int(m.wants("d")))
            if m.has("b"):
                b.append("store", [address, m.guard, m.pair("b")], space="shared", volatile=1)
            m.set("d", old)
        case _:  # the cache of barriers, which the IR does not have
            m.ignore("address")


@lifts("STAS", "REDAS", knows="operation type")
def store_to_cluster(m: SassMachine, b: Builder) -> None:
    """The address is a pair: the data's place, and that of the barrier which counts it."""
    operand, words = m.operand("address"), m.operand("b").width
    if operand.base.width != 2 or operand.uniform:
        raise Unsupported("a barrier that a uniform register names is not supported")
    address = in_cluster(b, b("add", m.register(operand.base), operand.offset))
    if m.modifier("operation"):
        apply_atomic(m, "global", address, m.guard)
    else:
        values = [stored(m, "b", I32, index) for index in range(words)]
        b.append("store", [address, m.guard, *values], space="global", volatile=0)
    complete_bytes(m, m.register(operand.base, 1), 4 * words)
