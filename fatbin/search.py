"""Finding the device code in one file's bytes."""

import mmap
import os
from collections.abc import Callable, Iterator
from typing import IO

from .compression import MAX_IMAGE_SIZE, ZSTD_MAGIC, decompress, zstd_frame_sizes, zstd_start
from .container import SIGNATURE, Container, Image, looks_like_entry, parse_container
from .elf.cubin import Cubin
from .elf.reader import is_cubin
from .errors import FormatError, Problem, span
from .layouts import ELF_HEADER, ELF_MAGIC
from .ptx import parse_header

Searchable = bytes | mmap.mmap
# Smaller files are read, because a mapping holds on to a file descriptor.
MAP_ABOVE = 1 << 20
_MAX_FAILED_CUBINS = 20


def _alone(image: Image) -> Container:
    return Container(image.offset, image.stored_size, (image,))


def _bare_cubin(data: memoryview, at: int) -> Container | None:
    if not is_cubin(data[at:]):
        return None
    cubin = Cubin(data[at:])
    stored = span(data, at, cubin.elf.size, "a cubin")
    return _alone(Image("cubin", cubin.arch, at, len(stored), stored))


def _packed_cubin(data: memoryview, at: int) -> Container | None:
    try:
        header = Cubin(zstd_start(data[at:], ELF_HEADER.size))
    except FormatError:
        return None
    length, size = zstd_frame_sizes(data[at:])
    stored = data[at : at + length]
    arch = header.arch_in_header or Cubin(decompress("zstd", stored, size)).arch
    return _alone(Image("cubin", arch, at, size, stored, "zstd"))


def _fatbin(data: memoryview, at: int) -> Container | None:
    """Host code that checks for the signature holds it too, but with no entry after it."""
    container = parse_container(data, at)
    return container if at == 0 or container.images or looks_like_entry(data, at) else None


_READERS: dict[bytes, Callable[[memoryview, int], Container | None]] = {
    SIGNATURE: _fatbin,
    ZSTD_MAGIC: _packed_cubin,
    ELF_MAGIC: _bare_cubin,
}


def _search(
    data: Searchable, view: memoryview, mark: bytes, at: int, end: int
) -> Iterator[Container]:
    failures = 0
    while failures < _MAX_FAILED_CUBINS and (at := data.find(mark, at, end)) >= 0:
        try:
            found = _READERS[mark](view, at)
        except FormatError as error:
            found = Container(at, 0, (), (Problem(at, str(error)),))
            failures += 1
        if found:
            yield found
        at += max(found.size if found else 0, len(mark))


def _fill_gaps(
    data: Searchable, view: memoryview, known: list[Container], mark: bytes
) -> list[Container]:
    starts = [0, *(each.offset + each.size for each in known)]
    ends = [*(each.offset for each in known), len(view)]
    gaps = (
        gap
        for gap in zip(starts, ends, strict=True)
        if gap[1] - gap[0] >= ELF_HEADER.size or not known
    )
    found = [container for gap in gaps for container in _search(data, view, mark, *gap)]
    return sorted(known + found, key=lambda container: container.offset)


def scan(data: Searchable) -> list[Container]:
    """The modules in a cubin, PTX text, a fatbin, or any file that embeds cubins or fatbins.

    Libraries keep their code in sections of any name, and not always in a container, so the
    whole file is searched. Damage is listed in each container's `problems`.
    """
    view = memoryview(data)
    if header := parse_header(view[:MAX_IMAGE_SIZE]):
        if len(view) > MAX_IMAGE_SIZE:
            raise FormatError(f"its PTX has {len(view)} bytes; the limit is {MAX_IMAGE_SIZE}")
        return [_alone(Image("ptx", header.arch, 0, len(view), view))]
    containers: list[Container] = []
    for mark in sorted(_READERS, key=lambda mark: not (mark == ELF_MAGIC and is_cubin(view))):
        containers = _fill_gaps(data, view, containers, mark)
    return [container for container in containers if container.images or container.problems]


def spool(stream: IO[bytes], limit: int) -> Searchable:
    """A stream's bytes. If there are many, they go through a temporary file, not the heap."""
    piece = stream.read(MAP_ABOVE + 1)
    if len(piece) <= MAP_ABOVE:
        return piece
    import tempfile

    with tempfile.TemporaryFile() as file:
        while piece:
            if file.tell() + len(piece) > limit:
                raise FormatError(f"it has more than the limit of {limit} bytes")
            file.write(piece)
            piece = stream.read(MAP_ABOVE)
        file.flush()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def content(path: str | os.PathLike[str]) -> Searchable:
    """A file's bytes, mapped if it is large."""
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > MAP_ABOVE:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return spool(file, MAX_IMAGE_SIZE)


def read(path: str | os.PathLike[str]) -> list[Container]:
    """The modules in one file."""
    return scan(content(path))
