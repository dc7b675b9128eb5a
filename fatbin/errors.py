"""The one error that reading a CUDA binary raises."""

from typing import NamedTuple

Bytes = bytes | memoryview


class FormatError(ValueError):
    """The input is not a CUDA binary, or it is damaged."""


class Problem(NamedTuple):
    """Damage at a place in a file. The rest of the file may still be readable."""

    offset: int
    cause: str


def span(data: Bytes, offset: int, size: int, what: str) -> Bytes:
    """Slice `data`, naming the part that does not fit."""
    if offset < 0 or size < 0 or offset + size > len(data):
        raise FormatError(
            f"{what} needs {size} bytes at offset {offset:#x}, but the data ends at {len(data):#x}"
        )
    return data[offset : offset + size]
