"""Control flow and calls, and with them the lifting of whole kernels.

Each function becomes one of the IR's, which takes the top of the stack and the words of its
parameters. Mutually recursive functions share one, and keep on the stack what they need after a
call.
"""

from collections.abc import Container, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

from ...ir import I32, I64, TRUE, Block, Builder, Const, Program, Unsupported, Value
from ...ir import Function as IrFunction
from ...ir.cfg import Flow, components
from ...ir.idioms.barriers import call_driver
from ...ir.idioms.launches import call_runtime, parameters_of, runtime_function
from ...ir.idioms.places import host_function_address
from ...ir.idioms.tensor_memory import begin_with_reset
from ..module import PtxModule
from ..syntax import Function, Group, Instruction, Register, Symbol
from .fusion import fusions
from .graph import TRANSFERS, Graph, targets_of
from .layout import Layout, aligned, function_address
from .machine import Activation, PtxMachine
from .parameters import fitted, set_words_of, size_in_words, word_count, words_of
from .registry import lifter_for, lifts

MAX_DEPTH = 100
_FRAME_ALIGNMENT = 16
# Our frames are not ptxas's, so a stack that has no bound gets this much on top of the limit.
_SPARE_STACK = 4096


class Call(NamedTuple):
    results: Sequence[Any]
    target: Any
    arguments: Sequence[Any]


def _call_of(instruction: Instruction) -> Call:
    rest = list(instruction.operands)
    results = rest.pop(0).items if rest and isinstance(rest[0], Group) else ()
    target = rest.pop(0) if rest else None
    return Call(results, target, rest[0].items if rest and isinstance(rest[0], Group) else ())


@lifts("bra", "", 1, "uni")
@lifts("brx", "", 2, "idx uni")
@lifts("ret exit trap brkpt", "", 0, "uni")
@lifts("call", "", range(1, 5), "uni", branches=True)
def transfer(m: PtxMachine, b: Builder) -> None:
    """`_FunctionLifter` does these itself."""


def _end_in_trap(m: PtxMachine, reason: str) -> Block:
    b = Builder(m.function.add_block())
    b.address = m.b.address
    b.end("trap", [], [], reason=reason)
    return b.block


def check_stack(m: PtxMachine, top: Value) -> None:
    b, room = m.b, m.variables.side_block(m.b)
    overflow = b.compare("ugt", top, b.make("local_size", I32))
    b.end("branch", [overflow], [_end_in_trap(m, "stack_overflow"), room])
    b.enter(room)


def _aligned(b: Builder, offset: Value, alignment: int) -> Value:
    return b("and", b("add", offset, alignment - 1), -alignment)


@lifts("alloca", "u32|u64", (2, 3), branches=True)
def alloca(m: PtxMachine, b: Builder) -> None:
    size, alignment = m.get(1), m.get(2, "u32") if m.operands[2:] else Const(I32, 8)
    start = b("and", b("add", m.top(), b("sub", alignment, 1)), b("sub", 0, alignment))
    top = b("add", start, b.resize(b("umin", size, 1 << 30), I32))
    check_stack(m, top)
    m.assign("top", top)
    m.set(b.resize(start, size.type))


@lifts("stacksave", "u32|u64", 1)
def stacksave(m: PtxMachine, b: Builder) -> None:
    m.write(m.operands[0], m.top(), "u32")


@lifts("stackrestore", "u32|u64", 1)
def stackrestore(m: PtxMachine, b: Builder) -> None:
    m.assign("top", b.resize(m.get(0), I32))


def _alignment(scope: Activation) -> int:
    return max([_FRAME_ALIGNMENT, *(each.alignment for each in scope.offsets)])


def _room_for(scope: Activation) -> int:
    """The stack that a frame takes, with its padding. A kernel's starts at 0."""
    needs_padding = scope.frame_size and not scope.graph.function.is_kernel
    return scope.frame_size + (_alignment(scope) - _FRAME_ALIGNMENT if needs_padding else 0)


class _Recursion(NamedTuple):
    """The one copy of a function in a cycle of calls, and the places that it returns to."""

    activation: Activation
    entry: Block
    sites: list[Block]


class _FunctionLifter:
    """Makes one IR function."""

    def __init__(self, owner: "_KernelLifter", function: Function) -> None:
        self.owner, self.function = owner, IrFunction(function.name)
        self.m = PtxMachine(self.function, owner.layout, owner.sm)
        self.recursions: dict[Function, _Recursion] = {}
        self.stack_size = 0  # with that of its callees

    # Instructions

    def _jump_to(self, start: int, blocks: dict[int, Block]) -> Block:
        if self.m.scope.graph.arrivals[start] == 1:
            self.m.variables.follow(blocks[start], self.m.b.block)
        return blocks[start]

    def _transfer(self, following: int, blocks: dict[int, Block]) -> None:
        m, b, name = self.m, self.m.b, self.m.op.name
        taken, m.guard = m.guard, TRUE
        targets = [self._jump_to(each, blocks) for each in targets_of(m.instruction)]
        if m.instruction.guard:
            direct = name == "bra"
            body = targets[0] if direct else m.variables.side_block(b)
            b.end("branch", [taken], [body, self._jump_to(following, blocks)])
            if direct:
                return
            b.enter(body)
        if name == "bra":
            b.end("jump", [], targets)
        elif name == "brx":
            cases, otherwise = tuple(range(len(targets))), _end_in_trap(m, "bad_branch")
            b.end("switch", [m.get(0, "u32")], [*targets, otherwise], cases=cases)
        elif name in ("trap", "brkpt"):
            b.end("trap", [], [], reason="trap")
        else:
            self._leave(name == "exit")

    def _leave(self, exits: bool = False) -> None:
        if exits or self.m.scope.graph.function.is_kernel:
            self.m.b.end("exit", [], [])
        else:
            self.m.b.end("jump", [], [self.m.scope.leave])

    def _instruction(self, instruction: Instruction) -> None:
        m, lifter = self.m, lifter_for(instruction.opcode)
        if len(instruction.operands) not in lifter.counts:
            raise Unsupported(f"{m.op.text} cannot have {len(instruction.operands)} operands")
        lift = self._call if m.op.name == "call" else lifter.lift
        if lifter.branches and m.guard is not TRUE:
            with m.only_where_guarded():
                lift(m, m.b)
        else:
            lift(m, m.b)

    def _body(self) -> None:
        """From the current block into the current activation, and on to its `leave`."""
        m, scope, graph = self.m, self.m.scope, self.m.scope.graph
        blocks = {start: self.function.add_block() for start in graph.order}
        m.b.end("jump", [], [self._jump_to(0, blocks)])
        for start in graph.order:
            m.b.enter(blocks[start])
            scope.run, run = start, graph.run(start)
            self.function.size += len(run) + 1
            for instruction in run:
                m.begin(instruction)
                try:
                    self._instruction(instruction)
                except Unsupported as error:
                    self.owner.refuse(error, instruction, graph.function)
                    m.scope, m.aside = scope, False
            if run and m.op.name in TRANSFERS:
                self._transfer(graph.stop[start], blocks)
            elif run:
                m.b.end("jump", [], [self._jump_to(graph.stop[start], blocks)])
            else:
                self._leave()
        self.function.blocks.append(scope.leave)
        m.b.enter(scope.leave)
        m.guard, scope.fixed = TRUE, {}

    # Calls

    def _prepare(self, scope: Activation, arguments: Sequence[Sequence[Value]], top: Value) -> None:
        """Make an activation the current one, with a frame above `top` and with its arguments."""
        m, graph = self.m, scope.graph
        m.scope, frame = scope, _aligned(m.b, top, _alignment(scope)) if scope.frame_size else top
        if scope.shared:
            m.assign("frame", frame)
        else:
            scope.frame = frame
        end = m.b("add", frame, scope.frame_size)
        if graph.allocates:
            m.assign("top", end)
        if self.owner.unbounded and scope.frame_size:
            check_stack(m, end)
        self.stack_size = max(self.stack_size, _room_for(scope))
        for formal, words in zip(graph.function.parameters, arguments, strict=False):
            set_words_of(m, graph.body.formals[formal], words)

    def _results(self) -> list[list[Value]]:
        graph = self.m.scope.graph
        return [words_of(self.m, graph.body.formals[each]) for each in graph.function.results]

    def enter(
        self, function: Function, arguments: Sequence[Sequence[Value]], top: Value
    ) -> list[list[Value]]:
        self._prepare(self.owner.activation(function), arguments, top)
        self._body()
        return self._results()

    def _descend(
        self, callee: _Recursion, arguments: Sequence[Sequence[Value]], top: Value
    ) -> Block:
        """Jump to a shared copy. Returns the block where it comes back."""
        m = self.m
        self._prepare(callee.activation, arguments, _aligned(m.b, top, _FRAME_ALIGNMENT))
        m.assign("site", Const(I32, len(callee.sites)))
        m.assign("below", top)
        m.b.end("jump", [], [callee.entry])
        callee.sites.append(self.function.add_block())
        return callee.sites[-1]

    def enter_cycle(
        self, function: Function, arguments: Sequence[Sequence[Value]], top: Value
    ) -> list[list[Value]]:
        m = self.m
        self.recursions = copies = {
            each: _Recursion(self.owner.activation(each, True), self.function.add_block(), [])
            for each in self.owner.cycles[function]
        }
        after = self._descend(copies[function], arguments, top)
        sites: list[Value] = []
        for copy in copies.values():
            m.scope = copy.activation
            m.b.enter(copy.entry)
            self._body()
            sites.append(m.variable("site", I32))
        for copy, site in zip(copies.values(), sites, strict=True):
            m.b.enter(copy.activation.leave)
            targets = copy.sites or [_end_in_trap(m, "bad_branch")]
            m.b.end("switch", [site], targets, cases=tuple(range(len(targets) - 1)))
        m.b.enter(after)
        m.scope = copies[function].activation
        return self._results()

    def _recurse(
        self, callee: _Recursion, arguments: Sequence[Sequence[Value]]
    ) -> list[list[Value]]:
        m, b, caller = self.m, self.m.b, self.m.scope
        live = caller.graph.live_after_calls[m.instruction.at]
        live = [each for each in live if each not in caller.offsets]
        own = ["site", "frame", "below", *["top"] * caller.graph.allocates]
        saved = [words_of(m, each) for each in live] + [[m.variable(key, I32)] for key in own]
        size = 4 * sum(map(len, saved))
        start = _aligned(b, m.top(), 4)
        check_stack(m, b("add", start, size))
        for index, word in enumerate(word for words in saved for word in words):
            b.store("local", b("add", start, 4 * index), [word])
        b.enter(self._descend(callee, arguments, b("add", start, size)))
        results, start = self._results(), b("sub", m.variable("below", I32), size)
        loaded = (b.load("local", b("add", start, at), [I32])[0] for at in range(0, size, 4))
        m.scope = caller
        for each, words in zip(live, saved, strict=False):
            set_words_of(m, each, [next(loaded) for _ in words])
        for key in own:
            m.assign(key, next(loaded))
        return results

    def _call_host(self, name: str, arguments: Sequence[Sequence[Value]]) -> list[list[Value]]:
        b = self.m.b
        if not (address := host_function_address(name)):
            raise Unsupported(f"it calls a function that the module does not define ({name})")
        values = [b.pack(*fitted(words, 2)) for words in arguments]
        result = call_driver(b, self.m.variables, Const(I64, address), values)
        return [[b.low(result), b.high(result)]]

    def _call_runtime(self, name: str, arguments: Sequence[Sequence[Value]]) -> list[list[Value]]:
        b, sizes = self.m.b, [size for _, size in parameters_of(name)]
        if len(arguments) != len(sizes):
            raise Unsupported(f"the call does not match the parameters of cuda{name}")
        result = call_runtime(b, name, [*map(fitted, arguments, sizes)])
        return [[b.low(result), b.high(result)]]

    def _call_function(
        self, function: Function, stack_size: int, arguments: Sequence[Sequence[Value]]
    ) -> list[list[Value]]:
        m, counts = self.m, [word_count(each) for each in function.results]
        top = _aligned(m.b, m.top(), _FRAME_ALIGNMENT)
        if stack_size:
            own = aligned(_room_for(m.scope), _FRAME_ALIGNMENT)
            self.stack_size = max(self.stack_size, own + stack_size)
        sizes = map(word_count, function.parameters)
        words = [word for each in map(fitted, arguments, sizes) for word in each]
        found = iter(m.wait("call", [top, *words], *[I32] * sum(counts), callee=function.name))
        return [[next(found) for _ in range(count)] for count in counts]

    def _call_one(self, function: Function, call: Call) -> None:
        m = self.m
        if function.is_kernel:
            raise Unsupported("a kernel cannot be called")
        if len(call.arguments) != len(function.parameters) or call.results[len(function.results) :]:
            raise Unsupported(f"the call does not match the parameters of {function.name}")
        pairs = zip(call.arguments, function.parameters, strict=True)
        arguments = [words_of(m, each, formal.kind) for each, formal in pairs]
        is_foreign = not function.body and function.name in self.owner.layout.foreign
        if name := runtime_function(function.name, is_foreign or bool(function.body)):
            results = self._call_runtime(name, arguments)
        elif is_foreign:
            results = self._call_function(function, 0, arguments)
        elif not function.body:
            results = self._call_host(function.name, arguments)
        elif function in self.recursions:
            results = self._recurse(self.recursions[function], arguments)
        else:
            results = self._call_function(
                function, self.owner.callee(function).stack_size, arguments
            )
        for each, words in zip(call.results, results, strict=False):
            set_words_of(m, each, words)

    def _call(self, m: PtxMachine, b: Builder) -> None:
        call = _call_of(m.instruction)
        if isinstance(call.target, Symbol) and isinstance(call.target.target, Function):
            return self._call_one(call.target.target, call)
        sizes = [size_in_words(m, each) for each in (*call.results, *call.arguments)]
        matching = [
            each
            for each in self.owner.targets(call)
            if sizes == [word_count(formal) for formal in (*each.results, *each.parameters)]
        ]
        pointer, after = m.read(call.target, "b64"), self.function.add_block()
        blocks = [m.variables.side_block(b) for _ in matching]
        cases = tuple(function_address(self.owner.module, each) for each in matching)
        b.end("switch", [b.low(pointer)], [*blocks, _end_in_trap(m, "bad_branch")], cases=cases)
        aside, m.aside = m.aside, True
        for function, block in zip(matching, blocks, strict=True):
            b.enter(block)
            self._call_one(function, call)
            b.end("jump", [], [after])
        b.enter(after)
        m.aside = aside

    def finish(self) -> IrFunction:
        self.m.variables.finish()
        self.function.blocks = Flow(self.function).blocks
        return self.function


class _KernelLifter:
    def __init__(self, layout: Layout, sm: int, refusals: list[Unsupported] | None) -> None:
        self.layout, self.module, self.sm, self.refusals = layout, layout.module, sm, refusals
        self._depth = 0
        self.graph = cache(lambda function: Graph(function, self.module.body(function)))
        self.fusions = cache(fusions)
        self.callees: dict[Function, _FunctionLifter] = {}
        self.called: dict[Function, list[Function]] = {}
        work = [layout.kernel]
        while work:
            if (function := work.pop()) not in self.called:
                calls = map(_call_of, self.graph(function).calls)
                self.called[function] = [f for call in calls for f in self.targets(call) if f.body]
                work += self.called[function]

    def targets(self, call: Call) -> list[Function]:
        if isinstance(call.target, Register):
            counts = len(call.results), len(call.arguments)
            taken = self.module.address_taken
            return [f for f in taken if (len(f.results), len(f.parameters)) == counts]
        named = call.target.target if isinstance(call.target, Symbol) else None
        return [named] if isinstance(named, Function) and not named.is_kernel else []

    @cached_property
    def cycles(self) -> dict[Function, list[Function]]:
        """For each recursive function, all those in its cycle."""
        groups = components(list(self.called), self.called.__getitem__)
        return {f: group for group in groups for f in group if group[1:] or f in self.called[f]}

    @cached_property
    def unbounded(self) -> bool:
        return bool(self.cycles) or any(self.graph(each).allocates for each in self.called)

    def activation(self, function: Function, shared: bool = False) -> Activation:
        return Activation(graph := self.graph(function), self.fusions(graph), shared)

    def refuse(self, error: Unsupported, instruction: Instruction, function: Function) -> None:
        """Raise the error with its place, or else note it so that lifting can go on."""
        if error.address is None:
            inside = "" if function.is_kernel else f" (in the function {function.name})"
            text = self.module.source.statement(instruction.at)
            error = Unsupported(error.reason + inside, instruction.line, text, "ptx")
        if self.refusals is None:
            raise error from None
        self.refusals.append(error)

    def callee(self, function: Function) -> _FunctionLifter:
        if function not in self.callees:
            if self._depth == MAX_DEPTH:
                raise Unsupported(f"its calls are nested deeper than the limit of {MAX_DEPTH}")
            self._depth += 1
            self.callees[function] = self._lift_callee(function)
            self._depth -= 1
        return self.callees[function]

    def _lift_callee(self, function: Function) -> _FunctionLifter:
        lifter, top = _FunctionLifter(self, function), Value(I32)
        arguments = [[Value(I32) for _ in range(word_count(p))] for p in function.parameters]
        lifter.m.b.block.params = [top, *(word for words in arguments for word in words)]
        lift_body = lifter.enter_cycle if function in self.cycles else lifter.enter
        results, counts = lift_body(function, arguments, top), map(word_count, function.results)
        lifter.m.b.end("return", [w for each in map(fitted, results, counts) for w in each], [])
        lifter.finish()
        return lifter


def lift(
    module: PtxModule,
    kernel: Function,
    sm: int,
    refusals: list[Unsupported] | None = None,
    foreign: Container[str] = (),
) -> Program:
    """A kernel as IR, for a GPU of architecture `sm`. An operation's address is its line.

    Raises `Unsupported` unless all of its reachable code is understood. With `refusals`, each
    instruction that is not is added there instead, and then the program must not be used.
    `foreign` names what machine code defines. A call of such a function stays one.
    """
    if module.address_size != 64:
        raise Unsupported(f"PTX with addresses of {module.address_size} bits is not supported")
    if "blocksareclusters" in kernel.directives:
        raise Unsupported(".blocksareclusters is not supported")
    layout = Layout(module, kernel, foreign)
    owner = _KernelLifter(layout, max(sm, module.sm), refusals)
    lifter = _FunctionLifter(owner, kernel)
    lifter.enter(kernel, [], Const(I32, 0))
    lifter.m.b.end("exit", [], [])
    callees = [each.function for each in owner.callees.values()]
    local_size = lifter.stack_size + _SPARE_STACK * owner.unbounded
    functions = [lifter.finish(), *callees]
    program = Program(functions, layout.shared_end, local_size, owner.unbounded, spins_marked=False)
    if any(op.name == "tensor_allocate" for op in program.ops()):
        begin_with_reset(program)
    return program


def lift_function(module: PtxModule, function: Function, sm: int) -> Program:
    """A device function in a kernel's place, for machine code to call."""
    owner = _KernelLifter(layout := Layout(module, function), max(sm, module.sm), None)
    if owner.unbounded or layout.shared:
        what = "is recursive or has shared variables"
        raise Unsupported(f"{function.name} {what}, so machine code cannot call it")
    main = owner.callee(function)
    others = (each.function for each in owner.callees.values() if each is not main)
    return Program([main.function, *others], 0, main.stack_size)
