"""The members of zip files, such as wheels, and of static archives."""

import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from .errors import FormatError, span
from .layouts import AR_HEADER, AR_MAGIC
from .mapping import WINDOW, Searchable, release, spool

if TYPE_CHECKING:
    import zipfile

MAX_NESTING = 4
MAX_UNPACKED_SIZE = 16 << 30
_AR_INDEXES = (b"/", b"/SYM64/", b"__.SYMDEF")
_MAX_NAME = 4096


class Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], Searchable]


class _Window(io.RawIOBase):
    """Part of a buffer, as a file."""

    def __init__(self, data: memoryview) -> None:
        self._data, self._at = data, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = max(0, offset + (0, self._at, len(self._data))[whence])
        return self._at

    def read(self, size: int = -1) -> bytes:
        piece = bytes(self._data[self._at : None if size < 0 else self._at + size])
        if (self._at + len(piece)) // WINDOW > self._at // WINDOW:
            release(self._data.obj)
        self._at += len(piece)
        return piece


def _ar_members(data: Searchable) -> Iterator[Member]:
    view, at, long_names = memoryview(data), len(AR_MAGIC), b""
    while at < len(view):
        header = AR_HEADER.read(view, at)
        if not header.size.rstrip().isdigit():
            raise FormatError(f"the archive's member header at {at:#x} is damaged")
        name, size = header.name.rstrip(), int(header.size)
        body = span(view, at + AR_HEADER.size, size, "an archive member")
        at += AR_HEADER.size + size + size % 2
        if name == b"//":
            long_names = bytes(body)
        elif name not in _AR_INDEXES:
            if name[:1] == b"/" and name[1:].isdigit():
                start = int(name[1:])
                name = re.split(rb"[\n\0]", long_names[start : start + _MAX_NAME])[0]
            text = name.rstrip(b"/").decode(errors="backslashreplace")
            yield Member(text, size, partial(spool, _Window(body), size))  # type: ignore[arg-type]


def _open_zipped(archive: "zipfile.ZipFile", entry: "zipfile.ZipInfo") -> Searchable:
    # zipfile does not bound what one read of bzip2 or LZMA data unpacks to.
    if entry.compress_type not in (0, 8):
        raise FormatError(f"zip compression method {entry.compress_type} is not supported")
    try:
        with archive.open(entry) as stream:
            return spool(stream, entry.file_size)
    except OSError:
        raise
    except Exception as error:  # zipfile and zlib raise errors of many kinds
        raise FormatError(f"it cannot be unzipped: {error}") from None


def _zip_members(data: Searchable) -> Iterator[Member]:
    import zipfile

    try:
        archive = zipfile.ZipFile(_Window(memoryview(data)))  # type: ignore[call-overload]
    except Exception as error:
        raise FormatError(f"the zip file is cut short or damaged: {error}") from None
    entries = [entry for entry in archive.infolist() if entry.file_size]
    if (total := sum(entry.file_size for entry in entries)) > MAX_UNPACKED_SIZE:
        raise FormatError(f"it unpacks to {total} bytes; the limit is {MAX_UNPACKED_SIZE}")
    for entry in entries:
        yield Member(entry.filename, entry.file_size, partial(_open_zipped, archive, entry))


def members(data: Searchable) -> Iterator[Member] | None:
    """The members, if the data is an archive."""
    if data[: len(AR_MAGIC)] == AR_MAGIC:
        return _ar_members(data)
    return _zip_members(data) if data[:4] in (b"PK\3\4", b"PK\5\6") else None
