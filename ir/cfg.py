"""Control flow: dominators, loops, and the order in which a warp runs blocks."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from .nodes import Block, Edge, Function, Value
from .ops import SYNC_POINTS

Node = TypeVar("Node", bound=Hashable)


def reverse_postorder(
    roots: Iterable[Node], successors: Callable[[Node], Iterable[Node]]
) -> list[Node]:
    order: list[Node] = []
    seen: set[Node] = set()
    path: list[Node] = []
    stack: list[Iterator[Node]] = [iter(roots)]
    while stack:
        for node in stack[-1]:
            if node not in seen:
                seen.add(node)
                path.append(node)
                stack.append(iter(successors(node)))
                break
        else:
            stack.pop()
            if path:
                order.append(path.pop())
    return order[::-1]


def components(nodes: list[Node], successors: Callable[[Node], Iterable[Node]]) -> list[list[Node]]:
    """The strongly connected components among `nodes`, each in reverse postorder."""
    sources: dict[Node, list[Node]] = {node: [] for node in nodes}
    for node in nodes:
        for successor in successors(node):
            if successor in sources:
                sources[successor].append(node)
    order = reverse_postorder(nodes, lambda node: (s for s in successors(node) if s in sources))
    rank = {node: index for index, node in enumerate(order)}
    found: list[list[Node]] = []
    for node in order:
        if node in sources:
            members = reverse_postorder([node], lambda n: [s for s in sources[n] if s in sources])
            for member in members:
                del sources[member]
            found.append(sorted(members, key=rank.__getitem__))
    return found


@dataclass(eq=False)
class Loop:
    """A natural loop. As a step of `Flow.order` it is the point where an iteration ends."""

    header: Block
    blocks: set[Block] = field(default_factory=set)
    parent: "Loop | None" = None


Step = Block | Loop


class Flow:
    """Facts about a function's reachable blocks. They hold until its edges change."""

    def __init__(self, function: Function) -> None:
        self.blocks = reverse_postorder(function.blocks[:1], lambda block: block.successors)
        self.rank = {block: index for index, block in enumerate(self.blocks)}
        self.incoming: dict[Block, list[tuple[Block, Edge]]] = {b: [] for b in self.blocks}
        for block in self.blocks:
            for edge in block.edges:
                self.incoming[edge.target].append((block, edge))

    def sources(self) -> dict[Value, list[Value]]:
        """What each parameter is given, in the order of its block's edges."""
        return {
            param: [edge.args[index] for _, edge in self.incoming[block]]
            for block in self.blocks
            for index, param in enumerate(block.params)
            if self.incoming[block]
        }

    @cached_property
    def idom(self) -> dict[Block, Block]:
        """Immediate dominators, by Cooper, Harvey and Kennedy's method. The entry is its own."""
        idom = {self.blocks[0]: self.blocks[0]}
        changed = True
        while changed:
            changed = False
            for block in self.blocks[1:]:
                best, *others = (source for source, _ in self.incoming[block] if source in idom)
                for other in others:
                    while best is not other:
                        if self.rank[best] > self.rank[other]:
                            best = idom[best]
                        else:
                            other = idom[other]
                changed |= idom.get(block) is not best
                idom[block] = best
        return idom

    @cached_property
    def _subtrees(self) -> dict[Block, range]:
        """The numbers, in preorder, of the blocks that each block dominates."""
        sizes = dict.fromkeys(self.blocks, 1)
        for block in reversed(self.blocks[1:]):
            sizes[self.idom[block]] += sizes[block]
        subtrees, free = {self.blocks[0]: range(len(self.blocks))}, {self.blocks[0]: 1}
        for block in self.blocks[1:]:
            start = free[self.idom[block]]
            subtrees[block], free[block] = range(start, start + sizes[block]), start + 1
            free[self.idom[block]] = subtrees[block].stop
        return subtrees

    def dominates(self, above: Block, below: Block) -> bool:
        return self._subtrees[below].start in self._subtrees[above]

    def is_back_edge(self, source: Block, target: Block) -> bool:
        return self.rank[target] <= self.rank[source]

    @property
    def reducible(self) -> bool:
        return all(
            self.dominates(target, source)
            for source in self.blocks
            for target in source.successors
            if self.is_back_edge(source, target)
        )

    @cached_property
    def loop_of(self) -> dict[Block, Loop]:
        """The innermost loop of each block that is in one. The flow must be reducible."""
        innermost: dict[Block, Loop] = {}
        for header in self.blocks:
            work = [s for s, _ in self.incoming[header] if self.is_back_edge(s, header)]
            if not work:
                continue
            loop = Loop(header, {header}, innermost.get(header))
            while work:
                if (block := work.pop()) not in loop.blocks:
                    loop.blocks.add(block)
                    work += (source for source, _ in self.incoming[block])
            innermost.update(dict.fromkeys(loop.blocks, loop))
        return innermost

    def loop_depth(self, block: Block) -> int:
        depth, loop = 0, self.loop_of.get(block)
        while loop:
            depth, loop = depth + 1, loop.parent
        return depth

    def leaves_loop(self, source: Block, target: Block) -> bool:
        return source in self.loop_of and target not in self.loop_of[source].blocks

    def step_for(self, source: Block, target: Block) -> Step:
        """Where lanes that take this edge wait for their turn."""
        return self.loop_of[target] if self.is_back_edge(source, target) else target

    @cached_property
    def _before_barriers(self) -> set[Block]:
        holders = (b for b in self.blocks if any(op.name in SYNC_POINTS for op in b.ops))
        return set(reverse_postorder(holders, lambda b: (source for source, _ in self.incoming[b])))

    def _can_go_first(self, block: Block) -> bool:
        """Lanes on their way out should be gone before the others reach a barrier."""
        sources = [source for source, _ in self.incoming[block]]
        direct = len(sources) == 1 and not self.leaves_loop(sources[0], block)
        return direct and block not in self._before_barriers and sources[0] in self._before_barriers

    @cached_property
    def order(self) -> list[Step]:
        """A topological order in which each loop, and what each block dominates, is contiguous.

        Always running the earliest step that has lanes waiting reconverges a warp as early as
        the control flow allows.
        """
        children: dict[Step, list[Step]] = {}
        for block in sorted(self.blocks[1:], key=lambda block: not self._can_go_first(block)):
            parent: Step = self.idom[block]
            loop = self.loop_of.get(self.idom[block])
            while loop and block not in loop.blocks:
                parent, loop = loop, loop.parent
            children.setdefault(parent, []).append(block)
        for block, loop in self.loop_of.items():
            if loop.header is block:
                children.setdefault(block, []).append(loop)
        order: list[Step] = []
        stack: list[Step] = [self.blocks[0]]
        while stack:
            order.append(stack.pop())
            stack += reversed(children.get(order[-1], []))
        return order

    @cached_property
    def position(self) -> dict[Step, int]:
        return {step: index for index, step in enumerate(self.order)}
