"""Instructions that involve other threads: shuffles, votes and barriers."""

from functools import partial

from ...ir import I32, TRUE, Builder, Const, Unsupported, Value
from ...ir.idioms.lanes import ballot, extreme_single, lane_of, lowest, shuffle_source
from ..operands import Name, Register
from .machine import SassMachine, lifts
from .meetings import meeting_at
from .quads import saves_or_wakes_quad

_BARRIER_COUNT, _BARRIER_FLAG = ("BAR", 0), ("BARP", 0)
_REDUCTIONS = {"": "and", "OR": "or", "XOR": "xor", "SUM": "add"}


def _among_lanes(m: SassMachine, name: str, value: Value, *source: Value) -> Value:
    """An operation of the lanes that are here, or of those that a WARPSYNC is gathering."""
    b = m.b
    if m.sync_masks:
        mask = m.sync_masks.pop()
        return b.make("exchange", I32, mask, value, *(source or [Const(I32, 0)]), operation=name)
    if name in ("shuffle", "ballot", "match"):
        return b.make(name, I32, value, *source)
    return b("reduce", value, operation=name)


def _members(m: SassMachine, mask: list[Value]) -> Value:
    return m.b("and", *mask, m.b.make("live_lanes", I32)) if mask else ballot(m.b)


@lifts("SHFL", knows="mode", branches=True)
def shfl(m: SassMachine, b: Builder) -> None:
    source, valid = shuffle_source(b, m.modifier("mode").lower(), m.word("b"), m.word("c"))
    m.set("d", _among_lanes(m, "shuffle", m.word("a"), source))
    m.set("p", valid)


@lifts("VOTE", "VOTEU", knows="mode", branches=True)
def vote(m: SassMachine, b: Builder) -> None:
    mask, votes = m.sync_masks[-1:], _among_lanes(m, "ballot", m.predicate("s"))
    some, every = b.compare("ne", votes, 0), b.compare("eq", votes, _members(m, mask))
    outcomes = {"ANY": some, "ALL": every, "EQ": b("or", every, b.invert(some))}
    m.set("d", votes)
    m.set("p", outcomes[m.modifier("mode")])


@lifts("MATCH", knows="mode type", branches=True)
def match(m: SassMachine, b: Builder) -> None:
    mask, peers = m.sync_masks[-1:], _among_lanes(m, "match", m.integer("a"))
    if m.modifier("mode") == "ALL":
        every = b.compare("eq", peers, _members(m, mask))
        peers = b.select(every, peers, 0)
        m.set("p", every)
    m.set("d", peers)


@lifts("REDUX", knows="operation type", branches=True)
def redux(m: SassMachine, b: Builder) -> None:
    name = m.modifier("operation")
    operation = _REDUCTIONS.get(name) or ("s" if m.modifier("type") else "u") + name.lower()
    m.set("d", _among_lanes(m, operation, m.word("a")))


@lifts("CREDUX", knows="operation type NAN", branches=True)
def credux(m: SassMachine, b: Builder) -> None:
    name, kind, word = m.modifier("operation").lower(), m.modifier("type"), m.word("a")
    among = partial(_among_lanes, m, ("s" if kind else "u") + name[:3])
    if kind == "F32":
        word = b("and", word, I32.mask >> name.endswith("abs"))
        m.set("d", extreme_single(b, name[:3], word, bool(m.modifier("nan")), among))
    else:
        m.set("d", among(word))


@lifts("R2UR", knows="OR mode")
def r2ur(m: SassMachine, b: Builder) -> None:
    """Takes the value of one lane whose guard holds. `p` tells each whether its own differs."""
    word, guard = m.word("a"), m.guard
    if m.modifier("mode") == "FILL":  # it undoes a MOV.SPILL
        m.set("d", word)
        return
    lanes = None if guard is TRUE else ballot(b, guard)
    first = b.make("shuffle", I32, word, lowest(b, lanes)) if lanes else b("first", word)
    if m.wants("p"):
        differs = b.compare("ne", word, first)
        m.set("p", b("or", differs, m.predicate("p")) if m.modifier("or") else differs)
    m.guard = b.compare("ne", lanes, 0) if lanes else TRUE
    m.set("d", first)


@lifts("ELECT", branches=True)
def elect(m: SassMachine, b: Builder) -> None:
    leader = lowest(b, _among_lanes(m, "ballot", m.predicate("s")))
    m.set("p", b.compare("eq", lane_of(b), leader))
    m.set("d", leader)


@lifts("WARPSYNC", knows="EXCLUSIVE COLLECTIVE ALL", branches=True)
def warpsync(m: SassMachine, b: Builder) -> None:
    """Lanes may meet from different places in a collective region, or in a shared subroutine."""
    mask, collective = m.word("mask") if m.has("mask") else Const(I32, -1), m.modifier("collective")
    m.ignore("target")
    together = False
    if collective or m.in_subroutine:
        exchanges, together, _ = meeting_at(m.instruction, m.upcoming())
        if exchanges:
            m.sync_masks = [mask] * exchanges
            return
    # Before sm_80 there is no modifier for this, and keeping the groups apart is always safe.
    exclusive = bool(collective or m.modifier("exclusive")) or m.sm < 80
    b.append("warp_sync", [mask], together=int(together), exclusive=int(exclusive))


@lifts("ENDCOLLECTIVE")
def endcollective(m: SassMachine, b: Builder) -> None:
    """The lanes are free to part again, as they always are."""


@lifts("UCGABAR_ARV", "UCGABAR_WAIT", branches=True)
def cluster_barrier(m: SassMachine, b: Builder) -> None:
    b.append("cluster_arrive" if m.instruction.mnemonic.endswith("ARV") else "cluster_wait")


@lifts("BSYNC", knows="kind", branches=True)
def bsync(m: SassMachine, b: Builder) -> None:
    m.ignore("barrier")
    b.append("reconverge", shares=0)


@lifts("NOP")
def nop(m: SassMachine, b: Builder) -> None:
    """This is what is left of `__syncwarp()` where the compiler knows the warp to be converged."""
    b.append("reconverge", shares=1)


@lifts("BSSY", "BREAK", knows="kind RELIABLE")
def track_convergence(m: SassMachine, b: Builder) -> None:
    """Which lanes meet at a BSYNC follows from the control flow."""
    m.ignore("barrier", "target", "s")


@lifts("DEPBAR", knows="LE")
def depbar(m: SassMachine, b: Builder) -> None:
    """It waits for earlier instructions to finish, and in the IR they already have."""
    m.ignore("scoreboard", "count", "others")


@lifts("BMOV", knows="32 CLEAR PQUAD")
def bmov(m: SassMachine, b: Builder) -> None:
    """It saves or restores a convergence barrier, and the IR has none."""
    if saves_or_wakes_quad(m):
        return
    if m.modifier("pquad") or any(isinstance(m.operand(role), Name) for role in "db"):
        raise Unsupported("access to a thread's state registers is not supported")
    if m.operand("d").file == "R":
        m.set("d", Const(I32, 0))


@lifts("YIELD", "NANOSLEEP", knows="RAND WARP SYNCS CLEAR")
def give_way(m: SassMachine, b: Builder) -> None:
    m.ignore("b", "s")
    b.append("yield", to_lanes=int(m.instruction.mnemonic == "YIELD"))


@lifts("BAR", knows="SYNC ARV RED operation DEFER_BLOCKING", branches=True)
def bar(m: SassMachine, b: Builder) -> None:
    """If neither is an immediate, one register has the number, and the count in its high half."""
    is_packed = all(isinstance(m.operand(role), Register) for role in ("number", "count"))
    threads = b("lshr", m.word("count"), 16) if is_packed else m.word("count")
    args = [b("and", m.word("number"), 15), b("and", threads, 0xFFF)]
    mode = m.modifier("mode")
    if mode != "RED":
        b.append("arrive" if mode == "ARV" else "barrier", args)
        return
    holds, every = m.predicate("s"), m.modifier("operation") == "AND"
    count = b.make("barrier_count", I32, *args, b.invert(holds) if every else holds)
    m.put(_BARRIER_COUNT, count)
    m.put(_BARRIER_FLAG, b.compare("eq" if every else "ne", count, 0))


@lifts("B2R", knows="RESULT")
def b2r(m: SassMachine, b: Builder) -> None:
    count, flag = m.get(_BARRIER_COUNT), m.get(_BARRIER_FLAG)
    m.set("d", count)
    m.set("p", flag)
