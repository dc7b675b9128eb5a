"""An object file to one position-independent image, so that the core needs no linker.

The image opens with a table of pointers, which the core fills with the imported functions. It is
loaded at the start of a page.
"""

import struct
from collections.abc import Callable
from typing import NamedTuple

from ....fatbin.elf.reader import Elf, Symbol
from ....fatbin.layouts import ElfMachine, SectionFlag
from ....ir import Unsupported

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


_ARCHITECTURES: dict[int, _Architecture] = {
    ElfMachine.X86_64: _Architecture(
        lambda distance: struct.pack("<2si2x", b"\xff\x25", distance - 6),  # jmp *distance(%rip)
        {2: _distance, 4: _distance},  # PC32, PLT32
    ),
    ElfMachine.AARCH64: _Architecture(
        # ldr x16, distance; br x16
        lambda distance: struct.pack(
            "<II", 0x58000010 | _signed(distance >> 2, 19) << 5, 0xD61F0200
        ),
        {
            261: _distance,  # PREL32
            275: _page,  # ADR_PREL_PG_HI21
            277: _within_page(0),  # ADD_ABS_LO12_NC
            278: _within_page(0),  # LDST8_ABS_LO12_NC
            284: _within_page(1),  # LDST16_ABS_LO12_NC
            285: _within_page(2),  # LDST32_ABS_LO12_NC
            286: _within_page(3),  # LDST64_ABS_LO12_NC
            299: _within_page(4),  # LDST128_ABS_LO12_NC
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
    elf = Elf(data)
    if elf.machine not in _ARCHITECTURES:
        raise Unsupported("only x86-64 and AArch64 hosts are supported")
    stub, relocations = _ARCHITECTURES[elf.machine]
    imports = [each.name for each in elf.symbols if each.name and not each.section]
    loaded = [s for s in elf.sections if s.flags & SectionFlag.ALLOC and s.name != ".eh_frame"]

    image = bytearray(_POINTER_SIZE * len(imports))
    stubs: dict[str, int] = {}
    for index, name in enumerate(imports):
        stubs[name] = len(image)
        image += stub(_POINTER_SIZE * index - len(image))
    starts: dict[int, int] = {}
    for section in loaded:
        image += bytes(-len(image) % max(section.alignment, 1))
        starts[section.number] = len(image)
        image += elf.content(section).ljust(section.size, b"\0")

    def address(symbol: Symbol) -> int:
        return starts[symbol.section] + symbol.value if symbol.section else stubs[symbol.name]

    for section in loaded:
        for offset, kind, symbol, addend in elf.relocations(section):
            if kind not in relocations:
                raise Unsupported(f"its native code needs relocation type {kind}")
            place = starts[section.number] + offset
            bits = relocations[kind](address(symbol) + (addend or 0), place)
            _WORD.pack_into(image, place, _WORD.unpack_from(image, place)[0] | bits)
    entry = next(each for each in elf.symbols if each.name == entry_name)
    return Linked(bytes(image), address(entry), imports)
