"""Whole functions for the interpreter.

The blocks lie in the order of `Flow.order`. A warp always runs the lanes that are at the earliest
place, so they come together just as they do in native code.
"""

from collections.abc import Iterable

from ....ir import Block, Edge, Function, Op, Program, Undefined, Value
from ....ir.cfg import Flow, Loop
from ....ir.ops import TRAPS
from ....ir.outline import LABEL, TAG_BITS, TARGET
from ...analysis.divergence import ends_at_once
from ...contract import Number, Opcode, ReturnSite
from .effects import EFFECTS, EffectSelector, directed, is_directed
from .selection import PURE, Rows, Symbols
from .steps import Step, number_word


class Writer(EffectSelector):
    """`loops` has the first and last step of each. `lasting` has the rows that calls pass.

    The steps of callees start at `first_of_callees`.
    """

    def __init__(self, symbols: Symbols) -> None:
        super().__init__(symbols)
        self.loops: list[tuple[Step, Step]] = []
        self.return_sites: list[ReturnSite] = []
        self.lasting: set[int] = set()
        self._labels: dict[object, int] = {}
        self._callees: dict[str, tuple[Function, Rows]] = {}

    @property
    def labels(self) -> int:
        return len(self._labels)

    def _label(self, place: object) -> int:
        return self._labels.setdefault(place, len(self._labels)) << TAG_BITS

    def _mark(self, place: object) -> Step:
        self.steps.append(Step(None, Number.I32, [], [], [self._label(place) | LABEL]))
        self.copies = {}
        return self.steps[-1]

    def _go(self, operation: Opcode, sources: Rows, *places: object) -> None:
        self.add(operation, [], sources)
        self.steps[-1].extra.extend(self._label(each) | TARGET for each in places)  # type: ignore[union-attr]

    def _move(self, targets: Rows, sources: Rows) -> None:
        """All at once."""
        pairs = [pair for pair in zip(targets, sources, strict=True) if pair[0] != pair[1]]
        written = {target for target, _ in pairs}
        held = [self.word("move", source) if source in written else source for _, source in pairs]
        for (target, _), source in zip(pairs, held, strict=True):
            self.add(Opcode.MOVE, [target], [source])

    def _call(self, op: Op) -> None:
        callee, results = self._callees[op.attrs["callee"]]
        self._move(self.all_rows(callee.blocks[0].params), self.all_rows(op.args))
        self._go(Opcode.CALL, [], callee.blocks[0])
        self.copies = {}
        self._move(self.define(op), results)

    def _call_far(self, op: Op) -> None:
        self.add(Opcode.FAR_CALL, [], self.all_rows(op.args))
        self._mark(op)
        self.return_sites.append(ReturnSite(op.attrs["back"], self._labels[op]))

    def write_ops(self, ops: Iterable[Op]) -> None:
        for op in ops:
            if op.name in EFFECTS:
                EFFECTS[op.name](self, op)
            elif op.name == "call":
                self._call(op)
            elif op.name == "far_call":
                self._call_far(op)
            elif is_directed(op):
                directed(self, op)
            else:
                self.rows[op.results[0]] = PURE[op.name](self, op)

    def _leave(self, end: Op, function: Function) -> None:
        if end.name == "trap":
            self.add(Opcode.TRAP, [], [], TRAPS.index(end.attrs["reason"]), end.address)
        elif end.name == "exit":
            self.add(Opcode.EXIT, [], [])
        elif function.name in self._callees:
            self._move(self._callees[function.name][1], self.all_rows(end.args))
            self.add(Opcode.RETURN, [], [])
        else:
            self.add(Opcode.FAR_RETURN, [], self.all_rows(end.args))

    def _take(self, edge: Edge, place: object, function: Function) -> None:
        if ends_at_once(edge.target):
            return self._leave(edge.target.ops[0], function)
        pairs = zip(edge.target.params, edge.args, strict=True)
        given = [pair for pair in pairs if not isinstance(pair[1], Undefined)]
        self._move(self.all_rows([p for p, _ in given]), self.all_rows([arg for _, arg in given]))
        self._go(Opcode.JUMP, [], place)

    def _write_end(self, block: Block, flow: Flow, function: Function) -> None:
        end = block.ops[-1]
        places = {edge: flow.step_for(block, edge.target) for edge in end.edges}
        if not end.edges:
            return self._leave(end, function)
        if end.name == "jump":
            return self._take(end.edges[0], places[end.edges[0]], function)
        # What an edge does lies straight after the branch, and so is done before any other block.
        detours = [edge for edge in end.edges if edge.args or ends_at_once(edge.target)]
        operation = Opcode.BRANCH if end.name == "branch" else Opcode.SWITCH
        targets = [edge if edge in detours else places[edge] for edge in end.edges]
        self._go(operation, self.rows_of(end.args[0]), *targets)
        self.steps[-1].extra.extend(map(number_word, end.attrs.get("cases", ())))  # type: ignore[union-attr]
        for edge in detours:
            self._mark(edge)
            self._take(edge, places[edge], function)

    def _write_function(self, function: Function) -> None:
        flow, starts = Flow(function), dict[Block, Step]()
        self._give_rows(param for block in flow.blocks[1:] for param in block.params)
        for step in flow.order:
            if isinstance(step, Loop):
                last = self._mark(step)
                self._go(Opcode.REPEAT, [], step.header)
                self.loops.append((starts[step.header], last))
            else:
                starts[step] = self._mark(step)
                self.write_ops(step.ops[:-1])
                self._write_end(step, flow, function)

    def _give_rows(self, values: Iterable[Value]) -> None:
        self.rows.update((each, self.fresh(each.type)) for each in values)

    def write_program(self, program: Program) -> None:
        first = self.fresh()[0]
        for callee in program.functions[1:]:
            self._give_rows(callee.blocks[0].params)
            (end,) = (op for op in callee.ops() if op.name == "return")
            self._callees[callee.name] = callee, [r for v in end.args for r in self.fresh(v.type)]
        self.lasting.update(range(self.fresh()[0], first))
        self._write_function(program.kernel)
        self.first_of_callees = self._mark(program)
        for callee in program.functions[1:]:
            self._write_function(callee)
