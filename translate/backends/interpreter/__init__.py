"""The first tier: code for the core's interpreter, which is made without LLVM."""

from weakref import WeakKeyDictionary

from ....ir import Block, Function, Op, Program, Unsupported
from ....ir.outline import CELLS, Outline, Template, calls_far
from ...contract import FAR_CELLS, Bytecode, Stencil, Translation
from ...modules.binding import Binding
from ...passes.expand import expand_compounds
from ...passes.structure import drop_idle_reconvergence
from ...record import encode
from ..base import DeviceBackend, Job
from ..cpu.calls import CpuCalls
from ..cpu.sizes import is_placed
from .control import Writer
from .selection import Symbols, legalize
from .steps import finish

# Each template's stencil, and the cells that it needs up to.
_STENCILS: WeakKeyDictionary[Template, tuple[Stencil, int]] = WeakKeyDictionary()


def _stencil(template: Template, symbols: Symbols) -> tuple[Stencil, int]:
    """A template that names a symbol belongs to one kernel, and so sees only one `symbols`."""
    if template not in _STENCILS:
        function = Function("", [Block([], [*template.ops, Op("exit", [])])]).copy()
        expand_compounds(function)
        legalize(function)
        writer = Writer(symbols)
        writer.write_ops(function.blocks[0].ops[:-1])
        words, cells = finish(writer.steps, [], CELLS)
        _STENCILS[template] = Stencil(template.number, template.holes, words), cells
    return _STENCILS[template]


def assemble(program: Program) -> tuple[Bytecode, list[str]]:
    """The code, and the names of the symbols whose addresses it wants."""
    symbols, placed = Symbols(), is_placed(program)
    rows = (op.attrs["templates"] for op in program.ops() if op.name == "instances")
    stencils = [_stencil(each, symbols) for each in {each: None for row in rows for each in row}]
    cells = max((end for _, end in stencils), default=CELLS * isinstance(program, Outline))
    writer = Writer(symbols)
    for function in program.functions:
        legalize(function)
        drop_idle_reconvergence(function)
    writer.write_program(program)
    words, cells = finish(
        writer.steps, writer.loops, cells, writer.lasting, writer.first_of_callees
    )
    code = Bytecode(
        words, [stencil for stencil, _ in stencils], writer.labels, cells, program.local_size,
        program.recursive, placed, writer.return_sites,
    )  # fmt: skip
    return code, list(symbols)


class Interpreter(CpuCalls, DeviceBackend):
    takes_outlines = True

    def kernel(self, job: Job) -> Translation:
        code, names = assemble(job.program)
        is_far = calls_far(job.program)
        if (is_far or self.question.callee) and code.cells > FAR_CELLS:
            raise Unsupported(f"a function needs over {FAR_CELLS} registers in the first tier")
        binding = Binding(job.build, job.main)
        return Translation(
            encode(code),
            [binding.symbol(name) for name in names],
            binding.data(),
            assumptions=[],
            shared_size=job.program.shared_size + job.build.trailing_shared_size,
            instructions=sum(function.size for function in job.program.functions),
            is_bytecode=True,
            far_image=job.build.image.offset if is_far else None,
        )
