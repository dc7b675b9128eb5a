"""Structured code, which is what the writers take, and how control flow becomes it."""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ....ir import TRUE, Block, Builder, Edge, Function, Op, Value
from ....ir.cfg import Flow, Loop
from ....ir.ops import MEMORY_ACCESSES, TEXTURE_OPERATIONS

GUARDED = (*MEMORY_ACCESSES, *TEXTURE_OPERATIONS)  # by their second arguments
_DEEPEST = 24  # of branches within branches; compilers have a limit


@dataclass(eq=False)
class Assign:
    """All at once. A value that is assigned is a variable."""

    pairs: list[tuple[Value, Value]]


@dataclass(eq=False)
class Declare:
    """It is zero from here on."""

    variable: Value


@dataclass(eq=False)
class If:
    condition: Value
    then: "list[Statement]"
    otherwise: "list[Statement]" = field(default_factory=list)


@dataclass(eq=False)
class Repeat:
    """For ever. `start` labels its body, and the label `after` follows it, perhaps further out.

    If it `resumes`, threads leave it for a while, and its variables must keep their values.
    """

    body: "list[Statement]"
    start: Hashable
    after: Hashable
    resumes: bool = False


@dataclass(eq=False)
class Label:
    name: Hashable


@dataclass(eq=False)
class Goto:
    """Forwards and outwards, or to the start of a loop around it."""

    label: Hashable


@dataclass(eq=False)
class Return:
    values: list[Value]


# An operation is no terminator, and an access's guard has been tested.
Statement = Op | Assign | Declare | If | Repeat | Label | Goto | Return


def straight(ops: Iterable[Op]) -> list[Statement]:
    found: list[Statement] = []
    for op in ops:
        guard, last = op.args[1] if op.name in GUARDED else TRUE, found[-1:]
        if guard is TRUE:
            found.append(op)
            continue
        op.args[1] = TRUE
        if last and isinstance(last[0], If) and last[0].condition is guard:
            last[0].then.append(op)
        else:
            found.append(If(guard, [op]))
    return found


@contextmanager
def building(code: list[Statement]) -> Iterator[Builder]:
    """What is built goes to the end of the code."""
    yield (b := Builder(Block()))
    code += straight(b.block.ops)


def passing(edge: Edge) -> list[Statement]:
    pairs = [(p, a) for p, a in zip(edge.target.params, edge.args, strict=True) if p is not a]
    return [Assign(pairs)] if pairs else []


def split_switches(function: Function) -> None:
    """Afterwards a block has two edges at most."""
    for block in [each for each in function.blocks if each.ops[-1].name == "switch"]:
        end = block.ops.pop()
        for case, edge in zip(end.attrs["cases"], end.edges, strict=False):
            b, block = Builder(block), function.add_block()
            b.address = end.address
            test = b.compare("eq", end.args[0], case)
            b.block.ops.append(Op("branch", [test], {}, end.address, edges=[edge, Edge(block)]))
        block.ops.append(Op("jump", [], {}, end.address, edges=end.edges[-1:]))


class Structure:
    """Some blocks that the first dominates, in `Flow.order`, as loops and branches.

    `leave` gives the code for an edge to any other block, or back to the start of a loop that is
    not `natural`. That code then goes on after them all, unless it returns.
    """

    def __init__(
        self, flow: Flow, blocks: list[Block], natural: Container[Loop],
        leave: Callable[[Block, Edge], list[Statement]],
    ) -> None:  # fmt: skip
        self._flow, self._blocks, self._natural, self._leave = flow, blocks, natural, leave
        self._inside, self._end = set(blocks), object()
        # The blocks that have labels, by the block or the loop that they come after.
        self._later: dict[Block | Loop, list[Block]] = {}
        self._labelled: set[Block] = set()
        self._sizes = Counter(blocks)
        for block in reversed(blocks[1:]):
            self._sizes[flow.idom[block]] += self._sizes[block]
            parent, loop = flow.idom[block], flow.loop_of.get(flow.idom[block])
            while loop and block not in loop.blocks:
                parent, loop = loop, loop.parent
            ways = sum(not flow.is_back_edge(source, block) for source, _ in flow.incoming[block])
            if ways > 1 or isinstance(parent, Loop):
                self._later.setdefault(parent, []).append(block)
                self._labelled.add(block)

    def build(self) -> list[Statement]:
        return [*self._run(self._blocks[0], self._end, 0), Label(self._end)]

    def _label(self, source: Block, target: Block) -> Hashable | None:
        """Where an edge goes, or None if its target is written in its place."""
        if self._flow.is_back_edge(source, target):
            loop = self._flow.loop_of[target]
            return loop if loop in self._natural else self._end
        if target not in self._inside:
            return self._end
        return target if target in self._labelled else None

    def _take(self, source: Block, edge: Edge, follows: Hashable) -> list[Statement]:
        label = self._label(source, edge.target)
        code = self._leave(source, edge) if label is self._end else passing(edge)
        return code if label in (None, follows) or _ends(code) else [*code, Goto(label)]

    def _arm(self, source: Block, edge: Edge, follows: Hashable, depth: int) -> list[Statement]:
        code = self._take(source, edge, follows)
        return (
            code
            if self._label(source, edge.target)
            else code + self._run(edge.target, follows, depth)
        )

    def _branch(self, block: Block, follows: Hashable, depth: int) -> tuple[If, Edge | None]:
        """The shorter arm is nested. The other's edge is returned, unless it is nested too."""

        def length(edge: Edge) -> tuple[int, bool]:
            label = self._label(block, edge.target)
            return 0 if label else self._sizes[edge.target], label is follows

        short, long = sorted(block.edges, key=length)
        arms = {short: self._arm(block, short, follows, depth + 1), long: []}
        nests = not _ends(arms[short]) and depth < _DEEPEST
        if nests:
            arms[long] = self._arm(block, long, follows, depth + 1)
        elif not _ends(arms[short]):
            arms[short].append(Goto(follows))
        return If(
            block.ops[-1].args[0], *map(arms.__getitem__, block.edges)
        ), None if nests else long

    def _run(
        self, first: Block, then: Hashable, depth: int, repeats: bool = False
    ) -> list[Statement]:
        """With `repeats` it is the body of the loop that `first` begins."""
        found, waiting = list[Statement](), [first]
        while waiting:
            block = waiting.pop()
            loop, is_body = self._flow.loop_of.get(block), repeats and block is first
            found += [Label(block)] * (block in self._labelled and not is_body)
            enters = (
                loop
                if loop and loop in self._natural and loop.header is block and not is_body
                else None
            )
            waiting += self._later.get(enters or block, [])
            follows = waiting[-1] if waiting else then
            if enters:
                found.append(Repeat(self._run(block, enters, depth + 1, True), enters, follows))
                continue
            found += straight(block.ops[:-1])
            edge = block.edges[0] if block.edges else None
            if edge is None:
                found.append(Return(block.ops[-1].args))
            elif len(block.edges) > 1:
                choice, edge = self._branch(block, follows, depth)
                found.append(choice)
            if edge:
                found += self._take(block, edge, follows)
                waiting += [] if self._label(block, edge.target) else [edge.target]
        return found


def _ends(code: list[Statement]) -> bool:
    return bool(code) and isinstance(code[-1], Goto | Return)


def structured(function: Function) -> list[Statement]:
    flow = Flow(function)
    blocks = [step for step in flow.order if isinstance(step, Block)]
    blocks = blocks[:1] + [each for each in blocks[1:] if each.ops[0].name != "exit"]
    return Structure(flow, blocks, set(flow.loop_of.values()), lambda *_: [Return([])]).build()


def bodies(statement: Statement) -> list[list[Statement]]:
    if isinstance(statement, If):
        return [statement.then, statement.otherwise]
    return [statement.body] if isinstance(statement, Repeat) else []


def walk(code: list[Statement]) -> Iterator[Statement]:
    for statement in code:
        yield statement
        for body in bodies(statement):
            yield from walk(body)


def reads(statement: Statement) -> list[Value]:
    match statement:
        case Op():
            return statement.args
        case Assign():
            return [source for _, source in statement.pairs]
        case If():
            return [statement.condition]
        case Return():
            return statement.values
    return []


def _declarations(code: list[Statement]) -> dict[Statement, list[Value]]:
    """The variables to declare before each statement, each as far in as can be.

    A result that is used outside the code around it is one too.
    """
    # For each value, the statements that lead to its first mention, as far as the others go too.
    paths: dict[Value, list[Statement]] = {}
    homes: dict[Value, list[Statement] | None] = {}
    owners: dict[Statement, list[Statement]] = {}

    def mention(value: Value, path: list[Statement]) -> None:
        known = paths.setdefault(value, path)
        shared = 1
        while shared < min(len(known), len(path)) and owners[known[shared]] is owners[path[shared]]:
            shared += 1
        paths[value] = known[:shared]

    def visit(body: list[Statement], outer: list[Statement]) -> None:
        for statement in body:
            owners[statement], path = body, [*outer, statement]
            if isinstance(statement, Op):
                homes.update(dict.fromkeys(statement.results, body))
            written = statement.results if isinstance(statement, Op) else []
            if isinstance(statement, Assign):
                homes.update(dict.fromkeys(written := [target for target, _ in statement.pairs]))
            for value in (*reads(statement), *written):
                mention(value, path)
            for inner in bodies(statement):
                visit(inner, path)

    visit(code, [])
    before: dict[Statement, list[Value]] = {}
    for value, home in homes.items():
        path = paths[value]
        if home is not owners[path[-1]]:
            while len(path) > 1 and isinstance(path[-2], Repeat) and path[-2].resumes:
                path = path[:-1]
            before.setdefault(path[-1], []).append(value)
    return before


def outermost_variables(code: list[Statement]) -> list[Value]:
    before = _declarations(code)
    return [variable for each in code for variable in before.get(each, ())]


def declare_variables(code: list[Statement]) -> None:
    before = _declarations(code)
    for body in [code, *(body for each in walk(code) for body in bodies(each))]:
        body[:] = [it for each in body for it in (*map(Declare, before.get(each, ())), each)]
