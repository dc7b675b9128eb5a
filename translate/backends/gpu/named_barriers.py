"""Barriers for some of a block's warps, in lockstep code. Shared memory counts their arrivals."""

from typing import NamedTuple

from ....ir import I32, TRUE, Builder, Const, Op, Value
from ...contract import WARP_SIZE
from .arguments import ARRIVALS, Arguments
from .helpers import Builtin
from .lanes import ALL, IN_BLOCK, ZERO, Lanes

# A barrier's word has the warps that have arrived, above the sum of their votes.
_WARPS_SHIFT = 16


class Waiter(NamedTuple):
    """What a thread has said at its barrier, and whether its warp's arrival `is_counted` yet."""

    number: Value
    threads: Value
    only_arrives: Value
    vote: Value
    is_counted: Value


class Outcome(NamedTuple):
    goes_on: Value
    is_counted: Value
    votes: Value
    is_over: Value  # no thread of the block goes on


def is_named(op: Op) -> bool:
    return op.name == "arrive" or (
        op.name in ("barrier", "barrier_count") and op.args[1] is not ZERO
    )


def clear_arrivals(arguments: Arguments) -> None:
    b = arguments.prologue
    start, leads = arguments.reserved(b, ARRIVALS), b.compare("eq", Builtin.LOCAL_ID(b, 0), 0)
    for place in [b("add", start, I32.size * number) for number in range(len(ARRIVALS))]:
        b.store("shared", place, [ZERO], leads)
    Builtin.BARRIER.do(b)


def meet(
    b: Builder, lanes: Lanes, arguments: Arguments, lives: Value, waits: Value, it: Waiter,
    has_votes: bool,
) -> Outcome:  # fmt: skip
    """A warp arrives once each of its lanes that `lives` also `waits` at a barrier.

    If several groups share a barrier they go on together, unless their votes would be mixed.
    """
    live = lanes.ballot(b, lives)
    own = b("shl", 1, b("and", Builtin.LANE(b), WARP_SIZE - 1))
    leads = b.compare("eq", b("and", live, b("sub", 0, live)), own)
    agrees = b.compare("eq", it.number, lanes.act(b, "first", waits, ALL, it.number))
    is_whole = b("and", waits, b.compare("eq", lanes.act(b, "ballot", waits, ALL, agrees), live))
    offset = b("mul", b("umin", it.number, len(ARRIVALS) - 1), I32.size)
    place = b("add", arguments.reserved(b, ARRIVALS), offset)
    arrival = b("or", b("popcount", lanes.act(b, "ballot", waits, ALL, it.vote)), 1 << _WARPS_SHIFT)
    is_new = b("and", b("and", leads, is_whole), b.invert(it.is_counted))
    b.atomic("add", "shared", place, [arrival], is_new, IN_BLOCK)
    live_warps = lanes.block_sum(b, b.resize(leads, I32))

    (word,) = b.load("shared", place, [I32], TRUE, IN_BLOCK)
    arrived, wanted = b("lshr", word, _WARPS_SHIFT), b("udiv", it.threads, WARP_SIZE)
    wanted = b("umax", b.select(b.compare("eq", wanted, 0), live_warps, wanted), 1)
    left = b("sub" if has_votes else "urem", arrived, wanted)
    completes = b("and", is_whole, b.compare("eq", left, 0))
    goes_on = b("or", completes, b("and", is_whole, it.only_arrives))
    is_over = b.compare("eq", lanes.block_sum(b, b.resize(goes_on, I32)), 0)
    b.store("shared", place, [ZERO], b("and", completes, leads), IN_BLOCK)
    Builtin.BARRIER.do(b)
    votes = b("and", word, Const(I32, (1 << _WARPS_SHIFT) - 1))
    return Outcome(goes_on, b("and", is_whole, b.invert(goes_on)), votes, is_over)
