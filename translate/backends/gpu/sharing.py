"""Values that pass from one piece of lockstep code to another share as few variables as they can.

A compiler cannot do this: it does not see which pieces a thread skips, and takes all to be live.
"""

from collections import defaultdict
from collections.abc import Mapping

from ....ir import Block, Type, Value
from ....ir.cfg import Flow, reverse_postorder


def _extents(flow: Flow, heads: Mapping[Block, Block]) -> dict[Value, set[Block]]:
    """For each value that leaves its piece, the pieces that have it."""
    homes: dict[Value, Block] = {}
    readers = defaultdict[Value, list[Block]](list)
    for block in flow.blocks:
        homes |= dict.fromkeys([*block.params, *(v for op in block.ops for v in op.results)], block)
        for value in {value for op in block.ops for value in op.operands()}:
            readers[value].append(block)

    def sources(block: Block) -> list[Block]:
        return [source for source, _ in flow.incoming[block]]

    found: dict[Value, set[Block]] = {}
    for value, home in homes.items():
        blocks = reverse_postorder(
            readers[value], lambda b, home=home: () if b is home else sources(b)
        )
        blocks += [home, *(sources(home) if value in home.params else ())]
        if len(pieces := {heads[each] for each in blocks}) > 1:
            found[value] = pieces
    return found


def share_variables(flow: Flow, heads: Mapping[Block, Block]) -> None:
    """`heads` has the first block of each block's piece. The code is no longer SSA afterwards."""
    variables = defaultdict[Type, list[tuple[Value, set[Block]]]](list)
    chosen: dict[Value, Value] = {}
    for value, pieces in _extents(flow, heads).items():
        free = next((each for each in variables[value.type] if each[1].isdisjoint(pieces)), None)
        if free is None:
            variables[value.type].append(free := (Value(value.type), set[Block]()))
        chosen[value] = free[0]
        free[1].update(pieces)

    def renamed(values: list[Value]) -> list[Value]:
        return [chosen.get(each, each) for each in values]

    for block in flow.blocks:
        block.params = renamed(block.params)
        for op in block.ops:
            op.args, op.results = renamed(op.args), renamed(op.results)
        for edge in block.edges:
            edge.args = renamed(edge.args)
