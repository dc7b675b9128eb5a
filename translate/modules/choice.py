"""Which of a module's images each of its kernels runs from.

In order: what the presented GPU would take, the other code that it could load, code for other
GPUs, or none.
"""

import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from ...fatbin import Arch, FormatError, Image, choose
from ...fatbin.choice import obstacle
from ...ir import Program, Unsupported
from ...ir.ops import FIRST_WITH_TRANSACTIONS, outlasts_block
from ...ptx import PtxError
from ...sass import can_decode
from ..contract import Callee, Description, KernelInfo, VariableInfo
from .binding import Binding, describe_data
from .builds import Build, PtxBuild, SassBuild
from .mixed import with_inner_ptx

T = TypeVar("T")
SOURCES = ("auto", "sass", "ptx")
MAX_LOCAL_SIZE = 512 * 1024
EMPTY = "the kernel is empty there"


class Failure(NamedTuple):
    """Why a kernel cannot run from one image."""

    build: Build
    error: Unsupported

    def __str__(self) -> str:
        error = self.error
        if error.address is None:
            return f"{self.build}: {error.reason}"
        place = f"{error.address:#06x}" if error.source == "sass" else f"line {error.address}"
        return f"{self.build} at {place}, `{error.instruction}`: {error.reason}"


def summarise(failures: list[Failure]) -> str:
    """Each reason once, with the first image that has it."""
    firsts = {each.error.reason: each for each in reversed(failures)}
    repeats = [str(each.build) for each in failures if each is not firsts[each.error.reason]]
    listed = [str(each) for each in failures if each is firsts[each.error.reason]]
    return "; ".join([*listed, *([f"likewise {', '.join(repeats)}"] if repeats else [])])


class Choice(NamedTuple, Generic[T]):
    """`build` and `result` are None if the kernel is refused. `failures` came before."""

    build: Build | None
    result: T | None
    failures: list[Failure]

    @property
    def crashes(self) -> list[Failure]:
        return [each for each in self.failures if isinstance(each.error, Crash)]


class Crash(Unsupported):
    """A fault in cubinkit itself. It is always reported, and never cached."""


def as_refusal(error: Exception) -> Unsupported:
    if isinstance(error, Unsupported):
        return error
    if isinstance(error, FormatError | PtxError):
        return Unsupported(f"it is damaged: {error}")
    place = traceback.extract_tb(error.__traceback__)[-1]
    return Crash(f"internal error in {Path(place.filename).name}:{place.lineno}: {error!r}")


class DeviceModule:
    """The images of one module, for one device."""

    def __init__(self, images: Iterable[Image], device: Arch, source: str = "auto") -> None:
        self.images, self.device = list(images), device
        self.source = source if source in SOURCES else "auto"
        readable = [each for each in self.images if each.readable]
        pick, nearest = choose(readable, device), choose(_of_kind(readable, "ptx"), device)

        def rank(image: Image) -> tuple[int, ...]:
            is_ptx, distance = image.kind == "ptx", abs(image.arch.sm - device.sm)
            if not is_ptx and not can_decode(image.arch):
                return 3, distance
            if obstacle(image, device):
                return 2, image.arch.sm > device.sm, distance, is_ptx
            return image is not pick, distance, is_ptx, image is not nearest

        make = {"cubin": SassBuild, "ptx": PtxBuild}
        self.builds = [make[each.kind](each, device) for each in sorted(readable, key=rank)]
        if len(self.builds) == 1:
            self.builds = [with_inner_ptx(self.builds[0])]
        self.pick = next((each for each in self.builds if each.image is pick), None)
        self.candidates = [each for each in self.builds if self.source in ("auto", each.source)]

    @property
    def runs_on_gpu(self) -> bool:
        """Whether the presented GPU has code in the module that it can take."""
        return choose(self.images, self.device) is not None

    @cached_property
    def main(self) -> Build:
        """The image that says which kernels and variables the module has."""
        first = next(iter(self.candidates or self.builds), None)
        if first is None:
            held = ", ".join(dict.fromkeys(f"{each.arch} {each.kind}" for each in self.images))
            raise Unsupported(f"it has no machine code or PTX that can be read, only {held}")
        pick = self.pick if self.pick in self.candidates else None
        return pick if pick and pick.names.keys() - first.names.keys() else first

    def describe(self) -> Description:
        main = self.main
        variables = [VariableInfo(name, *each) for name, each in main.variables.items()]
        kernels = [*map(main.info, main.names)]
        return Description(describe_data(main), variables, kernels, main.references)

    def _stand_in(self, build: Build, name: str, program: Program) -> None:
        """Refuse a kernel that would not fit in with the rest of the module and with the host."""
        ours, theirs = build.info(name), self.main.info(name)
        if ours.parameters != theirs.parameters:
            raise Unsupported(f"its parameters are not those in the {self.main}")
        if build.references and build.references != self.main.references:
            raise Unsupported(f"its texture references are not those in the {self.main}")
        if _bounds(ours) != _bounds(theirs):
            raise Unsupported(f"its launch bounds are not those in the {self.main}")
        if build.uses_function_pointers(name):
            raise Unsupported(f"it cannot share pointers to functions with the {self.main}")
        counts = (op.name.startswith("mbarrier") for op in program.ops())
        if _counts_transactions(build) != _counts_transactions(self.main) and any(counts):
            raise Unsupported(f"its barriers in memory are not laid out as in the {self.main}")
        binding = Binding(build, self.main)
        for op in (op for op in program.ops() if op.name == "symbol"):
            binding.symbol(op.attrs["name"])

    def _lift(self, build: Build, name: str, outlines: bool) -> Program:
        return self._checked(build, name, build.outline(name) if outlines else build.lift(name))

    def _checked(self, build: Build, name: str, program: Program) -> Program:
        if (size := program.local_size) > MAX_LOCAL_SIZE:
            raise Unsupported(f"it needs {size} bytes of stack; the limit is {MAX_LOCAL_SIZE}")
        if build is not self.main:
            self._stand_in(build, name, program)
        return program

    def _may_be_empty(self, build: Build, name: str) -> bool:
        """Sources often leave a kernel's body out where they are built for another GPU."""
        if self.pick is None or name not in self.pick.names:
            return False
        if build.image.arch == self.pick.image.arch:
            return True
        with suppress(Unsupported):
            return not any(map(outlasts_block, self.pick.outline(name).ops()))
        return False

    def choose(
        self,
        name: str,
        finish: Callable[[Build, Program], T],
        outlines: bool = False,
        foresee: Callable[[Build], Unsupported | None] = lambda build: None,
        final: tuple[type[Unsupported], ...] = (),
    ) -> Choice[T]:
        """The first image from which the kernel lifts, and for which `finish` does not refuse.

        An image for which `foresee` gives a refusal is not lifted. After a `final` kind of refusal
        of machine code, no other image is tried.
        """
        failures: list[Failure] = []
        for build in self.candidates:
            try:
                if name not in build.names:
                    continue
                if error := foresee(build):
                    raise error
                program = self._lift(build, name, outlines)
                if any(map(outlasts_block, program.ops())) or self._may_be_empty(build, name):
                    return Choice(build, finish(build, program), failures)
                failures.append(Failure(build, Unsupported(EMPTY)))
            except (MemoryError, OSError):
                raise
            except Exception as error:
                failures.append(Failure(build, as_refusal(error)))
                if isinstance(error, final) and build.source == "sass":
                    break
        return Choice(None, None, failures)

    def choose_alone(
        self, name: str, failures: list[Failure], finish: Callable[[Build, Program], T]
    ) -> Choice[T]:
        """The last failure is for the kernel's size. Tries that image again, with far calls."""
        *earlier, (build, _) = failures
        assert isinstance(build, SassBuild)
        try:
            program = self._checked(build, name, build.lift_alone(name))
            return Choice(build, finish(build, program), earlier)
        except (MemoryError, OSError):
            raise
        except Exception as error:
            return Choice(None, None, [*earlier, Failure(build, as_refusal(error))])

    def choose_function(
        self, name: str, callee: Callee, finish: Callable[[Build, Program], T]
    ) -> Choice[T]:
        """What a far call has reached can come only from its caller's image."""
        machine_code = (each for each in self.builds if isinstance(each, SassBuild))
        build = next(each for each in machine_code if each.image.offset == callee.image)
        try:
            program = self._checked(build, name, build.outline_function(name, callee.address))
            return Choice(build, finish(build, program), [])
        except Unsupported as error:
            return Choice(None, None, [Failure(build, error)])

    def reason_for(self, choice: Choice[T]) -> str:
        """Why a kernel runs from the image that it does."""
        if choice.failures:
            return f"it cannot run from {summarise(choice.failures)}"
        if choice.build is self.pick:
            return f"an {self.device} GPU would take that"
        if self.source != "auto":
            return f"{self.source.upper()} was asked for"
        return f"the module has no machine code for {self.device} that has the kernel"

    def refusal(self, failures: list[Failure]) -> tuple[Unsupported, str]:
        """The main reason for which a kernel is refused, and what the user can do."""
        others = {each.source for each in self.builds} - {each.source for each in self.candidates}
        sources = {each.source for each in self.builds}
        if not failures:
            error = Unsupported(f"{self.source.upper()} was asked for, and the module has none")
            return error, "leave out --source"
        error = failures[0].error
        change = "avoid that instruction" if error.instruction else "avoid that feature"
        if others:
            return error, f"leave out --source {self.source}, as the module has other code too"
        if isinstance(error, Crash):
            return error, "report this as a bug in cubinkit"
        if error.reason == EMPTY:
            return error, f"build it for {self.device}, or present another GPU with --arch"
        if "does not define" in error.reason:
            return error, "link the module with the code that defines that"
        if "ptx" in sources:
            return error, f"{change} in the kernel's source"
        sm = max(self.device.sm, 75) if can_decode(self.device) else 75
        flags = f"-gencode arch=compute_{sm},code=compute_{sm}"
        return error, f"build it with PTX as well ({flags}), or {change}"


def _bounds(kernel: KernelInfo) -> tuple[object, ...]:
    """What limits the shapes of its launches."""
    clusters = kernel.required_cluster, kernel.needs_cluster, kernel.max_cluster_size
    return kernel.max_threads, kernel.required_block, *clusters


def _counts_transactions(build: Build) -> bool:
    sm = build.image.arch.sm
    return (max(sm, build.device.sm) if build.source == "ptx" else sm) >= FIRST_WITH_TRANSACTIONS


def _of_kind(images: list[Image], kind: str) -> list[Image]:
    return [each for each in images if each.kind == kind]
