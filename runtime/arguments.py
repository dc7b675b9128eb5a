"""Python values as the bytes of kernel parameters."""

import ctypes
import numbers
import re
import struct
import sys
from functools import cache
from types import SimpleNamespace
from typing import Any

from . import core
from .buffers import DeviceArray

_FLOAT_CODES = {2: "<e", 4: "<f", 8: "<d"}
_POINTER_SIZE = 8
_KINDS = {"float": "f4", "double": "f8", "char": "i1", "short": "i2", "int": "i4"}
_KINDS |= {"long": "i8", "long long": "i8"}
_CTYPES = (ctypes.Structure, ctypes.Union, ctypes.Array, ctypes._SimpleCData, ctypes._Pointer)


@cache
def split_signature(demangled: str) -> tuple[str, list[str]]:
    """`scale<float>` and the parameter types, from `void scale<float>(float*, int)`."""
    depth, end, types = 0, len(demangled) - 1, list[str]()
    for at in reversed(range(len(demangled)) if demangled.endswith(")") else ()):
        depth += (demangled[at] in ")>") - (demangled[at] in "(<")
        if depth == 0 or (depth == 1 and demangled[at] == ","):
            types.insert(0, demangled[at + 1 : end].strip())
            end = at
        if depth == 0:
            return demangled[:at].removeprefix("void "), types
    return demangled, []


def _check_range(value: int, declared: str, size: int) -> None:
    """Plain `char` is signed on some hosts only, so it may be either."""
    bits, unsigned = 8 * size, "unsigned" in declared
    least = 0 if unsigned else -(1 << bits - 1)
    limit = 1 << bits if unsigned or declared == "char" else 1 << bits - 1
    if not least <= value < limit:
        raise TypeError(f"{value} is out of range for {declared}")


def _as_declared(value: Any, declared: str) -> Any:
    """Check a value against its C++ type, where that is a plain number or points to one."""
    kind = _KINDS.get(re.sub(r"unsigned |signed | const| volatile| restrict|\*", "", declared))
    dtype, pointer = getattr(value, "dtype", None), "*" in declared
    if dtype is not None and not getattr(dtype, "isnative", True):
        raise TypeError(f"{dtype} is not in this machine's byte order")
    if pointer and is_read_only(value) and not re.search(r"const( volatile)?\*[^*]*$", declared):
        raise TypeError(f"expected {declared}, got a read-only array")
    if declared == "bool" and isinstance(value, numbers.Integral) and value not in (0, 1):
        raise TypeError(f"{value} is out of range for bool")
    if kind is None or declared.count("*") > 1:
        return value
    is_array = getattr(value, "ndim", 0) > 0
    if pointer and dtype is not None and is_array and dtype.kind in "iuf" and kind != "i1":
        if f"{dtype.kind.replace('u', 'i')}{dtype.itemsize}" != kind:
            raise TypeError(f"expected {declared}, got an array of {dtype}")
    elif isinstance(value, numbers.Integral):
        if kind[0] == "i" and not pointer:
            _check_range(int(value), declared, int(kind[1]))
        return float(value) if kind[0] == "f" and not pointer else value
    elif isinstance(value, numbers.Real) and (pointer or kind[0] == "i"):
        raise TypeError(f"expected {declared}, got a float")
    return value


def is_read_only(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return bool(numpy) and isinstance(value, numpy.ndarray) and not value.flags.writeable


def untyped_read_only(signature: str, values: list[Any]) -> list[int]:
    """Which values are read-only arrays that, for all that is known, the kernel may write to.

    One that shares its memory with a writable argument is left out: writes to that are meant.
    """
    types = split_signature(signature)[1]
    found = [index for index, each in enumerate(values) if is_read_only(each)]
    if not found:
        return found
    import numpy

    writable = [v for v in values if isinstance(v, numpy.ndarray) and v.flags.writeable]
    return [
        index
        for index in found
        if not (len(types) == len(values) and "*" in types[index])
        and not any(numpy.may_share_memory(values[index], each) for each in writable)
    ]


def as_array(value: Any) -> Any:
    """Another library's array as a numpy array over the same memory. Other values are kept."""
    if isinstance(value, DeviceArray):
        return value._view
    if hasattr(value, "__cuda_array_interface__"):
        import numpy

        core.call("cubinkit_finish")
        fields = {**value.__cuda_array_interface__, "version": 3}
        return numpy.asarray(SimpleNamespace(__array_interface__=fields, owner=value))
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array_interface__"):
        import numpy

        return numpy.from_dlpack(value)
    return value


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


def encode_arguments(signature: str, sizes: list[int], values: list[Any]) -> list[bytes]:
    """A cubin gives only the sizes. The types are known if the kernel's name is mangled."""
    kernel, types = split_signature(signature)
    if len(values) != len(sizes):
        raise TypeError(f"{kernel} takes {len(sizes)} arguments, but {len(values)} were given")
    encoded: list[bytes] = []
    for index, (value, size) in enumerate(zip(values, sizes, strict=True)):
        try:
            declared = types[index] if len(types) == len(sizes) else ""
            encoded.append(_encode(_as_declared(value, declared), size))
            if len(encoded[-1]) != size:
                raise TypeError(f"expected {size} bytes, got {len(encoded[-1])}")
        except (TypeError, OverflowError) as error:
            raise TypeError(f"argument {index + 1} of {kernel}: {error}") from None
    return encoded
