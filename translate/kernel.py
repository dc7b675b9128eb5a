"""A kernel's way from machine code to native code."""

from ..fatbin import Kernel
from ..ir import Program
from ..sass.lift import lift
from .backends.cpu.lowering import compile_lowered, lower
from .backends.cpu.sizes import Shape3, Size, Variant
from .modules.binding import Binding
from .modules.builds import Build
from .passes.checks import Check, add_checks
from .passes.guards import Guards
from .pipeline import optimize
from .service.record import Field


def to_ir(kernel: Kernel) -> Program:
    optimize(program := lift(kernel))
    return program


def with_checks(build: Build, name: str, program: Program, checks: int) -> Field:
    """Add run-time checks to an optimised program, and describe them."""
    from .modules.sites import describe_checks  # the reader of line tables is slow to load

    return describe_checks(build, name, program, add_checks(program, Check(checks)))


def to_native(
    program: Program,
    block: Shape3,
    width: int | None = None,
    in_clusters: bool = False,
    binding: Binding | None = None,
    quick: bool = False,
    guards: Guards | None = None,
) -> Field:
    """What `Module::read_code` reads. A block of zeros stands for any shape."""
    variant = Variant(Size.FIXED, block) if any(block) else Variant(Size.ANY)
    program = program if any(block) else variant.prepare(program)
    placed = any(op.name in ("multiprocessor", "first_warp_slot") for op in program.ops())
    lowered = lower(
        program, variant.block, width, in_clusters=in_clusters, size=variant.size, guards=guards
    )
    launch = (
        lowered.mode,
        lowered.width,
        lowered.frame_size,
        program.local_size,
        program.recursive,
        placed,
        guards.sites if guards else 0,
        [*guards.assumptions] if guards else [],
    )
    places = [binding.symbol(name) for name in lowered.symbols] if binding else []
    data = binding.data() if binding else ([], [], [])
    return (*launch, data, places, *compile_lowered(lowered, quick))
