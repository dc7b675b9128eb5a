"""Where a binary's bytes go."""

import hashlib
from dataclasses import dataclass, field

from ..arch import Arch
from ..container import Image
from ..errors import Bytes
from ..inputs import Binary


@dataclass
class ImageSizes:
    """The images of one kind and architecture. A duplicate equals an earlier one, as stored."""

    images: int = 0
    stored_size: int = 0
    size: int = 0
    duplicates: int = 0
    duplicate_stored_size: int = 0


@dataclass
class KernelSizes:
    """A kernel's machine code. A duplicate equals earlier code for the same architecture."""

    copies: int = 0
    size: int = 0
    duplicates: int = 0
    duplicate_size: int = 0
    architectures: set[Arch] = field(default_factory=set)


class Sizes:
    """Totals over the images that are added to it."""

    def __init__(self) -> None:
        self.architectures: dict[tuple[Arch, str], ImageSizes] = {}
        self.kernels: dict[str, KernelSizes] = {}
        self._seen: set[tuple[str, Arch, bytes]] = set()

    def _is_duplicate(self, kind: str, arch: Arch, data: Bytes) -> bool:
        count = len(self._seen)
        self._seen.add((kind, arch, hashlib.sha256(data).digest()))
        return len(self._seen) == count

    def add(self, binary: Binary, image: Image) -> None:
        totals = self.architectures.setdefault((image.arch, image.kind), ImageSizes())
        duplicate = self._is_duplicate(image.kind, image.arch, image.stored)
        totals.images += 1
        totals.stored_size += image.stored_size
        totals.size += image.size
        totals.duplicates += duplicate
        totals.duplicate_stored_size += duplicate * image.stored_size
        if image.kind == "cubin" and image.readable:
            binary.attempt(self._add_kernels, image)

    def _add_kernels(self, image: Image) -> None:
        by_section = {kernel.section: kernel for kernel in image.cubin().kernels.values()}
        for kernel in by_section.values():
            duplicate = self._is_duplicate("kernel", image.arch, code := kernel.code)
            totals = self.kernels.setdefault(kernel.name, KernelSizes())
            totals.copies += 1
            totals.size += len(code)
            totals.duplicates += duplicate
            totals.duplicate_size += duplicate * len(code)
            totals.architectures.add(image.arch)
