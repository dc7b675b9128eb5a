"""Choosing between a warp as a vector and one thread at a time."""

from ....ir import KIND, Kind, Op, Program
from ....ir.ops import MEMORY_ACCESSES, is_strong
from ...analysis.uniformity import Uniformity
from ...contract import WARP_SIZE
from .neighbours import PASSED, join_neighbours

# Rough cycles for a whole warp, and the guesses that weigh blocks against each other.
_SCALAR_OP = WARP_SIZE / 3
_VECTOR_OP = 2
_GATHER = 80
_ITERATIONS = 8
_IDLE_LANE_FACTOR = 2
_FREE = ("bitcast", "trunc", "sext", "zext", "guard_access")


def _involves_other_lanes(op: Op) -> bool:
    if op.name == "reconverge":
        return op.attrs["shares"]
    return (
        (KIND[op.name] in (Kind.WARP, Kind.WAIT) and op.name != "first")
        or op.attrs.get("space") == "shared"
        or op.name == "copy_async"
        or (op.name in ("load", "store") and is_strong(op))
    )


def threads_are_independent(program: Program) -> bool:
    """Whether nothing can tell if a warp's lanes run in step."""
    return not any(map(_involves_other_lanes, program.ops()))


def _vector_cost(op: Op, facts: Uniformity) -> float:
    if op.name in MEMORY_ACCESSES and facts.shape(op.args[0]) is None:
        return _GATHER
    if op.name == "call":
        return 0
    varying = (value for value in op.results if facts.shape(value) is None)
    return (
        sum(_VECTOR_OP * max(value.type.bits / 32, 1) for value in varying)
        or _SCALAR_OP / WARP_SIZE
    )


def scalar_is_faster(facts: Uniformity) -> bool:
    """True for kernels whose time goes to scattered accesses in loops of uneven length."""
    scalar = vector = 0.0
    for block in facts.flow.blocks:
        depth = facts.flow.loop_depth(block)
        uneven = depth and facts.divergence.others.get(block)
        ops = [op for op in block.ops if op.name not in _FREE]
        scalar += _ITERATIONS**depth * _SCALAR_OP * len(ops)
        joined = (op for op in join_neighbours(ops, facts) if PASSED not in op.attrs)
        cost = sum(_vector_cost(op, facts) for op in joined)
        vector += _ITERATIONS**depth * cost * (_IDLE_LANE_FACTOR if uneven else 1)
    return scalar < vector
