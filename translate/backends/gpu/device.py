"""Code for the core's OpenCL device, which builds it for one shape of block."""

from ....ir import Function, Unsupported
from ....ir.ops import TEXTURE_OPERATIONS
from ...contract import (
    ArgumentKind,
    ModuleData,
    OpenClArgument,
    OpenClCode,
    OpenClSource,
    Place,
    Translation,
)
from ...modules.choice import Failure
from ...passes.guards import used_pointers
from ...record import encode
from ..base import DeviceBackend, Job
from . import _BUILD_OPTIONS, OpenClTarget
from .lowering import Kernel, lower
from .manifest import list_kernel
from .meetings import FAULTS
from .source import HEAD, write_source
from .subroutines import stays_a_call
from .textures import texture_unit


def with_head(*definitions: str) -> OpenClSource:
    return OpenClSource("\n".join([HEAD, *definitions]), " ".join(_BUILD_OPTIONS))


def _arguments(job: Job, kernel: Kernel) -> tuple[list[OpenClArgument], list[Place]]:
    arguments, symbols = list[OpenClArgument](), list[Place]()
    for each in kernel.arguments:
        about, place = each.about, 0
        match kind := ArgumentKind[about["kind"].upper()]:
            case ArgumentKind.PARAMETER:
                place = job.info.parameters[about["parameter"]].offset + about["offset"]
            case ArgumentKind.SECTION:
                place = len(symbols)
                symbols.append(Place(about["section"], 0))
            case ArgumentKind.SHARED:
                place = about["unit"]
            case ArgumentKind.ROUND:
                place = about["thread_size"]
        size = about.get("size", each.value.type.size if each.value else 0)
        arguments.append(OpenClArgument(kind, place, size))
    return arguments, symbols


class OpenClDevice(DeviceBackend):
    keeps = OpenClTarget.keeps

    def keeps_call(self, callee: Function, calls: int) -> bool:
        return stays_a_call(callee)

    def kernel(self, job: Job) -> Translation:
        """A refusal is a result here: the CPU is to run this image, and the device no other."""
        try:
            return self._translation(job)
        except Unsupported as error:
            failure = Failure(job.build, job.build.with_instruction(job.info.name, error))
            return Translation(encode(OpenClCode(str(failure))), [], ModuleData([], [], []), [], 0)

    def _translation(self, job: Job) -> Translation:
        block = self.question.variant.block
        assumptions = used_pointers(job.program.kernel, block)
        kernel = lower(job, block, has_textures=True)
        (listed,) = list_kernel(job, kernel, extensions=True).kernels
        samples = any(op.name in TEXTURE_OPERATIONS for op in kernel.ops())
        source = with_head(
            texture_unit() * samples, *write_source(kernel, "", lambda _: None).values()
        )
        arguments, symbols = _arguments(job, kernel)
        code = OpenClCode(
            "", source, kernel.entry, listed["extensions"], arguments, kernel.flat, [*FAULTS]
        )
        return Translation(encode(code), symbols, kernel.data, assumptions, job.program.shared_size)
