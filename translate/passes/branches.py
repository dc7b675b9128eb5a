"""What is known on each side of a branch."""

from ...ir import TRUE, Builder, Function, Op, Value
from ...ir.peephole import assume
from ..analysis.uniformity import Geometry, Uniformity
from .simplify import rewrite, simplify
from .structure import close_loops, split_at_waits


def _vote(op: Op) -> tuple[Value, bool] | None:
    """The condition, if this asks whether it holds in all the running lanes; and how it asks."""
    if op.name != "icmp" or op.attrs["test"] not in ("eq", "ne"):
        return None
    given, running = (arg.made_by("ballot") for arg in op.args)
    if not (given and running and running.args[0] is TRUE and given.address == running.address):
        return None
    return given.args[0], op.attrs["test"] == "eq"


def drop_idle_votes(function: Function, geometry: Geometry) -> None:
    """A vote on a uniform condition is that condition."""
    if not any(map(_vote, function.ops())):
        return
    split_at_waits(function)
    close_loops(function)
    facts = Uniformity(function, geometry)
    idle = {op for op in function.ops() if (it := _vote(op)) and facts.is_uniform(it[0])}

    def drop(b: Builder, op: Op) -> list[Value] | None:
        vote = _vote(op) if op in idle else None
        return vote and [vote[0] if vote[1] else b.invert(vote[0])]

    rewrite(function, drop)
    simplify(function)


def assume_on_edges(function: Function) -> None:
    """A predicated instruction's old value need not go round a loop with the same predicate."""
    for end in (block.ops[-1] for block in function.blocks if block.ops[-1].name == "branch"):
        for edge, holds in zip(end.edges, (True, False), strict=True):
            edge.args = [assume(arg, end.args[0], holds) for arg in edge.args]
    simplify(function)
