"""The ELF layer of cubins and host files: sections, symbols and relocations."""

from functools import cached_property
from typing import NamedTuple

from ..errors import Bytes, FormatError, span
from ..layouts import (
    DT_NEEDED,
    ELF_DYNAMIC,
    ELF_HEADER,
    ELF_MAGIC,
    ELF_REL,
    ELF_RELA,
    ELF_SECTION,
    ELF_START,
    ELF_SYMBOL,
    ELFCLASS64,
    ELFDATA2LSB,
    ElfMachine,
    SectionType,
    SymbolType,
    View,
)

# Real files share a little between names and between sections. Far more would only cost time.
_MAX_SHARING, _SPARE_NAME_BYTES = 8, 1 << 24
# A library has thousands of cubins, each with thousands of these records.
_START = ELF_START.view("ei_magic e_machine")
_HEADER = ELF_HEADER.view(
    "ei_class ei_data ei_osabi ei_abiversion e_type e_machine e_version e_phoff e_shoff e_flags "
    "e_phentsize e_phnum e_shentsize e_shnum e_shstrndx"
)
_SECTION = ELF_SECTION.view(
    "sh_name sh_type sh_flags sh_offset sh_size sh_link sh_info sh_addralign"
)
_SYMBOL = ELF_SYMBOL.view("st_name st_info st_other st_shndx st_value st_size")
_SYMBOL_KIND = ELF_SYMBOL.view("st_name st_info st_other st_shndx")
_DYNAMIC = ELF_DYNAMIC.view("d_tag d_val")
_RELOCATION_LAYOUTS: dict[int, View] = {
    SectionType.RELA: ELF_RELA.view("r_offset r_type r_sym r_addend"),
    SectionType.REL: ELF_REL.view("r_offset r_type r_sym"),
}
_WITHOUT_CONTENT = {
    SectionType.NULL,
    SectionType.NOBITS,
    SectionType.CUDA_GLOBAL,
    SectionType.CUDA_LOCAL,
    SectionType.CUDA_SHARED,
}
_SHN_XINDEX = 0xFFFF


class Section(NamedTuple):
    number: int
    name: str
    type: int
    flags: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int

    @property
    def has_content(self) -> bool:
        return self.type not in _WITHOUT_CONTENT


class Symbol(NamedTuple):
    number: int
    name: str
    type: int
    other: int
    section: int
    value: int
    size: int
    binding: int = 0


class Relocation(NamedTuple):
    """A place to patch. Without an `addend` the place itself holds it."""

    offset: int
    type: int
    symbol: Symbol
    addend: int | None


def is_cubin(data: Bytes) -> bool:
    return len(data) >= _START.size and _START.unpack_from(data) == (ELF_MAGIC, ElfMachine.CUDA)


def strings(table: bytes, offsets: list[int]) -> list[str]:
    found: list[str] = []
    room = _MAX_SHARING * len(table) + _SPARE_NAME_BYTES
    for offset in offsets:
        end = table.find(b"\0", offset)
        if end < 0:
            raise FormatError(f"a name at {offset:#x} runs past its string table")
        if (room := room - (end - offset)) < 0:
            raise FormatError("its names overlap many times over")
        found.append(table[offset:end].decode("utf-8", "backslashreplace"))
    return found


class Elf:
    """A 64-bit little-endian ELF file. Tables are parsed on first use."""

    def __init__(self, data: Bytes) -> None:
        self.data = data
        fields = _HEADER.read(data)
        width, order, self.os_abi, self.abi, self.type, self.machine, self.version = fields[:7]
        segments, self._table, self.flags, segment_size, segment_count = fields[7:12]
        entry_size, self._count, self._names = fields[12:]
        self._segments_end = segments + segment_size * segment_count
        if (width, order, entry_size) != (ELFCLASS64, ELFDATA2LSB, _SECTION.size):
            raise FormatError("only 64-bit little-endian ELF files can be read")

    @cached_property
    def _rows(self) -> list[tuple[int, ...]]:
        # Past 0xff00 sections, ELF keeps the count and the name table's index in section 0.
        count = self._count or ELF_SECTION.read(self.data, self._table).sh_size
        table = span(self.data, self._table, max(count, 1) * _SECTION.size, "the section table")
        return list(_SECTION.iter_unpack(table))

    def content_of_type(self, type: int) -> bytes:
        """The first section of a type, found without reading any names; empty if there is none."""
        start, size = next((row[3:5] for row in self._rows if row[1] == type), (0, 0))
        return bytes(span(self.data, start, size, f"the section of type {type:#x}"))

    @cached_property
    def sections(self) -> list[Section]:
        rows, count = self._rows, len(self._rows)
        names_index = rows[0][5] if self._names == _SHN_XINDEX else self._names
        if names_index >= count:
            raise FormatError(f"section names are in section {names_index}, of {count}")
        start, size = rows[names_index][3:5]
        table = bytes(span(self.data, start, size, "the section name table"))
        names = strings(table, [row[0] for row in rows])
        sections = [Section(i, names[i], *row[1:]) for i, row in enumerate(rows)]
        if sum(s.size for s in sections if s.has_content) > _MAX_SHARING * len(self.data):
            raise FormatError("its sections are far larger than the file")
        return sections

    @property
    def size(self) -> int:
        """Where the file ends, going by its tables."""
        ends = (s.offset + s.size for s in self.sections if s.has_content)
        return max(self._table + len(self.sections) * _SECTION.size, self._segments_end, *ends)

    @cached_property
    def _by_name(self) -> dict[str, Section]:
        return {section.name: section for section in self.sections}

    def find(self, name: str) -> Section | None:
        return self._by_name.get(name)

    def section(self, number: int) -> Section:
        if number >= len(self.sections):
            raise FormatError(f"section {number} is named, but there are {len(self.sections)}")
        return self.sections[number]

    def content(self, section: Section) -> bytes:
        """A section's bytes; empty for one that only reserves space."""
        if not section.has_content:
            return b""
        return bytes(span(self.data, section.offset, section.size, f"section {section.name}"))

    def _records(self, section: Section, layout: View) -> list[tuple[int, ...]]:
        if section.size % layout.size:
            raise FormatError(f"section {section.name} ends inside a record")
        return list(layout.iter_unpack(self.content(section)))

    @cached_property
    def symbols(self) -> list[Symbol]:
        table = next((s for s in self.sections if s.type == SectionType.SYMTAB), None)
        if table is None:
            return []
        rows = self._records(table, _SYMBOL)
        names = strings(self.content(self.section(table.link)), [row[0] for row in rows])
        return [
            Symbol(i, names[i], info & 0xF, other, section, value, size, info >> 4)
            for i, (_, info, other, section, value, size) in enumerate(rows)
        ]

    def function_names(self, other: int) -> list[str]:
        """The defined functions with that bit in `st_other`, by section. This reads no more."""
        table = next((row for row in self._rows if row[1] == SectionType.SYMTAB), None)
        if table is None:
            return []
        start, size, link = table[3:6]
        if size % _SYMBOL.size or link >= len(self._rows):
            raise FormatError("the symbol table is damaged")
        rows = _SYMBOL_KIND.iter_unpack(span(self.data, start, size, "the symbol table"))
        found = [
            (section, name)
            for name, info, flags, section in rows
            if flags & other and section and info & 0xF == SymbolType.FUNC
        ]
        found.sort(key=lambda each: each[0])
        start, size = self._rows[link][3:5]
        names = bytes(span(self.data, start, size, "the string table"))
        return strings(names, [name for _, name in found])

    @property
    def needed(self) -> list[str]:
        """The shared libraries that the file is linked against."""
        table = next((s for s in self.sections if s.type == SectionType.DYNAMIC), None)
        if table is None:
            return []
        offsets = [value for tag, value in self._records(table, _DYNAMIC) if tag == DT_NEEDED]
        names = self.section(table.link)
        return strings(self.content(names), offsets)

    @cached_property
    def _relocation_tables(self) -> dict[int, list[Section]]:
        tables: dict[int, list[Section]] = {}
        for section in self.sections:
            if section.type in _RELOCATION_LAYOUTS:
                tables.setdefault(section.info, []).append(section)
        return tables

    def relocations(self, target: Section) -> list[Relocation]:
        found: list[Relocation] = []
        for table in self._relocation_tables.get(target.number, []):
            for at, kind, symbol, *addend in self._records(table, _RELOCATION_LAYOUTS[table.type]):
                if symbol >= len(self.symbols):
                    raise FormatError(f"{table.name} names symbol {symbol}, which does not exist")
                found.append(
                    Relocation(at, kind, self.symbols[symbol], addend[0] if addend else None)
                )
        return found
