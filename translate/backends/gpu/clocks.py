"""OpenCL has no clock. But waiting threads mostly read it only to choose how long they sleep."""

from ....ir import Function
from ...passes.simplify import simplify
from .features import lacking


def _empty_arms(kernel: Function) -> None:
    """Padding after a sleep looks like a `__syncwarp()`, which may as well come later."""
    for block in kernel.blocks:
        if [op.name for op in block.ops] == ["reconverge", "jump"]:
            block.successors[0].ops.insert(0, block.ops.pop(0))


def remove_clocks(kernel: Function) -> None:
    """The sleeps are gone, so the branches that lead to them go too. Any other use is refused."""
    while clock := next((op for op in kernel.ops() if op.name == "clock"), None):
        count = len([*kernel.ops()])
        _empty_arms(kernel)
        simplify(kernel)
        if len([*kernel.ops()]) == count:
            raise lacking("clock", clock)
