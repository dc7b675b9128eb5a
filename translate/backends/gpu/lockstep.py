"""Code in which a whole sub-group reaches every warp operation, and a work-group every barrier.

OpenCL promises nothing where only some threads do. So each thread has its `place` in a variable,
and all pass through the pieces of the kernel in `Flow.order`, each running those that are its
place. A thread that has exited only has no place any more. One that must wait is parked, until a
meeting at the end of the pass lets it go on in the next. That is the order in which the reference
interpreter runs lanes.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from ....ir import FALSE, I1, I32, I64, TRUE, Block, Builder, Const, Edge, Function, Op, Value
from ....ir.cfg import Flow, Loop, Step
from ...passes.simplify import rewrite
from .arguments import Arguments
from .convergence import BARRIERS, is_collective
from .helpers import Builtin
from .lanes import ZERO, BlockLanes, Lanes
from .named_barriers import Waiter, clear_arrivals, is_named, meet
from .sharing import share_variables
from .statements import Assign, Goto, If, Label, Repeat, Statement, Structure, passing, straight

# A status counts these from 1.
FAULTS = ("trap", "bad_branch", "stack_overflow", "deadlock", "assert")
# The place of a thread that has exited, and the marks of those that are parked.
_DONE, _AT_BARRIER, _AT_SYNC = 1 << 28, 1 << 29, 1 << 30
_ALIVE_SHIFT = 16


@contextmanager
def _building(code: list[Statement]) -> Iterator[Builder]:
    yield (b := Builder(Block()))
    code += straight(b.block.ops)


def _word(number: int) -> Value:
    return Const(I32, number)


class Lockstep:
    def __init__(
        self, kernel: Function, done: Block, parking: set[Block], lanes: Lanes, arguments: Arguments
    ) -> None:
        self._kernel, self._done, self._lanes, self._arguments = kernel, done, lanes, arguments
        self._flow = flow = Flow(kernel)
        self._waits = {block: block.ops[0] for block in flow.blocks if block in parking}
        self._positions = flow.position  # they depend on the waits, which are about to go
        names = {"place": I32, "vote": I1, "votes": I32, "sync_mask": I32, "sync_operation": I32}
        names |= {"sync_value": I64, "sync_lane": I32, "sync_result": I32}
        names |= {"barrier_number": I32, "barrier_threads": I32, "only_arrives": I1, "counted": I1}
        self._has_named = any(map(is_named, self._waits.values()))
        self._state = {name: Value(type) for name, type in names.items()}
        arguments.names |= {value: name for name, value in self._state.items()}
        self._zero = Builtin.OFFSET(arguments.prologue, 0)
        arguments.names[self._zero] = "zero"
        self._place, self._meeting = self._state["place"], object()
        exchanges = (each for each in self._waits.values() if each.name == "exchange")
        self._operations = sorted({each.attrs["operation"] for each in exchanges})
        # The blocks that every lane runs, each with whether a lane is there and whether it lives.
        self._joint = {
            block: (Value(I1), Value(I1))
            for block in flow.blocks
            if any(map(is_collective, block.ops[block in parking :]))
        }
        self._shared: set[Loop] = set()
        for block in (*self._joint, *self._waits):
            self._shared.update(self._loops_around(block))
        self._natural = set(flow.loop_of.values()) - self._shared

    def _loops_around(self, block: Block) -> Iterator[Loop]:
        loop = self._flow.loop_of.get(block)
        while loop:
            yield loop
            loop = loop.parent

    def _number(self, step: Step) -> int:
        """The next number is the place after a block's wait."""
        return _DONE if step is self._done else 2 * self._positions[step]

    def _go_to(self, number: int) -> list[Statement]:
        """Given a constant, Intel's compiler copies the barriers that follow for each place."""
        with _building(code := list[Statement]()) as b:
            place = b("or", self._zero, number)
        return [*code, Assign([(self._place, place)])]

    def _any(self, b: Builder, holds: Value) -> Value:
        return Builtin.ANY(b, holds) if self._arguments.flat else holds

    def _lower_lanes(self) -> None:
        lowerings = {block: BlockLanes(self._lanes, *it) for block, it in self._joint.items()}

        def lower(b: Builder, op: Op) -> list[Value] | None:
            lowering = lowerings.get(b.block)
            if lowering and op is self._waits.get(b.block):
                return lowering.go_on_after(op)
            return lowering and lowering(b, op)

        rewrite(self._kernel, lower)

    def _pieces(self) -> dict[Block, list[Block]]:
        """Blocks that a thread can run by itself go with the one before them."""
        flow, heads, pieces = self._flow, dict[Block, Block](), dict[Block, list[Block]]()

        def loop_of(block: Block) -> Loop | None:
            return next((each for each in self._loops_around(block) if each in self._shared), None)

        for block in (each for each in flow.order if isinstance(each, Block)):
            sources = [s for s, _ in flow.incoming[block] if not flow.is_back_edge(s, block)]
            begins = block in self._joint or block in self._waits or block is self._done
            begins |= len({heads[each] for each in sources}) != 1
            begins |= any(loop_of(each) is not loop_of(block) for each in sources)
            heads[block] = block if begins else heads[sources[0]]
            pieces.setdefault(heads[block], []).append(block)
        return pieces

    def _leave(self, source: Block, edge: Edge) -> list[Statement]:
        number = self._number(self._flow.step_for(source, edge.target))
        return [*passing(edge), *self._go_to(number)]

    def _park(self, block: Block) -> list[Statement]:
        wait, state, code = self._waits[block], self._state, list[Statement]()
        with _building(code) as b:
            arrived = b.compare("eq", self._place, self._number(block))
            someone = arrived if wait.name in BARRIERS else self._any(b, arrived)
        mark = _AT_BARRIER if wait.name in BARRIERS else _AT_SYNC
        parked = self._go_to(self._number(block) + 1 | mark)
        if wait.name in BARRIERS:
            parked += (Assign([(state["vote"], vote)]) for vote in wait.args[2:])
            if self._has_named:
                variables = (
                    state[it] for it in ("barrier_number", "barrier_threads", "only_arrives")
                )
                given = *wait.args[:2], Const(I1, wait.name == "arrive")
                parked.append(Assign([*zip(variables, given, strict=True)]))
            return [*code, If(arrived, parked)]
        pairs = [(state["sync_mask"], wait.args[0])]
        if wait.name == "exchange":
            with _building(parked) as b:
                pairs.append((state["sync_value"], b.resize(wait.args[1], I64)))
            operation = self._operations.index(wait.attrs["operation"])
            pairs += [
                (state["sync_lane"], wait.args[2]),
                (state["sync_operation"], _word(operation)),
            ]
        return [*code, If(someone, [If(arrived, [*parked, Assign(pairs)]), Goto(self._meeting)])]

    def _run_by_all(
        self, block: Block, present: Value, uses: Counter[Value]
    ) -> tuple[list[Statement], Assign]:
        """The block's operations on values of their own, and how a lane there keeps them."""
        (here, alive), code = self._joint[block], list[Statement]()
        ops, block.ops = block.ops[:-1], block.ops[-1:]
        inside = Counter(arg for op in ops for arg in op.args)
        own = {here: present}
        if inside[alive]:
            with _building(code) as b:
                own[alive] = b.compare("ne", self._place, _DONE)
        kept = [value for op in ops for value in op.results if uses[value] > inside[value]]
        own |= {value: Value(value.type) for value in kept}
        for op in ops:
            op.args = [own.get(each, each) for each in op.args]
            op.results = [own.get(each, each) for each in op.results]
        return code + straight(ops), Assign([(value, own[value]) for value in kept])

    def _piece(self, blocks: list[Block], uses: Counter[Value]) -> list[Statement]:
        head, code, first = blocks[0], list[Statement](), list[Statement]()
        wait = self._waits.get(head)
        code += self._park(head) if wait else []
        with _building(code) as b:
            here = b.compare("eq", self._place, self._number(head) + bool(wait))
            someone = self._any(b, here) if head in self._joint else here
        if wait and wait.results:
            source = self._state["votes" if wait.name in BARRIERS else "sync_result"]
            first.append(Assign([(wait.results[0], source)]))
        if head not in self._joint:
            return [
                *code,
                If(here, first + Structure(self._flow, blocks, self._natural, self._leave).build()),
            ]
        together, keep = self._run_by_all(head, here, uses)
        rest = Structure(self._flow, blocks, self._natural, self._leave).build()
        code += [If(here, first)] if first else []
        return [*code, If(someone, [*together, If(here, [keep, *rest])])]

    def _unless_any(self, code: list[Statement], first: int, last: int, label: object) -> None:
        """Goes to the label if no thread's place is in the range."""
        with _building(code) as b:
            someone = self._any(b, b.compare("ule", b("sub", self._place, first), last - first))
        code.append(If(someone, [], [Goto(label)]))

    def _one_pass(self) -> list[Statement]:
        self._lower_lanes()
        pieces, nest = self._pieces(), [list[Statement]()]
        share_variables(self._flow, {each: head for head in pieces for each in pieces[head]})
        uses = Counter(value for op in self._kernel.ops() for value in op.operands())
        for block in self._waits:
            del block.ops[0]
        for step in self._flow.order:
            if isinstance(step, Block):
                loop = self._flow.loop_of.get(step)
                if loop in self._shared and loop and loop.header is step:
                    nest.append([])
                    self._unless_any(
                        nest[-1], self._number(step), self._number(loop), (loop, "end")
                    )
                if step in pieces and step is not self._done:
                    nest[-1] += self._piece(pieces[step], uses)
            elif step in self._shared:
                with _building(body := nest.pop()) as b:
                    again = b.compare("eq", self._place, self._number(step))
                body.append(If(again, self._go_to(self._number(step.header))))
                nest[-1] += [
                    Repeat(body, step, (step, "end"), bool(self._waits)),
                    Label((step, "end")),
                ]
        return nest[0]

    def _meet_in_warps(self, code: list[Statement]) -> list[Statement]:
        """Lanes go on once all the live ones of their mask wait with that mask, anywhere."""
        lanes, state, place, after = self._lanes, self._state, self._place, object()
        mask = state["sync_mask"]
        code.append(Label(self._meeting))
        with _building(code) as b:
            Builtin.SUB_GROUP_BARRIER.do(b)
            waits = b.compare("uge", place, _AT_SYNC)
            peers = lanes.act(b, "match", waits, mask, mask)
            wanted = lanes.act(b, "ballot", TRUE, mask, b.compare("ne", place, _DONE))
            ready = b("and", waits, b.compare("eq", peers, wanted))
            result: Value = ZERO
            for number, name in enumerate(self._operations):
                value = state["sync_value"] if name == "match" else b.low(state["sync_value"])
                found = lanes.act(b, name, ready, mask, value, state["sync_lane"])
                result = b.select(b.compare("eq", state["sync_operation"], number), found, result)
            pairs = [(place, b("xor", place, _AT_SYNC))]
        pairs += [(state["sync_result"], result)] * bool(self._operations)
        code.append(If(ready, [Assign(pairs)]))
        self._unless_any(code, 0, _DONE - 1, after)
        code = [Repeat(code, object(), after, resumes=True), Label(after)]
        return self._give_up(code, _AT_SYNC)

    def _give_up(self, code: list[Statement], mark: int) -> list[Statement]:
        """For the threads that are still parked with the mark, or a higher one."""
        with _building(code) as b:
            stuck = b.compare("uge", self._place, mark)
            status = _word(FAULTS.index("deadlock") + 1)
            b.store("global", self._arguments.buffer("status"), [status], stuck)
        return [*code, If(stuck, self._go_to(_DONE))]

    def _meet_in_block(self, code: list[Statement]) -> list[Statement]:
        """Every thread has exited or is at a barrier. One sum counts those that are, and votes."""
        state, place, after = self._state, self._place, object()
        counts = any(each.name == "barrier_count" for each in self._waits.values())
        with _building(code) as b:
            term = b("shl", b.resize(b.compare("ne", place, _DONE), I32), _ALIVE_SHIFT)
            term = b("or", term, b.resize(state["vote"], I32)) if counts else term
            total = self._lanes.block_sum(b, term)
            finished = b.compare("eq", total, 0)
            pairs = [(place, b("and", place, ~_AT_BARRIER))]
            if counts:
                pairs += [(state["vote"], FALSE), (state["votes"], b("and", total, 0xFFFF))]
        code += [If(finished, [Goto(after)]), Assign(pairs)]
        return [Repeat(code, object(), after, resumes=True), Label(after)]

    def _meet_in_groups(self, code: list[Statement]) -> list[Statement]:
        """The same, if some barriers are for only so many of the block's warps."""
        state, place, after = self._state, self._place, object()
        counts = any(each.name == "barrier_count" for each in self._waits.values())
        names = "barrier_number", "barrier_threads", "only_arrives", "vote", "counted"
        clear_arrivals(self._arguments)
        with _building(code) as b:
            waits, waiter = b.compare("ne", place, _DONE), Waiter(*map(state.__getitem__, names))
            it = meet(b, self._lanes, self._arguments, waits, waiter, counts)
            released = [(place, b("and", place, ~_AT_BARRIER)), (state["vote"], FALSE)]
        code += [If(it.is_over, [Goto(after)]), Assign([(state["counted"], it.is_counted)])]
        code.append(If(it.goes_on, [Assign([*released, (state["votes"], it.votes)])]))
        code = [Repeat(code, object(), after, resumes=True), Label(after)]
        return self._give_up(code, _AT_BARRIER)

    def build(self) -> list[Statement]:
        code, waits = self._one_pass(), self._waits.values()
        if any(each.name not in BARRIERS for each in waits):
            code = self._meet_in_warps(code)
        if any(each.name in BARRIERS for each in waits):
            code = self._meet_in_groups(code) if self._has_named else self._meet_in_block(code)
        return [*self._go_to(0), *code]
