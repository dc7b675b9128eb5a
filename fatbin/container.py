"""Fatbin containers and the images in them."""

import struct
from dataclasses import dataclass, field

from .arch import Arch
from .compression import decompress
from .cubin import Cubin
from .errors import Bytes, FormatError, span, unpack

# Magic, version 1 and header size 16: every container opens with these eight bytes.
SIGNATURE = struct.pack("<IHH", 0xBA55ED50, 1, 16)
_HEADER = struct.Struct("<8xQ")
# kind, header size, stored size, compressed size, SM, flags, unpacked size
_ENTRY = struct.Struct("<H2xIQI8xI8xQ8xQ")

_KINDS = {1: "ptx", 2: "cubin", 8: "lto", 0x20: "index", 0x80: "tile", 0x100: "concatenated"}
_CODEC_FLAGS = {0x2000: "lz4", 0x8000: "zstd"}
_SUFFIX_FLAGS = {0x100000: "a", 0x200000: "f"}
_OBFUSCATED = 0x10000
_MERCURY = 0x1000000


@dataclass(frozen=True, eq=False)
class Image:
    """One piece of device code: a cubin, PTX text, or a kind that we only list."""

    kind: str
    arch: Arch
    offset: int
    size: int
    stored: Bytes = field(repr=False)
    compression: str | None = None
    obfuscated: bool = False
    mercury: bool = False

    def data(self) -> bytes:
        """The image's bytes, decompressed."""
        if self.obfuscated:
            raise FormatError(f"the {self.kind} image at {self.offset:#x} is obfuscated")
        if self.compression:
            return decompress(self.compression, self.stored, self.size)
        return bytes(self.stored)

    def cubin(self) -> Cubin:
        """Parse the image as a cubin."""
        return Cubin(self.data())


@dataclass(frozen=True, eq=False)
class Container:
    """The images of one module: the same code, built for different GPUs."""

    offset: int
    size: int
    images: tuple[Image, ...]


def _flagged(table: dict[int, str], flags: int) -> str | None:
    return next((name for bit, name in table.items() if flags & bit), None)


def parse_container(data: Bytes, offset: int) -> Container:
    """Read the container whose signature is at `offset`. Nothing is decompressed."""
    (size,) = unpack(_HEADER, data, offset, "a fatbin header")
    start = offset + _HEADER.size
    body = span(data, start, size, "a fatbin")
    images: list[Image] = []
    at = 0
    while at < size:
        kind, header, stored, packed, sm, flags, unpacked = unpack(_ENTRY, body, at, "an entry")
        if header < _ENTRY.size or packed > stored:
            raise FormatError(f"the fatbin entry at {start + at:#x} has impossible sizes")
        payload = span(body, at + header, stored, "a fatbin entry")
        codec = _flagged(_CODEC_FLAGS, flags)
        images.append(
            Image(
                kind=_KINDS.get(kind, "unknown"),
                arch=Arch(sm, _flagged(_SUFFIX_FLAGS, flags) or ""),
                offset=start + at + header,
                size=unpacked if codec else stored,
                stored=payload[:packed] if codec else payload,
                compression=codec,
                obfuscated=bool(flags & _OBFUSCATED),
                mercury=bool(flags & _MERCURY),
            )
        )
        at += header + stored
    return Container(offset, _HEADER.size + size, tuple(images))
