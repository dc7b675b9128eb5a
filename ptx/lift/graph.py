"""A function's runs of instructions, and how its registers are used."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ...ir import Block, Edge, Op
from ...ir import Function as Skeleton
from ...ir.cfg import Flow
from ..syntax import (
    Address,
    Body,
    Decorated,
    Function,
    Group,
    Instruction,
    Label,
    Register,
    Symbol,
    Variable,
)

TRANSFERS = frozenset(("bra", "brx", "ret", "exit", "trap", "brkpt"))
# These may read their first operand. Any other instruction only writes it, unless it is an address.
_READ_FIRST = frozenset(("bar", "barrier", "brx", "call", "nanosleep", "stackrestore", "wgmma"))
_READ_FIRST |= {"tcgen05"}
Place = Register | Variable


def places(operand: Any) -> Iterator[Place]:
    """The registers and parameters that an operand names."""
    match operand:
        case Register() | Variable(space="param"):
            yield operand
        case Decorated(inner) | Symbol(inner):
            yield from places(inner)
        case Group(_, items):
            yield from (place for item in items for place in places(item))
        case Address(base, _, rest):
            yield from (place for item in (base, *rest) for place in places(item))


def targets_of(instruction: Instruction) -> list[int]:
    label = instruction.operands[-1] if instruction.opcode.name in ("bra", "brx") else None
    if not isinstance(label, Label):
        return []
    labels = label.resolved().targets if instruction.opcode.name == "brx" else [label]
    return [each.resolved().index or 0 for each in labels]


class Graph:
    """A run is named by the index of its first instruction. The last is empty, and returns."""

    def __init__(self, function: Function, body: Body) -> None:
        self.function, self.body, self.code = function, body, body.instructions
        ends = {at: targets_of(i) for at, i in enumerate(self.code) if i.opcode.name in TRANSFERS}
        starts = {0, len(self.code), *(at + 1 for at in ends)}.union(*ends.values())
        ordered = sorted(starts)
        self.stop = dict(zip(ordered, [*ordered[1:], len(self.code)], strict=True))
        self.successors: dict[int, list[int]] = {len(self.code): []}
        for start in ordered[:-1]:
            last = self.stop[start] - 1
            falls = last not in ends or self.code[last].guard
            self.successors[start] = [*ends.get(last, ()), *([last + 1] if falls else [])]
        self._blocks = {start: Block() for start in (-1, *ordered)}
        for start, block in self._blocks.items():
            edges = [Edge(self._blocks[each]) for each in self.successors.get(start, [0])]
            block.ops.append(Op("switch", [], address=start, edges=edges))
        self._flow = Flow(Skeleton("", list(self._blocks.values())))
        self.order = [block.ops[0].address for block in self._flow.blocks[1:]]
        self.arrivals = {at: len(self._flow.incoming[self._blocks[at]]) for at in self.order}

    def dominates(self, above: int, below: int) -> bool:
        return self._flow.dominates(self._blocks[above], self._blocks[below])

    def run(self, start: int) -> list[Instruction]:
        return self.code[start : self.stop[start]]

    def reachable(self) -> Iterator[Instruction]:
        return (instruction for start in self.order for instruction in self.run(start))

    @cached_property
    def calls(self) -> list[Instruction]:
        return [each for each in self.reachable() if each.opcode.name == "call"]

    @cached_property
    def allocates(self) -> bool:
        return any(each.opcode.name in ("alloca", "stackrestore") for each in self.code)

    @cached_property
    def written_once(self) -> set[Register]:
        firsts = [each.operands[0] for each in self.code if each.operands]
        counts = Counter(each for each in firsts if each.__class__ is Register)
        counts.update(p for e in firsts if isinstance(e, Group | Decorated) for p in places(e))
        counts.update(each for each in self.body.formals.values() if isinstance(each, Register))
        grouped = (e for e in self.body.formals.values() if isinstance(e, Group))
        counts.update(place for each in grouped for place in places(each))
        return {register for register, count in counts.items() if count == 1}

    @cached_property
    def in_frame(self) -> list[Variable]:
        """Local variables, and parameters whose address is taken or that are indexed."""
        named = (each for each in self.body.symbols if isinstance(each, Variable))
        own = set(self.function.parameters if self.function.is_kernel else ())
        if not (found := [v for v in named if v.space in ("local", "param") and v not in own]):
            return []
        operands = (o for each in self.code if each.opcode.name != "call" for o in each.operands)
        taken = {each.target for each in operands if isinstance(each, Symbol)}
        return [each for each in found if each.space == "local" or each in taken]

    def _step_back(self, instruction: Instruction, live: set[Place]) -> None:
        first, name = next(iter(instruction.operands), None), instruction.opcode.name
        plain = name not in _READ_FIRST and isinstance(first, Register | Group)
        calls = name == "call" and isinstance(first, Group)
        if (plain or calls) and not instruction.guard:
            live.difference_update(places(first))
        if name == "st" and isinstance(first, Address) and isinstance(first.base, Variable):
            # No other call comes between the stores of a call's arguments.
            if first.base not in self.body.formals and not instruction.guard:
                live.discard(first.base)
            plain = True
        for operand in (instruction.guard, *instruction.operands[plain or calls :]):
            live.update(places(operand))

    @cached_property
    def live_after_calls(self) -> dict[int, list[Place]]:
        """By the call's place in the text: what is needed afterwards, other than its results."""
        results = {p for each in self.function.results for p in places(self.body.formals[each])}
        live_in: dict[int, set[Place]] = {start: set() for start in self.order}
        found: dict[int, set[Place]] = {}
        changed = True
        while changed:
            changed = False
            for start in reversed(self.order):
                run = self.run(start)
                returns = not run or run[-1].opcode.name == "ret"
                live = set(results if returns else ())
                live.update(*(live_in[each] for each in self.successors[start]))
                for instruction in reversed(run):
                    if instruction.opcode.name == "call":
                        found[instruction.at] = live - set(places(instruction.operands[0]))
                    self._step_back(instruction, live)
                changed |= live != live_in[start]
                live_in[start] = live
        named = (p for each in self.code for o in (each.guard, *each.operands) for p in places(o))
        rank = {place: at for at, place in enumerate(dict.fromkeys(named))}
        return {at: sorted(live & rank.keys(), key=rank.__getitem__) for at, live in found.items()}
