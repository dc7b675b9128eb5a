"""Which line of source each instruction came from, in a cubin built with `-lineinfo` or `-G`."""

import io
import posixpath
from collections.abc import Iterator
from typing import Any, NamedTuple

from elftools.common.exceptions import DWARFError, ELFError
from elftools.common.utils import struct_parse
from elftools.construct import ConstructError
from elftools.dwarf.lineprogram import LineProgram
from elftools.dwarf.structs import DWARFStructs

from .cubin import Cubin
from .errors import FormatError

# A sequence starts at a relocated address. Ours has the section's number above the offset.
_SECTION_SHIFT, _ADDRESS_SIZE = 32, 8
_LAST_VERSION = 4
_LENGTH_SIZE, _BEFORE_HEADER_LENGTH = 4, 6


class SourceLine(NamedTuple):
    path: str
    number: int


def _relocated(cubin: Cubin) -> bytes:
    section = cubin.elf.find(".debug_line")
    data = bytearray(cubin.elf.content(section) if section else b"")
    for offset, _, symbol, addend in cubin.elf.relocations(section) if section else ():
        place = slice(offset, offset + _ADDRESS_SIZE)
        own = int.from_bytes(data[place], "little") if addend is None else addend
        address = (symbol.section << _SECTION_SHIFT) + symbol.value + own
        data[place] = (address % (1 << 64)).to_bytes(_ADDRESS_SIZE, "little")
    return bytes(data)


def _programs(data: bytes) -> Iterator[Any]:
    stream, start = io.BytesIO(data), 0
    structs = DWARFStructs(little_endian=True, dwarf_format=32, address_size=_ADDRESS_SIZE)
    while start < len(data):
        header = struct_parse(structs.Dwarf_lineprog_header, stream, start)
        if header["version"] > _LAST_VERSION:
            raise FormatError(f"line tables of DWARF {header['version']} are not supported")
        first = start + _BEFORE_HEADER_LENGTH + _LENGTH_SIZE + header["header_length"]
        start += _LENGTH_SIZE + header["unit_length"]
        yield LineProgram(header, stream, structs, first, start)


def source_lines(cubin: Cubin) -> dict[int, dict[int, SourceLine]]:
    """For each code section by its number, the addresses at which a source line begins."""
    found: dict[int, dict[int, SourceLine]] = {}
    try:
        for program in _programs(_relocated(cubin)):
            folders = [b"", *program["include_directory"]]
            paths = [posixpath.join(folders[f.dir_index], f.name) for f in program["file_entry"]]
            for state in (entry.state for entry in program.get_entries()):
                if state and not state.end_sequence:
                    section, address = divmod(state.address, 1 << _SECTION_SHIFT)
                    path = paths[state.file - 1].decode("utf-8", "backslashreplace")
                    found.setdefault(section, {})[address] = SourceLine(path, state.line)
    except (DWARFError, ELFError, ConstructError, LookupError, ZeroDivisionError) as error:
        raise FormatError(f"damaged line table: {error}") from None
    return found
