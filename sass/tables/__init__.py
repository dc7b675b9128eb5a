"""The instruction encodings of each architecture, one file per family."""

from collections.abc import Container
from functools import cache

from ..encoding import OPCODE, Form
from . import (
    atomics,
    bulk_copies,
    control,
    conversions,
    floating,
    halves,
    integer,
    logic,
    matrices,
    memory,
    tensor_memory,
    textures,
    warp,
)
from .fields import GUARD
from .rows import GENERATIONS, Row

_FAMILIES = (
    *(integer, logic, floating, halves, conversions, matrices, tensor_memory),
    *(memory, atomics, bulk_copies, textures, control, warp),
)
# Each architecture, and the generation whose encodings it has.
ARCHITECTURES = dict(
    sorted({**{sm: sm for sm in GENERATIONS}, 87: 86, 88: 86, 101: 110, 121: 120}.items())
)
_ROWS: dict[int, list[Row]] = {}
for _row in (row for family in _FAMILIES for rows in family.ROWS for row in rows):
    _ROWS.setdefault(_row.family, []).append(_row)


@cache
def forms_with_opcode(sm: int, opcode: int) -> list[Form]:
    """The forms with these twelve low bits. Few are ever needed, so they are built on demand."""
    rows = _ROWS.get(opcode & 0x1FF, ())
    return [form for row in rows for form in row.forms(ARCHITECTURES[sm], opcode, GUARD)]


def first_bytes(mnemonics: Container[str]) -> bytes:
    """The bytes that a word with one of those mnemonics can start with."""
    rows = (row for family in _ROWS.values() for row in family if row.mnemonic in mnemonics)
    return bytes({row.family & 0xFF for row in rows})


def forms(sm: int) -> list[Form]:
    return [form for opcode in range(1 << OPCODE.width) for form in forms_with_opcode(sm, opcode)]
