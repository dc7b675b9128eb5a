"""A file's bytes, mapped if there are many, and a search that leaves few of them in memory."""

import ctypes
import mmap
import os
from typing import IO

from .compression import MAX_IMAGE_SIZE
from .errors import FormatError

Searchable = bytes | mmap.mmap
# Smaller files are read, because a mapping holds on to a file descriptor.
MAP_ABOVE = 1 << 20
# About so much of a mapped file is read before its pages are given back.
WINDOW = 1 << 24
_PIECE = 1 << 22
_memmem = ctypes.CDLL(None).memmem
_memmem.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_char_p, ctypes.c_size_t
_memmem.restype = ctypes.c_void_p


def release(data: object) -> None:
    """Take a mapped file's pages out of this process. They come back when they are read."""
    if isinstance(data, mmap.mmap):
        data.madvise(mmap.MADV_DONTNEED)


def _address_of(data: Searchable) -> int:
    view = (ctypes.c_size_t * 16)()  # room for a `Py_buffer`, which starts with the address
    ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(data), view, 0)
    address = view[0]
    ctypes.pythonapi.PyBuffer_Release(view)
    return address


class Finder:
    """It goes forwards. On much data, the C library is three times as quick as `find`."""

    def __init__(self, data: Searchable, mark: bytes) -> None:
        self._data, self._mark, self._window_end = data, mark, WINDOW
        self._start = _address_of(data) if len(data) > MAP_ABOVE else 0

    def find(self, at: int, end: int) -> int | None:
        if not self._start:
            return found if (found := self._data.find(self._mark, at, end)) >= 0 else None
        end, size = min(end, len(self._data)), len(self._mark)
        while at < end:
            if at >= self._window_end:
                release(self._data)
                self._window_end = at + WINDOW
            span = min(end, self._window_end + size) - at
            if found := _memmem(self._start + at, span, self._mark, size):
                return found - self._start
            at = self._window_end
        return None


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
            piece = stream.read(_PIECE)
        file.flush()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def content(path: str | os.PathLike[str]) -> Searchable:
    """A file's bytes, mapped if it is large."""
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > MAP_ABOVE:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return spool(file, MAX_IMAGE_SIZE)
