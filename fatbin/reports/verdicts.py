"""Whether a real GPU would run a binary's kernels."""

from dataclasses import dataclass, field

from ..arch import Arch
from ..choice import choose, obstacle
from ..container import Container, Image
from ..inputs import Binary, Track, untracked
from .details import kernel_names

# The CUDA runtime registers what is in these sections. A program loads anything else by choice.
_REGISTERED = (".nv_fatbin", ".nv_fatb", None)
_PARTS = "__nv_relfatbin"  # relocatable code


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


def _judge(binary: Binary, container: Container, device: Arch) -> ModuleVerdict:
    names = {image: binary.attempt(kernel_names, image) for image in container.images}
    every = list(dict.fromkeys(name for listed in names.values() for name in listed or ()))
    if image := choose(container.images, device):
        status = "native" if image.kind == "cubin" else "jit"
        return ModuleVerdict(container, status, image, names[image] or [], missing=every)
    empty = not every and all(each.readable and names[each] == [] for each in names)
    return ModuleVerdict(
        container, "unused" if empty else "fails", None, every, _why_not(container, device)
    )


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
    modules = [[each, *(parts if sections[each] in _REGISTERED else ())] for each in wanted]
    unlinked = parts and _REGISTERED[0] not in sections.values()
    return [*modules, *([[parts[0], *parts]] if unlinked else [])]


def check(binary: Binary, device: Arch, track: Track = untracked) -> list[ModuleVerdict]:
    """The driver's choice for each module, on a GPU of that architecture."""
    containers = [container for container in binary.containers if container.images]
    verdicts = [_judge(binary, each, device) for each in track(containers, binary.name)]
    native = {name for each in verdicts if each.status == "native" for name in each.kernels}
    available = native.union(*(each.kernels for each in verdicts if each.status == "jit"))
    for verdict in verdicts:
        # Libraries keep one such module for each architecture, and load the one that fits.
        optional = binary.section_at(verdict.container.offset) not in _REGISTERED
        link_input = all(image.kind == "lto" for image in verdict.container.images)
        if verdict.status == "fails" and available and (optional or link_input):
            verdict.status, verdict.missing = "unused", verdict.kernels
        elif verdict.status == "jit" and optional and native.issuperset(verdict.kernels):
            verdict.status = "unused"
        verdict.missing = [name for name in verdict.missing if name not in available]
    return verdicts
