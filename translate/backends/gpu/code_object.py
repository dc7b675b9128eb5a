"""LLVM's object for an AMD GPU as a code object, which is a shared library. No linker is needed.

All that is open in it are distances: from descriptors to kernels, and from calls to helpers.
"""

import struct

from elftools.elf.hash import ELFHashTable

from ....fatbin.elf.reader import Elf, Symbol
from ....fatbin.elf.writer import OutputSection, write_elf
from ....fatbin.layouts import (
    ELF_DYNAMIC,
    ELF_SEGMENT,
    ELF_SYMBOL,
    FileType,
    SectionFlag,
    SectionType,
    SymbolBinding,
)
from ..base import TargetError

_PAGE = 0x1000
# R_AMDGPU_REL64, _REL32_LO and _REL32_HI: the bytes of a distance that each takes.
_RELOCATIONS = {5: slice(0, 8), 10: slice(0, 4), 11: slice(4, 8)}
_PT_LOAD, _PT_DYNAMIC, _PT_NOTE = 1, 2, 4
_EXECUTE, _WRITE, _READ = 1, 2, 4
_DT_NULL, _DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_STRSZ, _DT_SYMENT = 0, 4, 5, 6, 10, 11
_FIRST_ADDRESS, _ALIGNMENT = 0x200, 16  # the file's header and the program headers come first
_NO_SYMBOL = Symbol(0, "", 0, 0, 0, 0, 0)


def _hash_table(symbols: list[Symbol]) -> bytes:
    buckets, chains = [0] * len(symbols), [0] * len(symbols)
    for number, each in enumerate(symbols[1:], start=1):
        bucket = ELFHashTable.elf_hash(each.name) % len(buckets)
        chains[number], buckets[bucket] = buckets[bucket], number
    words = len(buckets), len(chains), *buckets, *chains
    return struct.pack(f"<{len(words)}I", *words)


def _segment(type: int, flags: int, start: int, last: OutputSection, alignment: int) -> bytes:
    size = last.address + last.size - start
    places = {"p_offset": start, "p_vaddr": start, "p_paddr": start}
    return ELF_SEGMENT.write(
        p_type=type, p_flags=flags, p_filesz=size, p_memsz=size, p_align=alignment, **places
    )


def link(relocatable: bytes) -> bytes:
    elf = Elf(relocatable)
    loaded = {
        each.name: each for each in elf.sections if each.flags & SectionFlag.ALLOC and each.size
    }
    if loaded.keys() != {".note", ".rodata", ".text"}:
        raise TargetError(f"LLVM has made sections that cannot be linked: {', '.join(loaded)}")
    note, rodata, text = (
        OutputSection(name, loaded[name].type, loaded[name].flags)
        for name in (".note", ".rodata", ".text")
    )
    copies = {loaded[each.name].number: each for each in (note, rodata, text)}
    for number, copy in copies.items():
        copy.append(elf.content(elf.sections[number]), elf.sections[number].alignment)
    exported = [
        each
        for each in elf.symbols
        if each.binding != SymbolBinding.LOCAL and each.section in copies
    ]

    table = OutputSection(
        ".dynsym", SectionType.DYNSYM, SectionFlag.ALLOC, info=1, entry_size=ELF_SYMBOL.size
    )
    hashes = OutputSection(".hash", SectionType.HASH, SectionFlag.ALLOC, entry_size=4)
    names = OutputSection(".dynstr", SectionType.STRTAB, SectionFlag.ALLOC)
    dynamic = OutputSection(
        ".dynamic",
        SectionType.DYNAMIC,
        SectionFlag.ALLOC | SectionFlag.WRITE,
        alignment=8,
        entry_size=ELF_DYNAMIC.size,
    )
    sections = [note, table, hashes, names, rodata, text, dynamic]
    table.link = dynamic.link = sections.index(names) + 1
    hashes.link = sections.index(table) + 1
    table.append(b"", 8, ELF_SYMBOL.size * (len(exported) + 1))
    hashes.append(_hash_table([_NO_SYMBOL, *exported]), 4)
    offsets = [names.append(each.name.encode() + b"\0") for each in (_NO_SYMBOL, *exported)]
    end = _FIRST_ADDRESS
    for each in sections:
        each.address = end + -end % (
            _PAGE if each in (text, dynamic) else max(each.alignment, _ALIGNMENT)
        )
        end = each.address + each.size

    def placed(it: Symbol) -> Symbol:
        copy = copies[it.section]
        return it._replace(section=sections.index(copy) + 1, value=copy.address + it.value)

    for number, copy in copies.items():
        for offset, type, symbol, addend in elf.relocations(elf.sections[number]):
            if type not in _RELOCATIONS or symbol.section not in copies:
                raise TargetError(
                    f"LLVM has made code that needs {symbol.name}, which cannot be linked"
                )
            distance = placed(symbol).value + (addend or 0) - copy.address - offset
            part = struct.pack("<q", distance)[_RELOCATIONS[type]]
            copy.content[offset : offset + len(part)] = part
    symbols = [_NO_SYMBOL, *map(placed, exported)]
    table.content[:] = b"".join(
        ELF_SYMBOL.write(
            st_name=name,
            st_info=it.binding << 4 | it.type,
            st_other=it.other,
            st_shndx=it.section,
            st_value=it.value,
            st_size=it.size,
        )
        for name, it in zip(offsets, symbols, strict=True)
    )
    tags = {_DT_SYMTAB: table.address, _DT_SYMENT: ELF_SYMBOL.size, _DT_STRTAB: names.address}
    tags |= {_DT_STRSZ: names.size, _DT_HASH: hashes.address, _DT_NULL: 0}
    dynamic.append(
        b"".join(ELF_DYNAMIC.write(d_tag=tag, d_val=value) for tag, value in tags.items())
    )
    segments = [
        _segment(_PT_LOAD, _READ, 0, rodata, _PAGE),
        _segment(_PT_LOAD, _READ | _EXECUTE, text.address, text, _PAGE),
        _segment(_PT_LOAD, _READ | _WRITE, dynamic.address, dynamic, _PAGE),
        _segment(_PT_DYNAMIC, _READ | _WRITE, dynamic.address, dynamic, 8),
        _segment(_PT_NOTE, _READ, note.address, note, 4),
    ]
    return write_elf(relocatable, FileType.DYN, sections, symbols, {}, segments)
