"""Instructions that involve other threads: shuffles, votes, barriers and special registers."""

from collections.abc import Callable

from ...ir import I32, I64, TRUE, Builder, Const, Unsupported, Value
from ..operands import Name
from .machine import Machine, lifts

_BARRIER_COUNT, _BARRIER_FLAG = ("BAR", 0), ("BARP", 0)
_REDUCTIONS = {"": "and", "OR": "or", "XOR": "xor", "SUM": "add"}


def ballot(b: Builder, holds: Value = TRUE) -> Value:
    return b.make("ballot", I32, holds)


def _lane(b: Builder) -> Value:
    return b.make("lane_id", I32)


def _axis(name: str, axis: int) -> Callable[[Builder], Value]:
    return lambda b: b.make(name, I32, axis=axis)


_SPECIAL: dict[str, Callable[[Builder], Value]] = {
    **{f"SR_TID.{letter}": _axis("thread_id", axis) for axis, letter in enumerate("XYZ")},
    **{f"SR_CTAID.{letter}": _axis("block_id", axis) for axis, letter in enumerate("XYZ")},
    "SR_LANEID": _lane,
    "SR_EQMASK": lambda b: b("shl", 1, _lane(b)),
    "SR_GEMASK": lambda b: b("shl", -1, _lane(b)),
    "SR_GTMASK": lambda b: b("shl", -2, _lane(b)),
    "SR_LTMASK": lambda b: b.invert(b("shl", -1, _lane(b))),
    "SR_LEMASK": lambda b: b.invert(b("shl", -2, _lane(b))),
    "SR_CLOCKLO": lambda b: b.make("clock", I64),
    "SR_CLOCKHI": lambda b: b.high(b.make("clock", I64)),
    "SR_GLOBALTIMERLO": lambda b: b.make("clock", I64),
    "SR_GLOBALTIMERHI": lambda b: b.high(b.make("clock", I64)),
    "SR_LMEMHIOFF": lambda b: Const(I32, 0),  # the lowest address that the stack may reach
    "SRZ": lambda b: Const(I64, 0),
}


@lifts("S2R", "S2UR", "CS2R", knows="size")
def read_special(m: Machine, b: Builder) -> None:
    name = m.operand("source").text
    pair = m.instruction.mnemonic == "CS2R" and not m.modifier("size")
    value = _SPECIAL[name](b) if name in _SPECIAL else None
    if value is None or (pair and value.type is not I64):
        raise Unsupported(f"the special register {name} is not supported")
    m.set("d", value if pair else b.resize(value, I32))


@lifts("SHFL", knows="mode", branches=True)
def shfl(m: Machine, b: Builder) -> None:
    lane, step, control, mode = _lane(b), b("and", m.word("b"), 31), m.word("c"), m.modifier("mode")
    segment = b("and", b("lshr", control, 8), 31)
    within, first = b("xor", segment, 31), b("and", lane, segment)
    bound = b("or", first, b("and", control, within))
    if mode == "IDX":
        source = b("or", first, b("and", step, within))
    else:
        source = b({"UP": "sub", "DOWN": "add", "BFLY": "xor"}[mode], lane, step)
    valid = b.compare("sge" if mode == "UP" else "sle", source, bound)
    if mode == "IDX" and bound == Const(I32, 31):
        valid = TRUE
    m.set("d", b.make("shuffle", I32, m.word("a"), b.select(valid, source, lane)))
    m.set("p", valid)


@lifts("VOTE", "VOTEU", knows="mode", branches=True)
def vote(m: Machine, b: Builder) -> None:
    votes = ballot(b, m.predicate("s"))
    some, every = b.compare("ne", votes, 0), b.compare("eq", votes, ballot(b))
    outcomes = {"ANY": some, "ALL": every, "EQ": b("or", every, b.invert(some))}
    m.set("d", votes)
    m.set("p", outcomes[m.modifier("mode")])


@lifts("MATCH", knows="mode type", branches=True)
def match(m: Machine, b: Builder) -> None:
    peers = b.make("match", I32, m.pair("a") if m.modifier("type") else m.word("a"))
    if m.modifier("mode") == "ALL":
        every = b.compare("eq", peers, ballot(b))
        peers = b.select(every, peers, 0)
        m.set("p", every)
    m.set("d", peers)


@lifts("REDUX", knows="operation type", branches=True)
def redux(m: Machine, b: Builder) -> None:
    name = m.modifier("operation")
    operation = _REDUCTIONS.get(name) or ("s" if m.modifier("type") else "u") + name.lower()
    m.set("d", b("reduce", m.word("a"), operation=operation))


@lifts("R2UR", knows="OR", branches=True)
def r2ur(m: Machine, b: Builder) -> None:
    word = m.word("a")
    first = b("first", word)
    if m.wants("p"):
        m.set("p", b.compare("ne", ballot(b, b.compare("ne", word, first)), 0))
    m.set("d", first)


@lifts("WARPSYNC", knows="EXCLUSIVE", branches=True)
def warpsync(m: Machine, b: Builder) -> None:
    # Callers share one copy of a subroutine and meet in it, but each gets its own copy here.
    together = int(m.in_subroutine)
    # Before sm_80 there is no modifier for this, and keeping the groups apart is always safe.
    exclusive = int(bool(m.modifier("exclusive")) or m.sm < 80)
    b.append("warp_sync", [m.word("mask")], together=together, exclusive=exclusive)


@lifts("BSYNC", branches=True)
def bsync(m: Machine, b: Builder) -> None:
    m.ignore("barrier")
    if not m.is_callee:
        b.append("reconverge", shares=0)


@lifts("NOP")
def nop(m: Machine, b: Builder) -> None:
    """This is what is left of `__syncwarp()` where the compiler knows the warp to be converged."""
    b.append("reconverge", shares=1)


@lifts("BSSY", "BREAK")
def track_convergence(m: Machine, b: Builder) -> None:
    """Which lanes meet at a BSYNC follows from the control flow."""
    m.ignore("barrier", "target", "s")


@lifts("DEPBAR", knows="LE")
def depbar(m: Machine, b: Builder) -> None:
    """It waits for earlier instructions to finish, and in the IR they already have."""
    m.ignore("scoreboard", "count", "others")


@lifts("BMOV", knows="32 CLEAR")
def bmov(m: Machine, b: Builder) -> None:
    """It saves or restores a convergence barrier, and the IR has none."""
    if any(isinstance(m.operand(role), Name) for role in "db"):
        raise Unsupported("access to a thread's state registers is not supported")
    if m.operand("d").file == "R":
        m.set("d", Const(I32, 0))


@lifts("YIELD", "NANOSLEEP", knows="RAND WARP")
def give_way(m: Machine, b: Builder) -> None:
    m.ignore("b", "s")
    b.append("yield", to_lanes=int(m.instruction.mnemonic == "YIELD"))


@lifts("BAR", knows="SYNC ARV RED operation DEFER_BLOCKING", branches=True)
def bar(m: Machine, b: Builder) -> None:
    args = [b("and", m.word("number"), 15), b("and", m.word("count"), 0xFFF)]
    mode = m.modifier("mode")
    if mode != "RED":
        b.append("arrive" if mode == "ARV" else "barrier", args)
        return
    holds, every = m.predicate("s"), m.modifier("operation") == "AND"
    count = b.make("barrier_count", I32, *args, b.invert(holds) if every else holds)
    m.put(_BARRIER_COUNT, count)
    m.put(_BARRIER_FLAG, b.compare("eq" if every else "ne", count, 0))


@lifts("B2R", knows="RESULT")
def b2r(m: Machine, b: Builder) -> None:
    count, flag = m.get(_BARRIER_COUNT), m.get(_BARRIER_FLAG)
    m.set("d", count)
    m.set("p", flag)
