"""What code knows of its block's size. The core's two `launch.cpp` are the other side.

Code for any shape takes the block for one long row of threads, and works out their coordinates.
"""

import math
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from ....ir import I32, Builder, Op, Program, Value
from ...modules.builds import Launch
from ...passes.simplify import rewrite
from .contract import WARP_SIZE

Shape3 = tuple[int, int, int]
MAX_THREADS = 1024
# Unless the size is fixed, the three extents and the number of threads precede the parameters.
EXTENTS_OFFSET, THREADS_OFFSET = -16, -4


class Size(IntEnum):
    FIXED = 0
    WHOLE_WARPS = 1
    ANY = 2


def _extent(b: Builder, axis: int) -> Value:
    return b.make("param", I32, offset=EXTENTS_OFFSET + I32.size * axis)


class Variant(NamedTuple):
    """The code for one shape, for those whose rows are whole warps, or for any."""

    size: Size
    block: Shape3 = (MAX_THREADS, 1, 1)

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


def variants_for(launch: Launch, blocks: Iterable[Shape3]) -> list[Variant]:
    """A launch takes the first that fits."""
    if any(launch.required_block):
        x, y, z = launch.required_block
        return [Variant(Size.FIXED, (x, y, z))]
    allowed = (each for each in blocks if math.prod(each) <= (launch.max_threads or MAX_THREADS))
    fixed = (Variant(Size.FIXED, each) for each in dict.fromkeys(allowed))
    return [*fixed, Variant(Size.WHOLE_WARPS), Variant(Size.ANY)]
