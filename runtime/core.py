"""The native core, through the same driver API that CUDA programs use."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import Any

from .environment import DRIVER, check_variables, core_settings
from .errors import CudaError, KernelRefused

_NOT_READY, _HEAP_LIMIT = 600, 2


@cache
def _uninitialized() -> ctypes.CDLL:
    check_variables()
    library = ctypes.CDLL(str(DRIVER))
    library.cubinkit_message.restype = ctypes.c_char_p
    if "CUBINKIT_PYTHON" not in os.environ:
        for name, value in (core_settings() | {"CUDA_VISIBLE_DEVICES": "0"}).items():
            library.cubinkit_configure(name.encode(), os.fsencode(value))
    return library


@cache
def _library() -> ctypes.CDLL:
    _call(_uninitialized(), "cuInit", 0)
    return _uninitialized()


def backends() -> list[str]:
    """A line for each value of `cubin-run --backend`, with the verdict of its self-test."""
    lines: list[bytes] = []
    receive = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(lines.append)
    _call(_uninitialized(), "cubinkit_backends", receive)
    return [each.decode() for each in lines]


def call(name: str, *args: Any) -> str:
    """Call the core, and raise if it fails. Returns any message that it left."""
    return _call(_library(), name, *args)


def _call(library: ctypes.CDLL, name: str, *args: Any) -> str:
    library.cubinkit_keep_messages()
    code = getattr(library, name)(*args)
    message = library.cubinkit_message().decode(errors="backslashreplace")
    if code:
        description = ctypes.c_char_p()
        library.cuGetErrorString(code, ctypes.byref(description))
        raise CudaError(code, message or (description.value or b"").decode())
    return message


def call_quietly(name: str, *args: Any) -> None:
    """For the garbage collector, which may run in the middle of another `call`."""
    _library().cuCtxPushCurrent_v2(_home())
    getattr(_library(), name)(*args)
    _library().cuCtxPopCurrent_v2(None)


def _new_context() -> ctypes.c_void_p:
    context = ctypes.c_void_p()
    call("cuCtxCreate_v2", ctypes.byref(context), 0, 0)
    call("cuCtxPopCurrent_v2", None)
    return context


# It owns the modules and the memory. No kernel runs in it, so no fault can spoil it.
_home = cache(_new_context)
_spare_contexts: list[ctypes.c_void_p] = []


@contextmanager
def in_context(context: ctypes.c_void_p | None = None) -> Iterator[None]:
    call("cuCtxPushCurrent_v2", context or _home())
    try:
        yield
    finally:
        call("cuCtxPopCurrent_v2", None)


def set_heap_size(size: int) -> None:
    """Set how many bytes `malloc` in kernels can give out, before the first kernel calls it."""
    with in_context():
        call("cuCtxSetLimit", _HEAP_LIMIT, ctypes.c_size_t(size))


def _refusal(error: CudaError, kernel: str, shape: tuple[int, ...]) -> CudaError:
    fields, address = [ctypes.c_char_p() for _ in range(3)], ctypes.c_int64()
    if not _library().cubinkit_refusal(*map(ctypes.byref, (*fields, address))):
        return CudaError(
            error.code, f"cannot launch {kernel} on grid {shape[:3]}, block {shape[3:]}: {error}"
        )
    place = None if address.value < 0 else address.value
    reason, instruction, advice = ((each.value or b"").decode() for each in fields)
    return KernelRefused(str(error), kernel, reason, place, instruction, advice)


class Queue:
    """Launches in order. It has a context of its own, so that its faults are raised to it alone."""

    def __init__(self) -> None:
        try:
            self._context = _spare_contexts.pop()
        except IndexError:
            self._context = _new_context()

    def launch(
        self,
        function: ctypes.c_void_p,
        name: str,
        shape: tuple[int, ...],
        shared: int,
        values: list[bytes],
    ) -> None:
        """`shape` is the grid's dimensions, then the block's."""
        pointers = (ctypes.c_char_p * len(values))(*values)
        with in_context(self._context):
            try:
                call("cuLaunchKernel", function, *shape, shared, None, pointers, None)
            except CudaError as error:
                failure = _refusal(error, name, shape)
                self.finish()  # an earlier launch's fault comes first
                raise failure from None

    def is_idle(self) -> bool:
        with in_context(self._context):
            return _library().cuStreamQuery(None) != _NOT_READY

    def finish(self) -> None:
        with in_context(self._context):
            try:
                call("cuCtxSynchronize")
            except CudaError:
                call("cubinkit_recover")
                raise

    def close(self) -> None:
        _library().cuCtxPushCurrent_v2(self._context)
        _library().cubinkit_recover()
        _library().cuCtxPopCurrent_v2(None)
        _spare_contexts.append(self._context)


def launch(
    function: ctypes.c_void_p, name: str, shape: tuple[int, ...], shared: int, values: list[bytes]
) -> None:
    """Run a kernel to its end."""
    with closing(Queue()) as queue:
        queue.launch(function, name, shape, shared, values)
        queue.finish()
