"""The pointers in a cubin's data."""

from collections.abc import Iterator
from typing import NamedTuple

from ...fatbin import Cubin, FormatError
from ...fatbin.elf.reader import Relocation, Section, Symbol
from ...ir import Unsupported

POINTER_SIZE = 8
# R_CUDA_64, R_CUDA_G64 and R_CUDA_FUNC_DESC_64. G stands for a generic address.
_PLAIN, _GENERIC, _KERNEL = 2, 4, 35
# A pointer in a packed structure has a relocation for each byte, numbered from R_CUDA_8_0 or
# R_CUDA_G8_0 on.
_FIRST_BYTES = {76: _PLAIN, 84: _GENERIC}
_LATER_BYTES = {first + byte for first in _FIRST_BYTES for byte in range(1, POINTER_SIZE)}


class Pointer(NamedTuple):
    offset: int
    symbol: Symbol
    addend: int
    # If not, a pointer into a constant bank is an offset.
    is_generic: bool


def _bytes_of(first: Relocation) -> set[tuple[int, int, Symbol]]:
    return {(first.offset + n, first.type + n, first.symbol) for n in range(1, POINTER_SIZE)}


def pointers_in(cubin: Cubin, section: Section) -> Iterator[Pointer]:
    """Any other kind of relocation is refused."""
    content, relocations = cubin.elf.content(section), cubin.elf.relocations(section)
    later = {each[:3] for each in relocations if each.type in _LATER_BYTES}
    if later != {b for each in relocations if each.type in _FIRST_BYTES for b in _bytes_of(each)}:
        raise Unsupported(f"section {section.name} holds only some bytes of an address")
    for offset, kind, symbol, addend in relocations:
        if kind in _LATER_BYTES:
            continue
        whole = _FIRST_BYTES.get(kind, kind)
        if whole not in (_PLAIN, _GENERIC, _KERNEL):
            raise Unsupported(f"the module's data has relocation {kind}, against {symbol.name}")
        if offset + POINTER_SIZE > len(content):
            raise FormatError(f"a relocation lies outside section {section.name}")
        if addend is None:
            addend = int.from_bytes(content[offset : offset + POINTER_SIZE], "little")
        yield Pointer(offset, symbol, addend, whole == _GENERIC)
