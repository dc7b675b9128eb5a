"""From optimised IR to what every GPU writer takes. This orders the back end's steps."""

import hashlib
import re
from functools import partial
from typing import NamedTuple

from ....ir import I32, TRUE, Block, Builder, Const, Function, Op, Type, Value
from ...contract import MAX_BLOCK_THREADS, Dim3, ModuleData
from ...passes.estimates import lower_flushed_estimates
from ...passes.expand import expand_compounds
from ...passes.nans import canonicalize_nans
from ...passes.simplify import Replacement, remove_dead_code, rewrite, simplify
from ...passes.spaces import infer_spaces
from ...passes.structure import drop_idle_reconvergence
from ..base import Job
from . import features
from .arguments import Argument, Arguments
from .arithmetic import Arithmetic
from .atomics import expand_atomics
from .clocks import remove_clocks
from .convergence import BARRIERS, YIELD, analyse, is_collective
from .helpers import Helpers
from .host_calls import expand_host_calls
from .indexing import index_accesses
from .lanes import ALL, BlockLanes, Lanes
from .lockstep import Lockstep
from .meetings import FAULTS
from .memory import WARP, keep_shared_order, lower_accesses
from .named_barriers import is_named
from .progress import ensure_progress
from .statements import (
    Statement,
    declare_variables,
    reads,
    split_switches,
    straight,
    structured,
    walk,
)
from .subroutines import make_helpers
from .textures import address_texture_unit
from .votes import fold_votes
from .wide import lock_wide_accesses

_MOST_INLINED = 100  # operations
_LONGEST_NAME = 200
_FEATURES = {**dict.fromkeys(BARRIERS, features.DIVERGENT_BARRIERS), YIELD: features.WAITS}


class Routine(NamedTuple):
    """A helper. One that `is_long` should stay a call, or compilers take minutes."""

    name: str
    parameters: list[Value]
    result: Type
    code: list[Statement]
    is_long: bool


class Kernel(NamedTuple):
    """It may run `in_warps`, sub-groups of 32 or 64. If it is `flat`, a work-group is one row."""

    entry: str
    arguments: list[Argument]
    code: list[Statement]
    helpers: list[Routine]
    names: dict[Value, str]
    stack_size: int
    in_warps: bool
    flat: bool
    block: Dim3 | None
    max_threads: int
    data: ModuleData
    usage: features.Usage

    def ops(self) -> list[Op]:
        codes = self.code, *(each.code for each in self.helpers)
        return [each for code in codes for each in walk(code) if isinstance(each, Op)]


def entry_name(name: str, module: int) -> str:
    """No keyword or built-in function has this prefix, and no two kernels of a file one name."""
    plain = re.sub(r"\W", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:16]
    return f"k{module or ''}_{plain}" + f"_{digest}" * (plain != name)


def _drop_hints(b: Builder, op: Op) -> list[Value] | None:
    """Lanes come together as early as they can anyway."""
    return [] if op.name == "reconverge" and not op.attrs["shares"] else None


def _wait_for_whole_warps(b: Builder, op: Op) -> list[Value] | None:
    """Some of their lanes may have been passed while they were spinning."""
    if op.name != "whole_warp":
        return None
    return b.append("warp_sync", [ALL], together=0, exclusive=0)


def _lower_arithmetic(helpers: Helpers, function: Function) -> None:
    canonicalize_nans(function)
    rewrite(function, lower_flushed_estimates)
    Arithmetic(helpers).lower(function)
    simplify(function)
    split_switches(function)


def _lower_subroutine(helpers: Helpers, function: Function) -> None:
    rewrite(function, lambda b, op: [] if op.name == YIELD else _drop_hints(b, op))
    _lower_arithmetic(helpers, function)


def _merge_exits(kernel: Function, arguments: Arguments) -> Block:
    """A thread that traps says so in the status, and exits."""
    done = Block(ops=[Op("exit", [])])
    at_once = {block for block in kernel.blocks[1:] if block.ops[0].name == "exit"}
    for edge in (edge for block in kernel.blocks for edge in block.edges):
        if edge.target in at_once:
            edge.target, edge.args = done, []
    for block in (each for each in kernel.blocks if not each.edges):
        end, b = block.ops.pop(), Builder(block)
        b.address = end.address
        if end.name == "trap":
            status = Const(I32, FAULTS.index(end.attrs["reason"]) + 1)
            b.store("global", arguments.buffer("status"), [status])
        b.end("jump", [], [done])
    remove_dead_code(kernel)
    return done


def _sees_lanes(op: Op) -> bool:
    return op.name == "lane_id" or is_named(op) or (is_collective(op) and op.name not in BARRIERS)


def _needs_warps(op: Op) -> bool:
    return _sees_lanes(op) or (op.name == "fence" and op.attrs["scope"] == WARP)


def _tells_rows_apart(op: Op) -> bool:
    """If no operation does, it is enough that each row of a block has sub-groups of its own."""
    return _sees_lanes(op) or (op.name == "thread_id" and op.attrs["axis"] > 0)


def _plain(kernel: Function, lanes: Lanes) -> list[Statement]:
    """For a kernel whose threads all reach each collective operation together."""
    lowerings: dict[Block, Replacement] = {
        block: BlockLanes(lanes, TRUE, TRUE) for block in kernel.blocks
    }
    rewrite(kernel, lambda b, op: lowerings[b.block](b, op))
    simplify(kernel)
    return structured(kernel)


def _routine(function: Function) -> Routine:
    ops = [*function.ops()]
    result = next(op.args[0].type for op in ops if op.name == "return")
    declare_variables(code := structured(function))
    return Routine(function.name, function.blocks[0].params, result, code, len(ops) > _MOST_INLINED)


def lower(job: Job, block: Dim3 | None, has_textures: bool = False) -> Kernel:
    """With a `block`, the code is for that shape alone. Only the core can supply textures."""
    program, kernel = job.program, job.program.kernel
    features.check_operations(program, job.info, has_textures)
    usage = features.usage_of(program)
    expand_compounds(kernel)
    infer_spaces(kernel)
    helpers, arguments = Helpers(), Arguments(job, block)
    lock_wide_accesses(kernel, arguments)
    arguments.start = ensure_progress(program)

    expand_host_calls(job, arguments)
    make_helpers(program, helpers, partial(_lower_subroutine, helpers))
    drop_idle_reconvergence(kernel)
    rewrite(kernel, _drop_hints)
    if any(op.name == YIELD for op in kernel.ops()):
        rewrite(kernel, _wait_for_whole_warps)
    lower_accesses(kernel)
    simplify(kernel)
    remove_clocks(kernel)
    address_texture_unit(kernel, arguments)
    keep_shared_order(kernel)
    expand_atomics(kernel)
    _lower_arithmetic(helpers, kernel)

    fold_votes(kernel, helpers, block)
    done = _merge_exits(kernel, arguments)
    apart, parking = analyse(kernel, done, helpers, block)
    for op in apart:
        feature = _FEATURES.get(op.name, features.DIVERGENT_WARPS)
        usage.emulated.setdefault(feature, set()).add(op.address)
    if not apart:
        index_accesses(kernel)
    in_warps = any(map(_needs_warps, kernel.ops()))
    rows_suffice = not (block or apart or any(map(_tells_rows_apart, kernel.ops())))
    arguments.supply(flat=in_warps and not rows_suffice)
    lanes = Lanes(helpers, arguments)
    code = (
        Lockstep(kernel, done, parking, lanes, arguments).build()
        if apart
        else _plain(kernel, lanes)
    )
    declare_variables(code := straight(arguments.prologue.block.ops) + code)

    used = {value for each in walk(code) for value in reads(each)}
    spaces = {each.attrs.get("space") for each in walk(code) if isinstance(each, Op)}
    stack_size = max(arguments.stack_size, 16) if "local" in spaces else 0
    return Kernel(
        entry_name(job.info.name, job.module), arguments.listed(used, "shared" in spaces), code,
        [*map(_routine, helpers.functions.values())], arguments.names, stack_size,
        in_warps, arguments.flat, block, job.info.max_threads or MAX_BLOCK_THREADS,
        arguments.binding.data(), usage,
    )  # fmt: skip
