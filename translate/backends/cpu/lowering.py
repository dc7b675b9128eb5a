"""The CPU pipeline, from optimised IR to LLVM IR and native code."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ....ir import I32, Builder, Const, Function, Op, Program, Value
from ....ir.ops import RANK_SHIFT
from ....ir.outline import calls_far
from ...analysis.uniformity import Geometry, Uniformity
from ...contract import WARP_SIZE, Dim3, Mode, Size, Spot
from ...passes.branches import assume_on_edges, drop_idle_votes
from ...passes.chains import gather_chains
from ...passes.estimates import lower_estimates, lower_flushed_estimates
from ...passes.expand import expand_narrow_copy
from ...passes.guards import Guards
from ...passes.nans import canonicalize_nans
from ...passes.rounding import lower_rounding
from ...passes.simplify import rewrite, simplify
from ...passes.structure import (
    close_loops,
    drop_idle_reconvergence,
    put_slow_paths_last,
    split_at_waits,
)
from ...passes.tables import tabulate
from ...passes.unroll import unroll_short_loops
from ...passes.warps import narrow_tables, retire_idle_warps
from .calls import is_pure
from .codegen import TargetCpu, emit_object, host
from .entry import ENTRY_NAME, KernelWriter, write_callee
from .link import Linked, link
from .ordering import is_ordered, order_accesses
from .spaces import interleave_local, place_cells, resolve_generic
from .tiles.plan import make_tiles
from .width import scalar_is_faster, threads_are_independent
from .writer import LlvmModule


class Lowered(NamedTuple):
    """A kernel as LLVM IR, and what the core must know to launch it."""

    text: str
    mode: Mode
    width: int
    frame_size: int
    symbols: list[str]
    spots: list[Spot]


def _legalize(program: Program, block: Dim3, in_clusters: bool, strict: bool) -> None:
    def lower(b: Builder, op: Op) -> list[Value] | None:
        if op.name in ("cluster_rank", "cluster_dim") and not in_clusters:
            return [Const(I32, op.name == "cluster_dim")]
        is_shared = op.attrs.get("space") == "shared" or op.name in ("copy_async", "load_matrices")
        if in_clusters and is_shared and op.name != "window":
            op.args[0] = b("and", op.args[0], (1 << RANK_SHIFT) - 1)
        if op.name == "copy_async":
            return expand_narrow_copy(b, op)
        if op.name == "block_dim":
            return [Const(I32, block[op.attrs["axis"]])]
        if op.name == "thread_id" and block[op.attrs["axis"]] == 1:
            return [Const(I32, 0)]
        return lower_rounding(b, op) or lower_estimates(b, op)

    resolve_generic(program)
    for function in program.functions:
        canonicalize_nans(function)
        if any(op.name == "estimate" for op in function.ops()):
            rewrite(function, lower_flushed_estimates)
        rewrite(function, lower)
        if any(map(is_ordered, function.ops())):
            rewrite(function, partial(order_accesses, strict=strict))
        drop_idle_reconvergence(function)
        simplify(function)


def _specialise(kernel: Function, geometry: Geometry) -> None:
    unroll_short_loops(kernel)
    tabulate(kernel, geometry)
    retire_idle_warps(kernel, geometry)
    narrow_tables(kernel, geometry)
    drop_idle_votes(kernel, geometry)
    assume_on_edges(kernel)


def _analyze(program: Program, geometry: Geometry) -> list[Uniformity]:
    interleave_local(program, geometry.width)
    for function in program.functions:
        put_slow_paths_last(function)
        split_at_waits(function)
        gather_chains(function)
        close_loops(function)
    pure = {each.name for each in program.functions[1:] if is_pure(each)}
    return [Uniformity(function, geometry, pure) for function in program.functions]


def lower(
    program: Program,
    block: Dim3,
    width: int | None = None,
    check: Callable[[Program], None] = lambda program: None,
    in_clusters: bool = False,
    size: Size = Size.FIXED,
    machine: TargetCpu | None = None,
    guards: Guards | None = None,
    tracked: bool = False,
) -> Lowered:
    """Specialise a program for one block shape, changing it in place.

    `width` forces the number of lanes, 1 or 32. `check` sees the program after each stage.
    `in_clusters` says that a cluster may have more than one block. Unless `size` is fixed, a
    launch may have only the first threads of `block`. Without `guards`, only what the host's
    own memory protection catches is a fault. Code that is `tracked` says where it is running.
    """
    in_process, machine = machine is None, machine or host()
    _legalize(program, block, in_clusters, machine.traits.strict)
    _specialise(program.kernel, Geometry(block, WARP_SIZE))
    if guards:
        guards.add_to(program, block)
    if calls_far(program):
        rewrite(program.kernel, place_cells)
    make_tiles(program.kernel, machine.resident_sums)
    check(program)
    can_be_scalar = width != WARP_SIZE and threads_are_independent(program)
    spare = program.copy() if can_be_scalar else None
    facts = _analyze(program, Geometry(block, WARP_SIZE))
    if spare and (width == 1 or facts[0].geometry.threads == 1 or scalar_is_faster(facts[0])):
        program, facts = spare, _analyze(spare, Geometry(block, 1))
    check(program)
    module = LlvmModule(machine.traits, machine.has_masks, in_process and not machine.traits.strict)
    module.spots = [] if tracked else None
    for function, callee in zip(program.functions[1:], facts[1:], strict=True):
        write_callee(module, function.name, callee)
    kernel = KernelWriter(module, facts[0], size)
    kernel.write()
    width = facts[0].geometry.width
    symbols, spots = list(module.symbols), module.spots or []
    return Lowered(module.text(), kernel.mode, width, kernel.frame_size, symbols, spots)


def compile_lowered(lowered: Lowered) -> Linked:
    return link(emit_object(lowered.text), ENTRY_NAME)
