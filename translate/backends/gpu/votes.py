"""Votes whose outcome is known, by which machine code asks whether a warp's lanes agree.

Without them, many kernels need no lockstep form, and most lose their code for parted lanes.
"""

from ....ir import I32, TRUE, Block, Builder, Const, Function, Op, Value
from ....ir.ops import is_strong
from ....ir.peephole import inverted
from ...contract import Dim3
from ...passes.simplify import rewrite, simplify
from ...passes.structure import close_loops, split_at_waits
from .convergence import InWarp
from .helpers import Helpers


class _Polling(InWarp):
    """On NVIDIA's GPUs the lanes that poll one word agree. Here each may go by what it has seen."""

    def _varies(self, op: Op) -> bool:
        return super()._varies(op) and not is_strong(op)


def _voted(value: Value | None, here: set[Op]) -> Value | None:
    """The condition of a ballot that is among the operations `here`."""
    op = value.made_by("ballot") if value else None
    return op.args[0] if op and op in here else None


def _is_among(lanes: Value, sources: set[Op], depth: int = 2) -> bool:
    """Whether a mask has only lanes that one of the `sources` gives."""
    if depth and (op := lanes.made_by("and", "or")):
        found = (_is_among(each, sources, depth - 1) for each in op.args)
        return any(found) if op.name == "and" else all(found)
    return lanes.op in sources


def fold_votes(kernel: Function, helpers: Helpers, shape: Dim3 | None) -> None:
    if not any(op.name == "ballot" and op.args[0] is TRUE for op in kernel.ops()):
        return
    split_at_waits(kernel)
    close_loops(kernel)
    facts = InWarp(kernel, helpers, shape)
    polls = any(op.name == "load" and is_strong(op) for op in kernel.ops())
    agreeing = _Polling(kernel, helpers, shape) if polls else facts
    # For each block, the operations that give only lanes that are running it.
    present: dict[Block, set[Op]] = {}
    for block in kernel.blocks:
        together = not facts.elsewhere(block) and block not in facts.independent
        names = ("ballot", "live_lanes") if together else ("ballot",)
        present[block] = {op for op in block.ops if op.name in names}

    def fold(b: Builder, op: Op) -> list[Value] | None:
        here = present[b.block]
        if op.name == "icmp" and op.attrs["test"] == "eq" and _voted(op.args[1], here) is TRUE:
            holds = _voted(op.args[0], here)
            return [holds] if holds and agreeing.is_uniform(holds) else None
        if op.name == "and" and _voted(inverted(op.args[1]), here) is TRUE:
            return [Const(I32, 0)] if _is_among(op.args[0], here) else None
        return None

    rewrite(kernel, fold)
    simplify(kernel)
