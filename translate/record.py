"""The contract's messages as bytes. `runtime/native/record.h` is the core's side.

A number is 8 bytes. Text and bytes follow their length, and a list's items their count. What is
optional is a list of none or one. A record or a shape is just its fields.
"""

import io
from collections.abc import Callable
from functools import cache, lru_cache
from types import UnionType
from typing import Any, BinaryIO, TypeVar, Union, get_args, get_origin, get_type_hints

T = TypeVar("T")
_NUMBER_SIZE = 8


@cache
def _parts(type: Any) -> tuple[str, tuple[Any, ...]]:
    """What kind of thing a type is, and the types of its parts."""
    origin = get_origin(type)
    if origin in (list, tuple, Union, UnionType):
        return {list: "list", tuple: "fields"}.get(origin, "optional"), get_args(type)
    if issubclass(type, tuple):
        return "fields", tuple(get_type_hints(type).values())
    return {str: "text", bytes: "bytes"}.get(type, "number"), ()


@lru_cache(maxsize=1 << 12)
def encode_number(number: int) -> bytes:
    return (number % (1 << 64)).to_bytes(_NUMBER_SIZE, "little")


@cache
def _encoder(type: Any) -> Callable[[Any], bytes]:
    kind, parts = _parts(type)
    if kind == "number":
        return encode_number
    if kind == "bytes":
        return lambda data: encode_number(len(data)) + data
    if kind == "text":
        return lambda text: _encoder(bytes)(text.encode(errors="surrogateescape"))
    if kind == "fields":
        encoders = [*map(_encoder, parts)]
        return lambda fields: b"".join([it(f) for it, f in zip(encoders, fields, strict=True)])
    item = _encoder(parts[0])
    if kind == "list":
        return lambda items: b"".join([encode_number(len(items)), *map(item, items)])
    return lambda value: encode_number(0) if value is None else encode_number(1) + item(value)


def encode(record: tuple[Any, ...] | bytes) -> bytes:
    return _encoder(type(record))(record)


def _take(stream: BinaryIO, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise EOFError("a record is cut short")
    return data


def read(type: Any, stream: BinaryIO) -> Any:
    kind, parts = _parts(type)
    if kind == "fields":
        fields = [read(part, stream) for part in parts]
        return tuple(fields) if get_origin(type) else type(*fields)
    number = int.from_bytes(_take(stream, _NUMBER_SIZE), "little", signed=True)
    if kind == "number":
        return type(number)
    if kind in ("text", "bytes"):
        data = _take(stream, number)
        return data.decode(errors="surrogateescape") if kind == "text" else data
    items = [read(parts[0], stream) for _ in range(number)]
    return items if kind == "list" else next(iter(items), None)


def decode(type: type[T], data: bytes) -> T:
    return read(type, io.BytesIO(data))
