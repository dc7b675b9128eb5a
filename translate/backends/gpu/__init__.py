"""Other makers' GPUs: OpenCL C, SPIR-V and AMD's code objects, each with a manifest.

`docs/internals/gpu-back-end.md` has the plan. The other files load only when a kernel is made,
since a launch on the CPU should not wait for them.
"""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple

from ....fatbin import demangle
from ....ir import Function, Unsupported
from ...modules.builds import Build
from ..base import Emulation, Job, Settings, Target, TargetError

if TYPE_CHECKING:
    from .lowering import Kernel
    from .manifest import Listing

# Without the last, a quotient or a root of singles may be off by some units in the last place.
_BUILD_OPTIONS = ["-cl-std=CL3.0", "-cl-fp32-correctly-rounded-divide-sqrt"]


class Piece(NamedTuple):
    """`code` is None for a module's variables."""

    listing: "Listing"
    code: Any = None
    emulation: Emulation | None = None


class _GpuTarget(Target[Piece]):
    # These are expanded here and not by the pipeline, so that they can first be counted.
    keeps = frozenset((
        "copy_async", "load_matrices", "store_matrices",
        "mbarrier_init", "mbarrier_arrive", "mbarrier_test",
    ))  # fmt: skip
    emulates = is_opencl = True

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        if len(settings.blocks) > 1:
            raise TargetError(f"the target {name} takes one block shape at most")
        if settings.features:
            raise TargetError(f"the target {name} has no choice of features")

    def keeps_call(self, callee: Function, calls: int) -> bool:
        from .subroutines import stays_a_call

        return stays_a_call(callee)

    @abstractmethod
    def _write(self, job: Job, kernel: "Kernel") -> Any: ...

    @abstractmethod
    def _about(self) -> dict[str, Any]:
        """The manifest's first fields."""

    def kernel(self, job: Job) -> Piece:
        from .lowering import lower
        from .manifest import list_kernel

        required = job.info.required_block
        block = required if any(required) else next(iter(self.settings.blocks), None)
        kernel = lower(job, block)
        counts = {name: len(places) for name, places in kernel.usage.emulated.items()}
        emulation = Emulation(len(kernel.usage.instructions), counts)
        return Piece(list_kernel(job, kernel, self.is_opencl), self._write(job, kernel), emulation)

    def variables(self, main: Build, module: int) -> Piece:
        from .manifest import list_variables

        return Piece(list_variables(main, module))

    def emulation(self, piece: Piece) -> Emulation | None:
        return piece.emulation

    def companions(self, pieces: list[Piece]) -> dict[str, bytes]:
        from .manifest import write_manifest

        head = {"target": self.name, **self._about()}
        return {".json": write_manifest(head, [each.listing for each in pieces])}


class OpenClTarget(_GpuTarget):
    forms = {"source": ".cl"}  # noqa: RUF012

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        if settings.cpu:
            raise TargetError("OpenCL C has no choice of chip")

    def _about(self) -> dict[str, Any]:
        return {"build_options": _BUILD_OPTIONS, "sub_group_sizes": [32, 64]}

    def _write(self, job: Job, kernel: "Kernel") -> dict[str, str]:
        from ...modules.sites import describe_checks
        from .source import write_source

        addresses = sorted(kernel.usage.instructions - {0})
        plan = describe_checks(job.build, job.info.name, job.program, addresses)
        sites = dict(zip(addresses, plan.sites, strict=True))
        return write_source(kernel, f"{demangle(job.info.name)}, from {job.build}", sites.get)

    def combine(self, pieces: list[Piece]) -> bytes:
        from .source import HEAD

        definitions = {name: text for each in pieces for name, text in (each.code or {}).items()}
        return "\n".join([HEAD, *definitions.values()]).encode()


class _CompiledTarget(_GpuTarget):
    """Its kernels go through LLVM. The first of its `chips` is the default."""

    chips: tuple[str, ...]

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        self.chip = settings.cpu or self.chips[0]
        if self.chip not in self.chips:
            raise TargetError(f"the target {name} takes as --cpu one of {', '.join(self.chips)}")


class SpirvTarget(_CompiledTarget):
    forms = {"binary": ".spv", "llvm": ".ll"}  # noqa: RUF012
    chips = ("wave32", "wave64")

    def _size(self) -> int:
        return int(self.chip.removeprefix("wave"))

    def _about(self) -> dict[str, Any]:
        return {"build_options": _BUILD_OPTIONS, "sub_group_sizes": [self._size()]}

    def _write(self, job: Job, kernel: "Kernel") -> dict[str, str]:
        from .spirv import Spirv

        return Spirv(self._size()).kernel(kernel)

    def combine(self, pieces: list[Piece]) -> bytes:
        from .spirv import Spirv

        return Spirv(self._size()).combine(
            [each.code for each in pieces if each.code], self.settings.form
        )


class AmdgpuTarget(_CompiledTarget):
    forms = {"object": ".hsaco", "asm": ".s", "llvm": ".ll"}  # noqa: RUF012
    chips = ("gfx90a", "gfx906", "gfx942", "gfx1100")
    is_opencl = False

    def _about(self) -> dict[str, Any]:
        from .amdgpu import Amdgpu

        return {"chip": self.chip, "sub_group_sizes": [Amdgpu(self.chip).wave_size]}

    def _write(self, job: Job, kernel: "Kernel") -> dict[str, str]:
        from .amdgpu import MOST_SHARED, Amdgpu

        if any(
            each.value is None and each.about["size"] > MOST_SHARED for each in kernel.arguments
        ):
            raise Unsupported(
                f"it needs more shared memory than the {MOST_SHARED} bytes of {self.chip}"
            )
        return Amdgpu(self.chip).kernel(kernel)

    def combine(self, pieces: list[Piece]) -> bytes:
        from .amdgpu import Amdgpu

        return Amdgpu(self.chip).combine(
            [each.code for each in pieces if each.code], self.settings.form
        )
