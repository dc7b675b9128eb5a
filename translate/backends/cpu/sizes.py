"""What code knows of its block's size.

Code for any shape takes the block for one long row of threads, and works out their coordinates.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from ....ir import I32, Builder, Op, Program, Value
from ...contract import MAX_BLOCK_THREADS, WARP_SIZE, BlockExtents, Dim3, KernelInfo, Size, layout
from ...passes.simplify import rewrite

_EXTENTS, _EXTENTS_SIZE = layout(BlockExtents)
# These count from the parameters.
EXTENTS_OFFSET, THREADS_OFFSET = (_EXTENTS[name] - _EXTENTS_SIZE for name in ("block", "threads"))


def is_placed(program: Program) -> bool:
    return any(op.name in ("multiprocessor", "first_warp_slot") for op in program.ops())


def _extent(b: Builder, axis: int) -> Value:
    return b.make("param", I32, offset=EXTENTS_OFFSET + I32.size * axis)


class BlockShapes(NamedTuple):
    """The code for one shape, for those whose rows are whole warps, or for any."""

    size: Size
    block: Dim3 = (MAX_BLOCK_THREADS, 1, 1)

    @property
    def name(self) -> str:
        return "x".join(map(str, self.block)) if self.size is Size.FIXED else self.size.name.lower()

    def _coordinate(self, b: Builder, axis: int) -> Value:
        """Counting in warps keeps x contiguous, and y and z uniform."""
        unit = WARP_SIZE if self.size is Size.WHOLE_WARPS else 1
        thread = b.make("thread_id", I32, axis=0)
        number, width = (b("udiv", each, unit) for each in (thread, _extent(b, 0)))
        if axis == 0:
            return b("add", b("mul", b("urem", number, width), unit), b("urem", thread, unit))
        return b("urem" if axis == 1 else "udiv", b("udiv", number, width), _extent(b, 1))

    def _lower(self, b: Builder, op: Op) -> list[Value] | None:
        read = {"block_dim": _extent, "thread_id": self._coordinate}.get(op.name)
        return [read(b, op.attrs["axis"])] if read else None

    def prepare(self, original: Program) -> Program:
        program = original.copy()
        for function in program.functions if self.size is not Size.FIXED else ():
            rewrite(function, self._lower)
        return program


def shapes_for(info: KernelInfo, blocks: Iterable[Dim3]) -> list[BlockShapes]:
    """A launch takes the first that fits."""
    if any(info.required_block):
        x, y, z = info.required_block
        return [BlockShapes(Size.FIXED, (x, y, z))]
    most = info.max_threads or MAX_BLOCK_THREADS
    allowed = (each for each in blocks if math.prod(each) <= most)
    fixed = (BlockShapes(Size.FIXED, each) for each in dict.fromkeys(allowed))
    return [*fixed, BlockShapes(Size.WHOLE_WARPS), BlockShapes(Size.ANY)]
