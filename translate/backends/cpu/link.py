"""An object file to one position-independent image, so that the core needs no linker.

The image opens with a table of pointers, which the core fills with the imported functions. It is
loaded at the start of a page.
"""

import io
import struct
from collections.abc import Callable
from typing import NamedTuple

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from ....ir import Unsupported

_SHF_ALLOC = 2
_POINTER_SIZE = 8
_WORD = struct.Struct("<I")
# The bits to add to a 32-bit word, from the target's address and the word's own.
Relocation = Callable[[int, int], int]


def _signed(value: int, bits: int) -> int:
    if not -1 << bits - 1 <= value < 1 << bits - 1:
        raise Unsupported("its native code is too large for a relocation")
    return value & (1 << bits) - 1


def _distance(target: int, place: int) -> int:
    return _signed(target - place, 32)


def _branch(target: int, place: int) -> int:
    return _signed(target - place >> 2, 26)


def _page(target: int, place: int) -> int:
    pages = _signed((target >> 12) - (place >> 12), 21)
    return (pages & 3) << 29 | pages >> 2 << 5


def _within_page(scale: int) -> Relocation:
    return lambda target, place: (target & 0xFFF) >> scale << 10


class _Architecture(NamedTuple):
    """`stub` jumps through the pointer at some distance from its own start."""

    stub: Callable[[int], bytes]
    relocations: dict[int, Relocation]


_ARCHITECTURES = {
    "EM_X86_64": _Architecture(
        lambda distance: struct.pack("<2si2x", b"\xff\x25", distance - 6),  # jmp *distance(%rip)
        {2: _distance, 4: _distance},  # PC32, PLT32
    ),
    "EM_AARCH64": _Architecture(
        # ldr x16, distance; br x16
        lambda distance: struct.pack(
            "<II", 0x58000010 | _signed(distance >> 2, 19) << 5, 0xD61F0200
        ),
        {
            261: _distance,  # PREL32
            275: _page,  # ADR_PREL_PG_HI21
            277: _within_page(0),  # ADD_ABS_LO12_NC
            **dict(
                zip((278, 284, 285, 286, 299), map(_within_page, range(5)), strict=True)
            ),  # LDST
            282: _branch,  # JUMP26
            283: _branch,  # CALL26
        },
    ),
}


class Linked(NamedTuple):
    image: bytes
    entry: int
    imports: list[str]


def link(data: bytes, entry_name: str) -> Linked:
    elf = ELFFile(io.BytesIO(data))
    if elf["e_machine"] not in _ARCHITECTURES:
        raise Unsupported("only x86-64 and AArch64 hosts are supported")
    stub, relocations = _ARCHITECTURES[elf["e_machine"]]
    sections = list(elf.iter_sections())
    symbols = list(next(s for s in sections if isinstance(s, SymbolTableSection)).iter_symbols())
    imports = [s.name for s in symbols if s.name and s["st_shndx"] == "SHN_UNDEF"]

    image = bytearray(_POINTER_SIZE * len(imports))
    stubs: dict[str, int] = {}
    for index, name in enumerate(imports):
        stubs[name] = len(image)
        image += stub(_POINTER_SIZE * index - len(image))
    starts: dict[int, int] = {}
    for index, section in enumerate(sections):
        if section["sh_flags"] & _SHF_ALLOC and section.name != ".eh_frame":
            image += bytes(-len(image) % max(section["sh_addralign"], 1))
            starts[index] = len(image)
            image += section.data()

    def address(index: int) -> int:
        symbol = symbols[index]
        if symbol["st_shndx"] == "SHN_UNDEF":
            return stubs[symbol.name]
        return starts[symbol["st_shndx"]] + symbol["st_value"]

    for table in sections:
        if isinstance(table, RelocationSection) and table["sh_info"] in starts:
            for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", table.data()):
                if kind not in relocations:
                    raise Unsupported(f"its native code needs relocation type {kind}")
                place = starts[table["sh_info"]] + offset
                bits = relocations[kind](address(symbol) + addend, place)
                _WORD.pack_into(image, place, _WORD.unpack_from(image, place)[0] | bits)
    entry = next(index for index, symbol in enumerate(symbols) if symbol.name == entry_name)
    return Linked(bytes(image), address(entry), imports)
