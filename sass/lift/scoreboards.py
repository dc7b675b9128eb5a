"""Where machine code waits for its asynchronous copies. Only the checks care."""

from collections.abc import Iterable

from ..operands import Immediate, Instruction, Name


def copy_scoreboards(instructions: Iterable[Instruction]) -> set[int]:
    """Those that count the groups of copies."""
    used = (each.scheduling.write_barrier for each in instructions if each.mnemonic == "LDGDEPBAR")
    return {each for each in used if each is not None}


def groups_left(instruction: Instruction, scoreboards: set[int]) -> int | None:
    """How many groups may be unfinished once the instruction is under way, if it waits for any."""
    if not scoreboards.isdisjoint(instruction.scheduling.waits):
        return 0
    if instruction.mnemonic != "DEPBAR":
        return None
    counted, count, others = map(instruction.operands.get, ("scoreboard", "count", "others"))
    if isinstance(others, Name) and any(str(each) in others.text for each in scoreboards):
        return 0
    is_ours = isinstance(counted, Name) and int(counted.text.removeprefix("SB")) in scoreboards
    return count.value if is_ours and isinstance(count, Immediate) else None
