"""Finding the lifter for an instruction."""

import re
from collections.abc import Callable, Container
from functools import lru_cache
from typing import Any, NamedTuple

from ...ir import Builder, Unsupported
from ..syntax import Opcode
from .machine import PtxMachine

INTEGER, BITS = "[su](16|32|64)", "b(16|32|64)"
WORD = "[su]32"
ORDERS = "relaxed acquire release acq_rel cta cluster gpu sys"
SHARED = "shared shared::cta"
# The instructions of the ISA that have no lifter at all.
NOT_LIFTED = frozenset(("istypep",))


class Lifter(NamedTuple):
    lift: Callable[[PtxMachine, Builder], None]
    kinds: re.Pattern[str]
    counts: Container[int]
    knows: re.Pattern[str]
    branches: bool


LIFTERS: dict[str, list[Lifter]] = {}


def lifts(
    names: str, kinds: str, counts: int | Container[int], knows: str = "", branches: bool = False
) -> Callable[..., Any]:
    """Register a lifter for some instructions, whose names may have several words.

    `kinds` is a pattern for their types, with spaces between several. `counts` is how many
    operands they take. `knows` has a pattern for each modifier that is honoured; any other is
    refused. With `branches` a guard becomes a branch, so that the lanes that skip are absent.
    """

    def register(lift: Callable[[PtxMachine, Builder], None]) -> Callable[..., None]:
        allowed = (counts,) if isinstance(counts, int) else counts
        modifiers = re.compile("|".join(knows.split()))
        for name in names.split():
            lifter = Lifter(lift, re.compile(kinds), allowed, modifiers, branches)
            LIFTERS.setdefault(name, []).append(lifter)
        return lift

    return register


@lru_cache(maxsize=1 << 14)
def lifter_for(code: Opcode) -> Lifter:
    prefixes = (".".join(code.words[:length]) for length in range(min(len(code.words), 5), 0, -1))
    name = next((each for each in prefixes if each in LIFTERS), None)
    if name is None:
        raise Unsupported(f"{'.'.join(code.words[:2])} is not supported")
    kinds = " ".join(code.kinds)
    lifter = next((each for each in LIFTERS[name] if each.kinds.fullmatch(kinds)), None)
    if lifter is None:
        types = "".join(f".{each}" for each in code.kinds) or "no type"
        raise Unsupported(f"{name} with {types} is not supported")
    for word in code.words[name.count(".") + 1 :]:
        if word in code.modifiers and not lifter.knows.fullmatch(word):
            raise Unsupported(f"{name} with .{word} is not supported")
    return lifter


def is_in_isa(code: Opcode) -> bool:
    return code.name in NOT_LIFTED or any(code.name == name.partition(".")[0] for name in LIFTERS)
