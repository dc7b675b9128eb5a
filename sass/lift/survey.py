"""Whether a kernel would lift, and all that is in its way, at a fraction of the cost.

The control flow is explored as for lifting. But the lifters are run on each distinct instruction
just once, on its own, and instructions that differ only in their registers are not distinct.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial
from typing import NamedTuple, TypeVar

from ...fatbin import Arch, Cubin, Kernel
from ...ir import I32, Block, Builder, Const, Function, Type, Unsupported, Value
from ...ir.inline import MAX_INSTRUCTIONS, TooLarge
from ...ir.ops import outlasts_block
from ..bulk import without_numbers
from ..decoder import can_decode, decode, split_words
from ..operands import DecodeError, Instruction
from .banks import Banks
from .code import Code, refusal_at
from .control import KernelLifter, code_of, is_taken, lift_instruction
from .link import TRANSFERS, Linked
from .machine import LIFTERS, SassMachine, unknown_modifier

T = TypeVar("T")
_MAX_REMEMBERED = 1 << 17


class Survey(NamedTuple):
    """The counts are of the kernel's own section.

    With a `stack_size` and no `blockers`, it lifts. With a `refusal` it does not, though lifting
    may meet another of the blockers first. Otherwise only lifting can tell.
    """

    instructions: int
    decoded: int
    lifted: int
    blockers: list[str]
    stack_size: int | None = None
    acts: bool = False  # whether it has been seen to leave something behind
    refusal: Unsupported | None = None


class _Read(NamedTuple):
    bank: int
    offset: int | None
    type: Type


class _Outcome(NamedTuple):
    decoded: bool
    blocker: str | None
    reads: tuple[_Read, ...] = ()
    acts: bool = False
    is_certain: bool = False  # whether it is refused wherever it stands


class _AnyBanks(Banks):
    """Notes what is read. Only a kernel can say whether it has that."""

    def __init__(self) -> None:
        self.reads = list[_Read]()

    def immediate(self, b: Builder, bits: int) -> Value:
        return Const(I32, bits)

    def shared_allocation(self, b: Builder) -> Value:
        return Value(I32)

    def read(self, b: Builder, bank: int, offset: Value, type: Type) -> Value:
        self.reads.append(_Read(bank, offset.bits if isinstance(offset, Const) else None, type))
        return Value(type)


def _attempt(
    instruction: Instruction, banks: Banks, sm: int, address: int, transfers: bool
) -> _Outcome:
    m = SassMachine(Function(""), banks, sm, is_callee=True)
    try:
        m.begin(instruction, address)
        is_taken(m) if transfers else lift_instruction(m)
    except Unsupported as error:
        return _Outcome(True, error.reason)
    return _Outcome(True, None, (), any(map(outlasts_block, m.function.ops())))


def _is_unknown(instruction: Instruction) -> bool:
    if instruction.mnemonic in TRANSFERS:
        return False
    lifter = LIFTERS.get(instruction.mnemonic)
    return lifter is None or unknown_modifier(instruction, lifter.knows) is not None


def _outcome(word: int, arch: Arch) -> _Outcome:
    try:
        instruction = _instructions(arch)[word]
    except DecodeError as error:
        return _Outcome(False, str(error))
    banks = _AnyBanks()
    found = _attempt(instruction, banks, arch.sm, 0, instruction.mnemonic in TRANSFERS)
    is_certain = bool(found.blocker) and _is_unknown(instruction)
    return found._replace(reads=tuple(banks.reads), is_certain=is_certain)


class _Remembered(dict[int, T]):
    """It works out what it lacks. Looking up what it has runs no Python."""

    def __init__(self, compute: Callable[[int], T]) -> None:
        self.compute = compute

    def __missing__(self, word: int) -> T:
        if len(self) > _MAX_REMEMBERED:
            self.clear()
        self[word] = found = self.compute(word)
        return found


@cache
def _instructions(arch: Arch) -> _Remembered[Instruction]:
    return _Remembered(partial(decode, arch=arch))


@cache
def _outcomes(arch: Arch) -> _Remembered[_Outcome]:
    return _Remembered(partial(_outcome, arch=arch))


@lru_cache(maxsize=2)
def _simplified(cubin: Cubin) -> Cubin:
    sections = [each.section for each in cubin.code_sections]
    code = b"".join(map(cubin.elf.content, sections))
    data, code, at = bytearray(cubin.elf.data), without_numbers(code, cubin.arch), 0
    for each in sections:
        data[each.offset : each.offset + each.size] = code[at : at + each.size]
        at += each.size
    return Cubin(bytes(data))


def _distinct(code: Code) -> Iterator[tuple[int, int]]:
    """A word and an address for it, once for each section: a function has banks of its own."""
    end = code.kernel.section.size
    if max(code.words) < end:
        yield from dict(zip(code.words.values(), code.words, strict=True)).items()
        return
    yield from {word: at for at, word in code.words.items() if at < end}.items()
    others = ((at, word) for at, word in code.words.items() if at >= end)
    yield from {(word, code.linked.piece_at(at)): (word, at) for at, word in others}.values()


def _unreadable(banks: Banks, b: Builder, reads: Iterable[_Read]) -> str | None:
    try:
        for bank, offset, type in reads:
            banks.read(b, bank, Value(I32) if offset is None else Const(I32, offset), type)
    except Unsupported as error:
        return error.reason
    return None


def _refusal(kernel: Kernel, code: Code, reason: str, word: int) -> Unsupported:
    """`code` has lost its registers, and `kernel` has them."""
    address = next(at for at, each in code.words.items() if each == word)
    return refusal_at(Linked(kernel), reason, address)


def survey(original: Kernel) -> Survey:
    if not can_decode(original.cubin.arch):
        return Survey(original.instruction_count, 0, 0, [])
    kernel = _simplified(original.cubin).kernels[original.name]
    arch, own = kernel.cubin.arch, Counter(split_words(kernel.code))
    outcome, acts, refusal = _outcomes(arch).__getitem__, False, None
    failing = {
        word: it.blocker for word, it in zip(own, map(outcome, own), strict=True) if it.blocker
    }
    try:
        lifter = KernelLifter(code_of(kernel, _instructions(arch).__getitem__))
    except TooLarge:
        blockers, stack_size = [*failing.values()], None
    except Unsupported as error:
        blockers, stack_size = [error.reason, *failing.values()], None
    else:
        code, banks, b = lifter.code, lifter.banks, Builder(Block())
        calls = (
            _attempt(code.instructions[at], banks, arch.sm, at, False) for at in code.outside_calls
        )
        blockers = [each.blocker for each in calls]
        for word, address in _distinct(code):
            _, blocker, reads, has_effect, is_certain = outcome(word)
            acts |= has_effect
            if not (blocker or reads):
                continue
            b.address = address
            if blocker and is_certain and not refusal:
                refusal = _refusal(original, code, blocker, word)
            if blocker := blocker or (_unreadable(banks, b, reads) if reads else ""):
                blockers.append(failing.setdefault(word, blocker))
        small = not refusal and code.expanded_size() <= MAX_INSTRUCTIONS
        stack_size = lifter.stack_size() + lifter.stack_reserve if small else None
    decoded = own.total() - sum(own[word] for word in failing if not outcome(word).decoded)
    lifted = own.total() - sum(own[each] for each in failing)
    distinct = [*dict.fromkeys(filter(None, blockers))]
    return Survey(own.total(), decoded, lifted, distinct, stack_size, acts, refusal)
