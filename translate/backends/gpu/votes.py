"""Votes whose outcome is known, by which machine code asks whether a warp's lanes agree.

Without them, many kernels need no lockstep form, and most lose their code for parted lanes.
"""

from ....ir import TRUE, Block, Builder, Const, Function, Op, Value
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


def _voted(value: Value) -> Value | None:
    return op.args[0] if (op := value.made_by("ballot")) else None


def _is_among_present(lanes: Value, together: bool) -> bool:
    if op := lanes.made_by("and", "or"):
        found = (_is_among_present(each, together) for each in op.args)
        return any(found) if op.name == "and" else all(found)
    return bool(lanes.made_by("ballot") or (together and lanes.made_by("live_lanes")))


def fold_votes(kernel: Function, helpers: Helpers, shape: Dim3 | None) -> None:
    if not any(op.name == "ballot" and op.args[0] is TRUE for op in kernel.ops()):
        return
    split_at_waits(kernel)
    close_loops(kernel)
    facts = InWarp(kernel, helpers, shape)
    polls = any(op.name == "load" and is_strong(op) for op in kernel.ops())
    agreeing = _Polling(kernel, helpers, shape) if polls else facts
    homes: dict[Op | None, Block] = {op: block for block in kernel.blocks for op in block.ops}

    def are_here(b: Builder, value: Value) -> bool:
        """Whether the lanes that a mask is made from were found in this block."""
        if op := value.made_by("and", "or"):
            return all(are_here(b, each) for each in op.args)
        return not value.made_by("ballot", "live_lanes") or homes[value.op] is b.block

    def fold(b: Builder, op: Op) -> list[Value] | None:
        if op.name not in ("icmp", "and") or not all(are_here(b, each) for each in op.args):
            return None
        x, y = op.args
        if op.attrs.get("test") == "eq" and _voted(y) is TRUE and (holds := _voted(x)):
            return [holds] if agreeing.is_uniform(holds) else None
        present = inverted(y) if op.name == "and" else None
        if not present or _voted(present) is not TRUE or not are_here(b, present):
            return None
        together = not facts.elsewhere(b.block) and b.block not in facts.independent
        return [Const(x.type, 0)] if _is_among_present(x, together) else None

    rewrite(kernel, fold)
    simplify(kernel)
