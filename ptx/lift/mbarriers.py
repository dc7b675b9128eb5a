"""Barriers in memory.

They are laid out as in machine code for the same GPU, which may be given their states.
"""

from typing import Any

from ...ir import I1, I32, I64, Builder, Const, Value
from ...ir.ops import FIRST_WITH_TRANSACTIONS, barrier_layout
from .addresses import SPACES, address, shared_offset, space_of
from .machine import PtxMachine
from .registry import ORDERS, SHARED, lifts

_COUNT, _PENDING_SHIFT = 0xFFFFF, 43
_ZERO, _ONE = Const(I32, 0), Const(I32, 1)


def _attributes(m: PtxMachine, space: str, order: str) -> dict[str, Any]:
    return {"space": space, "layout": barrier_layout(m.sm), **m.ordering(order, "block")._asdict()}


def count(m: PtxMachine, index: int, arrivals: Value, due: Value, space: str = "") -> Value:
    """Add arrivals and expected bytes to the barrier that an operand names. Gives its old state."""
    b, (space, place) = m.b, address(m, index, space)
    attrs = _attributes(m, space, "release") | {"drop": int(m.has("arrive_drop"))}
    old = b.make("mbarrier_arrive", I64, place, m.guard, arrivals, due, **attrs)
    return old if m.sm >= FIRST_WITH_TRANSACTIONS else b.pack(b.high(old), b.high(old))


@lifts("mbarrier.init", "b64", 2, SHARED)
def initialise(m: PtxMachine, b: Builder) -> None:
    args = [shared_offset(m, 0), m.guard, m.get(1, "u32")]
    b.append("mbarrier_init", args, **_attributes(m, "shared", "relaxed"))


@lifts("mbarrier.inval", "b64", 1, SHARED)
def invalidate(m: PtxMachine, b: Builder) -> None:
    """It lets the memory be used for something else, as here it always can be."""


@lifts(
    "mbarrier.arrive mbarrier.arrive_drop", "b64", (2, 3), f"{SPACES} {ORDERS} expect_tx noComplete"
)
def arrive(m: PtxMachine, b: Builder) -> None:
    given = m.get(2, "u32") if m.operands[2:] else _ONE
    arrivals, due = (_ONE, given) if m.has("expect_tx") else (b("and", given, _COUNT), _ZERO)
    m.set(count(m, 1, arrivals, due))


@lifts("mbarrier.expect_tx mbarrier.complete_tx", "b64", 2, f"{SPACES} {ORDERS}")
def expect(m: PtxMachine, b: Builder) -> None:
    due = m.get(1, "u32")
    count(m, 0, _ZERO, due if m.has("expect_tx") else b("sub", 0, due))


@lifts("mbarrier.test_wait mbarrier.try_wait", "b64", (3, 4), f"{SHARED} {ORDERS} parity")
def test(m: PtxMachine, b: Builder) -> None:
    phase = b("shl", m.get(2, "u32"), 31) if m.has("parity") else b.high(m.get(2))
    args = shared_offset(m, 1), m.guard, phase
    m.set(b.make("mbarrier_test", I1, *args, **_attributes(m, "shared", "acquire")))


@lifts("mbarrier.pending_count", "b64", 2)
def pending_count(m: PtxMachine, b: Builder) -> None:
    shift = 32 if m.sm < FIRST_WITH_TRANSACTIONS else _PENDING_SHIFT
    m.set(b("and", b("sub", 0, b.low(b("lshr", m.get(1), shift))), _COUNT))


@lifts("cp.async.mbarrier.arrive", "b64", 1, f"noinc {SHARED}")
def arrive_after_copies(m: PtxMachine, b: Builder) -> None:
    """It waits for the copies. Without .noinc, it expects the very arrival that it makes."""
    b.append("copy_commit")
    b.append("copy_await", pending=0)
    b.append("copy_waited", pending=0)
    if m.has("noinc"):
        count(m, 0, _ONE, _ZERO, space_of(m))
