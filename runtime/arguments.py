"""Python values as the bytes of kernel parameters."""

import ctypes
import struct
import sys
from typing import Any

_FLOAT_CODES = {2: "<e", 4: "<f", 8: "<d"}
_POINTER_SIZE = 8
_CTYPES = (ctypes.Structure, ctypes.Union, ctypes.Array, ctypes._SimpleCData, ctypes._Pointer)


def _encode(value: Any, size: int) -> bytes:
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.ndarray):
        if not (value.flags.c_contiguous or value.flags.f_contiguous) or value.dtype.hasobject:
            raise TypeError("an array must be contiguous and hold plain data")
        return value.ctypes.data.to_bytes(_POINTER_SIZE, "little")
    if numpy and isinstance(value, numpy.generic):
        return value.tobytes()
    if isinstance(value, (bytes, *_CTYPES)):
        return bytes(value)
    if value is None:
        return bytes(_POINTER_SIZE)
    if isinstance(value, float) and size in _FLOAT_CODES:
        return struct.pack(_FLOAT_CODES[size], value)
    if isinstance(value, int) and size <= _POINTER_SIZE:
        return value.to_bytes(size, "little", signed=value < 0)
    raise TypeError(f"a {type(value).__name__} cannot be passed as {size} bytes")


def encode_arguments(kernel: str, sizes: list[int], values: tuple[Any, ...]) -> list[bytes]:
    if len(values) != len(sizes):
        raise TypeError(f"{kernel} takes {len(sizes)} arguments, but {len(values)} were given")
    encoded: list[bytes] = []
    for number, (value, size) in enumerate(zip(values, sizes, strict=True), start=1):
        try:
            encoded.append(_encode(value, size))
            if len(encoded[-1]) != size:
                raise TypeError(f"expected {size} bytes, got {len(encoded[-1])}")
        except (TypeError, OverflowError) as error:
            raise TypeError(f"argument {number} of {kernel}: {error}") from None
    return encoded
