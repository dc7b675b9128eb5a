"""Building SSA form from assignments to named variables."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from .builder import Builder
from .nodes import Block, Edge, Function, Type, Value, undefined


class Variables:
    """Tracks each variable's value by block, and adds parameters where values may differ.

    Many of the parameters are redundant; a later pass removes those.
    """

    def __init__(self, function: Function, entry_has_params: bool = False) -> None:
        self._function = function
        self._entry_has_params = entry_has_params
        self._values: dict[Block, dict[Hashable, Value]] = {}
        self._follows: dict[Block, Block] = {}
        self._open: list[tuple[Block, Hashable, Type]] = []
        self.inputs: list[Hashable] = []

    def follow(self, block: Block, earlier: Block) -> None:
        """Promise that `block` starts with the values that `earlier` ends with."""
        self._follows[block] = earlier

    def side_block(self, b: Builder) -> Block:
        """A new block that only the builder's current one will lead to."""
        block = self._function.add_block()
        self.follow(block, b.block)
        return block

    @contextmanager
    def only_if(self, b: Builder, condition: Value) -> Iterator[None]:
        """Branch around what is built inside."""
        body, after = self.side_block(b), self._function.add_block()
        b.end("branch", [condition], [body, after])
        b.enter(body)
        yield
        b.end("jump", [], [after])
        b.enter(after)

    def write(self, block: Block, variable: Hashable, value: Value) -> None:
        self._values.setdefault(block, {})[variable] = value

    def read(self, block: Block, variable: Hashable, type: Type) -> Value:
        start = block
        while (value := self._values.get(block, {}).get(variable)) is None:
            if block in self._follows:
                block = self._follows[block]
            else:
                self.write(block, variable, self._incoming(block, variable, type))
        if start is not block:
            self.write(start, variable, value)
        return value

    def _incoming(self, block: Block, variable: Hashable, type: Type) -> Value:
        if block is not self._function.blocks[0]:
            self._open.append((block, variable, type))
        elif self._entry_has_params:
            self.inputs.append(variable)
        else:
            return undefined(type)
        block.params.append(Value(type))
        return block.params[-1]

    def finish(self) -> None:
        """Give each new parameter its arguments. Every block must have its terminator."""
        incoming: dict[Block, list[tuple[Block, Edge]]] = {}
        for block in self._function.blocks:
            for edge in block.edges:
                incoming.setdefault(edge.target, []).append((block, edge))
        # Reading may open more parameters, which this loop then reaches.
        for block, variable, type in self._open:
            for source, edge in incoming.get(block, []):
                edge.args.append(self.read(source, variable, type))
        self._open.clear()
