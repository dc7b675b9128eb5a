"""Barriers in memory. They have the layout of `count_transaction` on every architecture."""

from ...ir import I32, I64, Builder, Const, Value
from .addresses import SPACES, address, shared_offset, space_of
from .machine import Machine
from .registry import ORDERS, SHARED, lifts

_COUNT, _TOTAL_SHIFT, _PENDING_SHIFT, _DROP = 0xFFFFF, 1, 43, 1 << 31
_ZERO, _ONE = Const(I32, 0), Const(I32, 1)


def count(m: Machine, index: int, arrivals: Value, due: Value, space: str = "") -> Value:
    """Add arrivals and expected bytes to the barrier that an operand names. Gives its old state."""
    space, place = address(m, index, space)
    change = m.b.pack(due, arrivals)
    operation = "count_transaction"
    return m.b.make("atomic", I64, place, m.guard, change, space=space, operation=operation)


@lifts("mbarrier.init", "b64", 2, SHARED)
def initialise(m: Machine, b: Builder) -> None:
    left = b.resize(b("and", b("sub", 0, m.get(1, "u32")), _COUNT), I64)
    state = b("or", b("shl", left, _TOTAL_SHIFT), b("shl", left, _PENDING_SHIFT))
    b.append("store", [shared_offset(m, 0), m.guard, state], space="shared", volatile=1)


@lifts("mbarrier.inval", "b64", 1, SHARED)
def invalidate(m: Machine, b: Builder) -> None:
    """It lets the memory be used for something else, as here it always can be."""


@lifts(
    "mbarrier.arrive mbarrier.arrive_drop", "b64", (2, 3), f"{SPACES} {ORDERS} expect_tx noComplete"
)
def arrive(m: Machine, b: Builder) -> None:
    given = m.get(2, "u32") if m.operands[2:] else _ONE
    arrivals, due = (_ONE, given) if m.has("expect_tx") else (b("and", given, _COUNT), _ZERO)
    m.set(count(m, 1, b("or", arrivals, _DROP * m.has("arrive_drop")), due))


@lifts("mbarrier.expect_tx mbarrier.complete_tx", "b64", 2, f"{SPACES} {ORDERS}")
def expect(m: Machine, b: Builder) -> None:
    due = m.get(1, "u32")
    count(m, 0, _ZERO, due if m.has("expect_tx") else b("sub", 0, due))


@lifts("mbarrier.test_wait mbarrier.try_wait", "b64", (3, 4), f"{SHARED} {ORDERS} parity")
def test(m: Machine, b: Builder) -> None:
    phase = b("shl", m.get(2, "u32"), 31) if m.has("parity") else b.high(m.get(2))
    (state,) = b.load("shared", b("add", shared_offset(m, 1), 4), [I32], m.guard, volatile=1)
    m.set(b.compare("slt", b("xor", state, phase), 0))


@lifts("mbarrier.pending_count", "b64", 2)
def pending_count(m: Machine, b: Builder) -> None:
    m.set(b("and", b("sub", 0, b.low(b("lshr", m.get(1), _PENDING_SHIFT))), _COUNT))


@lifts("cp.async.mbarrier.arrive", "b64", 1, f"noinc {SHARED}")
def arrive_after_copies(m: Machine, b: Builder) -> None:
    """The copies are done already. Without .noinc, it expects the very arrival that it makes."""
    if m.has("noinc"):
        count(m, 0, _ONE, _ZERO, space_of(m))
