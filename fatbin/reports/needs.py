"""What software needs of a machine: its GPU, its driver and its processor."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .. import drivers, gpus
from ..arch import Arch
from ..container import Container, Image
from ..drivers import Version
from ..errors import FormatError
from ..host import Platform, needed_libraries
from ..inputs import Binary, Track, untracked
from .details import build_of
from .verdicts import Modules

# It stands for the GPUs of generations to come, which run only PTX.
FUTURE = 999
ARCHITECTURES = (*gpus.KNOWN, FUTURE)
_WITH_KERNELS = re.compile(
    r"lib(cu(blas|blasLt|dnn|dss|fft|rand|solver|sparse|sparseLt|tensor)|nccl|npp\w+|"
    r"nv(infer|jpeg|shmem_host))\.so"
)


class DriverNeed(NamedTuple):
    """The least CUDA version that the driver must serve, and a clause that says why."""

    cuda: Version
    cause: str

    @property
    def branch(self) -> int | None:
        return drivers.BRANCHES.get(self.cuda)


@dataclass
class Needs:
    """Those of one binary or, added up, of several. The counts are of modules on the given GPU.

    No module fails on the architectures in `runs_on`, some kernel runs on those in `has_code_for`,
    and many modules have machine code for those in `built_for`. On such a GPU, a module without
    code is `specialised`. `failing` counts the others by file. `libraries` are those with kernels
    of their own that are linked against.
    """

    platforms: set[Platform] = field(default_factory=set)
    runs_on: set[int] = field(default_factory=lambda: set(ARCHITECTURES))
    has_code_for: set[int] = field(default_factory=set)
    built_for: set[int] = field(default_factory=set)
    driver: DriverNeed | None = None
    native: int = 0
    jit: int = 0
    specialised: int = 0
    failing: dict[str, int] = field(default_factory=dict)
    libraries: set[str] = field(default_factory=set)

    def lacks_host(self, machine: str | None) -> bool:
        machines = {each.machine for each in self.platforms}
        return bool(machine and machines) and machine not in machines


def _greatest(needs: Iterable[DriverNeed | None]) -> DriverNeed | None:
    return max(filter(None, needs), key=lambda each: each.cuda, default=None)


def combined(parts: list[Needs]) -> Needs:
    return Needs(
        {platform for each in parts for platform in each.platforms},
        set(ARCHITECTURES).intersection(*(each.runs_on for each in parts)),
        set[int]().union(*(each.has_code_for for each in parts)),
        set[int]().union(*(each.built_for for each in parts)),
        _greatest(each.driver for each in parts),
        sum(each.native for each in parts),
        sum(each.jit for each in parts),
        sum(each.specialised for each in parts),
        {name: count for each in parts for name, count in each.failing.items()},
        {name for each in parts for name in each.libraries},
    )


def of_package(parts: list[Needs], device: Arch | None, host: str | None, trusting: bool) -> Needs:
    """From those of its files. If some are for that processor, those for others are left out.

    If `trusting`, the package is taken to avoid its specialised modules on other GPUs.
    """
    if any(each.platforms and not each.lacks_host(host) for each in parts):
        parts = [each for each in parts if not each.lacks_host(host)]
    built_for = combined(parts).built_for

    def excused(part: Needs) -> Needs:
        among = part.has_code_for & built_for
        if device and device.sm in among:
            part = replace(part, specialised=sum(part.failing.values()), failing={})
        return replace(part, runs_on=part.runs_on | among) if trusting else part

    return combined([*map(excused, parts)])


def _needs_of_image(modules: Modules, image: Image, in_fatbin: bool) -> Iterator[DriverNeed]:
    build = modules.read(build_of, image)
    if build and build.toolkit:
        cause = f"it was built with CUDA {build.toolkit}"
        yield DriverNeed(drivers.cuda_of_toolkit(build.toolkit), cause)
    if build and build.ptx_version:
        cause = f"the driver must compile its PTX {build.ptx_version}"
        yield DriverNeed(drivers.cuda_of_ptx(build.ptx_version), cause)
    if in_fatbin and image.compression == "zstd":
        yield DriverNeed(drivers.FIRST_WITH_ZSTD, "its device code is compressed with zstd")


def _driver_need(modules: Modules, taken: dict[Container, Image]) -> DriverNeed | None:
    """With nothing `taken`, it is the one for a GPU that has machine code, if any has."""
    # Modules for the same architectures come from one toolkit, but each PTX has its own version.
    firsts = {group[0] for group in modules.groups}
    if taken:
        samples = {each: i for each, i in taken.items() if i.kind == "ptx" or each in firsts}
    else:
        samples = {each: min(each.images, key=lambda i: (i.kind, i.size)) for each in firsts}
    return _greatest(
        need
        for container, image in sorted(samples.items(), key=lambda each: each[0].offset)
        if image.kind != "ptx" or modules.names(image)
        for need in _needs_of_image(modules, image, bool(container.stored))
    )


def _libraries(binary: Binary) -> set[str]:
    with suppress(FormatError):  # the damage is reported with the file's sections
        return set(filter(_WITH_KERNELS.match, needed_libraries(memoryview(binary.data))))
    return set()


def needs_of(modules: Modules, device: Arch | None, track: Track = untracked) -> Needs:
    binary, taken = modules.binary, modules.taken(device, track) if device else {}
    failing = sum(1 for _ in modules.failing(device)) if device else 0
    every = [*map(Arch, {*ARCHITECTURES, *([device.sm] if device else [])})]
    return Needs(
        platforms={binary.platform} if binary.platform else set(),
        runs_on={each.sm for each in every if not any(modules.failing(each))},
        has_code_for={each.sm for each in every if modules.has_code_for(each)},
        built_for={each.sm for each in every if modules.is_built_for(each)},
        driver=_driver_need(modules, taken),
        native=sum(image.kind == "cubin" for image in taken.values()),
        jit=sum(image.kind == "ptx" and bool(modules.names(image)) for image in taken.values()),
        failing={binary.name: failing} if failing else {},
        libraries=_libraries(binary),
    )
