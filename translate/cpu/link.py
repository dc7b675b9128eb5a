"""An object file to one position-independent image, so that the core needs no linker.

The image opens with a table of pointers, which the core fills with the imported functions.
"""

import io
import struct
from typing import NamedTuple

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from ...ir import Unsupported

_SHF_ALLOC = 2
_POINTER_SIZE = 8
_R_X86_64_PC32, _R_X86_64_PLT32 = 2, 4
_INDIRECT_JUMP = struct.Struct("<2si2x")  # jmp *distance(%rip)
_JUMP_LENGTH = 6


class Linked(NamedTuple):
    image: bytes
    entry: int
    imports: list[str]


def link(data: bytes, entry_name: str) -> Linked:
    elf = ELFFile(io.BytesIO(data))
    if elf["e_machine"] != "EM_X86_64":
        raise Unsupported("only x86-64 hosts are supported")
    sections = list(elf.iter_sections())
    symbols = list(next(s for s in sections if isinstance(s, SymbolTableSection)).iter_symbols())
    imports = [s.name for s in symbols if s.name and s["st_shndx"] == "SHN_UNDEF"]

    image = bytearray(_POINTER_SIZE * len(imports))
    stubs: dict[str, int] = {}
    for index, name in enumerate(imports):
        stubs[name] = len(image)
        image += _INDIRECT_JUMP.pack(b"\xff\x25", _POINTER_SIZE * index - len(image) - _JUMP_LENGTH)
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
                if kind not in (_R_X86_64_PC32, _R_X86_64_PLT32):
                    raise Unsupported(f"its native code needs relocation type {kind}")
                place = starts[table["sh_info"]] + offset
                struct.pack_into("<i", image, place, address(symbol) + addend - place)
    entry = next(index for index, symbol in enumerate(symbols) if symbol.name == entry_name)
    return Linked(bytes(image), address(entry), imports)
