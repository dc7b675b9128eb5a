"""Every binary record that cubinkit reads or writes, declared once.

ELF's fields have the names that its specification gives them.
"""

import struct
from enum import IntEnum, IntFlag
from typing import Any

import construct
from construct import Const, Default, Int8ul, Int16ul, Int32ul, Int64sl, Int64ul, Padding

from .errors import Bytes, FormatError, span


def _struct_code(field: Any) -> str:
    while isinstance(field, construct.Renamed | construct.Default | construct.Const):
        field = field.subcon
    return getattr(field, "fmtstr", f"<{field.sizeof()}s").removeprefix("<")


class Layout:
    """A little-endian record of fixed size. `what` names it in errors."""

    def __init__(self, what: str, *fields: Any) -> None:
        self.what, self.record = what, construct.Struct(*fields)
        self.size = self.record.sizeof()

    def read(self, data: Bytes, offset: int = 0) -> Any:
        try:
            return self.record.parse(span(data, offset, self.size, self.what))
        except construct.ConstError:
            raise FormatError(f"{self.what} at {offset:#x} is damaged") from None

    def write(self, **values: Any) -> bytes:
        return self.record.build(values)

    def view(self, names: str) -> "View":
        """Some fields as a tuple, for loops in which construct is too slow."""
        wanted, fields = names.split(), self.record.subcons
        assert wanted == [each.name for each in fields if each.name in wanted]
        codes = (_struct_code(f) if f.name in wanted else f"{f.sizeof()}x" for f in fields)
        return View(self.what, "<" + "".join(codes))


class View(struct.Struct):
    """A `struct` format that is derived from a layout."""

    def __init__(self, what: str, format: str) -> None:
        super().__init__(format)
        self.what = what

    def read(self, data: Bytes, offset: int = 0) -> tuple[Any, ...]:
        if offset < 0 or offset + self.size > len(data):
            span(data, offset, self.size, self.what)
        return self.unpack_from(data, offset)


# Fatbins. A container is a header and then entries, each a header and an image.

FATBIN_HEADER = Layout(
    "a fatbin's header",
    "magic" / Const(0xBA55ED50, Int32ul),
    "version" / Const(1, Int16ul),
    "header_size" / Const(16, Int16ul),
    "entries_size" / Int64ul,
)
FATBIN_ENTRY = Layout(
    "a fatbin entry",
    "kind" / Int16ul,
    "version" / Int16ul,
    "header_size" / Int32ul,
    "stored_size" / Int64ul,
    "compressed_size" / Int32ul,
    "options_offset" / Int32ul,
    "format_version" / Int32ul,
    "sm" / Int32ul,
    "name_offset" / Int32ul,
    "name_size" / Int32ul,
    "flags" / Int64ul,
    "obfuscation_key" / Int64ul,
    "unpacked_size" / Int64ul,
)

# ELF, 64-bit.

ELF_MAGIC = b"\x7fELF"
_ELF_START = (
    "ei_magic" / construct.Bytes(4),
    "ei_class" / Int8ul,
    "ei_data" / Int8ul,
    "ei_version" / Int8ul,
    "ei_osabi" / Int8ul,
    "ei_abiversion" / Int8ul,
    Padding(7),
    "e_type" / Int16ul,
    "e_machine" / Int16ul,
)
# All that 32-bit and 64-bit files have in common.
ELF_START = Layout("the ELF header", *_ELF_START)
ELF_HEADER = Layout(
    "the ELF header",
    *_ELF_START,
    "e_version" / Int32ul,
    "e_entry" / Int64ul,
    "e_phoff" / Int64ul,
    "e_shoff" / Int64ul,
    "e_flags" / Int32ul,
    "e_ehsize" / Int16ul,
    "e_phentsize" / Int16ul,
    "e_phnum" / Int16ul,
    "e_shentsize" / Int16ul,
    "e_shnum" / Int16ul,
    "e_shstrndx" / Int16ul,
)
ELF_SECTION = Layout(
    "the section table",
    "sh_name" / Int32ul,
    "sh_type" / Int32ul,
    "sh_flags" / Int64ul,
    "sh_addr" / Default(Int64ul, 0),
    "sh_offset" / Int64ul,
    "sh_size" / Int64ul,
    "sh_link" / Int32ul,
    "sh_info" / Int32ul,
    "sh_addralign" / Int64ul,
    "sh_entsize" / Int64ul,
)
ELF_SEGMENT = Layout(
    "the program headers",
    "p_type" / Int32ul,
    "p_flags" / Int32ul,
    "p_offset" / Int64ul,
    "p_vaddr" / Int64ul,
    "p_paddr" / Int64ul,
    "p_filesz" / Int64ul,
    "p_memsz" / Int64ul,
    "p_align" / Int64ul,
)
ELF_SYMBOL = Layout(
    "a symbol",
    "st_name" / Int32ul,
    "st_info" / Int8ul,  # the binding, above four bits of the type
    "st_other" / Int8ul,
    "st_shndx" / Int16ul,
    "st_value" / Int64ul,
    "st_size" / Int64ul,
)
_RELOCATION = ("r_offset" / Int64ul, "r_type" / Int32ul, "r_sym" / Int32ul)
ELF_REL = Layout("a relocation", *_RELOCATION)
ELF_RELA = Layout("a relocation", *_RELOCATION, "r_addend" / Int64sl)
ELF_DYNAMIC = Layout("the dynamic section", "d_tag" / Int64sl, "d_val" / Int64ul)
DT_NEEDED = 1
# The owner's name and the note's data follow, each padded to four bytes.
ELF_NOTE = Layout("a note", "n_namesz" / Int32ul, "n_descsz" / Int32ul, "n_type" / Int32ul)

ELFCLASS64, ELFDATA2LSB = 2, 1


class FileType(IntEnum):
    REL = 1
    EXEC = 2
    DYN = 3


class ElfMachine(IntEnum):
    X86_64 = 62
    AARCH64 = 183
    CUDA = 190


class SectionType(IntEnum):
    NULL = 0
    PROGBITS = 1
    SYMTAB = 2
    STRTAB = 3
    RELA = 4
    HASH = 5
    DYNAMIC = 6
    NOTE = 7
    NOBITS = 8
    REL = 9
    DYNSYM = 11
    INIT_ARRAY = 14
    CUDA_INFO = 0x70000000
    CUDA_GLOBAL = 0x70000007
    CUDA_LOCAL = 0x70000009
    CUDA_SHARED = 0x7000000A
    CUDA_COMPAT = 0x70000086


class SectionFlag(IntFlag):
    WRITE = 1
    ALLOC = 2
    EXECINSTR = 4
    INFO_LINK = 0x40


class SymbolType(IntEnum):
    NOTYPE = 0
    OBJECT = 1
    FUNC = 2
    SECTION = 3
    CUDA_TEXTURE = 10
    CUDA_SURFACE = 12
    CUDA_OBJECT = 13


class SymbolBinding(IntEnum):
    LOCAL = 0
    GLOBAL = 1
    WEAK = 2


# A cubin's notes. The strings of the first follow it, and its offsets count from there.

TOOL_NOTE = Layout(
    "a tool note",
    Padding(8),
    "name" / Int32ul,
    "version" / Int32ul,
    "branch" / Int32ul,
    "arguments" / Int32ul,
)
VERSION_NOTE = Layout(
    "a version note", "note_version" / Int16ul, "virtual_sm" / Int16ul, "toolkit" / Int16ul
)

# The records of `.nv.info` and `.nv.compat`. In the sized format, `value` bytes of data follow.

ATTRIBUTE = Layout("an attribute", "format" / Int8ul, "code" / Int8ul, "value" / Int16ul)
HALF_FORMAT, SIZED_FORMAT = 3, 4
FUNCTION_FIGURE = Layout("a function's attribute", "symbol" / Int32ul, "figure" / Int32ul)
PARAMETER_BANK = Layout(
    "the parameters' attribute", "symbol" / Int32ul, "offset" / Int16ul, "size" / Int16ul
)
# The size is in the top 14 bits of the last field, or in its second version in the low 16.
PARAMETER = Layout(
    "a parameter's attribute",
    "index" / Int32ul,
    "ordinal" / Int16ul,
    "offset" / Int16ul,
    "size_and_flags" / Int32ul,
)
DIMENSIONS = Layout("a shape's attribute", "x" / Int32ul, "y" / Int32ul, "z" / Int32ul)
# Its targets follow, a word each.
INDIRECT_BRANCH = Layout("a branch's attribute", "address" / Int32ul, Padding(4), "count" / Int32ul)
ANNOTATION = Layout("an annotation", "kind" / Int32ul, "address" / Int32ul)
SPILL_ANNOTATION = 1
WORD = Layout("an attribute's data", "value" / Int32ul)

# Static archives. The fields are text, padded with spaces.

AR_MAGIC = b"!<arch>\n"
AR_HEADER = Layout(
    "the archive's member header",
    "name" / construct.Bytes(16),
    Padding(32),  # the date, the owner, the group and the mode
    "size" / construct.Bytes(10),
    Const(b"`\n"),
)

# Windows files. The section table follows the optional header.

DOS_MAGIC = b"MZ"
DOS_HEADER = Layout("the DOS header", Const(DOS_MAGIC), Padding(58), "e_lfanew" / Int32ul)
PE_HEADER = Layout(
    "the PE header",
    Const(b"PE\0\0"),
    "machine" / Int16ul,
    "section_count" / Int16ul,
    Padding(12),
    "optional_header_size" / Int16ul,
    Padding(2),
)
PE_SECTION = Layout(
    "the section table",
    "name" / construct.Bytes(8),
    Padding(8),
    "raw_size" / Int32ul,
    "raw_offset" / Int32ul,
    Padding(16),
)
