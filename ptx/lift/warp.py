"""Instructions that involve other threads: shuffles, votes and barriers."""

from ...ir import I32, TRUE, Builder, Const, Value
from ...ir.idioms.lanes import ballot, extreme_single, lane_of, lowest, shuffle_source
from .machine import PtxMachine
from .registry import ORDERS, lifts

_ZERO = Const(I32, 0)
_SHUFFLES, _VOTES = "up down bfly idx", "all any uni ballot"


def _among_lanes(m: PtxMachine, name: str, value: Value, *source: Value) -> Value:
    """An operation of the lanes in the last operand or, before `.sync`, of those that are here."""
    if not m.has("sync"):
        return m.b.make(name, I32, value, *source)
    mask = m.get(len(m.operands) - 1, "b32")
    return m.wait("exchange", [mask, value, *(source or [_ZERO])], I32, operation=name)[0]


def _members(m: PtxMachine) -> Value:
    return _among_lanes(m, "ballot", TRUE)


@lifts("shfl", "b32", (4, 5), f"sync {_SHUFFLES}", branches=True)
def shfl(m: PtxMachine, b: Builder) -> None:
    source, valid = shuffle_source(b, m.pick(_SHUFFLES), m.get(2), m.get(3))
    m.set(_among_lanes(m, "shuffle", m.get(1), source), valid)


@lifts("vote", "pred|b32", (2, 3), f"sync {_VOTES}", branches=True)
def vote(m: PtxMachine, b: Builder) -> None:
    mode, holds = m.pick(_VOTES), m.get(1, "pred")
    votes = _among_lanes(m, "ballot", b.invert(holds) if mode == "all" else holds)
    if mode == "ballot":
        m.set(votes)
    elif mode == "uni":
        m.set(b("or", b.compare("eq", votes, 0), b.compare("eq", votes, _members(m))))
    else:
        m.set(b.compare("eq" if mode == "all" else "ne", votes, 0))


@lifts("match", "b32|b64", 3, "any all sync", branches=True)
def match(m: PtxMachine, b: Builder) -> None:
    m.pick("sync")
    peers = _among_lanes(m, "match", m.get(1))
    every = b.compare("eq", peers, _members(m)) if m.pick("any all") == "all" else TRUE
    m.set(b.select(every, peers, 0), every)


@lifts("redux.sync", "[bsu]32", 3, "add min max and or xor", branches=True)
def redux(m: PtxMachine, b: Builder) -> None:
    name, sign = m.pick("add min max and or xor"), "s" if m.op.kind == "s32" else "u"
    m.set(_among_lanes(m, sign + name if name in ("min", "max") else name, m.get(1)))


@lifts("redux.sync", "f32", 3, "min max abs NaN", branches=True)
def redux_singles(m: PtxMachine, b: Builder) -> None:
    name, word = m.pick("min max"), b("and", b.bits(m.get(1)), I32.mask >> m.has("abs"))
    m.set(extreme_single(b, name, word, m.has("NaN"), lambda k: _among_lanes(m, f"s{name}", k)))


@lifts("elect.sync", "", 2, branches=True)
def elect(m: PtxMachine, b: Builder) -> None:
    leader = lowest(b, _members(m))
    m.set(leader, b.compare("eq", lane_of(b), leader))


@lifts("activemask", "b32", 1, branches=True)
def activemask(m: PtxMachine, b: Builder) -> None:
    m.set(ballot(b))


@lifts("bar.warp.sync", "", 1, branches=True)
def sync_warp(m: PtxMachine, b: Builder) -> None:
    m.wait("warp_sync", [m.get(0, "b32")], together=0, exclusive=1)


def _barrier(m: PtxMachine, first: int, count: int) -> list[Value]:
    """The number and the threads, from `count` operands."""
    threads = m.get(first + 1, "u32") if count > 1 else _ZERO
    return [m.b("and", m.get(first, "u32"), 15), m.b("and", threads, 0xFFF)]


@lifts("bar barrier", "", (1, 2), "cta sync arrive aligned", branches=True)
def barrier(m: PtxMachine, b: Builder) -> None:
    name = "barrier" if m.pick("sync arrive") == "sync" else "arrive"
    m.wait(name, _barrier(m, 0, len(m.operands)))


@lifts("bar barrier", "u32|pred", (3, 4), "cta red popc and or aligned", branches=True)
def counting_barrier(m: PtxMachine, b: Builder) -> None:
    name, holds = m.pick("popc and or"), m.get(len(m.operands) - 1, "pred")
    args = [*_barrier(m, 1, len(m.operands) - 2), b.invert(holds) if name == "and" else holds]
    (count,) = m.wait("barrier_count", args, I32)
    m.set(count if name == "popc" else b.compare("eq" if name == "and" else "ne", count, 0))


@lifts("barrier.cluster", "", 0, f"arrive wait aligned {ORDERS}", branches=True)
def cluster_barrier(m: PtxMachine, b: Builder) -> None:
    m.wait(f"cluster_{m.pick('arrive wait')}", [])


@lifts("nanosleep", "u32", 1)
def nanosleep(m: PtxMachine, b: Builder) -> None:
    m.wait("yield", [], to_lanes=1)


@lifts("griddepcontrol", "", 0, "launch_dependents wait")
@lifts("setmaxnreg", "u32", 1, "inc dec sync aligned")
@lifts("pmevent", "", 1, "mask")
def without_effect(m: PtxMachine, b: Builder) -> None:
    """Here a grid ends before the next starts, registers are free, and no events are counted."""
