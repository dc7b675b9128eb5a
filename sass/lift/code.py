"""The reachable instructions of a kernel's section, as runs and subroutines."""

from functools import cached_property
from typing import Any, NamedTuple

from ...fatbin import Kernel
from ...ir import Unsupported
from ...ir.cfg import components, reverse_postorder
from ..decoder import decode, split_words
from ..operands import INSTRUCTION_SIZE, DecodeError, Instruction, Predicate
from ..printer import format_word

_FUNCTION_TABLE_BANK = 2


class Transfer(NamedTuple):
    """How a run of instructions ends.

    `kind` is "jump", "table", "call", "return", "exit" or "trap", and `targets` are jump
    targets or callees. `falls` says that lanes may instead go on to the next instruction.
    """

    kind: str
    targets: tuple[int, ...]
    falls: bool


def target_of(instruction: Instruction, address: int) -> int:
    place: Any = instruction.operands.get("target") or instruction.operands["offset"]
    return address + INSTRUCTION_SIZE + place[0]


class Code:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.entry = kernel.symbol.value
        self._words = split_words(kernel.code)
        symbols = kernel.cubin.functions[kernel.section.number]
        self.subroutines = {s.value: s for s in symbols if s.value != self.entry}
        self.instructions: dict[int, Instruction] = {}
        self.transfers: dict[int, Transfer] = {}
        self._leaders = {self.entry}
        self._explore()

    def refusal(self, reason: str, address: int) -> Unsupported:
        word = self._words[address // INSTRUCTION_SIZE]
        return Unsupported(reason, address, format_word(word, self.kernel.cubin.arch, address))

    def _explore(self) -> None:
        work = [(self.entry, self.entry)]
        while work:
            source, address = work.pop()
            if address in self.instructions:
                continue
            index, misaligned = divmod(address, INSTRUCTION_SIZE)
            if misaligned or not 0 <= index < len(self._words):
                reason = f"control goes to {address:#x}, where there is no instruction"
                raise self.refusal(reason, source) if self.instructions else Unsupported(reason)
            try:
                self.instructions[address] = decode(self._words[index], self.kernel.cubin.arch)
            except DecodeError as error:
                raise self.refusal(str(error), address) from None
            following = [address + INSTRUCTION_SIZE]
            if transfer := self._transfer(address):
                self.transfers[address] = transfer
                goes_on = transfer.falls or transfer.kind == "call"
                following = [*transfer.targets, *(following if goes_on else [])]
                self._leaders.update(following)
            work += ((address, each) for each in following)

    def _transfer(self, address: int) -> Transfer | None:
        instruction = self.instructions[address]
        conditions = (instruction.guard, instruction.operands.get("s"))
        falls = any(isinstance(each, Predicate) and not each.is_true for each in conditions)
        match instruction.mnemonic:
            case "BRA":
                falls |= "mode" in instruction.modifiers
                return Transfer("jump", (target_of(instruction, address),), falls)
            case "BRX":
                if address not in self.kernel.branch_targets:
                    raise self.refusal("the cubin does not list this branch's targets", address)
                targets = dict.fromkeys(self.kernel.branch_targets[address])
                return Transfer("table", tuple(targets), falls)
            case "CALL" if instruction.modifiers["mode"] == "REL":
                if "a" in instruction.operands:
                    return Transfer("call", self._address_taken, falls)
                target = target_of(instruction, address)
                return Transfer("call" if target in self.subroutines else "jump", (target,), falls)
            case "RET" | "EXIT" | "BPT" as name:
                return Transfer({"RET": "return", "EXIT": "exit", "BPT": "trap"}[name], (), falls)
            case _:
                return None

    @cached_property
    def _address_taken(self) -> tuple[int, ...]:
        """The subroutines that a function pointer can name."""
        section = self.kernel.bank(_FUNCTION_TABLE_BANK)
        table = self.kernel.cubin.elf.content(section) if section else b""
        listed = {int.from_bytes(table[at : at + 4], "little") for at in range(0, len(table), 4)}
        return tuple(sorted(listed & self.subroutines.keys() or self.subroutines))

    def run(self, start: int) -> range:
        """The addresses from `start` up to a transfer, or up to where another run begins."""
        last = start
        while last not in self.transfers and last + INSTRUCTION_SIZE not in self._leaders:
            last += INSTRUCTION_SIZE
        return range(start, last + INSTRUCTION_SIZE, INSTRUCTION_SIZE)

    def _local_successors(self, start: int) -> list[int]:
        run = self.run(start)
        transfer = self.transfers.get(run[-1])
        if transfer is None or transfer.kind == "call":
            return [run.stop]
        return [*transfer.targets, *([run.stop] if transfer.falls else [])]

    @cached_property
    def calls(self) -> dict[int, list[int]]:
        """For the kernel and each subroutine that it reaches, the addresses of its calls."""
        found: dict[int, list[int]] = {}
        work = [self.entry]
        while work:
            if (entry := work.pop()) not in found:
                ends = (self.run(s)[-1] for s in reverse_postorder([entry], self._local_successors))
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

    def recursive_calls(self, group: frozenset[int]) -> list[int]:
        calls = (call for entry in sorted(group) for call in self.calls[entry])
        return [call for call in calls if not group.isdisjoint(self.transfers[call].targets)]
