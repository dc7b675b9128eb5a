"""The shape of every value, found together with where lanes part and wait.

The two depend on each other: a branch on a value that is not uniform parts the lanes, and a
parameter that parted lanes bring different values to is not uniform. Both start from the best
case and get worse until they agree.
"""

import heapq
import math
from collections.abc import Container
from functools import cached_property, reduce
from typing import NamedTuple

from ...ir import I32, KIND, Block, Const, Function, Kind, Op, Type, Undefined, Value
from ...ir.cfg import Flow, Loop, reverse_postorder
from .divergence import Divergence
from .liveness import Liveness
from .shapes import Shape, apply, constant_shape, flat_shape, groupings, join

WARP_SIZE = 32
_STACK_ALIGNMENT_BITS = 4
_SAME_IN_ALL_LANES = ("ballot", "live_lanes", "first", "reduce", "clock", "barrier_count")
_NEVER_OVERTAKEN = ("reconverge", "whole_warp", "arrive", "cluster_arrive")


class Geometry(NamedTuple):
    """A block's dimensions, and how many of its threads run as one vector."""

    block: tuple[int, int, int]
    width: int

    @property
    def threads(self) -> int:
        return math.prod(self.block)

    @property
    def vectors(self) -> int:
        return -(-self.threads // self.width)

    def coordinate(self, op: Op) -> tuple[int, int | None]:
        """What to divide a thread's number by, and then take it modulo, to get this coordinate."""
        if op.name == "lane_id":
            return 1, WARP_SIZE
        axis = op.attrs["axis"]
        outermost = math.prod(self.block[axis + 1 :]) == 1
        return math.prod(self.block[:axis]), None if outermost else self.block[axis]

    def coordinate_shape(self, divisor: int, modulus: int | None) -> Shape | None:
        def of_vector(first: int) -> Shape | None:
            numbers = (thread // divisor for thread in range(first, first + self.width))
            return Shape(I32, 1, 32, tuple(n % modulus if modulus else n for n in numbers))

        return reduce(join, map(of_vector, range(0, self.threads, self.width)))

    def table_shape(self, type: Type, values: tuple[int, ...]) -> Shape | None:
        rows = (values[at : at + self.width] for at in range(0, self.threads, self.width))
        return reduce(join, (Shape(type, 1, type.bits, row) for row in dict.fromkeys(rows)))


def wait_of(block: Block) -> Op | None:
    return block.ops[0] if KIND[block.ops[0].name] is Kind.WAIT else None


class Uniformity:
    """Expects a function that has been through `passes.structure`."""

    def __init__(self, function: Function, geometry: Geometry, pure: Container[str] = ()) -> None:
        """The results of the `pure` functions depend on their arguments alone."""
        self.geometry, self._pure = geometry, pure
        self.flow = flow = Flow(function)
        self.liveness = Liveness(flow)
        self._shapes: dict[Value, Shape | None] = {}
        self._coordinates: dict[tuple[int, int | None], Shape | None] = {}
        # Blocks that parts of a warp may reach at different times, by overtaking lanes that wait.
        self.independent: set[Block] = set()
        # The values that such waiting lanes must keep while others run the same code.
        self.private: set[Value] = set()

        self._nodes: list[Op | tuple[Value, list[Value]]] = []
        self._readers: dict[Value, list[int]] = {}
        self._invariant: set[Value] = set()
        for block in flow.blocks:
            self._add_nodes(block)
        self._work = list(range(len(self._nodes)))
        self._forced: set[Value] = set()
        self._force(flow.blocks[0].params)

        splitting: set[Block] = set()
        while True:
            self._propagate()
            splitting |= {b for b in flow.blocks if len(b.edges) > 1 and self._parts(b.ops[-1])}
            self.divergence = Divergence(flow, splitting)
            self._find_private_values()
            merging = (
                edge for block in flow.blocks for edge in self.divergence.merging_edges(block)
            )
            self._force([*self.private, *(p for edge in merging for p in edge.target.params)])
            if not self._work:
                self._force([value for value in self._readers if value not in self._shapes])
            if not self._work and all(
                b in splitting or len(b.edges) < 2 or not self._parts(b.ops[-1])
                for b in flow.blocks
            ):
                break

    def shape(self, value: Value) -> Shape | None:
        if isinstance(value, Const | Undefined):
            return constant_shape(value.type, getattr(value, "bits", 0), self.geometry.width)
        return self._shapes.get(value)

    def is_uniform(self, value: Value) -> bool:
        shape = self.shape(value)
        return shape is not None and shape.is_uniform

    @cached_property
    def likely_groups(self) -> dict[Value, int]:
        """For values with no shape, the most groups among the shapes that they are made from."""
        grouped = [(v, s.groups) for v, s in self._shapes.items() if s and s.groups > 1]
        return self._inherited(sorted(grouped, key=lambda pair: pair[1]))

    @cached_property
    def pitched(self) -> Container[Value]:
        """Values with no shape that come from a lane's own number times a pitch."""

        def is_pitch(value: Value) -> bool:
            return self.is_uniform(value) and not isinstance(value, Const)

        products = (node for node in self._nodes if isinstance(node, Op) and node.name == "mul")
        made = [op.results[0] for op in products if any(map(is_pitch, op.args))]
        return self._inherited([(each, 1) for each in made if not self.shape(each)])

    def _inherited(self, work: list[tuple[Value, int]]) -> dict[Value, int]:
        """The values with no shape that are made from these, each with the last one's number."""
        found: dict[Value, int] = {}
        while work:
            value, number = work.pop()
            for node in (self._nodes[reader] for reader in self._readers.get(value, ())):
                if isinstance(node, tuple) or KIND[node.name] is Kind.PURE:
                    made = node[0] if isinstance(node, tuple) else node.results[0]
                    if made not in found and not self.shape(made):
                        found[made] = number
                        work.append((made, number))
        return found

    def _parts(self, op: Op) -> bool:
        return not self.is_uniform(op.args[0])

    def _add_nodes(self, block: Block) -> None:
        def add(node: Op | tuple[Value, list[Value]], inputs: list[Value]) -> None:
            for value in inputs:
                if not isinstance(value, Const | Undefined):
                    self._readers.setdefault(value, []).append(len(self._nodes))
            self._nodes.append(node)

        for index, param in enumerate(block.params):
            inputs = [edge.args[index] for _, edge in self.flow.incoming[block]]
            add((param, [value for value in inputs if not isinstance(value, Undefined)]), inputs)
        for op in block.ops:
            add(op, op.args)
            if KIND[op.name] in (Kind.PURE, Kind.LAUNCH) and all(
                isinstance(arg, Const) or arg in self._invariant for arg in op.args
            ):
                self._invariant.update(op.results)

    def _is_known(self, value: Value) -> bool:
        return value in self._shapes or isinstance(value, Const | Undefined)

    def _set(self, value: Value, shape: Shape | None) -> None:
        if shape is None and self.geometry.width == 1:
            shape = flat_shape(value.type, 1)
        if value not in self._shapes or self._shapes[value] != shape:
            self._shapes[value] = shape
            for reader in self._readers.get(value, ()):
                heapq.heappush(self._work, reader)

    def _force(self, values: list[Value]) -> None:
        self._forced.update(values)
        for value in values:
            self._set(value, None)

    def _propagate(self) -> None:
        while self._work:
            position = heapq.heappop(self._work)
            if self._work and self._work[0] == position:
                continue
            node = self._nodes[position]
            if isinstance(node, tuple):
                param, inputs = node
                if shapes := [self.shape(v) for v in (param, *inputs) if self._is_known(v)]:
                    self._set(param, reduce(join, shapes))
            elif all(map(self._is_known, node.args)):
                for result in node.results:
                    if result not in self._forced:
                        self._set(result, self._result_shape(node, result))

    def _result_shape(self, op: Op, result: Value) -> Shape | None:
        width, args = self.geometry.width, tuple(map(self.shape, op.args))
        if KIND[op.name] is Kind.PURE:
            known = tuple(shape for shape in args if shape)
            return (
                apply(op.name, op.attrs.get("test"), result.type, known) if known == args else None
            )
        match op.name:
            case "thread_id" | "lane_id":
                key = self.geometry.coordinate(op)
                if key not in self._coordinates:
                    self._coordinates[key] = self.geometry.coordinate_shape(*key)
                return self._coordinates[key]
            case "table":
                return self.geometry.table_shape(result.type, op.attrs["values"])
            case "local_size":
                return flat_shape(result.type, width, known=_STACK_ALIGNMENT_BITS)
            case "exchange" if op.attrs["operation"] != "shuffle":
                shared = self.is_uniform(op.args[0]) and op.attrs["operation"] != "match"
                return flat_shape(result.type, width) if shared else None
            case "shuffle" if self.is_uniform(op.args[0]):
                return flat_shape(result.type, width)
            case "call" if op.attrs["callee"] in self._pure and all(map(self.is_uniform, op.args)):
                return flat_shape(result.type, width)
            case "load" | "shuffle" | "exchange":
                source = args[0 if op.name == "load" else -1]
                flat = (
                    next((s for (s,) in groupings(source) if s.is_flat), None) if source else None
                )
                return flat and flat_shape(result.type, width, flat.groups)
            case name if name in _SAME_IN_ALL_LANES or KIND[name] is Kind.LAUNCH:
                return flat_shape(result.type, width)
            case _:
                return None

    def _find_private_values(self) -> None:
        roots: list[Block] = []
        for block in self.flow.blocks:
            wait = wait_of(block)
            if wait is None or wait.name in _NEVER_OVERTAKEN:
                continue
            others = self.divergence.others.get(block, 0)
            # Lanes may come back from a far call at different times, or never.
            parts = wait.name == "far_call" or (wait.attrs.get("exclusive") and self._parts(wait))
            if others or parts:
                steps = self.divergence.members(others)
                roots += [block, *(s.header if isinstance(s, Loop) else s for s in steps)]
        reached = set(reverse_postorder(roots, lambda block: block.successors))
        if not reached <= self.independent:
            self.independent |= reached
            waits = {block for block in self.independent if wait_of(block)}
            self.private = self.liveness.live_into(waits) - self._invariant
            exchanges = (block.ops[0] for block in waits if block.ops[0].name == "exchange")
            self._force([op.results[0] for op in exchanges])
