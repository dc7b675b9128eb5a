"""Whether a real GPU would run a binary's kernels."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

from ..arch import Arch
from ..choice import choose, obstacle
from ..container import Container, Image
from ..errors import FormatError
from ..inputs import Binary, Track, untracked
from ..mapping import WINDOW, release
from .details import kernel_names

T = TypeVar("T")
# The CUDA runtime registers what is in these sections. A program loads anything else by choice.
_REGISTERED = (".nv_fatbin", ".nv_fatb", None)
_PARTS = "__nv_relfatbin"  # relocatable code
_STATUS_OF_KIND = {"cubin": "native", "ptx": "jit"}
_MANY_MODULES = 8
_READ_AHEAD = 1 << 17


@dataclass
class ModuleVerdict:
    """What a GPU does with one module.

    `status` is "native", "jit" (the driver compiles PTX first), "fails" (no kernel image), or
    "unused": it has no machine code for the GPU, but is not needed. `missing` has the kernels
    that it has for other architectures, and that nothing in the binary has for this one.
    """

    container: Container
    status: str
    image: Image | None
    kernels: list[str]
    reason: str | None = None
    missing: list[str] = field(default_factory=list)


def _why_not(container: Container, device: Arch) -> str:
    by_cause: dict[str | None, dict[str, None]] = {}
    for image in sorted(container.images, key=lambda image: image.arch):
        by_cause.setdefault(obstacle(image, device), {})[f"{image.arch} {image.kind}"] = None
    return "; ".join(f"{', '.join(held)}: {cause}" for cause, held in by_cause.items())


def _some_kernels(container: Container) -> set[str]:
    """Those of its smallest image. Whoever reads the module reports any damage."""
    readable = [each for each in container.images if each.readable]
    with suppress(FormatError):
        return {*kernel_names(min(readable, key=lambda each: each.size))} if readable else set()
    return set()


def _linked(modules: list[Container], parts: list[Container]) -> list[Container]:
    """Those that may come from the parts. Any other was compiled whole, and has other kernels."""
    if not parts or len(modules) < 2:
        return modules
    in_parts = set[str]().union(*map(_some_kernels, parts))
    return [each for each in modules if not (own := _some_kernels(each)) or own & in_parts]


def modules_for(binary: Binary, device: Arch) -> list[list[Container]]:
    """Each module that a program may load, followed by the parts that it may be linked from.

    That leaves out those that a library keeps for other GPUs, which `check` has as "unused".
    """
    sections = {each: binary.section_at(each.offset) for each in binary.containers if each.images}
    parts = [each for each, name in sections.items() if name == _PARTS]
    parts = parts if parts[1:] or _REGISTERED[0] in sections.values() else []
    whole = [each for each in sections if each not in parts]
    fitting = {each for each in whole if choose(each.images, device)}
    wanted = (e for e in whole if e in fitting or not fitting or sections[e] in _REGISTERED)
    linked = {*_linked([each for each in whole if sections[each] in _REGISTERED], parts)}
    modules = [[each, *(parts if each in linked else ())] for each in wanted]
    unlinked = parts and _REGISTERED[0] not in sections.values()
    return [*modules, *([[parts[0], *parts]] if unlinked else [])]


class Modules:
    """A binary's modules. An image is unpacked only when an answer depends on it, and only once."""

    def __init__(self, binary: Binary) -> None:
        self.binary, self.containers = binary, [each for each in binary.containers if each.images]
        self._names: dict[Image, list[str] | None] = {}
        self._mapped = 0
        # A library has thousands of modules, but few sets of architectures. The smallest lead.
        alike: dict[object, list[Container]] = {}
        for each in sorted(self.containers, key=lambda each: each.size):
            held = frozenset((image.kind, image.arch) for image in each.images)
            alike.setdefault((held, self._is_optional(each)), []).append(each)
        self.groups = list(alike.values())

    def _is_optional(self, container: Container) -> bool:
        """Libraries keep one such module for each architecture, and load the one that fits."""
        return self.binary.section_at(container.offset) not in _REGISTERED

    def read(self, read: Callable[[Image], T], image: Image) -> T | None:
        self._mapped += image.stored_size + _READ_AHEAD
        if self._mapped > WINDOW:
            self._mapped = 0
            release(self.binary.data)
        return self.binary.attempt(read, image)

    def names(self, image: Image) -> list[str]:
        if image not in self._names:
            self._names[image] = self.read(kernel_names, image)
        return self._names[image] or []

    def _is_empty(self, container: Container) -> bool:
        images = sorted(container.images, key=lambda each: (each.kind, each.size))
        return all(i.readable and not self.names(i) and self._names[i] == [] for i in images)

    def _taken(self, device: Arch, kind: str | None = None) -> Iterator[tuple[Container, Image]]:
        for group in self.groups:
            if (first := choose(group[0].images, device)) and kind in (None, first.kind):
                yield from ((each, choose(each.images, device) or first) for each in group)

    def failing(self, device: Arch) -> Iterator[Container]:
        """The modules whose kernels fail with "no kernel image"."""
        something_runs = self.has_code_for(device)
        for group in (each for each in self.groups if not choose(each[0].images, device)):
            is_link_input = all(image.kind == "lto" for image in group[0].images)
            if not (something_runs and (is_link_input or self._is_optional(group[0]))):
                yield from (each for each in group if not self._is_empty(each))

    def has_code_for(self, device: Arch) -> bool:
        return any(self.names(image) for _, image in self._taken(device))

    def is_built_for(self, device: Arch) -> bool:
        """Whether so many modules have machine code for it that others leave it out by design."""
        with_kernels = (each for each in self._taken(device, "cubin") if self.names(each[1]))
        return any(islice(with_kernels, _MANY_MODULES - 1, None))

    def taken(self, device: Arch, track: Track = untracked) -> dict[Container, Image]:
        """The image that the driver loads for each module that is needed."""
        found = dict(self._taken(device))
        native: set[str] = set()
        for container in track([e for e in self.containers if e in found], self.binary.name):
            names = self.names(found[container])
            native.update(names if found[container].kind == "cubin" else ())
        for container, image in self._taken(device, "ptx"):
            if self._is_optional(container) and native.issuperset(self.names(image)):
                del found[container]
        return found

    def verdicts(self, device: Arch, track: Track = untracked) -> list[ModuleVerdict]:
        every = {
            container: [*dict.fromkeys(n for each in container.images for n in self.names(each))]
            for container in track(self.containers, self.binary.name)
        }
        failing, taken = set(self.failing(device)), self.taken(device)
        available = {name for image in taken.values() for name in self.names(image)}

        def verdict(container: Container, names: list[str]) -> ModuleVerdict:
            missing = [name for name in names if name not in available and container not in failing]
            if image := choose(container.images, device):
                status = _STATUS_OF_KIND[image.kind] if container in taken else "unused"
                return ModuleVerdict(container, status, image, self.names(image), None, missing)
            status = "fails" if container in failing else "unused"
            reason = _why_not(container, device)
            return ModuleVerdict(container, status, None, names, reason, missing)

        return [verdict(*each) for each in every.items()]


def check(binary: Binary, device: Arch, track: Track = untracked) -> list[ModuleVerdict]:
    """The driver's choice for each module, on a GPU of that architecture."""
    return Modules(binary).verdicts(device, track)
