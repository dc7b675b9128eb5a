"""Control flow, and with it the lifting of whole kernels.

A subroutine is copied into each of its call sites, so that what is known about values there
is not lost, and a return becomes a switch on the return address. Mutually recursive subroutines
share one copy. A plain leaf with several callers becomes an IR function instead.
"""

from collections import Counter
from collections.abc import Container
from functools import cache
from typing import NamedTuple

from ...fatbin import Kernel
from ...fatbin.elf.attributes import Code as Attribute
from ...fatbin.elf.cubin import holds_data
from ...ir import I32, TRUE, Block, Builder, Function, Program, Unsupported, Value
from ...ir.cfg import Flow, reverse_postorder
from ...ir.idioms.barriers import call_driver
from ...ir.idioms.lanes import ballot
from ...ir.idioms.places import host_function_address
from ...ir.verify import allowed_in_callee
from ..abi import (
    ARGUMENT_REGISTERS,
    FIRST_ARGUMENT,
    HOST_ARGUMENT_REGISTERS,
    RESULT_REGISTERS,
    STACK_POINTER,
    shared_end,
)
from ..decoder import check_architecture
from ..operands import INSTRUCTION_SIZE, DecodeError
from .banks import Banks
from .code import Code, Transfer, target_of
from .machine import LIFTERS, SassMachine, Slot, lifts, slot_type

MAX_INSTRUCTIONS = 500_000
_RETURN_ADDRESS = ("return", 0)
_TRANSFER_MODIFIERS = frozenset(("U", "ANY", "DIV", "CONV", "REL", "ABS", "NOINC", "NODEC", "TRAP"))


class Copy(NamedTuple):
    """One copy of a group of subroutines, and the place that it returns to."""

    group: frozenset[int]
    caller: "Place | None"


class Place(NamedTuple):
    copy: Copy
    address: int


class Callee(NamedTuple):
    function: Function
    inputs: list[Slot]
    outputs: list[Slot]


@lifts("CALL", knows="ABS NOINC", branches=True)
def call_host(m: SassMachine, b: Builder) -> None:
    m.ignore("address")
    if m.has("offset") and m.operand("offset").value:
        raise Unsupported("calls to absolute addresses are not supported")
    if name := m.banks.foreign_function(b.address):
        slots = [("R", FIRST_ARGUMENT + index) for index in range(ARGUMENT_REGISTERS)]
        results = b.append("call", [*map(m.get, slots)], [I32] * RESULT_REGISTERS, callee=name)
        for slot, result in zip(slots, results, strict=False):
            m.put(slot, result)
        return
    function = m.pair("a") if m.has("a") else m.banks.host_function(b.address)
    numbers = range(FIRST_ARGUMENT, FIRST_ARGUMENT + HOST_ARGUMENT_REGISTERS, 2)
    args = [b.pack(m.get(("R", number)), m.get(("R", number + 1))) for number in numbers]
    result = call_driver(b, m.variables, function, args)
    m.put(("R", FIRST_ARGUMENT), b.low(result))
    m.put(("R", FIRST_ARGUMENT + 1), b.high(result))


def lift_instruction(m: SassMachine) -> None:
    """The current one, which is not a transfer."""
    lifter = LIFTERS.get(m.instruction.mnemonic)
    if lifter is None:
        raise Unsupported(f"{m.instruction.mnemonic} is not supported")
    m.check_modifiers(lifter.knows)
    if lifter.branches:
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


class _FunctionLifter:
    def __init__(self, owner: "KernelLifter", entry: int, is_callee: bool) -> None:
        self.owner, self.code = owner, owner.code
        self.is_callee = is_callee
        symbol = self.code.kernel.symbol if entry == self.code.entry else None
        symbol = self.code.subroutines.get(entry, symbol)
        self.function = Function(symbol.name if symbol else f"subroutine_{entry:x}")
        self.m = SassMachine(
            self.function, owner.banks, self.code.kernel.cubin.arch.sm, self.is_callee
        )
        self.start = Place(Copy(self.code.cycles[entry], None), entry)
        self.leave = Block()
        self.blocks: dict[Place, Block] = {}
        self.arrivals: Counter[Place] = Counter([self.start])

    def _destinations(self, place: Place, last: int, transfer: Transfer) -> dict[int, Place]:
        """Where the transfer can go, by the address that picks each place."""
        copy, after = place.copy, Place(place.copy, last + INSTRUCTION_SIZE)
        if transfer.kind == "return":
            sites = [
                Place(copy, c + INSTRUCTION_SIZE) for c in self.code.recursive_calls(copy.group)
            ]
            return {site.address: site for site in [*sites, *filter(None, [copy.caller])]}
        if transfer.kind != "call":
            return {target: Place(copy, target) for target in transfer.targets}
        if self._outlined(last):
            return {after.address: after}
        return {
            target: Place(
                copy if target in copy.group else Copy(self.code.cycles[target], after), target
            )
            for target in transfer.targets
        }

    def _outlined(self, call: int) -> Callee | None:
        direct = "a" not in self.code.instructions[call].operands
        return self.owner.callee(self.code.transfers[call].targets[0]) if direct else None

    def _successors(self, place: Place) -> list[Place]:
        run = self.code.run(place.address)
        self.owner.count(len(run))
        transfer = self.code.transfers.get(run[-1])
        found = [*self._destinations(place, run[-1], transfer).values()] if transfer else []
        if transfer is None or transfer.falls:
            found.append(Place(place.copy, run.stop))
        self.arrivals.update(found)
        return found

    def _block(self, place: Place) -> Block:
        """The block for a place that the current block is about to jump to."""
        if self.arrivals[place] == 1:
            self.m.variables.follow(self.blocks[place], self.m.b.block)
        return self.blocks[place]

    def _trap(self, reason: str) -> Block:
        b = Builder(self.function.add_block())
        b.address = self.m.b.address
        b.end("trap", [], [], reason=reason)
        return b.block

    def _switch(self, selector: Value, places: dict[int, Place]) -> None:
        blocks = [*map(self._block, places.values()), self._trap("bad_branch")]
        self.m.b.end("switch", [selector], blocks, cases=tuple(places))

    def _check_stack(self) -> None:
        b, room = self.m.b, self.m.variables.side_block(self.m.b)
        overflow = b.compare("slt", self.m.get(("R", STACK_POINTER)), self.owner.stack_reserve)
        b.end("branch", [overflow], [self._trap("stack_overflow"), room])
        b.enter(room)

    def _call(self, callee: Callee) -> Value:
        m = self.m
        args, types = [*map(m.get, callee.inputs)], [*map(slot_type, callee.outputs)]
        results = m.b.append("call", args, types, callee=callee.function.name)
        for slot, result in zip(callee.outputs, results, strict=True):
            m.put(slot, result)
        return m.get(_RETURN_ADDRESS)

    def _transfer(self, place: Place, last: int, transfer: Transfer) -> None:
        m, b = self.m, self.m.b
        taken = is_taken(m)
        if transfer.falls:
            body = m.variables.side_block(b)
            b.end(
                "branch", [taken], [body, self._block(Place(place.copy, last + INSTRUCTION_SIZE))]
            )
            b.enter(body)
        places = self._destinations(place, last, transfer)
        if transfer.kind == "call" and self.owner.recursive:
            self._check_stack()
        if transfer.kind == "exit":
            b.end("exit", [], [])
        elif transfer.kind == "trap":
            b.end("trap", [], [], reason="trap")
        elif transfer.kind == "call" and (callee := self._outlined(last)):
            self._switch(self._call(callee), places)
        elif not m.has("a"):
            b.end("jump", [], [*map(self._block, places.values())])
        elif transfer.kind == "return" and self.is_callee and not place.copy.caller:
            m.put(_RETURN_ADDRESS, b("add", m.word("a"), target_of(m.instruction, last)))
            b.end("jump", [], [self.leave])
        else:
            self._switch(b("add", m.word("a"), target_of(m.instruction, last)), places)

    def _lift_run(self, place: Place) -> None:
        m, run = self.m, self.code.run(place.address)
        m.b.enter(self.blocks[place])
        m.in_subroutine = place.copy.caller is not None
        for address in run:
            instruction = self.code.instructions[address]
            m.begin(instruction, address)
            rest = range(address + INSTRUCTION_SIZE, run.stop, INSTRUCTION_SIZE)
            m.upcoming = lambda rest=rest: [self.code.instructions[each] for each in rest]
            try:
                if address in self.code.transfers:
                    return self._transfer(place, address, self.code.transfers[address])
                lift_instruction(m)
                if address in self.code.allocations:
                    self._check_stack()
            except Unsupported as error:
                raise self.code.refusal(error.reason, address) from None
        m.b.end("jump", [], [self._block(Place(place.copy, run.stop))])

    def lift(self) -> Callee:
        m = self.m
        places = reverse_postorder([self.start], self._successors)
        self.blocks = {place: self.function.add_block() for place in places}
        m.b.end("jump", [], [self._block(self.start)])
        for place in places:
            self._lift_run(place)
        outputs = list(m.written)
        if self.is_callee:
            self.function.blocks.append(self.leave)
            m.b.enter(self.leave)
            m.b.end("return", [*map(m.get, outputs)], [])
        m.variables.finish()
        self.function.blocks = Flow(self.function).blocks
        return Callee(self.function, m.variables.inputs, outputs)  # type: ignore[arg-type]


class KernelLifter:
    def __init__(self, code: Code, foreign: Container[str] = ()) -> None:
        self.code, self.banks = code, Banks(code.linked, foreign)
        _check_linkage(code, self.banks)
        self.callees: dict[int, Callee | None] = {}
        self.instructions = 0
        self.recursive = any(map(code.recursive_calls, set(code.cycles.values())))
        self.recursive |= bool(code.allocations)
        # Room below the checked stack, for the frame that a subroutine takes before any check.
        self.stack_reserve = max(map(self._frame, code.calls)) if self.recursive else 0
        self._callers = Counter(
            target for t in code.transfers.values() if t.kind == "call" for target in t.targets
        )

    def _frame(self, entry: int) -> int:
        symbol = self.code.subroutines.get(entry)
        return self.code.kernel.cubin.figure(Attribute.FRAME_SIZE, symbol) if symbol else 0

    def stack_size(self) -> int:
        """Where the linker found no bound: the deepest chain of calls, with no recursion."""
        code, kernel = self.code, self.code.kernel
        if kernel.recorded_stack_size is not None:
            return kernel.stack_size

        @cache
        def depth(group: frozenset[int]) -> int:
            calls = (code.transfers[call] for entry in group for call in code.calls[entry])
            below = {code.cycles[target] for call in calls for target in call.targets} - {group}
            return sum(map(self._frame, group)) + max(map(depth, below), default=0)

        return kernel.stack_size + depth(code.cycles[code.entry])

    def count(self, instructions: int) -> None:
        self.instructions += instructions
        if self.instructions > MAX_INSTRUCTIONS:
            raise Unsupported(
                f"with its calls expanded it has over {MAX_INSTRUCTIONS} instructions"
            )

    def callee(self, entry: int) -> Callee | None:
        """The subroutine as an IR function, where that is possible and saves code."""
        if entry not in self.callees:
            self.callees[entry] = None
            if self._callers[entry] > 1 and not self.code.calls[entry]:
                callee = _FunctionLifter(self, entry, True).lift()
                if _RETURN_ADDRESS in callee.outputs and all(
                    map(allowed_in_callee, callee.function.ops())
                ):
                    self.callees[entry] = callee
        return self.callees[entry]


def _check_linkage(code: Code, banks: Banks) -> None:
    kernel = code.kernel
    unknown = [name for name in kernel.imports if not host_function_address(name)]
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
        if calls and address not in code.transfers and not banks.foreign_function(address):
            names = [relocation.symbol.name] if relocation else unknown or kernel.imports
            if not names or not host_function_address(names[0]):
                callee = names[0] if names else "by a pointer"
                raise code.refusal(
                    f"it calls a function that the module does not define ({callee})", address
                )


def code_of(kernel: Kernel) -> Code:
    if kernel.blocks_are_clusters:
        raise Unsupported(".blocksareclusters is not supported")
    try:
        check_architecture(kernel.cubin.arch)
    except DecodeError as error:
        raise Unsupported(f"its machine code is not supported: {error}") from None
    return Code(kernel)


def _program(lifter: KernelLifter, main: Function) -> Program:
    callees = [callee.function for callee in lifter.callees.values() if callee]
    local_size = lifter.stack_size() + lifter.stack_reserve
    return Program([main, *callees], shared_end(lifter.code.kernel), local_size, lifter.recursive)


def lift(kernel: Kernel, foreign: Container[str] = ()) -> Program:
    """A kernel as IR. Raises `Unsupported` unless all of its reachable code is understood.

    A call of a `foreign` function stays one, with the registers that may hold its parameters.
    """
    lifter = KernelLifter(code_of(kernel), foreign)
    return _program(lifter, _FunctionLifter(lifter, lifter.code.entry, False).lift().function)


def lift_function(function: Kernel) -> tuple[Program, list[Slot], list[Slot]]:
    """A device function in a kernel's place, and the registers that it takes and returns."""
    lifter = KernelLifter(code_of(function))
    if lifter.recursive:
        raise Unsupported(f"{function.demangled} is recursive, so PTX cannot call it")
    main, inputs, outputs = _FunctionLifter(lifter, lifter.code.entry, True).lift()
    return _program(lifter, main), inputs, outputs


def uses_function_pointers(kernel: Kernel) -> bool:
    """Whether it calls through a pointer, or its module has pointers that it could come by."""
    code, cubin = code_of(kernel), kernel.cubin
    data = (each for s in cubin.elf.sections if holds_data(s) for each in cubin.elf.relocations(s))
    calls = (at for at, each in code.transfers.items() if each.kind == "call")
    return (
        bool(code.linked.address_taken)
        or any(each.symbol.section in cubin.functions for each in data)
        or any("a" in code.instructions[at].operands for at in calls)
    )
