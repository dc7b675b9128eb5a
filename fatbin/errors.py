"""The one error that reading a CUDA binary raises."""

import struct
from typing import Any, NamedTuple

Bytes = bytes | memoryview


class FormatError(ValueError):
    """The input is not a CUDA binary, or it is damaged."""


class Problem(NamedTuple):
    """Damage at a place in a file. The rest of the file may still be readable."""

    offset: int
    cause: str


def unpack(layout: struct.Struct, data: Bytes, offset: int, what: str) -> tuple[Any, ...]:
    """Read one record, naming it if the data ends first."""
    return layout.unpack(span(data, offset, layout.size, what))


def span(data: Bytes, offset: int, size: int, what: str) -> Bytes:
    """Slice `data`, naming the part that does not fit."""
    if offset < 0 or size < 0 or offset + size > len(data):
        raise FormatError(
            f"{what} needs {size} bytes at offset {offset:#x}, but the data ends at {len(data):#x}"
        )
    return data[offset : offset + size]
