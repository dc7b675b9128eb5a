"""Which calls stay calls on a CPU. A callee runs to its end, with no way to wait."""

from ....ir import KIND, Function, Kind, Op
from ....ir.ops import sees_other_threads
from ....ir.outline import ops_with_templates

_WORTH_A_CALL = 48  # instructions saved
# These do nothing here, but show how long a copy may be put off.
COPY_MARKS = ("copy_commit", "copy_await")
# The compound operations that native code takes as they are.
NATIVE = frozenset((*COPY_MARKS, "copy_async", "load_matrices"))
_ONLY_IN_KERNEL = (
    "call",
    "host_call",
    "exit",
    "trap",
    "thread_id",
    "fence",
    "bulk_copy",
    "tile_copy",
)


def _is_only_a_hint(op: Op) -> bool:
    """Lanes come together by themselves where none can wait."""
    return op.name == "reconverge" and not op.attrs["shares"]


def _is_plain(op: Op) -> bool:
    involves_others = KIND[op.name] in (Kind.WARP, Kind.WAIT) or sees_other_threads(op)
    return _is_only_a_hint(op) or not (involves_others or op.name in _ONLY_IN_KERNEL)


def is_pure(callee: Function) -> bool:
    kinds = (KIND[op.name] for op in callee.ops() if op.name != "reconverge")
    return all(kind in (Kind.PURE, Kind.TERMINATOR) for kind in kinds)


class CpuCalls:
    def keeps_call(self, callee: Function, calls: int) -> bool:
        saves_code = callee.size * (calls - 1) >= _WORTH_A_CALL
        returns = any(block.ops[-1].name == "return" for block in callee.blocks)
        return saves_code and returns and all(map(_is_plain, ops_with_templates(callee.ops())))
