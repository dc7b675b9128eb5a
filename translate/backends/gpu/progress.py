"""OpenCL does not promise that one work-item goes on while another waits for it."""

from itertools import permutations

from ....ir import I1, KIND, Block, Const, Kind, Op, Program, Unsupported, Value
from ....ir.cfg import Flow, Loop
from ....ir.peephole import inverted
from ...analysis.polls import Polls


def _bits(value: Value) -> Value:
    return op.args[0] if (op := value.made_by("bitcast")) else value


def _are_equal(x: Value, y: Value) -> bool:
    if x is y or not (x.op and y.op) or KIND[x.op.name] not in (Kind.PURE, Kind.LAUNCH):
        return x is y
    alike = (x.op.name, x.op.attrs, x.type) == (y.op.name, y.op.attrs, y.type)
    return alike and all(map(_are_equal, x.op.args, y.op.args))


def _inequality(condition: Value, holds: bool) -> Op | None:
    """The comparison whose sides differ if the condition `holds` or not, seen through flags."""
    if opposite := inverted(condition):
        return _inequality(opposite, not holds)
    test = condition.made_by("icmp")
    if not test or test.attrs["test"] not in ("eq", "ne"):
        return None
    equal, (flag, number) = holds == (test.attrs["test"] == "eq"), test.args
    while widened := flag.made_by("zext"):
        flag = widened.args[0]
    if flag.type is I1 and isinstance(number, Const) and number.bits < 2:
        return _inequality(flag, equal == bool(number.bits))
    return None if equal else test


def _has_lost_a_race(latch: Block, loop: Loop) -> bool:
    """Whether it repeats only if a compare-and-swap has not found what was last seen there."""
    end = latch.ops[-1]
    back = [edge for edge in end.edges if edge.target is loop.header]
    test = (
        end.name == "branch"
        and len(back) == 1
        and _inequality(end.args[0], back[0] is end.edges[0])
    )
    for seen, expected in permutations(map(_bits, test.args)) if test else ():
        swap, load = seen.made_by("compare_swap"), expected.made_by("load")
        if not swap or _bits(swap.args[2]) is not expected:
            continue
        if expected in loop.header.params:
            return _bits(back[0].args[loop.header.params.index(expected)]) is seen
        if load and any(load in block.ops for block in loop.blocks):
            same = load.attrs["space"] == swap.attrs["space"] and expected is load.results[0]
            return same and _are_equal(load.args[0], swap.args[0])
    return False


def check_progress(program: Program) -> None:
    """A loop may repeat because another thread has got on, but not until one does."""
    flow = Flow(program.kernel)
    polls = Polls(flow, program.spins_marked)
    for loop in dict.fromkeys(flow.loop_of.values()):
        latches = [source for source, _ in flow.incoming[loop.header] if source in loop.blocks]
        if (found := polls.of(loop)) and not all(_has_lost_a_race(each, loop) for each in latches):
            reason = "this loop may wait for another thread, which another GPU need not let run"
            raise Unsupported(reason, min(op.address for op in found))
