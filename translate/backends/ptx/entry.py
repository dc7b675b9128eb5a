"""A whole kernel: the passes, its head, and its control flow."""

from ....ir import I1, I32, Block, Builder, Edge, Op, Program, Undefined, Unsupported, Value
from ....ir.cfg import Flow
from ...contract import MAX_BLOCK_THREADS, KernelInfo
from ...passes.estimates import lower_estimates
from ...passes.simplify import rewrite, simplify
from .arithmetic import PURE, radians_of
from .data import Data, Part, alignment_of, identifier
from .effects import EFFECTS, is_only_displaced
from .masks import name_lanes
from .narrow import widen
from .spaces import DYNAMIC, SHARED, STACK, Spaces, parameters_of, stack_size
from .writer import Writer, register_class

_REGISTER_FILE, _THREAD_UNIT, _REGISTER_UNIT = 65536, 128, 8


def _legalize(b: Builder, op: Op) -> list[Value] | None:
    if op.attrs.get("function", "").endswith("turns") and not radians_of(op):
        return lower_estimates(b, op)
    return widen(b, op)


def _parameter(part: Part, end: int) -> str:
    """Aligned so that it keeps its offset after one that ends at `end`."""
    natural = alignment_of(part.start, 1 << min(part.size, 16).bit_length() - 1)
    alignment = max(natural, 1 << (part.start - end).bit_length())
    if end + -end % alignment != part.start:
        raise Unsupported(f"PTX cannot put a parameter at offset {part.start}")
    return f"  .param .align {alignment} .b8 {part.name}[{part.size}]"


def _head(info: KernelInfo) -> list[str]:
    parts = parameters_of(info)
    ends = [0, *(part.start + part.size for part in parts)]
    lines = [f".visible .entry {identifier(info.name)}("]
    lines += [",\n".join(map(_parameter, parts, ends)), ")"]
    # The new code may need more registers, and must still fit in any block that the old did.
    registers = max(-(-info.registers // _REGISTER_UNIT), 1) * _REGISTER_UNIT
    fitting = max(_REGISTER_FILE // registers // _THREAD_UNIT, 1) * _THREAD_UNIT
    if any(info.required_block):
        lines.append(f".reqntid {', '.join(map(str, info.required_block))}")
    else:
        lines.append(f".maxntid {info.max_threads or min(fitting, MAX_BLOCK_THREADS)}, 1, 1")
    if any(info.required_cluster):
        lines.append(f".reqnctapercluster {', '.join(map(str, info.required_cluster))}")
    if info.needs_cluster:
        lines.append(".explicitcluster")
    if info.max_cluster_size:
        lines.append(f".maxclusterrank {info.max_cluster_size}")
    return lines


def _memory(w: Writer, program: Program) -> list[str]:
    """Declares what the code names. It takes dynamic shared memory to follow the static."""
    names = "".join(op.attrs["name"] + " " for op in program.ops() if op.name == "symbol")
    lines: list[str] = []
    if SHARED in names or DYNAMIC in names:
        w.data.declare(DYNAMIC, f".extern .shared .align 16 .b8 {DYNAMIC}[];")
    if SHARED in names:
        lines.append(f"  .shared .align 16 .b8 {SHARED}[{program.shared_size}];")
        starts = (w(I32, "mov.u32", name) for name in (DYNAMIC, SHARED))
        w.do("trap", guard=w(I1, "setp.lt.u32", *starts))
    if STACK in names:
        lines.append(f"  .local .align 16 .b8 {STACK}[{max(stack_size(program), 16)}];")
    return lines


def _take(w: Writer, edge: Edge, labels: dict[Block, str], following: Block | None) -> None:
    pairs = zip(edge.target.params, edge.args, strict=True)
    moves = [
        (p, f"mov.{register_class(p.type)}", a) for p, a in pairs if not isinstance(a, Undefined)
    ]
    targets = {w.register(param) for param in edge.target.params}
    sources = [w.bits(arg) for _, _, arg in moves]
    held = [
        w(p.type, move, s) if s in targets else s
        for (p, move, _), s in zip(moves, sources, strict=True)
    ]
    for (param, move, _), source in zip(moves, held, strict=True):
        w.do(move, w.register(param), source)
    if edge.target is not following:
        w.do("bra", labels[edge.target])


def _leave(w: Writer, end: Op, labels: dict[Block, str], following: Block | None) -> None:
    if not end.edges:
        w.do("trap" if end.name == "trap" else "exit")
        return
    *others, last = end.edges
    detours = {edge: w.new_label() for edge in others if edge.args}
    for edge, case in zip(others, end.attrs.get("cases", [None]), strict=False):
        selector = w.register(end.args[0])
        taken = selector if case is None else w(I1, "setp.eq.b32", selector, hex(case & I32.mask))
        w.do("bra", detours.get(edge) or labels[edge.target], guard=taken)
    _take(w, last, labels, None if detours else following)
    for edge, label in detours.items():
        w.lines.append(f"{label}:")
        _take(w, edge, labels, None)


def _write(w: Writer, op: Op) -> None:
    try:
        if is_only_displaced(w, op):
            return
        if op.name in PURE:
            w.define(op.results[0], PURE[op.name](w, op, op.results[0].type))
        elif op.name in EFFECTS:
            EFFECTS[op.name](w, op)
        else:
            raise Unsupported(f"the operation {op.name} has no PTX form")
    except Unsupported as error:
        raise Unsupported(error.reason, op.address) from None


def write_entry(program: Program, info: KernelInfo, data: Data) -> str:
    kernel = program.kernel
    Spaces(program, info, data).rebuild()
    name_lanes(kernel)
    rewrite(kernel, _legalize)
    simplify(kernel)
    w = Writer(kernel.ops(), data)
    memory = _memory(w, program)
    blocks = [step for step in Flow(kernel).order if isinstance(step, Block)]
    labels = {block: w.new_label() for block in blocks}
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        w.lines.append(f"{labels[block]}:")
        for op in block.ops[:-1]:
            _write(w, op)
        _leave(w, block.ops[-1], labels, following)
    return "\n".join(["", *_head(info), "{", *w.declarations(), *memory, *w.lines, "}"])
