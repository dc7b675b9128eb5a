"""The host file around the device code: what it is, and its sections."""

import struct
from typing import NamedTuple

from .elf.reader import MAGIC, Elf, is_cubin
from .errors import Bytes, span, unpack

_ELF_KINDS = {1: "object file", 2: "executable", 3: "library or executable"}
_ELF_64_BIT = b"\x02\x01"
_PE_HEADER_AT = 0x3C
_PE_HEADER = struct.Struct("<4s2xH12xH2x")
_PE_SECTION = struct.Struct("<8s8xII16x")


class HostSection(NamedTuple):
    offset: int
    size: int
    name: str


def _pe_header(data: Bytes) -> int | None:
    at = int.from_bytes(data[_PE_HEADER_AT : _PE_HEADER_AT + 4], "little")
    return at if data[:2] == b"MZ" and data[at : at + 4] == b"PE\0\0" else None


def host_kind(data: Bytes) -> str | None:
    """What kind of program for a CPU the data is, if it is one."""
    if data[:4] == MAGIC and not is_cubin(data):
        return _ELF_KINDS.get(int.from_bytes(data[16:18], "little"), "ELF file")
    return None if _pe_header(data) is None else "Windows library or executable"


def host_sections(data: Bytes) -> list[HostSection]:
    """The sections in order of offset. Raises `FormatError` if the file is cut short."""
    found: list[HostSection] = []
    if (at := _pe_header(data)) is not None:
        _, count, skipped = unpack(_PE_HEADER, data, at, "the PE header")
        table = span(
            data, at + _PE_HEADER.size + skipped, count * _PE_SECTION.size, "the section table"
        )
        for name, size, offset in _PE_SECTION.iter_unpack(table):
            found.append(
                HostSection(offset, size, name.rstrip(b"\0").decode(errors="backslashreplace"))
            )
    elif host_kind(data) and data[4:6] == _ELF_64_BIT and any(data[40:48]):
        found = [HostSection(s.offset, s.size, s.name) for s in Elf(data).sections if s.has_content]
    for offset, size, name in found:
        span(data, offset, size, f"section {name}")
    return sorted(section for section in found if section.size)
