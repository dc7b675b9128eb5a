"""Which values are needed beyond the block that defines them."""

from collections.abc import Collection

from ...ir import KIND, Block, Kind, Value
from ...ir.cfg import Flow


class Liveness:
    """Values that are constant for a launch are left out: they are cheap to make again."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._home: dict[Value, Block] = {}
        # For each value used outside its block, the blocks that use it.
        self.users: dict[Value, set[Block]] = {}
        for block in flow.blocks:
            self._home.update(dict.fromkeys(block.params, block))
            for op in block.ops:
                for value in op.operands():
                    if self._home.get(value, block) is not block:
                        self.users.setdefault(value, set()).add(block)
                if KIND[op.name] is not Kind.LAUNCH:
                    self._home.update(dict.fromkeys(op.results, block))

    def live_into(self, blocks: Collection[Block]) -> set[Value]:
        """The values that are live at the start of any of `blocks`."""
        found: set[Value] = set()
        for value, users in self.users.items() if blocks else ():
            seen, work = {self._home[value], *users}, list(users)
            while work and work[-1] not in blocks:
                fresh = {source for source, _ in self._flow.incoming[work.pop()]} - seen
                seen |= fresh
                work += fresh
            if work:
                found.add(value)
        return found
