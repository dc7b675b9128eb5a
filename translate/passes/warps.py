"""Which of a block's warps get where, as far as tables show it."""

from ...ir import I1, KIND, Block, Builder, Function, Kind, Op, Value
from ...ir.cfg import Flow
from ...ir.ops import MEMORY_ACCESSES, REMOVABLE, is_plain_barrier
from ..analysis.uniformity import Geometry

_WITHOUT_EFFECT = ("reconverge", "jump", "branch", "switch", "exit")


class _Warps:
    """A set of warps is an integer."""

    def __init__(self, kernel: Function, geometry: Geometry) -> None:
        self.flow, self.geometry = Flow(kernel), geometry
        self.all = (1 << geometry.vectors) - 1
        self.reach = dict.fromkeys(self.flow.blocks, 0) | {self.flow.blocks[0]: self.all}
        # A loop's later turns bring no warp that its first did not.
        for block in self.flow.blocks:
            end = block.ops[-1]
            for index, edge in enumerate(end.edges):
                taking = self.having(end.args[0], not index) if end.name == "branch" else self.all
                self.reach[edge.target] |= self.reach[block] & taking

    def having(self, condition: Value, holds: bool = True) -> int:
        if not (op := condition.made_by("table")):
            return self.all
        values, width = op.attrs["values"], self.geometry.width
        rows = (values[at : at + width] for at in range(0, len(values), width))
        return sum((holds in row) << warp for warp, row in enumerate(rows))

    def acting(self, block: Block, op: Op) -> int:
        if op.name in REMOVABLE or op.name in _WITHOUT_EFFECT or is_plain_barrier(op):
            return 0
        return (
            self.reach[block] & self.having(op.args[1])
            if op.name in MEMORY_ACCESSES
            else self.reach[block]
        )

    def needed_after(self) -> dict[Block, int]:
        """Those that may still have an effect when they leave each block."""
        own = dict.fromkeys(self.flow.blocks, 0)
        for block in self.flow.blocks:
            for op in block.ops:
                own[block] |= self.acting(block, op)
        after, before = dict.fromkeys(self.flow.blocks, 0), {}
        while after != before:
            before = dict(after)
            for block in reversed(self.flow.blocks):
                for target in block.successors:
                    after[block] |= own[target] | after[target]
        return after


def _leave_before(kernel: Function, block: Block, index: int, staying: tuple[int, ...]) -> None:
    rest, end = kernel.add_block(), kernel.add_block()
    block.ops, rest.ops = block.ops[:index], block.ops[index:]
    b = Builder(block)
    b.address = rest.ops[0].address
    end.ops.append(Op("exit", [], address=b.address))
    b.end("branch", [b.make("table", I1, values=staying)], [rest, end])


def retire_idle_warps(kernel: Function, geometry: Geometry) -> None:
    """A warp that has only barriers left exits, since no barrier waits for it then."""
    waits = [op for op in kernel.ops() if KIND[op.name] is Kind.WAIT and op.name != "reconverge"]
    if geometry.vectors == 1 or not waits or not all(map(is_plain_barrier, waits)):
        return
    warps = _Warps(kernel, geometry)
    for block, needed in warps.needed_after().items():
        places: dict[int, int] = {}
        for index, op in reversed([*enumerate(block.ops)]):
            needed |= warps.acting(block, op)
            if is_plain_barrier(op) and warps.reach[block] & ~needed:
                places[needed] = index
        for needed, index in places.items():
            threads = range(geometry.vectors * geometry.width)
            staying = tuple(needed >> thread // geometry.width & 1 for thread in threads)
            _leave_before(kernel, block, index, staying)


def narrow_tables(kernel: Function, geometry: Geometry) -> None:
    """Where only one warp gets, a table is the same for every warp that matters."""
    warps, width = _Warps(kernel, geometry), geometry.width
    for block, reach in warps.reach.items():
        if reach.bit_count() != 1 or geometry.vectors == 1:
            continue
        ops, block.ops = block.ops, []
        b, first = Builder(block), (reach.bit_length() - 1) * width
        for op in ops:
            b.address = op.address
            for index, arg in enumerate(op.args):
                if table := arg.made_by("table"):
                    row = table.attrs["values"][first : first + width]
                    op.args[index] = b.make("table", arg.type, values=row * geometry.vectors)
            block.ops.append(op)
