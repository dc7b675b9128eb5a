"""Finding the device code in one file's bytes."""

import os
import re
from collections.abc import Callable, Iterator

from .compression import MAX_IMAGE_SIZE, ZSTD_MAGIC, decompress, zstd_frame_sizes, zstd_start
from .container import SIGNATURE, Container, Image, fits, looks_like_entry, parse_container
from .elf.cubin import Cubin
from .elf.reader import is_cubin
from .errors import FormatError, Problem, span
from .layouts import ELF_HEADER, ELF_MAGIC
from .mapping import Finder, Searchable, content, release
from .ptx import entries, extent, parse_header

_MAX_FAILED_CUBINS = 20
_PTX_MARK = b".version"
_PTX_END = re.compile(rb"\0|\.version[\s\d/]")
_LONGEST_PTX_HEADER = 1024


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
    if at == 0 or looks_like_entry(data, at):
        return parse_container(data, at)
    container = parse_container(data, at) if fits(data, at) else None
    return container if container and container.images else None


def _ptx_text(data: memoryview, at: int) -> Container | None:
    """Compilers hold the start of a module as a string too, but with no kernel after it."""
    if not (header := parse_header(data[at : at + _LONGEST_PTX_HEADER])):
        return None
    text = data[at : at + MAX_IMAGE_SIZE]
    if following := _PTX_END.search(text, 1):
        text = text[: following.start()]
    if entries(bytes(stored := text[: extent(text)])):
        return _alone(Image("ptx", header.arch, at, len(stored), stored))
    return None


_READERS: dict[bytes, Callable[[memoryview, int], Container | None]] = {
    SIGNATURE: _fatbin,
    ZSTD_MAGIC: _packed_cubin,
    ELF_MAGIC: _bare_cubin,
    _PTX_MARK: _ptx_text,
}


def _search(
    finder: Finder, view: memoryview, mark: bytes, start: int, end: int
) -> Iterator[Container]:
    failures = 0
    while failures < _MAX_FAILED_CUBINS and (at := finder.find(start, end)) is not None:
        try:
            found = _READERS[mark](view, at)
        except FormatError as error:
            found = Container(at, 0, (), (Problem(at, str(error)),))
            failures += 1
        if found:
            yield found
        start = at + max(found.size if found else 0, len(mark))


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
    finder = Finder(data, mark)
    found = [container for gap in gaps for container in _search(finder, view, mark, *gap)]
    return sorted(known + found, key=lambda container: container.offset)


def scan(data: Searchable, strings: bool = True) -> list[Container]:
    """The modules in a cubin, PTX text, a fatbin, or any file that embeds those.

    Libraries keep their code in sections of any name, and not always in a container, so the
    whole file is searched. PTX that a program holds as a string is left out without `strings`.
    Damage is listed in each container's `problems`.
    """
    view = memoryview(data)
    if header := parse_header(view[:MAX_IMAGE_SIZE]):
        if len(view) > MAX_IMAGE_SIZE:
            raise FormatError(f"its PTX has {len(view)} bytes; the limit is {MAX_IMAGE_SIZE}")
        return [_alone(Image("ptx", header.arch, 0, len(view), view))]
    containers: list[Container] = []
    marks = [mark for mark in _READERS if strings or mark != _PTX_MARK]
    for mark in sorted(marks, key=lambda mark: not (mark == ELF_MAGIC and is_cubin(view))):
        containers = _fill_gaps(data, view, containers, mark)
    release(data)
    return [container for container in containers if container.images or container.problems]


def read(path: str | os.PathLike[str]) -> list[Container]:
    """The modules in one file."""
    return scan(content(path))
