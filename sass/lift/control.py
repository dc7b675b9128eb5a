"""Control flow, and with it the lifting of whole kernels.

Each subroutine becomes a function, which takes the registers that it reads and returns those that
it writes. Mutually recursive subroutines share one function: there a call is a jump, and a return
is a switch on the return address. So do those in which lanes from different calls must meet. In
code that is lifted alone, calls are far (`ir/outline.py`).
"""

from collections import Counter
from collections.abc import Container
from functools import cache, cached_property
from typing import NamedTuple

from ...fatbin import Kernel
from ...fatbin.elf.attributes import Code as Attribute
from ...fatbin.elf.cubin import holds_data
from ...ir import I32, I64, TRUE, Block, Builder, Const, Function, Program, Unsupported, Value
from ...ir.cfg import Flow, reverse_postorder
from ...ir.idioms.barriers import call_driver, thread_in_block
from ...ir.idioms.lanes import ballot
from ...ir.idioms.launches import call_runtime, parameters_of
from ...ir.idioms.places import host_function_address
from ...ir.idioms.textures import GRADIENT_FUNCTIONS
from ..abi import (
    ARGUMENT_REGISTERS,
    FIRST_ARGUMENT,
    RESULT_REGISTERS,
    STACK_POINTER,
    free_registers,
    shared_end,
)
from ..decoder import check_architecture
from ..operands import INSTRUCTION_SIZE, DecodeError, Instruction
from .banks import Banks
from .code import Code, Decoder, Transfer, target_of
from .machine import LIFTERS, SassMachine, Slot, lifts, slot_type
from .meetings import sharing_one_copy
from .scoreboards import copy_scoreboards, groups_left
from .textures import call_with_gradients

_RETURN_ADDRESS = ("return", 0)
_FIRST_WITH_REMOTE_COPIES = 120
_MOST_FOR_FRAMES = 32 * 1024  # of the functions that far calls may reach
_TRANSFER_MODIFIERS = frozenset(("U", "ANY", "DIV", "CONV", "REL", "ABS", "NOINC", "NODEC", "TRAP"))
_TRANSFER_MODIFIERS |= {"NOT_TID0"}


class Callee(NamedTuple):
    """Its results are `outputs`, and then the address that it returns to."""

    function: Function
    inputs: list[Slot]
    outputs: list[Slot]
    returns: bool


def _driver_arguments(m: SassMachine) -> list[Value]:
    """Only a copy into another block has over four. It also needs the stack pointer."""
    may_copy = m.sm >= _FIRST_WITH_REMOTE_COPIES
    numbers = range(FIRST_ARGUMENT, FIRST_ARGUMENT + (ARGUMENT_REGISTERS if may_copy else 8), 2)
    pairs = [m.b.pack(m.get(("R", number)), m.get(("R", number + 1))) for number in numbers]
    return [*pairs, m.b.resize(m.get(("R", STACK_POINTER)), I64)] if may_copy else pairs


def _runtime_arguments(m: SassMachine, function: str) -> list[list[Value]]:
    """The words of each. One that does not fit in the registers lies on the stack."""
    b, arguments, taken, offset = m.b, list[list[Value]](), list[int](), 0
    for alignment, size in parameters_of(function):
        if numbers := free_registers(taken, size, alignment, ARGUMENT_REGISTERS):
            taken += numbers
            arguments.append([m.get(("R", number)) for number in numbers])
            continue
        offset += -offset % alignment
        places = (b("add", m.get(("R", STACK_POINTER)), 4 * (offset + n)) for n in range(size))
        arguments.append([b.load("local", place, [I32])[0] for place in places])
        offset += size
    return arguments


@lifts("CALL", knows="ABS NOINC", branches=True)
def call_host(m: SassMachine, b: Builder) -> None:
    m.ignore("address")
    if m.has("offset") and m.operand("offset").value:
        raise Unsupported("calls to absolute addresses are not supported")
    if named := GRADIENT_FUNCTIONS.get(m.banks.imported_function(b.address)):
        return call_with_gradients(m, named)
    imports = m.banks.kernel.imports if m.has("a") else ()
    choices = [GRADIENT_FUNCTIONS[each] for each in imports if each in GRADIENT_FUNCTIONS]
    if not choices:
        return _call_outside(m, b)
    pointer, is_other = m.pair("a"), TRUE
    for each in choices:
        is_meant = b.compare("eq", pointer, each.address)
        is_other = b("and", is_other, b.invert(is_meant))
        with m.variables.only_if(b, is_meant):
            call_with_gradients(m, each)
    with m.variables.only_if(b, is_other):
        _call_outside(m, b)


def _call_outside(m: SassMachine, b: Builder) -> None:
    if name := m.banks.foreign_function(b.address):
        slots = [("R", FIRST_ARGUMENT + index) for index in range(ARGUMENT_REGISTERS)]
        results = b.append("call", [*map(m.get, slots)], [I32] * RESULT_REGISTERS, callee=name)
        for slot, result in zip(slots, results, strict=False):
            m.put(slot, result)
        return
    if name := m.banks.runtime_function(b.address):
        result = call_runtime(b, name, _runtime_arguments(m, name))
    else:
        function = m.pair("a") if m.has("a") else m.banks.host_function(b.address)
        result = call_driver(b, m.variables, function, _driver_arguments(m))
    m.put(("R", FIRST_ARGUMENT), b.low(result))
    m.put(("R", FIRST_ARGUMENT + 1), b.high(result))


def lift_instruction(m: SassMachine) -> None:
    """The current one, which is not a transfer."""
    lifter = LIFTERS.get(m.instruction.mnemonic)
    if lifter is None:
        raise Unsupported(f"{m.instruction.mnemonic} is not supported")
    m.check_modifiers(lifter.knows)
    if m.quad:
        m.quad()
    elif lifter.branches:
        with m.only_where_guarded():
            lifter.lift(m, m.b)
    else:
        lifter.lift(m, m.b)
    m.check_operands()


def is_taken(m: SassMachine) -> Value:
    """Where the current instruction, a transfer, has its effect."""
    m.check_modifiers(_TRANSFER_MODIFIERS)
    b, mode = m.b, m.modifier("mode")
    holds = m.guard
    m.guard = TRUE
    if m.has("s"):
        holds = b("and", holds, m.predicate("s"))
    if m.has("t"):
        holds = b("and", holds, m.predicate("t"))
    if m.modifier("not_tid0"):  # the block's first warp stays
        holds = b("and", holds, b.compare("uge", thread_in_block(b), 32))
    if m.modifier("any"):
        return b.compare("ne", ballot(b, holds), 0)
    # Only if the lanes are unanimous, as they always are about a uniform predicate.
    if mode == "U" and not (m.has("t") and m.instruction.guard.is_true):
        return holds if holds == TRUE else b.compare("eq", ballot(b, holds), ballot(b))
    if mode not in ("DIV", "CONV"):
        return holds
    # These ask whether the lanes of a mask are all here. A lane whose guard fails counts as
    # a disagreement, and the answer is the same for every lane.
    wanted = b.make("live_lanes", I32)
    if m.has("mask"):
        wanted = b("and", wanted, b.invert(m.word("mask")) if m.sign("mask") else m.word("mask"))
    missing = b("and", b("or", wanted, ballot(b)), b.invert(ballot(b, holds)))
    return b.compare("ne" if mode == "DIV" else "eq", missing, 0)


class FunctionLifter:
    """Its callees must have been lifted."""

    machine = SassMachine

    def __init__(self, owner: "KernelLifter", entry: int, is_callee: bool) -> None:
        self.owner, self.code, self.entry, self.is_callee = owner, owner.code, entry, is_callee
        self.function = Function(owner.name_for(entry))
        sm = self.code.kernel.cubin.arch.sm
        self.m = self.machine(self.function, owner.banks, sm, is_callee)
        self.m.in_subroutine = entry != self.code.kernel.symbol.value
        self.group = owner.groups[entry]
        self.return_sites = [at + INSTRUCTION_SIZE for at in self.code.inner_calls(self.group)]
        self.leave = Block()
        self.blocks: dict[int, Block] = {}
        self.arrivals: Counter[int] = Counter([entry])

    def _destinations(self, transfer: Transfer, after: int) -> list[int]:
        if transfer.kind == "return":
            return self.return_sites
        if transfer.kind == "far":
            return [after]
        if transfer.kind != "call":
            return list(transfer.targets)
        inner = [each for each in transfer.targets if each in self.group]
        outer = (self.owner.callees[each] for each in transfer.targets if each not in self.group)
        return [*inner, *(after for callee in outer if callee.returns)]

    def _successors(self, start: int) -> list[int]:
        run = self.code.run(start)
        self.function.size += len(run)
        transfer = self.code.transfers.get(run[-1])
        found = [*self._destinations(transfer, run.stop)] if transfer else []
        if transfer is None or transfer.falls:
            found.append(run.stop)
        self.arrivals.update(found)
        return found

    def _block(self, address: int) -> Block:
        """The block for a place that the current block is about to jump to."""
        if self.arrivals[address] == 1:
            self.m.variables.follow(self.blocks[address], self.m.b.block)
        return self.blocks[address]

    def _trap(self, reason: str) -> Block:
        b = Builder(self.function.add_block())
        b.address = self.m.b.address
        b.end("trap", [], [], reason=reason)
        return b.block

    def _switch(
        self, selector: Value, cases: dict[int, Block], default: Block | None = None
    ) -> None:
        blocks = [*cases.values(), default or self._trap("bad_branch")]
        self.m.b.end("switch", [selector], blocks, cases=tuple(cases))

    def _target(self) -> Value:
        """Where the current instruction goes by its register."""
        m = self.m
        return m.b("add", m.word("a"), target_of(m.instruction, m.b.address))

    def _check_stack(self) -> None:
        b, room = self.m.b, self.m.variables.side_block(self.m.b)
        overflow = b.compare("slt", self.m.get(("R", STACK_POINTER)), self.owner.stack_reserve)
        b.end("branch", [overflow], [self._trap("stack_overflow"), room])
        b.enter(room)

    def _call_one(self, target: int, after: int) -> None:
        m = self.m
        if target in self.group:
            return m.b.end("jump", [], [self._block(target)])
        callee = self.owner.callees[target]
        args, types = [*map(m.get, callee.inputs)], [*map(slot_type, callee.outputs), I32]
        *results, address = m.b.append("call", args, types, callee=callee.function.name)
        for slot, result in zip(callee.outputs, results, strict=True):
            m.put(slot, result)
        self._switch(address, {after: self._block(after)} if callee.returns else {})

    def _call(self, targets: tuple[int, ...], after: int) -> None:
        m = self.m
        if self.owner.recursive:
            self._check_stack()
        if not m.has("a"):
            return self._call_one(targets[0], after)
        selector = self._target()
        cases = {target: m.variables.side_block(m.b) for target in targets}
        self._switch(selector, cases)
        for target, block in cases.items():
            m.b.enter(block)
            self._call_one(target, after)

    def call_far(self, target: Value, back: int) -> None:
        self.m.b.append("far_call", [target], back=back)

    def _call_far(self, callees: tuple[int, ...], after: int) -> None:
        m = self.m
        self._check_stack()
        self.call_far(self._target() if m.has("a") else Const(I32, callees[0]), after)
        m.b.end("jump", [], [self._block(after)])

    def _return(self) -> None:
        address = self._target()
        self.m.variables.write(self.m.b.block, _RETURN_ADDRESS, address)
        sites = {each: self._block(each) for each in self.return_sites}
        self._switch(address, sites, self.leave if self.is_callee else None)

    def _transfer(self, transfer: Transfer, after: int) -> None:
        m, b = self.m, self.m.b
        taken = is_taken(m)
        if transfer.falls:
            body = m.variables.side_block(b)
            b.end("branch", [taken], [body, self._block(after)])
            b.enter(body)
        match transfer.kind:
            case "exit":
                b.end("exit", [], [])
            case "trap":
                b.end("trap", [], [], reason="trap")
            case "call":
                self._call(transfer.targets, after)
            case "far":
                self._call_far(transfer.callees, after)
            case "return":
                self._return()
            case _ if m.has("a"):
                self._switch(self._target(), {each: self._block(each) for each in transfer.targets})
            case _:
                b.end("jump", [], [*map(self._block, transfer.targets)])

    def lift_one(self, address: int, instruction: Instruction, run: range) -> None:
        m = self.m
        m.begin(instruction, address)
        rest = range(address + INSTRUCTION_SIZE, run.stop, INSTRUCTION_SIZE)
        m.upcoming = lambda: [self.code.instructions[each] for each in rest]
        try:
            if address in self.code.transfers:
                return self._transfer(self.code.transfers[address], run.stop)
            lift_instruction(m)
            if address in self.code.allocations:
                self._check_stack()
        except Unsupported as error:
            raise self.code.refusal(error.reason, address) from None

    def lift_all(self, run: range) -> None:
        scoreboards = self.owner.scoreboards
        for address in run:
            instruction = self.code.instructions[address]
            if scoreboards and (left := groups_left(instruction, scoreboards)) is not None:
                self.m.b.append("copy_waited", pending=left)
            self.lift_one(address, instruction, run)

    def _lift_run(self, start: int) -> None:
        run = self.code.run(start)
        self.m.b.enter(self.blocks[start])
        self.lift_all(run)
        if run[-1] not in self.code.transfers:
            self.m.b.end("jump", [], [self._block(run.stop)])

    def finish(self) -> None:
        self.m.variables.finish()

    def lift(self) -> Callee:
        m = self.m
        starts = reverse_postorder([self.entry], self._successors)
        self.blocks = {start: self.function.add_block() for start in starts}
        m.b.end("jump", [], [self._block(self.entry)])
        for start in starts:
            self._lift_run(start)
        outputs = list(m.written)
        if self.is_callee:
            self.function.blocks.append(self.leave)
            m.b.enter(self.leave)
            m.b.end("return", [*map(m.get, [*outputs, _RETURN_ADDRESS])], [])
        self.finish()
        self.function.blocks = Flow(self.function).blocks
        inputs: list[Slot] = m.variables.inputs  # type: ignore[assignment]
        return Callee(self.function, inputs, outputs, self.leave in self.function.blocks)


class KernelLifter:
    def __init__(self, code: Code, foreign: Container[str] = ()) -> None:
        self.code, self.banks = code, Banks(code.linked, foreign)
        _check_linkage(code, self.banks)
        self.callees: dict[int, Callee] = {}
        self._names: set[str] = set()
        self.recursive = any(map(code.inner_calls, set(code.cycles.values())))
        self.recursive |= bool(code.allocations) or code.is_alone
        # Room below the checked stack, for the frame that a subroutine takes before any check.
        reached = code.subroutines if code.is_alone else code.calls
        self.stack_reserve = max(map(self._frame, reached), default=0) if self.recursive else 0

    @cached_property
    def groups(self) -> dict[int, frozenset[int]]:
        """For each subroutine, those that share a function with it."""
        shared = sharing_one_copy(self.code)
        return self.code.cycles | dict.fromkeys(shared, shared)

    @cached_property
    def scoreboards(self) -> set[int]:
        return copy_scoreboards(self.code.instructions.values())

    def _frame(self, entry: int) -> int:
        symbol = self.code.subroutines.get(entry)
        return self.code.kernel.cubin.figure(Attribute.FRAME_SIZE, symbol) if symbol else 0

    def stack_size(self) -> int:
        """Where the linker found no bound: the deepest chain of calls, with no recursion."""
        code, kernel = self.code, self.code.kernel
        if kernel.recorded_stack_size is not None:
            return kernel.stack_size
        if code.is_alone:
            return kernel.stack_size + min(
                sum(map(self._frame, code.subroutines)), _MOST_FOR_FRAMES
            )

        @cache
        def depth(group: frozenset[int]) -> int:
            calls = (code.transfers[call] for entry in group for call in code.calls[entry])
            below = {code.cycles[target] for call in calls for target in call.targets} - {group}
            return sum(map(self._frame, group)) + max(map(depth, below), default=0)

        return kernel.stack_size + depth(code.cycles[code.entry])

    def function_lifter(self, entry: int, is_callee: bool) -> FunctionLifter:
        return FunctionLifter(self, entry, is_callee)

    def name_for(self, entry: int) -> str:
        symbol = self.code.kernel.symbol if entry == self.code.entry else None
        symbol = self.code.subroutines.get(entry, symbol)
        name = symbol.name if symbol else "subroutine"
        name += f"_{entry:x}" * (not symbol or name in self._names)
        self._names.add(name)
        return name

    def _called_from(self, entry: int) -> list[int]:
        code, group = self.code, self.groups[entry]
        calls = (code.transfers[call] for member in sorted(group) for call in code.calls[member])
        return [target for call in calls for target in call.targets if target not in group]

    def lift(self, is_callee: bool) -> tuple[Program, Callee]:
        entry, *subroutines = reverse_postorder([self.code.entry], self._called_from)
        for each in reversed(subroutines):
            self.callees[each] = self.function_lifter(each, True).lift()
        main = self.function_lifter(entry, is_callee).lift()
        functions = [each.function for each in (main, *self.callees.values())]
        local_size = self.stack_size() + self.stack_reserve
        return Program(functions, shared_end(self.code.kernel), local_size, self.recursive), main


def _is_supplied(function: str) -> bool:
    return bool(host_function_address(function)) or function in GRADIENT_FUNCTIONS


def _check_linkage(code: Code, banks: Banks) -> None:
    kernel = code.kernel
    unknown = [name for name in kernel.imports if not _is_supplied(name)]
    for address in sorted({*code.relocated, *code.outside_calls}):
        instruction = code.instructions[address]
        relocation = code.linked.relocation_at(address)
        calls = instruction.mnemonic == "CALL" and instruction.modifiers["mode"] == "ABS"
        if relocation and kernel.cubin.relocatable:
            reason = "it is relocatable code that has not been through the device linker"
            raise code.refusal(reason, address)
        if relocation and not calls and not banks.can_relocate(address, instruction.mnemonic):
            name = relocation.symbol.name
            raise code.refusal(
                f"relocation {relocation.type} against {name} is not supported", address
            )
        is_known = banks.foreign_function(address) or banks.runtime_function(address)
        if calls and address not in code.transfers and not is_known:
            names = [relocation.symbol.name] if relocation else unknown or kernel.imports
            if not names or not _is_supplied(names[0]):
                callee = names[0] if names else "by a pointer"
                raise code.refusal(
                    f"it calls a function that the module does not define ({callee})", address
                )


def code_of(kernel: Kernel, decoder: Decoder | None = None, alone: int | None = None) -> Code:
    if kernel.blocks_are_clusters:
        raise Unsupported(".blocksareclusters is not supported")
    try:
        check_architecture(kernel.cubin.arch)
    except DecodeError as error:
        raise Unsupported(f"its machine code is not supported: {error}") from None
    return Code(kernel, decoder, alone)


def lift(kernel: Kernel, foreign: Container[str] = ()) -> Program:
    """A kernel as IR. Raises `Unsupported` unless all of its reachable code is understood.

    A call of a `foreign` function stays one, with the registers that may hold its parameters.
    """
    return KernelLifter(code_of(kernel), foreign).lift(is_callee=False)[0]


def lift_function(function: Kernel) -> tuple[Program, list[Slot], list[Slot]]:
    """A device function in a kernel's place, and the registers that it takes and returns."""
    lifter = KernelLifter(code_of(function))
    if lifter.recursive:
        raise Unsupported(f"{function.demangled} is recursive, so PTX cannot call it")
    program, main = lifter.lift(is_callee=True)
    return program, main.inputs, [*main.outputs, _RETURN_ADDRESS]


def uses_function_pointers(kernel: Kernel, decoder: Decoder | None = None) -> bool:
    """Whether it calls through a pointer, or its module has pointers that it could come by."""
    code, cubin = code_of(kernel, decoder), kernel.cubin
    data = (
        each.symbol
        for s in cubin.elf.sections
        if holds_data(s)
        for each in cubin.elf.relocations(s)
    )
    calls = (at for at, each in code.transfers.items() if each.kind == "call")
    return (
        bool(code.linked.address_taken)
        or any(s.section in cubin.functions and s.name not in cubin.kernels for s in data)
        or any("a" in code.instructions[at].operands for at in calls)
    )
