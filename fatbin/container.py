"""Fatbin containers and the images in them."""

import re
from dataclasses import dataclass, field

from .arch import Arch
from .compression import decompress
from .elf.cubin import Cubin
from .errors import Bytes, FormatError, Problem, span
from .layouts import FATBIN_ENTRY, FATBIN_HEADER

_ENTRIES_SIZE = FATBIN_HEADER.view("entries_size")
# Every container opens with these eight bytes, which are all of its header but the size.
SIGNATURE = FATBIN_HEADER.write(entries_size=0)[:8]
_ENTRY = FATBIN_ENTRY.view(
    "kind version header_size stored_size compressed_size sm flags unpacked_size"
)
_ENTRY_VERSION = 0x101
_ENTRY_OR_CONTAINER = re.compile(rb"[\x01\x02\x08]\0\x01\x01(?s:..)\0\0|" + re.escape(SIGNATURE))
_MAX_PROBLEMS = 20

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
        """The image's bytes, decompressed. PTX is given without its closing NUL."""
        if self.obfuscated:
            raise FormatError(f"the {self.kind} image is obfuscated")
        codec = self.compression
        data = decompress(codec, self.stored, self.size) if codec else bytes(self.stored)
        return data.rstrip(b"\0") if self.kind == "ptx" else data

    @property
    def stored_size(self) -> int:
        return len(self.stored)

    @property
    def readable(self) -> bool:
        """Whether this is a cubin or PTX that can be looked into."""
        return self.kind in ("cubin", "ptx") and not self.obfuscated

    def cubin(self) -> Cubin:
        """Parse the image as a cubin."""
        return Cubin(self.data())


@dataclass(frozen=True, eq=False)
class Container:
    """The images of one module: the same code, built for different GPUs."""

    offset: int
    size: int
    images: tuple[Image, ...]
    problems: tuple[Problem, ...] = ()
    stored: Bytes = field(default=b"", repr=False)  # empty for an image that stands alone


def _flagged(table: dict[int, str], flags: int) -> str | None:
    return next((name for bit, name in table.items() if flags & bit), None)


def _parse_entry(data: Bytes, at: int) -> tuple[Image, int]:
    """The image whose entry is at `at`, and where that entry ends."""
    kind, version, header, stored, packed, sm, flags, unpacked = _ENTRY.read(data, at)
    if version != _ENTRY_VERSION or header < _ENTRY.size or packed > stored:
        raise FormatError("a fatbin entry's header is damaged")
    payload = span(data, at + header, stored, "a fatbin entry")
    codec = _flagged(_CODEC_FLAGS, flags)
    image = Image(
        kind=_KINDS.get(kind, "unknown"),
        arch=Arch(sm, _flagged(_SUFFIX_FLAGS, flags) or ""),
        offset=at + header,
        size=unpacked if codec else stored,
        stored=payload[:packed] if codec else payload,
        compression=codec,
        obfuscated=bool(flags & _OBFUSCATED),
        mercury=bool(flags & _MERCURY),
    )
    return image, at + header + stored


def looks_like_entry(data: Bytes, container: int) -> bool:
    """Whether an entry seems to follow the container header at that offset."""
    return bool(_ENTRY_OR_CONTAINER.match(data, container + FATBIN_HEADER.size))


def fits(data: Bytes, container: int) -> bool:
    """Whether the container whose header is at that offset ends within the data."""
    rest = len(data) - container - FATBIN_HEADER.size
    return rest >= 0 and _ENTRIES_SIZE.read(data, container)[0] <= rest


def parse_container(data: Bytes, offset: int) -> Container:
    """Read the container whose signature is at `offset`. Nothing is decompressed.

    After a damaged entry, reading goes on at the next thing that looks like one. The container
    then ends where the next one starts, so that a wrong size hides no neighbour.
    """
    at = offset + FATBIN_HEADER.size
    end = at + (_ENTRIES_SIZE.read(data, offset)[0] if at <= len(data) else 0)
    body, images, problems = data[:end], list[Image](), list[Problem]()
    while at < end and data[at : at + len(SIGNATURE)] != SIGNATURE:
        try:
            image, at = _parse_entry(body, at)
            images.append(image)
        except FormatError as error:
            if len(problems) < _MAX_PROBLEMS:
                problems.append(Problem(at, str(error)))
            # The last entry's size may be what is wrong.
            after = images[-1].offset if images and len(problems) == 1 else at + 1
            matches = _ENTRY_OR_CONTAINER.finditer(body, after)
            following = next((match.start() for match in matches if match.start() != at), None)
            at = end if following is None else following
    if not problems and (at != end or end > len(data)):
        problems.append(Problem(offset, f"a fatbin claims {end - offset} bytes, but ends sooner"))
    stored = data[offset:at]
    return Container(offset, len(stored), tuple(images), tuple(problems), stored)
