"""OpenCL does not promise that one work-item goes on while another waits for it.

`Polls` finds each loop whose end another thread can bring about. Those that may really wait give
way after each turn: to the block's other threads, and in the end to other blocks.
"""

from ....ir import KIND, Const, Edge, Function, Kind, Op, Program, Value
from ....ir.cfg import Flow, Loop, reverse_postorder
from ....ir.ops import is_strong
from ....ir.peephole import inverted, with_constant
from ...analysis.polls import Polls
from ...passes.spins import place_yields
from .retries import are_equal, has_lost_a_race, inputs_of
from .rounds import OF_ROUND, OF_TURN, Start


def _is_positive(value: Value) -> bool:
    if op := value.made_by("mul", "zext"):
        return all(map(_is_positive, op.args))
    if isinstance(value, Const):
        return value.type.signed(value.bits) > 0
    count = value.made_by("popcount")  # of the lanes for which one of them adds
    return bool(count.args[0].made_by("ballot") if count else value.made_by("block_dim"))


class _Turns:
    """What makes a loop go round."""

    def __init__(self, flow: Flow, loop: Loop, polls: Polls) -> None:
        self._flow, self._loop, self._polls = flow, loop, polls.of(loop)
        self._always, self._sources = polls.in_every_turn(loop), flow.sources()
        self._ops = [op for block in loop.blocks for op in block.ops]
        self._own = {value for op in self._ops for value in op.results}
        self._own.update(value for block in loop.blocks for value in block.params)
        self._exits = [it for it in loop.blocks if not loop.blocks.issuperset(it.successors)]
        self._back = [it for it in flow.incoming[loop.header] if it[0] in loop.blocks]

    def _leaves(self, value: Value) -> set[Value]:
        """What changes from turn to turn, of all that it is computed from."""
        made = (each for each in reverse_postorder([value], inputs_of) if not inputs_of(each))
        return {
            it for it in made if it in self._own and not (it.op and KIND[it.op.name] is Kind.LAUNCH)
        }

    def _moved(self, value: Value) -> list[Value]:
        return op.args[1:] if (op := value.made_by("select")) else self._sources.get(value, [])

    def retries(self) -> bool:
        return all(has_lost_a_race(latch, self._loop) for latch, _ in self._back)

    def counts(self) -> bool:
        """Its exits test counters, against bounds that are fixed or come from plain loads."""
        counters = {
            param
            for index, param in enumerate(self._loop.header.params)
            if all(
                (step := with_constant(edge.args[index], "add")) and step[0] is param
                for _, edge in self._back
            )
        }

        def is_plain(value: Value) -> bool:
            load = value.made_by("load")
            if not load or is_strong(load) or load.attrs["space"] not in ("global", "const"):
                return False
            return load not in self._polls and not self._leaves(load.args[0])

        tested = [self._leaves(block.ops[-1].args[0]) for block in self._exits]
        return any(block in self._always for block in self._exits) and all(
            leaves & counters and all(map(is_plain, leaves - counters)) for leaves in tested
        )

    def _stays_below_bound(self, end: Op) -> bool:
        condition, stays = end.args[0], end.edges[0].target in self._loop.blocks
        if opposite := inverted(condition):
            condition, stays = opposite, not stays
        test = condition.made_by("icmp")
        if not test or test.attrs["test"] in ("eq", "ne"):
            return False
        below, bound = test.args[:: 1 if (test.attrs["test"][1] == "l") == stays else -1]
        return bool(self._leaves(below)) and not self._leaves(bound)

    def drains_queue(self) -> bool:
        """It takes numbers from a counter that it only adds to, until one is too large."""
        updates = [op for op in self._ops if op.name in ("atomic", "compare_swap", "store")]

        def takes_number(op: Op) -> bool:
            others = (each for each in updates if each is not op)
            return (
                op.attrs.get("operation") == "add"
                and _is_positive(op.args[2])
                and not any(are_equal(each.args[0], op.args[0]) for each in others)
            )

        ends = [block.ops[-1] for block in self._exits]
        is_bounded = bool(ends) and all(map(self._stays_below_bound, ends))
        return is_bounded and all(map(takes_number, self._polls))

    def takes_turns(self) -> bool:
        """It waits for a word to hold its block's number, and the kernel stores the next number."""
        if not all(op.name == "load" and op.attrs["space"] == "global" for op in self._polls):
            return False
        polled = {value for op in self._polls for value in op.results}
        holders = {it for it in self._own if polled & {*reverse_postorder([it], self._moved)}}
        axes: set[int] = set()
        for op in (each for each in self._ops if each.name != "select"):
            if not holders.isdisjoint(op.args):
                number = next((it.op for it in op.args if it.made_by("block_id")), None)
                if not number or op.attrs.get("test") not in ("eq", "ne"):
                    return False
                axes.add(number.attrs["axis"])
        ops = (op for block in self._flow.blocks for op in block.ops)
        stored = [op.args[2] for op in ops if op.name == "store" and is_strong(op)]
        sums = filter(
            None, (with_constant(v, "add") for v in reverse_postorder(stored, self._moved))
        )
        passed_on = (value.made_by("block_id") for value, step in sums if step == 1)
        return bool(axes) and axes <= {op.attrs["axis"] for op in passed_on if op}


def _yield_in(loop: Loop) -> Op:
    """One for all of the loop's own. It has the address of the first."""
    found = [op for block in loop.blocks for op in block.ops if op.name == "yield"]
    to_lanes = max(op.attrs["to_lanes"] for op in found)
    return Op("yield", [], {"to_lanes": to_lanes}, min(op.address for op in found))


def _is_endless(loop: Loop) -> bool:
    return all(loop.blocks.issuperset(block.successors) for block in loop.blocks)


def _give_way(kernel: Function, flow: Flow, loop: Loop, wait: Op) -> None:
    """On the way back, so that a wait that is over at once costs nothing."""
    latch = kernel.add_block()
    latch.params = [Value(each.type) for each in loop.header.params]
    back = Edge(loop.header, list(latch.params))
    latch.ops = [wait, Op("jump", [], address=wait.address, edges=[back])]
    for source, edge in flow.incoming[loop.header]:
        if source in loop.blocks:
            edge.target = latch


def ensure_progress(program: Program) -> Start:
    """Afterwards only the loops that may wait have a yield, and each has one."""
    kernel = program.kernel
    place_yields(kernel, program.spins_marked)  # there are new loops, and new polls in old ones
    polls = Polls(flow := Flow(kernel), program.spins_marked)
    loops = filter(polls.of, dict.fromkeys(flow.loop_of.values()))
    turns = {loop: _Turns(flow, loop, polls) for loop in loops}
    waits = {
        loop: _yield_in(loop)
        for loop, it in turns.items()
        if not (it.retries() or it.counts() or it.drains_queue())
    }
    # Compilers take a loop that nothing can end for a mistake, and remove it or fail.
    for loop in (each for each in flow.loop_of.values() if _is_endless(each) and each not in waits):
        waits[loop] = Op("yield", [], {"to_lanes": 1}, loop.header.ops[0].address)
    in_order = all(loop in turns and turns[loop].takes_turns() for loop in waits)
    for block in kernel.blocks:
        block.ops = [op for op in block.ops if op.name != "yield"]
    if in_order and not any(op.name in OF_ROUND or op.name in OF_TURN for op in kernel.ops()):
        return Start.BY_TICKET if waits else Start.BY_ITSELF
    for loop, wait in waits.items():
        _give_way(kernel, flow, loop, wait)
    return Start.IN_ROUNDS
