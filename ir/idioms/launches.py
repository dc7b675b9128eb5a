"""Dynamic parallelism: calls of CUDA's device runtime, which the driver carries out."""

import hashlib
import re
from collections.abc import Sequence

from ..builder import Builder
from ..nodes import I64, Const, Op, Value
from ..ops import FIRST_KERNEL_HANDLE, FIRST_RUNTIME_FUNCTION, RUNTIME_FUNCTIONS
from .barriers import thread_in_block

_NAME = re.compile(r"(__cudaCDP2|cuda)(\w+?)(?:_ptsz)?")
# A module that has these has the text of every error, and the driver only that of its own.
_BETTER_IN_MODULE = ("GetErrorName", "GetErrorString")


def runtime_function(name: str, is_defined: bool = False) -> str | None:
    """The function of the device runtime that is called in place of the one of that name.

    The definitions that libcudadevrt brings use private calls, so the driver's replace them.
    """
    match = _NAME.fullmatch(name)
    if not match or match[2] not in RUNTIME_FUNCTIONS:
        return None
    keeps_own = match[1] == "cuda" or match[2] in _BETTER_IN_MODULE
    return None if is_defined and keeps_own else match[2]


def parameters_of(function: str) -> list[tuple[int, int]]:
    """For each parameter, the words of a member, and those of the whole."""
    members = [(1 + (each[0] == "l"), len(each)) for each in RUNTIME_FUNCTIONS[function].split()]
    return [(width, width * count) for width, count in members]


def call_runtime(b: Builder, function: str, arguments: Sequence[Sequence[Value]]) -> Value:
    """Each argument is its words. The core gets the thread's number, and then every member."""
    members = [b.resize(thread_in_block(b), I64)]
    for words, (width, _) in zip(arguments, parameters_of(function), strict=True):
        pairs = map(b.pack, words[::2], words[1::2])
        members += pairs if width == 2 else (b.resize(each, I64) for each in words)
    address = FIRST_RUNTIME_FUNCTION + [*RUNTIME_FUNCTIONS].index(function)
    return b.make("host_call", I64, Const(I64, address), *members)


def calls_runtime(op: Op) -> bool:
    address = getattr(op.args[0], "bits", 0) if op.name == "host_call" else 0
    return 0 <= address - FIRST_RUNTIME_FUNCTION < len(RUNTIME_FUNCTIONS)


def kernel_handle(name: str) -> int:
    """What device code has for a kernel's address. All the images of a module agree on it."""
    digest = hashlib.blake2b(name.encode(errors="backslashreplace"), digest_size=7).digest()
    return FIRST_KERNEL_HANDLE + int.from_bytes(digest, "little")
