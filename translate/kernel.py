"""A kernel's way from machine code to native code."""

from ..fatbin import Kernel
from ..ir import Program
from ..sass.lift import lift
from .cpu.backend import Shape3, compile_lowered, lower
from .memory import Binding
from .passes.pipeline import optimize
from .record import Field


def to_ir(kernel: Kernel) -> Program:
    optimize(program := lift(kernel))
    return program


def to_native(
    program: Program,
    block: Shape3,
    width: int | None = None,
    in_clusters: bool = False,
    binding: Binding | None = None,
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
    places = [binding.symbol(name) for name in lowered.symbols] if binding else []
    data = binding.data() if binding else ([], [], [])
    return (*launch, data, places, *compile_lowered(lowered))
