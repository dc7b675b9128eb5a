"""Code for the core's CPU device, which maps it into the running program."""

from typing import TYPE_CHECKING

from ....ir import Program
from ....ir.outline import calls_far
from ...contract import Check, CheckPlan, CpuCode, Question, Translation, Variant
from ...modules.binding import Binding
from ...passes.arguments import find_uses, fix_arguments
from ...passes.checks import WATCHED, add_checks
from ...passes.guards import Guards
from ...passes.multicast import divert_multicast_writes
from ...record import encode
from ..base import DeviceBackend, Job
from .calls import NATIVE, CpuCalls
from .sizes import is_placed

if TYPE_CHECKING:
    from .lowering import Lowered


def lower_for(
    program: Program,
    variant: Variant,
    guards: Guards | None,
    width: int | None = None,
    tracked: bool = False,
) -> "Lowered":
    from .lowering import lower  # LLVM takes a while to load

    block, in_clusters, *_ = variant
    return lower(program, block, width, in_clusters=in_clusters, guards=guards, tracked=tracked)


def compile_program(
    program: Program,
    variant: Variant,
    guards: Guards | None = None,
    checks: CheckPlan | None = None,
    width: int | None = None,
    tracked: bool = False,
) -> tuple[CpuCode, list[str]]:
    """The code, and the names of the symbols whose addresses it wants."""
    from .lowering import compile_lowered

    placed = is_placed(program) or calls_far(program)
    lowered = lower_for(program, variant, guards, width, tracked)
    code = CpuCode(
        *compile_lowered(lowered),
        mode=lowered.mode,
        width=lowered.width,
        frame_size=lowered.frame_size,
        local_size=program.local_size,
        recursive=program.recursive,
        placed=placed,
        guard_sites=guards.sites if guards else 0,
        checks=checks,
        spots=lowered.spots,
    )
    return code, lowered.symbols


def _add_checks(job: Job, checks: Check) -> CheckPlan:
    from ...modules.sites import describe_checks  # the reader of line tables is slow to load

    return describe_checks(job.build, job.info.name, job.program, add_checks(job.program, checks))


class CpuJit(CpuCalls, DeviceBackend):
    def __init__(self, question: Question) -> None:
        super().__init__(question)
        watched = WATCHED if question.checks & Check.RACE else frozenset[str]()
        self.keeps = watched if question.checks else NATIVE
        self.calls_first_tier = not question.checks  # which has none

    def kernel(self, job: Job) -> Translation:
        variant, checks = self.question.variant, Check(self.question.checks)
        if known := self.question.known:
            fix_arguments(job.program.kernel, known)
        uses = [] if known or checks else find_uses(job.program.kernel)
        far_image = job.build.image.offset if calls_far(job.program) else None
        if variant.multicast:
            divert_multicast_writes(job.program)
        plan = _add_checks(job, checks) if checks else None
        shared_size = job.program.shared_size + job.build.trailing_shared_size
        guards = None if Check.MEMORY in checks else Guards(shared_size, variant.exact)
        code, names = compile_program(
            job.program, variant, guards, plan, tracked=self.question.tracked
        )
        binding = Binding(job.build, job.main)
        symbols = [binding.symbol(name) for name in names]
        assumptions = [*guards.assumptions] if guards else []
        return Translation(
            encode(code), symbols, binding.data(), assumptions, shared_size,
            instructions=job.program.kernel.size, uses=uses, far_image=far_image,
            needs_plain_memory=not variant.multicast and (not guards or guards.tests_writes),
        )  # fmt: skip
