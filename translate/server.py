"""The translator process. The native core starts it, with a socket as its standard input.

A request is six fields, each after its length. The answer is one record, after its length.
"""

import gc
import os
import socket
import traceback
from enum import IntEnum
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ..fatbin import Arch, Cubin, FormatError, demangle, scan
from ..ir import Unsupported
from . import cache
from .module import choose_cubin, describe
from .record import Field, encode


class Status(IntEnum):
    """The driver's error codes."""

    SUCCESS = 0
    INVALID_IMAGE = 200
    NO_BINARY_FOR_GPU = 209


class Request(NamedTuple):
    image: bytes
    arch: str
    source: str
    kernel: str  # empty to ask about the module
    block: str  # three sizes, and 1 if its clusters have several blocks
    cache_path: str


@lru_cache(maxsize=8)
def _cubin(image: bytes, arch: str, source: str) -> Cubin:
    containers = scan(image)
    if not containers:
        raise FormatError("it is not a cubin, a fatbin or PTX")
    for offset, cause in containers[0].problems:
        raise FormatError(f"at {offset:#x}: {cause}")
    return choose_cubin(containers[0], Arch.parse(arch or "sm_80"), source)


def _translate(request: Request) -> Field:
    cubin = _cubin(request.image, request.arch, request.source)
    if not request.kernel:
        return describe(cubin)
    from .kernel import to_ir, to_native  # LLVM takes a while to load

    x, y, z, in_clusters = map(int, request.block.split())
    program = to_ir(cubin.kernels[request.kernel])
    return to_native(program, (x, y, z), in_clusters=bool(in_clusters))


def _failure(request: Request, status: Status, error: Unsupported) -> Field:
    if not request.kernel:
        return status, f"cannot load a module: {error.reason}"
    place = "" if error.address is None else f" at {error.address:#06x}, `{error.instruction}`"
    name = demangle(request.kernel)
    names = name if name == request.kernel else f"{name} ({request.kernel})"
    message = f"cannot translate kernel {names}{place}: {error.reason}"
    return (
        status,
        message,
        error.reason,
        error.instruction,
        -1 if error.address is None else error.address,
    )


def answer(request: Request) -> tuple[bytes, bool]:
    """The record, and whether it is worth keeping."""
    try:
        return encode((Status.SUCCESS, _translate(request))), True
    except Unsupported as error:
        return encode(_failure(request, Status.NO_BINARY_FOR_GPU, error)), True
    except FormatError as error:
        return encode(_failure(request, Status.INVALID_IMAGE, Unsupported(str(error)))), True
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        bug = f"internal error in {Path(place.filename).name}:{place.lineno}: {error!r}"
        return encode(_failure(request, Status.NO_BINARY_FOR_GPU, Unsupported(bug))), False


def _receive(stream: BinaryIO) -> Request | None:
    fields: list[bytes] = []
    for _ in Request._fields:
        header = stream.read(8)
        fields.append(stream.read(size := int.from_bytes(header, "little")))
        if len(header) < 8 or len(fields[-1]) < size:
            return None
    return Request(fields[0], *map(os.fsdecode, fields[1:]))


def serve() -> None:
    """Answer requests until the host program closes the socket."""
    os.setsid()  # Ctrl-C is for the host program; its end then ends us.
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    gc.set_threshold(100_000)
    can_store = True
    with socket.socket(fileno=0) as connection, connection.makefile("rb") as stream:
        try:
            while request := _receive(stream):
                record, lasting = answer(request)
                if lasting and can_store and request.cache_path:
                    can_store = cache.store(Path(request.cache_path), record)
                connection.sendall(encode(record))
        except ConnectionError:
            pass
    os._exit(0)
