"""The flat records that the native core reads: `runtime/native/loader/record.h` is its side.

A number is 8 bytes. Text and bytes follow their length, and a list's items their count. A tuple
is just its fields.
"""

from collections.abc import Sequence

Field = int | str | bytes | Sequence["Field"]


def encode(field: Field) -> bytes:
    if isinstance(field, int):
        return (field % (1 << 64)).to_bytes(8, "little")
    if isinstance(field, str):
        field = field.encode()
    if isinstance(field, bytes):
        return encode(len(field)) + field
    return (encode(len(field)) if isinstance(field, list) else b"") + b"".join(map(encode, field))


def split(record: bytes) -> list[bytes]:
    """The pieces of a record that has only bytes."""
    pieces, at = list[bytes](), 0
    while at < len(record):
        start = at + 8
        at = start + int.from_bytes(record[at:start], "little")
        pieces.append(record[start:at])
    return pieces
