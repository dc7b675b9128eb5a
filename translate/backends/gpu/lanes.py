"""Warp operations and barriers, from operations that a whole sub-group or work-group does.

A sub-group is one warp or two, and the same code serves both.
"""

from collections.abc import Callable
from functools import partial

from ....ir import I1, I32, I64, TRUE, Block, Builder, Const, Edge, Op, Value
from ....ir.ops import Ordering
from ...contract import WARP_SIZE
from .arguments import SUM, Arguments
from .helpers import Builtin, Helpers
from .statements import GUARDED

ALL, ZERO = Const(I32, -1), Const(I32, 0)
_NEUTRAL = {"and": -1, "umin": -1, "smin": (1 << 31) - 1, "smax": 1 << 31}
IN_BLOCK = Ordering("relaxed", "block")


def _first_lane(b: Builder) -> Value:
    """Of this thread's warp, in its sub-group."""
    return b("and", Builtin.LANE(b), WARP_SIZE)


def _ballot(b: Builder, holds: Value) -> Value:
    return b.low(b("lshr", Builtin.BALLOT(b, holds), b.resize(_first_lane(b), I64)))


def _shuffle(b: Builder, value: Value, lane: Value) -> Value:
    return Builtin.SHUFFLE(b, value, b("or", b("and", lane, WARP_SIZE - 1), _first_lane(b)))


def _while_any(
    b: Builder, members: Value, start: Value, step: Callable[[Value, Value], tuple[Value, Value]]
) -> Value:
    """`step` is given the lanes that are left and the result so far, and gives both anew."""
    left, result = Value(I32), Value(I32)
    head, body, after = Block([left, result]), Block(), Block()
    b.block.ops.append(Op("jump", [], edges=[Edge(head, [members, start])]))
    b.enter(head)
    b.end("branch", [Builtin.ANY(b, b.compare("ne", left, 0))], [body, after])
    b.enter(body)
    edge = Edge(head, [*step(left, result)])
    body.ops.append(Op("jump", [], edges=[edge]))
    b.enter(after)
    return result


class Lanes:
    def __init__(self, helpers: Helpers, arguments: Arguments) -> None:
        self._helpers, self._arguments = helpers, arguments
        self._ballots: dict[tuple[Block, Value], Value] = {}

    def ballot(self, b: Builder, holds: Value) -> Value:
        if (key := (b.block, holds)) not in self._ballots:
            self._ballots[key] = self._helpers.call(b, "warp_ballot", _ballot, holds)
        return self._ballots[key]

    def _shuffle(self, b: Builder, value: Value, lane: Value) -> Value:
        return self._helpers.call(b, "warp_shuffle", _shuffle, value, lane)

    def _first(self, b: Builder, value: Value, members: Value) -> Value:
        leader = b("sub", 31, b("leading_zeros", b("and", members, b("sub", 0, members))))
        return self._shuffle(b, value, leader)

    def _match(self, b: Builder, value: Value, members: Value) -> Value:
        """Each turn finds the lanes that have one value. `members` is the same for a whole warp."""

        def step(left: Value, result: Value) -> tuple[Value, Value]:
            same = b(
                "and", b.compare("eq", self._first(b, value, left), value), b.compare("ne", left, 0)
            )
            peers = b("and", self.ballot(b, same), left)
            return b("xor", left, peers), b.select(same, peers, result)

        return _while_any(b, members, ZERO, step)

    def _reduce(self, name: str, b: Builder, value: Value, members: Value) -> Value:
        def step(left: Value, result: Value) -> tuple[Value, Value]:
            total = b(name, result, self._first(b, value, left))
            return b("and", left, b("sub", left, 1)), b.select(
                b.compare("ne", left, 0), total, result
            )

        return _while_any(b, members, Const(I32, _NEUTRAL.get(name, 0)), step)

    def act(
        self, b: Builder, name: str, here: Value, group: Value, value: Value, lane: Value = ZERO
    ) -> Value:
        """An operation among the lanes that are `here`, as far as each has them in its `group`."""
        if name == "shuffle":
            return self._shuffle(b, value, lane)
        if name == "ballot":
            holds = value if value.type is I1 else b.compare("ne", value, 0)
            return b("and", self.ballot(b, b("and", here, holds)), group)
        present = self.ballot(b, here)
        if name == "match":
            words = [b.low(value), b.high(value)] if value.type is I64 else [b.resize(value, I32)]
            for word in words:
                group = b(
                    "and", self._helpers.call(b, "warp_match", self._match, word, present), group
                )
            return group
        build = self._first if name == "first" else partial(self._reduce, name)
        return self._helpers.call(b, f"warp_{name}", build, value, b("and", present, group))

    def block_sum(self, b: Builder, term: Value) -> Value:
        """It is a barrier too. The counter only grows, so nothing has to clear it."""
        counter = self._arguments.reserved(b, SUM)
        (before,) = b.load("shared", counter, [I32], TRUE, IN_BLOCK)
        Builtin.BARRIER.do(b)
        b.atomic("add", "shared", counter, [term], b.compare("ne", term, 0), IN_BLOCK)
        Builtin.BARRIER.do(b)
        return b("sub", b.load("shared", counter, [I32], TRUE, IN_BLOCK)[0], before)


class BlockLanes:
    """Replaces the operations of a block that all lanes run, and only those that are `here` mean.

    `alive` is false in the lanes that have exited.
    """

    def __init__(self, lanes: Lanes, here: Value, alive: Value) -> None:
        self._lanes, self._here, self._alive = lanes, here, alive
        self._group: Value = ALL

    def go_on_after(self, wait: Op) -> None:
        """Lanes that give different masks to an exclusive sync go on separately."""
        self._group = wait.args[0] if wait.attrs.get("exclusive") else ALL

    def __call__(self, b: Builder, op: Op) -> list[Value] | None:
        lanes, here, args = self._lanes, self._here, op.args
        match op.name:
            case "live_lanes":
                return [lanes.ballot(b, self._alive)]
            case "ballot" | "shuffle" | "first" | "match" | "reduce":
                return [lanes.act(b, op.attrs.get("operation", op.name), here, self._group, *args)]
            case "exchange":
                return [lanes.act(b, op.attrs["operation"], here, *args)]
            case "warp_sync" | "whole_warp" | "reconverge":
                self.go_on_after(op)
                Builtin.SUB_GROUP_BARRIER.do(b)
                return []
            case "barrier":
                Builtin.BARRIER.do(b)
                return []
            case "barrier_count":
                return [lanes.block_sum(b, b.resize(args[2], I32))]
            case name if name in GUARDED:
                args[1] = b("and", args[1], here)
        return None
