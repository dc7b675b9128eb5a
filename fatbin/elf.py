"""The ELF layer of a cubin: sections, symbols and relocations."""

import struct
from functools import cached_property
from typing import NamedTuple

from .errors import Bytes, FormatError, span, unpack

MAGIC = b"\x7fELF"
_EM_CUDA = 190
_HEADER = struct.Struct("<4sBBxBB7xHH20xQI6xHHH")
_SECTION = struct.Struct("<IIQ8xQQIIQ8x")
_SYMBOL = struct.Struct("<IBBHQQ")
_SHT_SYMTAB = 2
_RELOCATION_LAYOUTS = {4: struct.Struct("<QIIq"), 9: struct.Struct("<QII")}
# SHT_NOBITS, and the global, local and shared types of relocatable cubins.
_WITHOUT_CONTENT = {8, 0x70000007, 0x70000009, 0x7000000A}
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


class Symbol(NamedTuple):
    number: int
    name: str
    type: int
    other: int
    section: int
    value: int
    size: int


class Relocation(NamedTuple):
    """A place to patch. Without an `addend` the place itself holds it."""

    offset: int
    type: int
    symbol: Symbol
    addend: int | None


def is_cubin(data: Bytes) -> bool:
    return data[:4] == MAGIC and data[18:20] == _EM_CUDA.to_bytes(2, "little")


def _string(table: bytes, offset: int) -> str:
    end = table.find(b"\0", offset)
    if end < 0:
        raise FormatError(f"a name at {offset:#x} runs past its string table")
    return table[offset:end].decode("utf-8", "backslashreplace")


class Elf:
    """A 64-bit little-endian ELF file for NVIDIA GPUs. Tables are parsed on first use."""

    def __init__(self, data: bytes) -> None:
        if not is_cubin(data):
            raise FormatError("not a cubin: expected an ELF file for machine 190 (CUDA)")
        self.data = data
        fields = unpack(_HEADER, data, 0, "the ELF header")
        _, width, order, self.os_abi, self.abi, self.type, _, self._table, self.flags = fields[:9]
        entry_size, self._count, self._names = fields[9:]
        if (width, order, entry_size) != (2, 1, _SECTION.size):
            raise FormatError("only 64-bit little-endian cubins can be read")

    @cached_property
    def sections(self) -> list[Section]:
        # Past 0xff00 sections, ELF keeps the count and the name table's index in section 0.
        first = unpack(_SECTION, self.data, self._table, "the section table")
        count = self._count or first[4]
        names_index = first[5] if self._names == _SHN_XINDEX else self._names
        table = span(self.data, self._table, count * _SECTION.size, "the section table")
        rows = list(_SECTION.iter_unpack(table))
        if names_index >= count:
            raise FormatError(f"section names are in section {names_index}, of {count}")
        start, size = rows[names_index][3:5]
        names = bytes(span(self.data, start, size, "the section name table"))
        return [Section(i, _string(names, row[0]), *row[1:]) for i, row in enumerate(rows)]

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
        if section.type in _WITHOUT_CONTENT:
            return b""
        return bytes(span(self.data, section.offset, section.size, f"section {section.name}"))

    def _records(self, section: Section, layout: struct.Struct) -> list[tuple[int, ...]]:
        if section.size % layout.size:
            raise FormatError(f"section {section.name} ends inside a record")
        return list(layout.iter_unpack(self.content(section)))

    @cached_property
    def symbols(self) -> list[Symbol]:
        table = next((s for s in self.sections if s.type == _SHT_SYMTAB), None)
        if table is None:
            return []
        names = self.content(self.section(table.link))
        return [
            Symbol(i, _string(names, name), info & 0xF, *rest)
            for i, (name, info, *rest) in enumerate(self._records(table, _SYMBOL))
        ]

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
