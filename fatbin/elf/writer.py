"""Writing an ELF file from its sections, symbols and relocations."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ..errors import Bytes, FormatError
from ..layouts import (
    ELF_HEADER,
    ELF_RELA,
    ELF_SECTION,
    ELF_SYMBOL,
    FileType,
    SectionFlag,
    SectionType,
    SymbolBinding,
)
from .reader import Symbol

_MAX_SECTIONS = 0xFF00
_FILE_ALIGNMENT = 16
_SYMBOL = ELF_SYMBOL.view("st_name st_info st_other st_shndx st_value st_size")
_RELOCATION = ELF_RELA.view("r_offset r_type r_sym r_addend")
# The offset, the type, the symbol's number and the addend.
RelocationRow = tuple[int, int, int, int]


@dataclass(eq=False)
class OutputSection:
    name: str
    type: int
    flags: int = 0
    size: int = 0
    content: bytearray = field(default_factory=bytearray)
    alignment: int = 1
    link: int = 0
    info: int = 0
    entry_size: int = 0
    address: int = 0  # in a file that is loaded, where it is the section's offset too

    def append(self, content: Bytes, alignment: int = 1, size: int | None = None) -> int:
        """Returns the offset. With a `size`, the content is followed by zeros."""
        start = self.size + -self.size % max(alignment, 1)
        self.size = start + (len(content) if size is None else size)
        self.alignment = max(self.alignment, alignment)
        if self.type != SectionType.NOBITS:
            self.content += bytes(start - len(self.content)) + content
            self.content += bytes(self.size - len(self.content))
        return start


def _table(name: str, type: int, rows: Iterable[bytes], entry_size: int) -> OutputSection:
    table = OutputSection(name, type, entry_size=entry_size)
    table.append(b"".join(rows), 8)
    return table


def write_elf(
    model: Bytes,
    type: FileType,
    sections: Sequence[OutputSection],
    symbols: Sequence[Symbol],
    relocations: Mapping[int, Sequence[RelocationRow]],
    segments: Sequence[bytes] = (),
) -> bytes:
    """`model` is a file whose header has the machine and its flags.

    Sections count from 1, in symbols and in the keys of `relocations`. `segments` are the
    program headers, which follow the file's own.
    """
    names = OutputSection(".strtab", SectionType.STRTAB)
    names.append(b"\0")

    def intern(name: str) -> int:
        return names.append(name.encode() + b"\0") if name else 0

    def symbol_row(it: Symbol) -> bytes:
        info = it.binding << 4 | it.type
        return _SYMBOL.pack(intern(it.name), info, it.other, it.section, it.value, it.size)

    names_number, symbols_number = len(sections) + 1, len(sections) + 2
    symbol_table = _table(".symtab", SectionType.SYMTAB, map(symbol_row, symbols), _SYMBOL.size)
    symbol_table.link = names_number
    exported = (n for n, each in enumerate(symbols) if each.binding != SymbolBinding.LOCAL)
    symbol_table.info = next(exported, len(symbols))
    every = [OutputSection("", SectionType.NULL, alignment=0), *sections, names, symbol_table]
    for number, rows in relocations.items():
        packed = (_RELOCATION.pack(*row) for row in rows)
        table = _table(f".rela{every[number].name}", SectionType.RELA, packed, _RELOCATION.size)
        table.flags, table.link, table.info = SectionFlag.INFO_LINK, symbols_number, number
        every.append(table)
    if len(every) >= _MAX_SECTIONS:
        raise FormatError(f"a linked file may have up to {_MAX_SECTIONS} sections")

    name_offsets = [intern(each.name) for each in every]
    file, headers = OutputSection("", SectionType.PROGBITS), list[bytes]()
    file.append(bytes(ELF_HEADER.size) + b"".join(segments))
    for name, each in zip(name_offsets, every, strict=True):
        file.append(b"", size=max(each.address - file.size, 0))
        offset = file.append(bytes(each.content), _FILE_ALIGNMENT) if each.type else 0
        headers.append(
            ELF_SECTION.write(
                sh_name=name, sh_type=each.type, sh_flags=each.flags, sh_offset=offset,
                sh_addr=each.address,
                sh_size=each.size, sh_link=each.link, sh_info=each.info,
                sh_addralign=each.alignment, sh_entsize=each.entry_size,
            )
        )  # fmt: skip
    header = dict(ELF_HEADER.read(model))
    header.update(e_type=type, e_phoff=0, e_phentsize=0, e_phnum=0)
    if segments:
        header.update(e_phoff=ELF_HEADER.size, e_phentsize=len(segments[0]), e_phnum=len(segments))
    header.update(e_shoff=file.append(b"".join(headers), 8), e_shnum=len(every))
    header.update(e_shentsize=ELF_SECTION.size, e_shstrndx=names_number)
    file.content[: ELF_HEADER.size] = ELF_HEADER.write(**header)
    return bytes(file.content)
