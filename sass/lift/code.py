"""The reachable instructions of a kernel, as runs and subroutines."""

from bisect import bisect, bisect_left
from collections.abc import Callable
from functools import cache, cached_property, partial
from operator import attrgetter
from typing import Any, NamedTuple

from ...fatbin import Kernel
from ...ir import Unsupported
from ...ir.cfg import components, reverse_postorder
from ...ir.inline import MAX_INSTRUCTIONS, TOO_LARGE, TooLarge
from ..abi import STACK_POINTER
from ..decoder import decode
from ..operands import (
    INSTRUCTION_SIZE,
    Constant,
    DecodeError,
    Instruction,
    Operand,
    Predicate,
    Register,
)
from ..printer import format_word
from .link import CALLS, TRANSFERS, Linked, Piece

_FUNCTION_TABLE_BANK = 2


Decoder = Callable[[int], Instruction]


class Transfer(NamedTuple):
    """How a run of instructions ends.

    `kind` is "jump", "table", "call", "far", "return", "exit" or "trap", and `targets` are jump
    targets or callees. `falls` says that lanes may instead go on to the next instruction. A far
    call is not followed, so it has `callees` and no targets.
    """

    kind: str
    targets: tuple[int, ...]
    falls: bool
    callees: tuple[int, ...] = ()


def target_of(instruction: Instruction, address: int) -> int:
    place: Any = instruction.operands.get("target") or instruction.operands["offset"]
    absolute = instruction.modifiers.get("mode") == "ABS"
    return place[0] if absolute else address + INSTRUCTION_SIZE + place[0]


def _moves_stack(instruction: Instruction) -> bool:
    def is_pointer(operand: Operand | None) -> bool:
        return isinstance(operand, Register) and operand[:2] == ("R", STACK_POINTER)

    if not is_pointer(instruction.operands.get("d")):
        return False
    terms = [each for each in instruction.sources.values() if isinstance(each, Register | Constant)]
    terms = [each for each in terms if not getattr(each, "is_zero", False)]
    return len(terms) > 1 and any(map(is_pointer, terms))


def refusal_at(linked: Linked, reason: str, address: int) -> Unsupported:
    piece, word = linked.piece_at(address), linked.word_at(address) or 0
    reason += f" (in the function {piece.function.demangled})" if piece.base else ""
    offset = address - piece.base
    return Unsupported(reason, offset, format_word(word, piece.function.cubin.arch, offset))


class Code:
    """`decoder` may give a stand-in, with other numbers, for an instruction that is no transfer.

    With `alone`, it is the code of just the function at that address, and every call is far.
    """

    def __init__(
        self, kernel: Kernel, decoder: Decoder | None = None, alone: int | None = None
    ) -> None:
        self.kernel = kernel
        self._decode = decoder or partial(decode, arch=kernel.cubin.arch)
        self.is_alone = alone is not None
        self.entry = kernel.symbol.value if alone is None else alone
        self.linked = Linked(kernel)
        self.subroutines = self.linked.subroutines
        self.instructions: dict[int, Instruction] = {}
        self.words: dict[int, int] = {}
        self.transfers: dict[int, Transfer] = {}
        self.outside_calls: list[int] = []
        self._runs_of: dict[int, list[range]] = {}
        self._leaders = {self.entry}
        self._known_from: dict[tuple[Piece, int], int] = {}
        self._explore()

    def refusal(self, reason: str, address: int) -> Unsupported:
        return refusal_at(self.linked, reason, address)

    def _explore(self) -> None:
        work = [(self.entry, self.entry)]
        while work:
            source, address = work.pop()
            if address in self.instructions:
                continue
            if self.linked.word_at(address) is None:
                reason = f"control goes to {address:#x}, where there is no instruction"
                raise self.refusal(reason, source) if self.instructions else Unsupported(reason)
            address = self._decode_run(address)
            following = [address + INSTRUCTION_SIZE]
            transfer = self._transfer(address)
            if not transfer and self.instructions[address].mnemonic == "CALL":
                self.outside_calls.append(address)
            if transfer and transfer.kind == "call" and self.is_alone:
                transfer = Transfer("far", (), transfer.falls, transfer.targets)
            self._check_size(transfer)
            if transfer:
                self.transfers[address] = transfer
                goes_on = transfer.falls or transfer.kind in ("call", "far")
                following = [*transfer.targets, *(following if goes_on else [])]
                self._leaders.update(following)
            work += ((address, each) for each in following)

    def _check_size(self, transfer: Transfer | None) -> None:
        """A pointer can lead to a whole library, which is not worth decoding."""
        callees = transfer.targets if transfer and transfer.kind == "call" else ()
        ahead = sum(self.subroutines[each].size for each in callees if each in self.subroutines)
        if max(len(self.instructions), ahead // INSTRUCTION_SIZE) > MAX_INSTRUCTIONS:
            raise TooLarge(TOO_LARGE)

    def _decode_run(self, address: int) -> int:
        """On to what may be a transfer, to what is known, or to the end. Gives the last address."""
        piece = self.linked.piece_at(address)
        first = (address - piece.base) // INSTRUCTION_SIZE
        stop = piece, piece.stops[bisect_left(piece.stops, first)]
        words = piece.words[first : self._known_from.get(stop, stop[1] + 1)]
        self._known_from[stop] = first
        addresses = range(address, address + len(words) * INSTRUCTION_SIZE, INSTRUCTION_SIZE)
        self.words.update(zip(addresses, words, strict=True))
        try:
            self.instructions.update(zip(addresses, map(self._decode, words), strict=True))
        except DecodeError as error:
            place = next(each for each in addresses if each not in self.instructions)
            raise self.refusal(str(error), place) from None
        return addresses[-1]

    def _transfer(self, address: int) -> Transfer | None:
        instruction = self.instructions[address]
        if instruction.mnemonic not in TRANSFERS:
            return None
        conditions = (instruction.guard, *map(instruction.operands.get, "st"))
        falls = any(isinstance(each, Predicate) and not each.is_true for each in conditions)
        match instruction.mnemonic:
            case "BRA":
                falls |= instruction.modifiers.get("mode") in ("DIV", "CONV")
                return Transfer("jump", (target_of(instruction, address),), falls)
            case "BRX" | "BRXU":
                piece = self.linked.piece_at(address)
                if not (listed := piece.function.branch_targets.get(address - piece.base)):
                    raise self.refusal("the cubin does not list this branch's targets", address)
                return Transfer(
                    "table", tuple(piece.base + t for t in dict.fromkeys(listed)), falls
                )
            case "CALL" if instruction.modifiers["mode"] == "ABS":
                targets = self._absolute_targets(address)
                return Transfer("call", targets, falls) if targets else None
            case "CALL" if instruction.modifiers["mode"] == "REL":
                if "a" in instruction.operands:
                    return Transfer("call", self._address_taken, falls)
                target = target_of(instruction, address)
                returns = target in self.subroutines or self._saves_return(address)
                return Transfer("call" if returns else "jump", (target,), falls)
            case "RET" | "EXIT" | "BPT" as name:
                return Transfer({"RET": "return", "EXIT": "exit", "BPT": "trap"}[name], (), falls)
            case _:
                return None

    def _saves_return(self, call: int) -> bool:
        """A call may be a mere jump. Hand-written code has real ones to places with no symbol."""
        before = self.instructions.get(call - INSTRUCTION_SIZE)
        return before is not None and before.mnemonic == "LEPC"

    def _absolute_targets(self, address: int) -> tuple[int, ...]:
        """None, for a call to the driver."""
        if "a" in self.instructions[address].operands:
            return self.linked.address_taken
        if self.linked.runtime_function_at(address):
            return ()
        relocation = self.linked.relocation_at(address)
        named = relocation and relocation.type in CALLS and not relocation.addend
        target = self.linked.address_of(relocation.symbol) if relocation and named else None
        return (target,) if target is not None and target in self.subroutines else ()

    @cached_property
    def _address_taken(self) -> tuple[int, ...]:
        """The subroutines that a relative pointer can name."""
        section = self.kernel.bank(_FUNCTION_TABLE_BANK)
        table = self.kernel.cubin.elf.content(section) if section else b""
        listed = {int.from_bytes(table[at : at + 4], "little") for at in range(0, len(table), 4)}
        own = {at for at in self.subroutines if at < self.kernel.section.size}
        return tuple(sorted(listed & own or own))

    @cached_property
    def allocations(self) -> set[int]:
        """Where the stack pointer moves by an amount that is not fixed, as for `alloca`.

        A kernel that has no access to a stack may use that register for anything.
        """
        distinct = dict(zip(self.words.values(), self.instructions.values(), strict=True))
        if not {"STL", "ST"} & {*map(attrgetter("mnemonic"), distinct.values())}:
            return set()
        moving = {word for word, each in distinct.items() if _moves_stack(each)}
        return {at for at, word in self.words.items() if word in moving} if moving else set()

    def run(self, start: int) -> range:
        """The addresses from `start` up to a transfer, or up to where another run begins."""
        return range(start, self._stops[bisect(self._stops, start)], INSTRUCTION_SIZE)

    @cached_property
    def _stops(self) -> list[int]:
        return sorted(self._leaders.union(each + INSTRUCTION_SIZE for each in self.transfers))

    @cached_property
    def relocated(self) -> list[int]:
        """The instructions that the loader patches."""
        pieces = {self.linked.piece_at(each) for each in self._leaders}
        return sorted(at for piece in pieces for at in piece.relocations if at in self.words)

    def _local_successors(self, start: int) -> list[int]:
        run = self.run(start)
        transfer = self.transfers.get(run[-1])
        if transfer is None or transfer.kind in ("call", "far"):
            return [run.stop]
        return [*transfer.targets, *([run.stop] if transfer.falls else [])]

    def runs(self, entry: int) -> list[range]:
        if entry not in self._runs_of:
            starts = reverse_postorder([entry], self._local_successors)
            self._runs_of[entry] = [*map(self.run, starts)]
        return self._runs_of[entry]

    def size_of(self, entry: int) -> int:
        """The instructions of the kernel or of a subroutine, without those that it calls."""
        return sum(map(len, self.runs(entry)))

    @cached_property
    def calls(self) -> dict[int, list[int]]:
        """For the kernel and each subroutine that it reaches, the addresses of its calls."""
        found: dict[int, list[int]] = {}
        work = [self.entry]
        while work:
            if (entry := work.pop()) not in found:
                ends = (run[-1] for run in self.runs(entry))
                found[entry] = [
                    end
                    for end in ends
                    if end in self.transfers and self.transfers[end].kind == "call"
                ]
                work += (callee for end in found[entry] for callee in self.transfers[end].targets)
        return found

    @cached_property
    def cycles(self) -> dict[int, frozenset[int]]:
        """For each subroutine, those with which it is mutually recursive, and itself."""

        def callees(entry: int) -> list[int]:
            return [callee for call in self.calls[entry] for callee in self.transfers[call].targets]

        groups = map(frozenset, components(list(self.calls), callees))
        return {entry: group for group in groups for entry in group}

    def expanded_size(self) -> int:
        """No fewer instructions than the kernel has once its calls are expanded."""

        @cache
        def copies(group: frozenset[int]) -> int:
            calls = (self.transfers[call] for entry in group for call in self.calls[entry])
            below = (self.cycles[target] for call in calls for target in call.targets)
            own = sum(map(self.size_of, group))
            return own + sum(copies(each) for each in below if each != group)

        return copies(self.cycles[self.entry])

    def inner_calls(self, group: frozenset[int]) -> list[int]:
        calls = (call for entry in sorted(group) for call in self.calls[entry])
        return [call for call in calls if not group.isdisjoint(self.transfers[call].targets)]
