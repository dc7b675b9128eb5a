"""What the core must know to check a kernel: where its memory ends, and what each site is."""

import re
from bisect import bisect
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple, TypeVar

from ...fatbin import FormatError
from ...fatbin.elf.lines import SourceLine, source_lines
from ...ir import Program
from ...ir.idioms.places import RESERVED_SHARED
from ...ptx.lines import source_lines as ptx_source_lines
from ...sass import abi
from ...sass.lift.code import Code
from ...sass.operands import Constant
from ...sass.printer import format_word
from ..contract import CheckPlan, Site
from .builds import Build, PtxBuild, SassBuild
from .mixed import MixedBuild

T = TypeVar("T")
_STACK_ALIGNMENT = 16
_ALIGNED = re.compile(r"\bbar\.|\.aligned")


class _Kernel(NamedTuple):
    site: Callable[[int], Site]
    shared_start: int
    uses_system_memory: bool


def _holding(table: dict[int, T]) -> Callable[[int], T | None]:
    """Finds the last entry that starts at or before a place."""
    starts = sorted(table)
    return lambda at: table[starts[index - 1]] if (index := bisect(starts, at)) else None


def _chain(lines: list[tuple[str, int]]) -> str:
    return ", inlined at ".join(f"{path}:{number}" for path, number in lines)


def _callers(line: SourceLine | None) -> list[tuple[str, int]]:
    found: list[tuple[str, int]] = []
    while line and line.number:
        found.append((line.path, line.number))
        line = line.inlined_at
    return found


@lru_cache(maxsize=2)
def _cubin_lines(build: SassBuild) -> dict[int, Callable[[int], SourceLine | None]]:
    with suppress(FormatError):
        return {section: _holding(lines) for section, lines in source_lines(build.cubin).items()}
    return {}


def _from_sass(build: SassBuild, name: str) -> _Kernel:
    kernel = build.cubin.kernels[name]
    code, words = Code(kernel), abi.reservation_words(kernel)

    def site(address: int) -> Site:
        piece = code.linked.piece_at(address)
        offset, find = address - piece.base, _cubin_lines(build).get(piece.function.section.number)
        text = format_word(code.words[address], build.cubin.arch, offset)
        within = f" in {piece.function.demangled}" if piece.base else ""
        source = _chain(_callers(find(offset) if find else None))
        # Older code does not say. There, only lines can tell two barriers from copies of one.
        marked = "DEFER_BLOCKING" in text if build.cubin.arch.sm >= 80 else bool(source)
        return Site(f"{offset:#06x} `{text}`{within}", source, marked)

    operands = (each for it in code.instructions.values() for each in it.operands.values())
    asks = any(isinstance(it, Constant) and not it.bank and it.offset in words for it in operands)
    return _Kernel(site, abi.shared_start(kernel), asks)


@lru_cache(maxsize=2)
def _from_ptx(build: PtxBuild) -> _Kernel:
    source = build.module.source
    lines, find = source.text.split("\n"), _holding(ptx_source_lines(build.image.data(), source))

    def site(line: int) -> Site:
        text = " ".join(lines[line - 1].split()).removesuffix(";")
        return Site(
            f"PTX line {line} `{text}`", _chain(find(line) or []), bool(_ALIGNED.search(text))
        )

    return _Kernel(site, RESERVED_SHARED, "%reserved_smem" in source.text)


def describe_checks(build: Build, name: str, program: Program, addresses: list[int]) -> CheckPlan:
    size = program.local_size
    rounded = size + -size % _STACK_ALIGNMENT
    if isinstance(build, SassBuild):
        kernel, stack = _from_sass(build, name), (rounded - size, rounded)
    elif isinstance(build, PtxBuild):
        kernel, stack = _from_ptx(build), (0, size)
    else:
        # An operation's address may be a line or an offset there, and a guess could be wrong.
        assert isinstance(build, MixedBuild)
        start = program.shared_size - build.info(name).shared_size
        unknown = Site("a place in code that was linked from PTX and SASS", "")
        kernel, stack = _Kernel(lambda _: unknown, start, True), (0, rounded)
    shared = kernel.shared_start, program.shared_size, kernel.uses_system_memory
    return CheckPlan(*shared, *stack, [*map(kernel.site, addresses)])
