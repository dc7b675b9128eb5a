"""Finding the device code in a file."""

import mmap
import os
import re

from .arch import Arch
from .container import SIGNATURE, Container, Image, parse_container
from .cubin import Cubin
from .elf import is_cubin
from .errors import FormatError

_PTX_HEAD = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s|//[^\n]*+|/\*.*?\*/)*+\.version\s.*?^\s*\.target\s+(sm_\d{2,3}[af]?)",
    re.DOTALL | re.MULTILINE,
)
_PTX_HEAD_LIMIT = 1 << 16


def _alone(kind: str, arch: Arch, data: memoryview) -> list[Container]:
    return [Container(0, len(data), (Image(kind, arch, 0, len(data), data),))]


def scan(data: bytes | mmap.mmap) -> list[Container]:
    """The modules in a cubin, PTX text, a fatbin, or any file that embeds fatbins.

    Libraries keep containers in sections of any name, and not always behind a wrapper, so the
    whole file is searched. A match counts if its entries fill it exactly.
    """
    view = memoryview(data)
    if is_cubin(view):
        return _alone("cubin", Cubin(bytes(view)).arch, view)
    if ptx := _PTX_HEAD.match(bytes(view[:_PTX_HEAD_LIMIT])):
        return _alone("ptx", Arch.parse(ptx[1].decode()), view)
    containers: list[Container] = []
    at = data.find(SIGNATURE, 0)
    while at >= 0:
        try:
            container = parse_container(view, at)
        except FormatError:
            if at == 0:
                raise
            at += len(SIGNATURE)
        else:
            if container.images:
                containers.append(container)
            at += container.size
        at = data.find(SIGNATURE, at)
    return containers


def read(path: str | os.PathLike[str]) -> list[Container]:
    """The modules in a file, which is mapped rather than read where that is possible."""
    with open(path, "rb") as file:
        try:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (ValueError, OSError):
            data = file.read()
    return scan(data)
