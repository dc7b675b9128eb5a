"""Naming the lanes of every warp operation.

Machine code knows which lanes run together: they part at branches, and meet again at a `BSYNC`
or a `WARPSYNC`. PTX promises nothing of the kind, so here that set becomes a value. It may
include lanes that have exited, which PTX ignores. It is computed only where something needs it.
"""

from ....ir import FALSE, I32, KIND, TRUE, Block, Builder, Const, Edge, Function, Kind, Op, Value
from ....ir.cfg import reverse_postorder
from ....ir.idioms.lanes import lowest
from ....ir.ops import PRODUCTS, SYNC_POINTS, is_strong
from ...analysis.shapes import Shape
from ...analysis.uniformity import WARP_SIZE, Geometry, Uniformity, wait_of
from ...passes.simplify import Substitution, rewrite, simplify
from ...passes.structure import close_loops, split_at_waits

ALL, _ZERO = Const(I32, -1), Const(I32, 0)


class _Facts(Uniformity):
    """For any block shape, and for lanes that may read memory at different times."""

    def _result_shape(self, op: Op, result: Value) -> Shape | None:
        changes = op.name == "load" and (
            is_strong(op) or op.attrs["space"] not in ("const", "param", "global")
        )
        varies = changes or op.name in ("thread_id", "clock")
        return None if varies else super()._result_shape(op, result)


def _exchange(b: Builder, name: str, mask: Value, value: Value, lane: Value = _ZERO) -> Value:
    return b.make("exchange", I32, mask, value, lane, operation=name)


def _insert(block: Block, index: int, name: str, mask: Value, value: Value) -> Value:
    b = Builder(Block())
    b.address = block.ops[index].address
    result = _exchange(b, name, mask, value)
    block.ops[index:index] = b.block.ops
    return result


def _lets_lanes_pass(op: Op) -> bool:
    return op.name == "yield" and op.attrs["to_lanes"]


def _involves_lanes(op: Op) -> bool:
    if op.name == "reconverge":
        return op.attrs["shares"]
    return KIND[op.name] in (Kind.WARP, Kind.WAIT)


class _Masks:
    """A block's mask holds from its first operation on, which is its only wait if it has one."""

    def __init__(self, function: Function) -> None:
        self.facts = _Facts(function, Geometry((WARP_SIZE, 1, 1), WARP_SIZE))
        self.flow = flow = self.facts.flow
        self.waits = {block: wait for block in flow.blocks if (wait := wait_of(block))}
        involved = (block for block in flow.blocks if any(map(_involves_lanes, block.ops)))
        # From any other block, lanes only go on to their exit, so it does no harm to name them.
        self.heard = set(reverse_postorder(involved, self._sources))
        self.passing = any(map(_lets_lanes_pass, function.ops()))
        self.masks: dict[Block, Value] = {}
        self.substitution: Substitution = {}
        self._unsolved: list[Block] = []
        self._edge_masks: dict[Block, list[Value]] = {}
        self._peers: dict[Block, Value] = {}
        # The votes of lanes that leave a region, each with its size: the inner ones come first.
        self._farewells: dict[Edge, list[tuple[int, Value]]] = {}

    def _sources(self, block: Block) -> list[Block]:
        return [source for source, _ in self.flow.incoming[block]]

    def of(self, block: Block) -> Value:
        if block not in self.masks:
            self.masks[block] = Value(I32)
            self._unsolved.append(block)
        return self.masks[block]

    def _on_edge(self, source: Block, edge: Edge) -> Value:
        end, mask = source.ops[-1], self.of(source)
        heard = [each for each in end.edges if each.target in self.heard]
        if len(heard) < 2 or self.facts.is_uniform(end.args[0]):
            return mask
        if source not in self._edge_masks:
            source.ops.pop()
            b = Builder(source)
            b.address = end.address
            if end.name == "branch":
                taken = _exchange(b, "ballot", mask, end.args[0])
                self._edge_masks[source] = [taken, b("and", mask, b.invert(taken))]
            else:
                peers = _exchange(b, "match", mask, end.args[0])
                self._edge_masks[source] = [peers] * len(end.edges)
            source.ops.append(end)
        return self._edge_masks[source][end.edges.index(edge)]

    def _gathered(self, block: Block) -> Value | None:
        """The mask that a wait takes, if it brings lanes together."""
        op = self.waits.get(block)
        if op and op.name == "warp_sync":
            return op.args[0]
        whole = op and op.name in ("barrier", "barrier_count") and op.args[1] is _ZERO
        return ALL if whole and self.passing else None

    def _after_gathering(self, block: Block) -> Value:
        """Lanes that meet from different places go on apart. All must ask, as all must meet."""
        if not self._peers:
            for number, (each, op) in enumerate(self.waits.items(), start=1):
                if mask := self._gathered(each):
                    place = Const(I32, 0 if op.attrs.get("together") else number)
                    self._peers[each] = _insert(each, 1, "match", mask, place)
        return self._peers[block]

    def _is_convergence_point(self, block: Block) -> bool:
        following = block.successors[0] if block.ops[0].name == "jump" else block
        return following in self.waits and self.waits[following].name == "reconverge"

    def _restored(self, block: Block) -> Value | None:
        """Those of the lanes that were together before, where they all come here or exit."""
        flow, start = self.flow, self.flow.idom[block]
        while (loop := flow.loop_of.get(start)) and block not in loop.blocks:
            start = flow.idom[loop.header]
        entries = [each for each in self._sources(block) if not flow.is_back_edge(each, block)]
        region = reverse_postorder(
            entries, lambda each: () if each is start else self._sources(each)
        )
        inner = [op for each in region if each is not start for op in each.ops]
        meets = any(op.name in SYNC_POINTS for op in inner)
        predicated = len({op.address for op in inner}) == 1
        converges = self._is_convergence_point(block)
        if any(map(_lets_lanes_pass, inner)) or (meets and not converges and not predicated):
            return None
        staying = {*region, block} - {start}
        leaving = [e for each in region for e in each.edges if e.target not in staying]
        if not (leaving := [edge for edge in leaving if edge.target in self.heard]):
            return self.of(start)
        if meets or not converges or len(entries) < len(self._sources(block)):
            return None
        for edge in leaving:
            self._farewells.setdefault(edge, []).append((len(region), self.of(start)))
        return _insert(block, 0, "ballot", self.of(start), TRUE)

    def _before_parting(self, block: Block) -> Block | None:
        """Lanes that gave different masks meet again at a convergence point straight after."""
        if block not in self.waits or self.waits[block].name != "reconverge":
            return None
        found = None
        while len(sources := self._sources(block)) == 1 and len(sources[0].edges) == 1:
            block, op = sources[0], self.waits.get(sources[0])
            if op and op.name in ("reconverge", "yield"):
                break
            if op and op.attrs.get("exclusive") and op.args[0] is not ALL:
                found = self.flow.idom[block]
        return found

    def _solve(self, block: Block) -> Value:
        incoming = self.flow.incoming[block]
        if not incoming:
            return ALL
        if self._gathered(block):
            return self._after_gathering(block)
        if before := self._before_parting(block):
            return self.of(before)
        entries = [source for source, _ in incoming if not self.flow.is_back_edge(source, block)]
        merges = len(entries) > 1 or self.flow.leaves_loop(entries[0], block)
        restored = self._restored(block) if merges else None
        block.params.append(param := Value(I32))
        for source, edge in incoming:
            edge.args.append(
                restored if restored and source in entries else self._on_edge(source, edge)
            )
        return param

    def finish(self, function: Function) -> None:
        while self._unsolved:
            block = self._unsolved.pop()
            self.substitution[self.masks[block]] = self._solve(block)
        for edge, votes in self._farewells.items():
            b = Builder(function.add_block())
            for _, mask in sorted(votes, key=lambda vote: vote[0]):
                _exchange(b, "ballot", mask, FALSE)
            b.block.ops.append(Op("jump", [], edges=[Edge(edge.target, edge.args)]))
            edge.target, edge.args = b.block, []
        rewrite(function, substitution=self.substitution)


def _only_compared(function: Function) -> set[Value]:
    """The values that a comparison reads, perhaps through a mask."""
    compared = {arg for op in function.ops() if op.name == "icmp" for arg in op.args}
    masked = (op for value in compared if (op := value.made_by("and")))
    return compared.union(*(op.args for op in masked))


def name_lanes(function: Function) -> None:
    """Afterwards the only warp operations are `exchange`, `warp_sync` and the products."""
    if not any(KIND[op.name] is Kind.WARP or op.attrs.get("shares") for op in function.ops()):
        return
    split_at_waits(function)
    close_loops(function)
    masks, compared = _Masks(function), _only_compared(function)
    homes = {op: block for block in masks.flow.blocks for op in block.ops}
    named = {
        op: masks.of(block)
        for op, block in homes.items()
        if (KIND[op.name] is Kind.WARP and op.name not in PRODUCTS) or op.attrs.get("shares")
    }
    for op, mask in named.items():
        op.args.append(mask)
    masks.finish(function)

    def lower(b: Builder, op: Op) -> list[Value] | None:
        if op not in named:
            return None
        *args, mask = op.args
        wait = masks.waits.get(homes[op])
        match op.name:
            case "reconverge":
                return b.append("warp_sync", [mask], together=0, exclusive=0)
            case "first":
                leader = lowest(b, _exchange(b, "ballot", mask, TRUE))
                return [_exchange(b, "shuffle", mask, args[0], leader)]
            case "live_lanes" if op.results[0] in compared and wait and wait.name == "exchange":
                return [_exchange(b, "ballot", wait.args[0], TRUE)]
            case "live_lanes":
                # Code asks this to skip a `WARPSYNC`. Too many lanes only make it go the long way.
                whole = b.compare("eq", mask, ALL)
                return [b.select(whole, _exchange(b, "ballot", mask, TRUE), ALL)]
            case _:
                return [_exchange(b, op.attrs.get("operation", op.name), mask, *args)]

    simplify(function)
    rewrite(function, lower)
    simplify(function)
