"""Code in which a whole sub-group reaches every warp operation, and a work-group every barrier.

OpenCL promises nothing where only some threads do. So each thread has its `place` in a variable,
and all pass through the pieces of the kernel in `Flow.order`, each running those that are its
place. A thread that has exited only has no place any more. One that must wait is parked, until a
meeting at the end of the pass lets it go on in the next. That is the order in which the reference
interpreter runs lanes.
"""

from collections import Counter
from collections.abc import Iterator

from ....ir import I1, I32, I64, Block, Builder, Const, Edge, Function, Op, Value
from ....ir.cfg import Flow, Loop, Step
from ...passes.simplify import rewrite
from .arguments import Arguments
from .convergence import BARRIERS, YIELD, is_collective
from .lanes import BlockLanes, Lanes
from .meetings import AT_BARRIER, AT_SYNC, DONE, HELD, YIELDED, Meetings, State
from .sharing import share_variables
from .statements import (
    Assign,
    If,
    Label,
    Repeat,
    Statement,
    Structure,
    building,
    passing,
    straight,
)


class Lockstep:
    def __init__(
        self, kernel: Function, done: Block, parking: set[Block], lanes: Lanes, arguments: Arguments
    ) -> None:
        self._kernel, self._done, self._lanes = kernel, done, lanes
        self._flow = flow = Flow(kernel)
        self._waits = {block: block.ops[0] for block in flow.blocks if block in parking}
        self._positions = flow.position  # they depend on the waits, which are about to go
        self._state = State(arguments)
        self._place = self._state.place
        self._meetings = Meetings([*self._waits.values()], self._state, lanes, arguments)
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
        return DONE if step is self._done else 2 * self._positions[step]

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
        return [*passing(edge), *self._state.go_to(number)]

    def _hold(self, code: list[Statement], stops: Value, mark: int) -> list[Statement]:
        """The threads that it `stops`, and that could run, stay where they are in this pass.

        A jump to the meeting would be quicker, but with many of those a compiler takes minutes.
        """
        with building(code) as b:
            stops = b("and", stops, b.compare("ult", self._place, DONE))
            place = b.select(stops, b("or", self._place, mark), self._place)
        return [*code, Assign([(self._place, place)])]

    def _give_way(self, block: Block, arrived: Value, to_lanes: bool) -> list[Statement]:
        """Unless it is `to_lanes`, the rest of the warp stops too."""
        code: list[Statement] = [If(arrived, self._state.go_to(self._number(block) + 1))]
        with building(code) as b:
            stops = arrived if to_lanes else b.compare("ne", self._lanes.ballot(b, arrived), 0)
        return self._hold(code, stops, YIELDED)

    def _park(self, block: Block) -> list[Statement]:
        wait, state, code = self._waits[block], self._state, list[Statement]()
        with building(code) as b:
            arrived = b.compare("eq", self._place, self._number(block))
        if wait.name == YIELD:
            return code + self._give_way(block, arrived, wait.attrs["to_lanes"])
        mark = AT_BARRIER if wait.name in BARRIERS else AT_SYNC
        parked = state.go_to(self._number(block) + 1 | mark)
        if wait.name in BARRIERS:
            parked += (Assign([(state.vote, vote)]) for vote in wait.args[2:])
            if self._meetings.has_named:
                variables = state.barrier_number, state.barrier_threads, state.only_arrives
                given = *wait.args[:2], Const(I1, wait.name == "arrive")
                parked.append(Assign([*zip(variables, given, strict=True)]))
            return [*code, If(arrived, parked)]
        pairs = [(state.sync_mask, wait.args[0])]
        if wait.name == "exchange":
            with building(parked) as b:
                pairs.append((state.sync_value, b.resize(wait.args[1], I64)))
            operation = Const(I32, self._meetings.operations.index(wait.attrs["operation"]))
            pairs += [(state.sync_lane, wait.args[2]), (state.sync_operation, operation)]
        with building(code) as b:
            someone = state.any(b, arrived)
        return self._hold([*code, If(arrived, [*parked, Assign(pairs)])], someone, HELD)

    def _run_by_all(
        self, block: Block, present: Value, uses: Counter[Value]
    ) -> tuple[list[Statement], Assign]:
        """The block's operations on values of their own, and how a lane there keeps them."""
        (here, alive), code = self._joint[block], list[Statement]()
        ops, block.ops = block.ops[:-1], block.ops[-1:]
        inside = Counter(arg for op in ops for arg in op.args)
        own = {here: present}
        if inside[alive]:
            with building(code) as b:
                own[alive] = b.compare("ne", self._place, DONE)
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
        with building(code) as b:
            here = b.compare("eq", self._place, self._number(head) + bool(wait))
            someone = self._state.any(b, here) if head in self._joint else here
        if wait and wait.results:
            source = self._state.votes if wait.name in BARRIERS else self._state.sync_result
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
                    places = range(self._number(step), self._number(loop) + 1)
                    nest.append(self._state.unless_any(places, (loop, "end")))
                if step in pieces and step is not self._done:
                    nest[-1] += self._piece(pieces[step], uses)
            elif step in self._shared:
                with building(body := nest.pop()) as b:
                    again = b.compare("eq", self._place, self._number(step))
                body.append(If(again, self._state.go_to(self._number(step.header))))
                nest[-1] += [
                    Repeat(body, step, (step, "end"), bool(self._waits)),
                    Label((step, "end")),
                ]
        return nest[0]

    def build(self) -> list[Statement]:
        return [*self._state.go_to(0), *self._meetings.around(self._one_pass())]
