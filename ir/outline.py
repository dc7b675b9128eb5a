"""Outlines: programs that are quick to make, as most of their instructions are not lifted anew.

An outline keeps registers in *cells*, which `get` reads and `set` writes, and not in SSA values.
A *template* is the straight code of one form of instruction, with *holes* for its registers and
numbers. An `instances` operation stands for a row of templates, each with its holes filled.

A kernel that is too large with its calls expanded has an outline for each function. A `far_call`
leads from one to another, and passes nothing, since the cells are the same in all. The kernel's own
code may instead be in SSA form. It then sets cells on its way to a far call, and gets them
after it.
"""

import itertools
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from .nodes import Op, Program

# Cells lie in files of this many, and a hole never leads from one file into another.
FILE_SIZE = 256
CELLS = 2 * FILE_SIZE + 64
NO_HOLE = -1
# A hole is filled with a word that has one of the first three tags: a number of cells to add, a
# constant, or the number of a word of the parameters. The fourth opens an instance.
TAGS = ("cell", "constant", "parameter", "instance", "number", "hole", "label", "target")
TAG_BITS = 3
CELL, CONSTANT, PARAMETER, INSTANCE, NUMBER, HOLE, LABEL, TARGET = range(len(TAGS))
_numbers = itertools.count()


@dataclass(eq=False)
class Template:
    """`ops` has no terminator and no wait."""

    ops: list[Op]
    holes: int
    number: int = field(default_factory=_numbers.__next__)

    def __post_init__(self) -> None:
        self._pack = struct.Struct(f"<{1 + self.holes}Q").pack

    def instance(self, *words: int) -> bytes:
        return self._pack(self.number << TAG_BITS | INSTANCE, *words)


def ops_with_templates(ops: Iterable[Op]) -> Iterator[Op]:
    """The operations, and once each those of the templates that they stand for."""
    templates: dict[Template, None] = {}
    for op in ops:
        yield op
        if op.name == "instances":
            templates.update(op.attrs["templates"])
    for template in templates:
        yield from template.ops


def calls_far(program: Program) -> bool:
    return any(op.name == "far_call" for op in program.kernel.ops())


@dataclass(eq=False)
class Outline(Program):
    """With `is_callee`, the first function is what a far call reaches, and so it may return."""

    is_callee: bool = False

    def ops(self) -> Iterator[Op]:
        return ops_with_templates(super().ops())
