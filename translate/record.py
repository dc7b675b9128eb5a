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
