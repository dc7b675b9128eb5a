"""The host file around the device code: what it is, and its sections."""

import re
from contextlib import suppress
from typing import NamedTuple

from .elf.reader import Elf, is_cubin
from .errors import Bytes, FormatError, span
from .layouts import (
    DOS_HEADER,
    DOS_MAGIC,
    ELF_HEADER,
    ELF_MAGIC,
    ELF_START,
    ELFCLASS64,
    ELFDATA2LSB,
    PE_HEADER,
    PE_SECTION,
    FileType,
)

_ELF_KINDS: dict[int, str] = {
    FileType.REL: "object file",
    FileType.EXEC: "executable",
    FileType.DYN: "library or executable",
}
_ELF_MACHINES = {
    3: "i686",
    21: "ppc64le",
    40: "armv7l",
    62: "x86_64",
    183: "aarch64",
    243: "riscv64",
}
_WHEEL_TAG = re.compile(r"(?:linux[\d_]*_(x86_64|aarch64|ppc64le)|win_(amd64|arm64))\.whl!")
_WINDOWS_TAGS = {"amd64": "x86_64", "arm64": "aarch64"}
_PE_MACHINES = {0x14C: "i686", 0x8664: "x86_64", 0xAA64: "aarch64"}


class Platform(NamedTuple):
    """`machine` is as `uname -m` names it."""

    machine: str
    system: str


class HostSection(NamedTuple):
    offset: int
    size: int
    name: str


def _pe_header_offset(data: Bytes) -> int | None:
    if data[: len(DOS_MAGIC)] != DOS_MAGIC:
        return None
    with suppress(FormatError):
        at = DOS_HEADER.read(data).e_lfanew
        # A file that ends inside this header is still a Windows file, though a damaged one.
        PE_HEADER.read(bytes(data[at : at + PE_HEADER.size]).ljust(PE_HEADER.size, b"\0"))
        return at
    return None


def host_kind(data: Bytes) -> str | None:
    """What kind of program for a CPU the data is, if it is one."""
    if data[:4] == ELF_MAGIC and not is_cubin(data):
        type = ELF_START.read(data).e_type if len(data) >= ELF_START.size else 0
        return _ELF_KINDS.get(type, "ELF file")
    return None if _pe_header_offset(data) is None else "Windows library or executable"


def host_platform(data: Bytes) -> Platform | None:
    """What a program for a CPU runs on, if the data is one."""
    if (at := _pe_header_offset(data)) is not None:
        machine = PE_HEADER.read(data, at).machine
        return Platform(_PE_MACHINES.get(machine, f"machine {machine:#x}"), "Windows")
    if not host_kind(data):
        return None
    machine = ELF_START.read(data).e_machine
    return Platform(_ELF_MACHINES.get(machine, f"machine {machine}"), "Linux")


def wheel_platform(member: str) -> Platform | None:
    """From the tag in the name of the wheel that a file lies in."""
    if not (tag := _WHEEL_TAG.search(member)):
        return None
    return Platform(tag[1], "Linux") if tag[1] else Platform(_WINDOWS_TAGS[tag[2]], "Windows")


def needed_libraries(data: Bytes) -> list[str]:
    return Elf(data).needed if data[:4] == ELF_MAGIC and host_sections(data) else []


def _pe_sections(data: Bytes, at: int) -> list[HostSection]:
    header = PE_HEADER.read(data, at)
    table = at + PE_HEADER.size + header.optional_header_size
    rows = [PE_SECTION.read(data, table + n * PE_SECTION.size) for n in range(header.section_count)]
    return [
        HostSection(
            row.raw_offset, row.raw_size, row.name.rstrip(b"\0").decode(errors="backslashreplace")
        )
        for row in rows
    ]


def _elf_sections(data: Bytes) -> list[HostSection]:
    start = ELF_START.read(data)
    if (start.ei_class, start.ei_data) != (ELFCLASS64, ELFDATA2LSB):
        return []
    sections = Elf(data).sections if ELF_HEADER.read(data).e_shoff else []
    return [HostSection(each.offset, each.size, each.name) for each in sections if each.has_content]


def host_sections(data: Bytes) -> list[HostSection]:
    """The sections in order of offset. Raises `FormatError` if the file is cut short."""
    if (at := _pe_header_offset(data)) is not None:
        found = _pe_sections(data, at)
    else:
        found = _elf_sections(data) if host_kind(data) else []
    for offset, size, name in found:
        span(data, offset, size, f"section {name}")
    return sorted(section for section in found if section.size)
