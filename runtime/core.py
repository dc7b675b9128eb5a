"""The native core, through the same driver API that CUDA programs use."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from .environment import DRIVER, core_settings
from .errors import CudaError, KernelRefused


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(DRIVER))
    library.cubinkit_message.restype = ctypes.c_char_p
    if "CUBINKIT_PYTHON" not in os.environ:
        for name, value in core_settings().items():
            library.cubinkit_configure(name.encode(), os.fsencode(value))
    library.cuInit(0)
    return library


def call(name: str, *args: Any) -> str:
    """Call the core, and raise if it fails. Returns any message that it left."""
    library = _library()
    library.cubinkit_keep_messages()
    code = getattr(library, name)(*args)
    message = library.cubinkit_message().decode(errors="backslashreplace")
    if code:
        description = ctypes.c_char_p()
        library.cuGetErrorString(code, ctypes.byref(description))
        raise CudaError(code, message or (description.value or b"").decode())
    return message


@cache
def _context() -> ctypes.c_void_p:
    """A context of our own, so that a fault does not spoil one that other code is using."""
    context = ctypes.c_void_p()
    call("cuCtxCreate_v2", ctypes.byref(context), 0, 0)
    call("cuCtxPopCurrent_v2", None)
    return context


@contextmanager
def in_context() -> Iterator[None]:
    call("cuCtxPushCurrent_v2", _context())
    try:
        yield
    finally:
        call("cuCtxPopCurrent_v2", None)


def _refusal(error: CudaError, kernel: str, shape: tuple[int, ...]) -> CudaError:
    fields, address = [ctypes.c_char_p() for _ in range(3)], ctypes.c_int64()
    if not _library().cubinkit_refusal(*map(ctypes.byref, (*fields, address))):
        return CudaError(
            error.code, f"cannot launch {kernel} on grid {shape[:3]}, block {shape[3:]}: {error}"
        )
    place = None if address.value < 0 else address.value
    reason, instruction, advice = ((each.value or b"").decode() for each in fields)
    return KernelRefused(str(error), kernel, reason, place, instruction, advice)


def launch(
    function: ctypes.c_void_p, name: str, shape: tuple[int, ...], shared: int, values: list[bytes]
) -> None:
    """Run a kernel to its end. `shape` is the grid's dimensions, then the block's."""
    pointers = (ctypes.c_char_p * len(values))(*values)
    with in_context():
        try:
            fault = call("cuLaunchKernel", function, *shape, shared, None, pointers, None)
        except CudaError as error:
            raise _refusal(error, name, shape) from None
        try:
            call("cuCtxSynchronize")
        except CudaError as error:
            # Unlike a GPU's, the context holds nothing that the fault could have left broken.
            _context.cache_clear()
            raise CudaError(error.code, fault or str(error)) from None


def unload(module: ctypes.c_void_p) -> None:
    """The garbage collector calls this, perhaps in the middle of another `call`."""
    _library().cuModuleUnload(module)
