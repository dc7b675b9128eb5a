"""A kernel's way from machine code to native code."""

from ..fatbin import Kernel
from ..ir import Program, Unsupported
from ..sass.lift import lift
from .cpu.backend import Shape3, compile_lowered, lower
from .passes.pipeline import optimize
from .record import Field

MAX_LOCAL_SIZE = 512 * 1024


def to_ir(kernel: Kernel) -> Program:
    program = lift(kernel)
    if program.local_size > MAX_LOCAL_SIZE:
        raise Unsupported(
            f"it needs {program.local_size} bytes of stack; the limit is {MAX_LOCAL_SIZE}"
        )
    optimize(program)
    return program


def to_native(
    program: Program, block: Shape3, width: int | None = None, in_clusters: bool = False
) -> Field:
    """What `Module::load_code` reads."""
    placed = any(op.name in ("multiprocessor", "first_warp_slot") for op in program.ops())
    lowered = lower(program, block, width, in_clusters=in_clusters)
    launch = (
        lowered.mode,
        lowered.width,
        lowered.frame_size,
        program.local_size,
        program.recursive,
        placed,
    )
    return (*launch, list(lowered.symbols), *compile_lowered(lowered))
