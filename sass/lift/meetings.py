"""Lanes that meet at a WARPSYNC of one subroutine, which they have called from different places.

Each caller normally gets its own copy of a subroutine. Where each lane touches only what is its own
until the return, the lanes can meet from those. Otherwise they must be in one copy.
"""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from ...ir.cfg import reverse_postorder
from ...ir.inline import MAX_INSTRUCTIONS
from ..operands import Instruction
from .code import Code

# What can be part of an `exchange`, and all that takes values from other lanes.
_EXCHANGES = ("SHFL", "VOTE", "VOTEU", "MATCH", "REDUX", "CREDUX", "ELECT")
_JOINT = re.compile("|".join([*_EXCHANGES, "LDSM", "STSM", "MOVM", ".*MMA"]))
# These accesses, such as that of a spilled register, do not depend on other lanes.
_OWN = ("LDL", "STL", "LDC")
# With more returns than this, one copy is a loop that is too slow to compile.
_MOST_CALLS = 32


class Meeting(NamedTuple):
    """So many of the next operations are `exchanges`. With none, the lanes may have to be
    `together`. If it is `aligned`, the source has promised that they come by one way."""

    exchanges: int
    together: bool
    aligned: bool


def meeting_at(sync: Instruction, following: list[Instruction]) -> Meeting:
    """`following` is the rest of its run."""
    body = [*takewhile(lambda each: each.mnemonic not in ("ENDCOLLECTIVE", "RET"), following)]
    joint = [each for each in body if _JOINT.fullmatch(each.mnemonic)]
    ends, aligned = len(body) < len(following), any(j.mnemonic not in _EXCHANGES for j in joint)
    plain = ends and not any("address" in it.operands and it.mnemonic not in _OWN for it in body)
    if joint and plain and not aligned and all(each.guard.is_true for each in (sync, *joint)):
        return Meeting(len(joint), False, False)
    return Meeting(0, bool(joint) or not ends, aligned)


def _meetings(code: Code, entry: int) -> Iterator[Meeting]:
    for run in code.runs(entry):
        instructions = [code.instructions[at] for at in run]
        for index, each in enumerate(instructions):
            if each.mnemonic == "WARPSYNC":
                yield meeting_at(each, instructions[index + 1 :])


def sharing_one_copy(code: Code) -> frozenset[int]:
    """The subroutines in which lanes from different calls must be together, with their callers."""
    callers: dict[int, list[int]] = {entry: [] for entry in code.calls}
    for entry, calls in code.calls.items():
        for target in (each for call in calls for each in code.transfers[call].targets):
            callers[target].append(entry)
    found = set[int]()
    for entry in code.calls.keys() - {code.entry}:
        if any(each.together and not each.aligned for each in _meetings(code, entry)):
            above = set(reverse_postorder([entry], callers.__getitem__))
            if any(len(callers[each]) > 1 for each in above):
                found |= above
    has_few_calls = 0 < sum(len(callers[each]) for each in found) <= _MOST_CALLS
    # Calls that are too large to expand are far, and those have one copy anyway.
    return frozenset(found if has_few_calls and code.expanded_size() <= MAX_INSTRUCTIONS else ())
