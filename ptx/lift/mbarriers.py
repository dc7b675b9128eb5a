"""Barriers in memory.

They are laid out as in machine code for the same GPU, which may be given their states: as
`count_arrival` has it before sm_90, and from then on as `count_transaction` has it.
"""

from ...ir import I32, I64, Builder, Const, Value
from ...ir.ops import FIRST_WITH_TRANSACTIONS
from .addresses import SPACES, address, shared_offset, space_of
from .machine import PtxMachine
from .registry import ORDERS, SHARED, lifts

_COUNT, _TOTAL_SHIFT, _PENDING_SHIFT, _DROP = 0xFFFFF, 1, 43, 1 << 31
_PHASE, _NO_TOTAL = 1 << 31, 1 << 30
_ZERO, _ONE = Const(I32, 0), Const(I32, 1)


def _count_arrivals(m: PtxMachine, b: Builder, space: str, place: Value, arrivals: Value) -> Value:
    amount = b("and", arrivals, _COUNT)
    if m.has("arrive_drop"):
        b.make("atomic", I32, place, m.guard, amount, space=space, operation="add")
    change = b.resize(amount, I64)
    old = b.high(
        b.make("atomic", I64, place, m.guard, change, space=space, operation="count_arrival")
    )
    return b.pack(old, old)


def count(m: PtxMachine, index: int, arrivals: Value, due: Value, space: str = "") -> Value:
    """Add arrivals and expected bytes to the barrier that an operand names. Gives its old state."""
    space, place = address(m, index, space)
    if m.sm < FIRST_WITH_TRANSACTIONS:
        return _count_arrivals(m, m.b, space, place, arrivals)
    change = m.b.pack(due, arrivals)
    operation = "count_transaction"
    return m.b.make("atomic", I64, place, m.guard, change, space=space, operation=operation)


@lifts("mbarrier.init", "b64", 2, SHARED)
def initialise(m: PtxMachine, b: Builder) -> None:
    total = m.get(1, "u32")
    if m.sm < FIRST_WITH_TRANSACTIONS:
        state = b.pack(b("sub", _NO_TOTAL, total), b("sub", _PHASE, total))
    else:
        left = b.resize(b("and", b("sub", 0, total), _COUNT), I64)
        state = b("or", b("shl", left, _TOTAL_SHIFT), b("shl", left, _PENDING_SHIFT))
    b.append("store", [shared_offset(m, 0), m.guard, state], space="shared", volatile=1)


@lifts("mbarrier.inval", "b64", 1, SHARED)
def invalidate(m: PtxMachine, b: Builder) -> None:
    """It lets the memory be used for something else, as here it always can be."""


@lifts(
    "mbarrier.arrive mbarrier.arrive_drop", "b64", (2, 3), f"{SPACES} {ORDERS} expect_tx noComplete"
)
def arrive(m: PtxMachine, b: Builder) -> None:
    given = m.get(2, "u32") if m.operands[2:] else _ONE
    arrivals, due = (_ONE, given) if m.has("expect_tx") else (b("and", given, _COUNT), _ZERO)
    m.set(count(m, 1, b("or", arrivals, _DROP * m.has("arrive_drop")), due))


@lifts("mbarrier.expect_tx mbarrier.complete_tx", "b64", 2, f"{SPACES} {ORDERS}")
def expect(m: PtxMachine, b: Builder) -> None:
    due = m.get(1, "u32")
    count(m, 0, _ZERO, due if m.has("expect_tx") else b("sub", 0, due))


@lifts("mbarrier.test_wait mbarrier.try_wait", "b64", (3, 4), f"{SHARED} {ORDERS} parity")
def test(m: PtxMachine, b: Builder) -> None:
    phase = b("shl", m.get(2, "u32"), 31) if m.has("parity") else b.high(m.get(2))
    (state,) = b.load("shared", b("add", shared_offset(m, 1), 4), [I32], m.guard, volatile=1)
    m.set(b.compare("slt", b("xor", state, phase), 0))


@lifts("mbarrier.pending_count", "b64", 2)
def pending_count(m: PtxMachine, b: Builder) -> None:
    shift = 32 if m.sm < FIRST_WITH_TRANSACTIONS else _PENDING_SHIFT
    m.set(b("and", b("sub", 0, b.low(b("lshr", m.get(1), shift))), _COUNT))


@lifts("cp.async.mbarrier.arrive", "b64", 1, f"noinc {SHARED}")
def arrive_after_copies(m: PtxMachine, b: Builder) -> None:
    """The copies are done already. Without .noinc, it expects the very arrival that it makes."""
    if m.has("noinc"):
        count(m, 0, _ONE, _ZERO, space_of(m))
