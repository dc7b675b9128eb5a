"""How the kernels of one build differ from those of another."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..arch import Arch
from ..container import Image
from ..inputs import Binary
from .details import kernel_names

# nvcc puts a file's name and a hash of its path into the names of what is private to it.
_STATIC_PREFIX = re.compile(r"^__nv_static_(\d{1,4})_")
_PRIVATE_SCOPE = re.compile(r"(\d{1,4})(_GLOBAL__N_|_INTERNAL_)")


class Figures(NamedTuple):
    """`spills` counts instructions. `local_size` is the bytes of spills, local arrays and calls."""

    size: int
    registers: int
    spills: int
    local_size: int


class Key(NamedTuple):
    arch: Arch
    kind: str
    name: str


class Change(NamedTuple):
    """`change` is "added", "lost" or "changed". PTX has no figures."""

    change: str
    key: Key
    old: Figures | None
    new: Figures | None


def _stable(name: str) -> str:
    if match := _STATIC_PREFIX.match(name):
        name = name[match.end() + int(match[1]) + 1 :]
    pieces, at = list[str](), 0
    while match := _PRIVATE_SCOPE.search(name, at):
        pieces += name[at : match.start()], f"{len(match[2]) + 1}{match[2]}1"
        at = max(match.end(1) + int(match[1]), match.end())
    return "".join([*pieces, name[at:]])


def _figures(image: Image) -> list[tuple[str, Figures | None]]:
    if image.kind != "cubin":
        return [(name, None) for name in kernel_names(image)]
    return [
        (name, Figures(k.section.size, k.registers, k.spills, k.stack_size + k.local_size))
        for name, k in image.cubin().kernels.items()
    ]


class Inventory:
    """The kernels of the images that are added to it. Of copies, each greatest figure counts."""

    def __init__(self) -> None:
        self.kernels: dict[Key, Figures | None] = {}

    def add(self, binary: Binary, image: Image) -> None:
        for name, figures in (image.readable and binary.attempt(_figures, image)) or ():
            key = Key(image.arch, image.kind, _stable(name))
            known = self.kernels.get(key)
            self.kernels[key] = Figures(*map(max, known, figures)) if known and figures else figures

    def changes_to(self, new: "Inventory") -> Iterator[Change]:
        for key in sorted(self.kernels.keys() | new.kernels.keys()):
            before, after = self.kernels.get(key), new.kernels.get(key)
            if key not in new.kernels:
                yield Change("lost", key, before, None)
            elif key not in self.kernels:
                yield Change("added", key, None, after)
            elif before != after:
                yield Change("changed", key, before, after)
