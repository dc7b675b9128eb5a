"""What a GPU of another maker is refused, and what is emulated for it."""

from collections.abc import Callable
from typing import NamedTuple

from ....ir import KIND, Kind, Op, Program, Unsupported
from ....ir.idioms.launches import calls_runtime
from ....ir.ops import MEMORY_ACCESSES, PRODUCTS, TEXTURE_OPERATIONS
from ...contract import KernelInfo
from .arithmetic import is_directed, is_on_halves
from .atomics import needs_loop
from .rounds import OF_ROUND, OF_TURN
from .wide import is_wide

_BARRIERS_IN_MEMORY = ("mbarrier_init", "mbarrier_arrive", "mbarrier_test")
_MATRIX_MOVES = ("load_matrices", "store_matrices")

# A pure operation that is not known is refused by the writers, and any other that is not here now.
_TAKEN = {
    *MEMORY_ACCESSES, *_BARRIERS_IN_MEMORY, *_MATRIX_MOVES, "copy_async", "fence", *PRODUCTS,
    "thread_id", "block_id", "block_dim", "grid_dim", "lane_id", "param", "symbol", "window",
    "cluster_dim", "cluster_rank", "clustered", *OF_ROUND, *OF_TURN, "dynamic_shared_size", "clock",
    "local_size", "ballot", "live_lanes", "shuffle", "first", "match", "reduce", "exchange",
    "barrier", "barrier_count", "arrive", "warp_sync", "whole_warp", "reconverge", "yield",
    "jump", "branch", "switch", "exit", "trap", "host_call", "call", "return",
}  # fmt: skip
_LACKS = {
    "textures or surfaces": TEXTURE_OPERATIONS,
    "bulk copies": ("bulk_copy", "tile_copy"),
    "clusters": ("cluster_arrive", "cluster_wait"),
    "multicast addresses": ("multicast_load",),
    "atomic accesses of 16 bytes": ("wide_swap",),
}
_LACKED = {name: what for what, names in _LACKS.items() for name in names}

_EMULATED: dict[str, Callable[[Op], bool]] = {
    "tensor cores": lambda op: op.name in PRODUCTS,
    "matrix loads and stores": lambda op: op.name in _MATRIX_MOVES,
    "asynchronous copies": lambda op: op.name == "copy_async",
    "barriers in memory": lambda op: op.name in _BARRIERS_IN_MEMORY,
    "special functions": lambda op: op.name == "estimate",
    "half-precision arithmetic": is_on_halves,
    "directed rounding": is_directed,
    "flushing to zero": lambda op: op.name == "flush",
    "atomics by compare-and-swap": needs_loop,
    "warp matches and reductions": lambda op: (
        op.name in ("match", "reduce")
        or (op.name == "exchange" and op.attrs["operation"] not in ("shuffle", "ballot"))
    ),
    "volatile accesses of over 8 bytes": is_wide,
    "barriers that count": lambda op: op.name == "barrier_count",
}
DIVERGENT_BARRIERS = "barriers in divergent code"
DIVERGENT_WARPS = "warp operations in divergent code"
WAITS = "waits for other threads"


class Usage(NamedTuple):
    """The addresses of the instructions that do something, and of those that need each feature."""

    instructions: set[int]
    emulated: dict[str, set[int]]


def usage_of(program: Program) -> Usage:
    found = Usage({op.address for op in program.ops()}, {})
    for op in program.ops():
        if feature := next((name for name, holds in _EMULATED.items() if holds(op)), None):
            found.emulated.setdefault(feature, set()).add(op.address)
    return found


def lacking(what: str, op: Op | None = None) -> Unsupported:
    return Unsupported(f"the GPU targets have no {what}", op.address if op else None)


def check_operations(program: Program, info: KernelInfo, has_textures: bool) -> None:
    taken = _TAKEN.union(TEXTURE_OPERATIONS) if has_textures else _TAKEN
    if info.needs_cluster or max(info.required_cluster) > 1:
        raise lacking("clusters")
    for op in program.ops():
        if calls_runtime(op):
            raise lacking("dynamic parallelism", op)
        if KIND[op.name] is not Kind.PURE and op.name not in taken:
            raise lacking(_LACKED.get(op.name, f"operation {op.name}"), op)
