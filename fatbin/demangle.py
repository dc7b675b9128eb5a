"""C++ names, through the demangler of the system's C++ library."""

import ctypes
from collections.abc import Callable
from functools import cache


@cache
def _demangler() -> Callable[[str], str]:
    try:
        library = ctypes.CDLL("libstdc++.so.6")
    except OSError:
        return str
    convert, free = library["__cxa_demangle"], library["free"]
    convert.restype = ctypes.c_void_p
    free.argtypes = [ctypes.c_void_p]

    def call(name: str) -> str:
        text = convert(name.encode(), None, None, None)
        if not text:
            return name
        try:
            return ctypes.string_at(text).decode("utf-8", "backslashreplace")
        finally:
            free(text)

    return call


def demangle(name: str) -> str:
    """The readable form of a mangled name; any other name as it is."""
    return _demangler()(name) if name.startswith("_Z") else name
