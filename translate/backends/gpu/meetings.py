"""What follows each pass through lockstep code: the parked threads that may go on are released."""

from collections.abc import Hashable

from ....ir import FALSE, I1, I32, I64, TRUE, Builder, Const, Op, Value
from .arguments import Arguments
from .convergence import BARRIERS, SYNCS, YIELD
from .helpers import Builtin
from .lanes import ZERO, Lanes
from .named_barriers import Waiter, clear_arrivals, is_named, meet
from .statements import (
    Assign,
    Goto,
    If,
    Label,
    Repeat,
    Statement,
    building,
    outermost_variables,
    walk,
)
from .suspension import Frame

# A status counts these from 1.
FAULTS = ("trap", "bad_branch", "stack_overflow", "deadlock", "assert")
# The place of a thread that has exited, and the marks of those that are parked.
DONE, HELD, YIELDED, AT_BARRIER, AT_SYNC = (1 << bit for bit in range(26, 31))
_COUNT_BITS = 11  # enough for a block's threads
_PATIENCE = 32  # passes in which threads spin, before their block is suspended


class State:
    """Each thread's place, and what it has said or been told at the wait where it is parked."""

    def __init__(self, arguments: Arguments) -> None:
        self.place, self.vote, self.votes = Value(I32), Value(I1), Value(I32)
        self.sync_mask, self.sync_operation, self.sync_value = Value(I32), Value(I32), Value(I64)
        self.sync_lane, self.sync_result = Value(I32), Value(I32)
        self.barrier_number, self.barrier_threads = Value(I32), Value(I32)
        self.only_arrives, self.counted, self.spun = Value(I1), Value(I1), Value(I32)
        self.zero = Builtin.OFFSET(arguments.prologue, 0)
        arguments.names |= {value: name for name, value in vars(self).items()}
        self._in_warps = arguments.flat

    def go_to(self, number: int) -> list[Statement]:
        """Given a constant, Intel's compiler copies the barriers that follow for each place."""
        with building(code := list[Statement]()) as b:
            place = b("or", self.zero, number)
        return [*code, Assign([(self.place, place)])]

    def has(self, b: Builder, mark: int) -> Value:
        return b.compare("ne", b("and", self.place, mark), 0)

    def any(self, b: Builder, holds: Value) -> Value:
        return Builtin.ANY(b, holds) if self._in_warps else holds

    def unless_any(self, places: range, label: Hashable) -> list[Statement]:
        """Goes to the label if no thread is at one of the places."""
        with building(code := list[Statement]()) as b:
            is_there = b.compare("ult", b("sub", self.place, places.start), len(places))
            someone = self.any(b, is_there)
        return [*code, If(someone, [], [Goto(label)])]


def _repeated(code: list[Statement], after: Hashable) -> list[Statement]:
    return [Repeat(code, object(), after, resumes=True), Label(after)]


class Meetings:
    """For the `waits` at which threads are parked."""

    def __init__(self, waits: list[Op], state: State, lanes: Lanes, arguments: Arguments) -> None:
        self._state, self._lanes, self._arguments = state, lanes, arguments
        self._names = {each.name for each in waits}
        self._counts, self._yields = "barrier_count" in self._names, YIELD in self._names
        self.has_named = any(map(is_named, waits))
        self.operations = sorted({it.attrs["operation"] for it in waits if it.name == "exchange"})

    def _has_yielded(self, b: Builder) -> Value:
        return self._state.has(b, YIELDED) if self._yields else FALSE

    def _give_up(self, code: list[Statement], stuck: Value) -> None:
        with building(code) as b:
            status = Const(I32, FAULTS.index("deadlock") + 1)
            b.store("global", self._arguments.buffer("status"), [status], stuck)
        code.append(If(stuck, self._state.go_to(DONE)))

    def _meet_in_warps(self, code: list[Statement]) -> list[Statement]:
        """Lanes go on once all the live ones of their mask wait with that mask, anywhere."""
        lanes, state, after = self._lanes, self._state, object()
        with building(code) as b:
            free = b("and", state.place, ~HELD)
        code.append(Assign([(state.place, free)]))
        with building(code) as b:
            Builtin.SUB_GROUP_BARRIER.do(b)
            waits, mask = state.has(b, AT_SYNC), state.sync_mask
            peers = lanes.act(b, "match", waits, mask, mask)
            wanted = lanes.act(b, "ballot", TRUE, mask, b.compare("ne", state.place, DONE))
            ready = b("and", waits, b.compare("eq", peers, wanted))
            result: Value = ZERO
            for number, name in enumerate(self.operations):
                value = state.sync_value if name == "match" else b.low(state.sync_value)
                found = lanes.act(b, name, ready, mask, value, state.sync_lane)
                result = b.select(b.compare("eq", state.sync_operation, number), found, result)
            pairs = [(state.place, b("xor", state.place, AT_SYNC))]
        pairs += [(state.sync_result, result)] * bool(self.operations)
        code += [If(ready, [Assign(pairs)]), *state.unless_any(range(DONE), after)]
        with building(code := _repeated(code, after)) as b:
            spinning = lanes.ballot(b, self._has_yielded(b)) if self._yields else ZERO
            stuck = b("and", state.has(b, AT_SYNC), b.compare("eq", spinning, 0))
        self._give_up(code, stuck)
        return code

    def _meet_in_block(self, code: list[Statement], after: Hashable) -> Value:
        """One sum counts votes, live threads and spinning ones. Returns whether any spins."""
        state = self._state
        with building(code) as b:
            yielded, term = self._has_yielded(b), ZERO
            lives = b.compare("ne", state.place, DONE)
            for holds in (yielded, lives, state.vote if self._counts else FALSE):
                term = b("or", b("shl", term, _COUNT_BITS), b.resize(holds, I32))
            total = self._lanes.block_sum(b, term)
            finished, spins = b.compare("eq", total, 0), FALSE
            if self._yields:  # their count overflows only if each thread is one of them
                spins = b("or", yielded, b.compare("uge", total, 1 << 2 * _COUNT_BITS))
            pairs = [(state.place, b("and", state.place, ~AT_BARRIER))]
            if self._counts:
                pairs += [(state.vote, FALSE), (state.votes, b("urem", total, 1 << _COUNT_BITS))]
        code.append(If(finished, [Goto(after)]))
        code.append(If(spins, [], [Assign(pairs)]) if self._yields else Assign(pairs))
        return spins

    def _meet_in_groups(self, code: list[Statement], after: Hashable) -> Value:
        """The same, if some barriers are for only so many of the block's warps."""
        state, lanes = self._state, self._lanes
        clear_arrivals(self._arguments)
        waiter = Waiter(
            state.barrier_number, state.barrier_threads, state.only_arrives, state.vote,
            state.counted,
        )  # fmt: skip
        with building(code) as b:
            lives, waits = b.compare("ne", state.place, DONE), state.has(b, AT_BARRIER)
            it, spins = meet(b, lanes, self._arguments, lives, waits, waiter, self._counts), FALSE
            if self._yields:
                spins = b.compare("ne", lanes.block_sum(b, b.resize(self._has_yielded(b), I32)), 0)
            is_over = b("and", it.is_over, b.invert(spins))
            released = [(state.place, b("and", state.place, ~AT_BARRIER)), (state.vote, FALSE)]
        self._give_up(ending := list[Statement](), waits)
        code += [If(is_over, [*ending, Goto(after)]), Assign([(state.counted, it.is_counted)])]
        code.append(If(it.goes_on, [Assign([*released, (state.votes, it.votes)])]))
        return spins

    def _suspending(self, code: list[Statement], spins: Value, after: Hashable) -> list[Statement]:
        """Those that have yielded go on, but in the end only in the next round."""
        state = self._state
        with building(code) as b:
            spun = b("add", state.spun, b.resize(spins, I32))
            pairs = [(state.place, b("and", state.place, ~YIELDED)), (state.spun, spun)]
        with building(test := list[Statement]()) as b:
            is_patient = b.compare("ult", state.spun, _PATIENCE)
        code = _repeated([*code, Assign(pairs), *test, If(is_patient, [], [Goto(after)])], after)
        variables = [each for each in outermost_variables(code) if each is not state.spun]
        has_stack = any(it.attrs.get("space") == "local" for it in walk(code) if isinstance(it, Op))
        frame = Frame(self._arguments, variables, has_stack)
        with building(code) as b:
            suspends = b.compare("uge", state.spun, _PATIENCE)
        return [*frame.restore(), *code, *frame.save(suspends)]

    def around(self, code: list[Statement]) -> list[Statement]:
        """Repeats a pass until every thread has exited."""
        if not self._names.isdisjoint(SYNCS):
            code = self._meet_in_warps(code)
        if self._names.isdisjoint((*BARRIERS, YIELD)):
            return code
        meet_all = self._meet_in_groups if self.has_named else self._meet_in_block
        spins = meet_all(code, after := object())
        return self._suspending(code, spins, after) if self._yields else _repeated(code, after)
