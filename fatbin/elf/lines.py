"""Which line of source each instruction came from, in a cubin built with `-lineinfo` or `-G`."""

import io
import posixpath
from collections.abc import Iterator
from typing import Any, NamedTuple

from elftools.common.exceptions import DWARFError, ELFError
from elftools.common.utils import struct_parse
from elftools.construct import ConstructError
from elftools.dwarf.structs import DWARFStructs

from ..errors import FormatError
from .cubin import Cubin

# A sequence starts at a relocated address. Ours has the section's number above the offset.
_SECTION_SHIFT, _ADDRESS_SIZE = 32, 8
_LAST_VERSION = 4
_LENGTH_SIZE, _BEFORE_HEADER_LENGTH = 4, 6
_STRUCTS = DWARFStructs(little_endian=True, dwarf_format=32, address_size=_ADDRESS_SIZE)
_COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _CONST_ADD_PC, _FIXED_ADVANCE_PC = 1, 2, 3, 4, 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2
_INLINED_CALL = 0x90  # gives the caller's row, counting from 1


class SourceLine(NamedTuple):
    path: str
    number: int
    inlined_at: "SourceLine | None" = None


def _relocated(cubin: Cubin) -> bytes:
    section = cubin.elf.find(".debug_line")
    data = bytearray(cubin.elf.content(section) if section else b"")
    for offset, _, symbol, addend in cubin.elf.relocations(section) if section else ():
        place = slice(offset, offset + _ADDRESS_SIZE)
        own = int.from_bytes(data[place], "little") if addend is None else addend
        address = (symbol.section << _SECTION_SHIFT) + symbol.value + own
        data[place] = (address % (1 << 64)).to_bytes(_ADDRESS_SIZE, "little")
    return bytes(data)


def _unsigned(stream: io.BytesIO) -> int:
    return struct_parse(_STRUCTS.Dwarf_uleb128(""), stream)


def _rows(header: Any, code: bytes) -> Iterator[tuple[int, SourceLine]]:
    """Run a line program. pyelftools would skip NVIDIA's operation for inlined calls."""
    folders = [b"", *header["include_directory"]]
    joined = (posixpath.join(folders[each.dir_index], each.name) for each in header["file_entry"])
    paths = [each.decode("utf-8", "backslashreplace") for each in joined]
    stream, base, span = io.BytesIO(code), header["opcode_base"], header["line_range"]
    unit, rows = header["minimum_instruction_length"], list[SourceLine]()
    address, file, line, caller = 0, 1, 1, 0
    while byte := stream.read(1):
        if (opcode := byte[0]) >= base:
            address += (opcode - base) // span * unit
            line += header["line_base"] + (opcode - base) % span
        elif not opcode:
            extended = stream.read(min(_unsigned(stream), len(code)))
            if extended[0] == _END_SEQUENCE:
                address, file, line, caller, rows = 0, 1, 1, 0, []
            elif extended[0] == _SET_ADDRESS:
                address = int.from_bytes(extended[1:], "little")
            elif extended[0] == _INLINED_CALL:
                caller = _unsigned(io.BytesIO(extended[1:]))
        elif opcode == _ADVANCE_PC:
            address += _unsigned(stream) * unit
        elif opcode == _CONST_ADD_PC:
            address += (255 - base) // span * unit
        elif opcode == _FIXED_ADVANCE_PC:
            address += int.from_bytes(stream.read(2), "little")
        elif opcode == _ADVANCE_LINE:
            line += struct_parse(_STRUCTS.Dwarf_sleb128(""), stream)
        elif opcode == _SET_FILE:
            file = _unsigned(stream)
        else:
            for _ in range(header["standard_opcode_lengths"][opcode - 1]):
                _unsigned(stream)
        if opcode >= base or opcode == _COPY:
            rows.append(SourceLine(paths[file - 1], line, rows[caller - 1] if caller else None))
            yield address, rows[-1]


def _programs(data: bytes) -> Iterator[tuple[Any, bytes]]:
    stream, start = io.BytesIO(data), 0
    while start < len(data):
        header = struct_parse(_STRUCTS.Dwarf_lineprog_header, stream, start)
        if header["version"] > _LAST_VERSION:
            raise FormatError(f"line tables of DWARF {header['version']} are not supported")
        first = start + _BEFORE_HEADER_LENGTH + _LENGTH_SIZE + header["header_length"]
        start += _LENGTH_SIZE + header["unit_length"]
        yield header, data[first:start]


def source_lines(cubin: Cubin) -> dict[int, dict[int, SourceLine]]:
    """For each code section by its number, the addresses at which a source line begins."""
    found: dict[int, dict[int, SourceLine]] = {}
    try:
        for program in _programs(_relocated(cubin)):
            for place, line in _rows(*program):
                section, address = divmod(place, 1 << _SECTION_SHIFT)
                found.setdefault(section, {})[address] = line
    except (DWARFError, ELFError, ConstructError, LookupError, ZeroDivisionError) as error:
        raise FormatError(f"damaged line table: {error}") from None
    return found
