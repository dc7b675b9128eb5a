"""Every operation, declared once."""

from collections.abc import Collection, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from .matrices import FORMATS
from .nodes import I32, Const, Op


class Kind(Enum):
    PURE = auto()  # depends on its arguments alone
    LAUNCH = auto()  # constant for a thread during a launch
    READ = auto()  # looks at state; can be dropped if unused
    WARP = auto()  # looks at the lanes that execute it together
    EFFECT = auto()
    WAIT = auto()  # other threads may run before it completes
    TERMINATOR = auto()


class Signature(NamedTuple):
    """Types are concrete, or variables: I and J for integers, F and G for floats, T and U for
    any, A for the address type of the operation's space. `T*` is one or more of a type, and `*` is
    free.
    """

    kind: Kind
    args: list[str]
    results: list[str]
    attrs: Mapping[str, Any]


ROUNDINGS = ("nearest", "zero", "down", "up")
# "odd" sets the last bit of an inexact f32, so that rounding it again does no harm.
RESULT_ROUNDINGS = (*ROUNDINGS, "odd")
INTEGER_TESTS = ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge")
FLOAT_TESTS = ("oeq", "one", "olt", "ole", "ogt", "oge", "ord")
FLOAT_TESTS += ("ueq", "une", "ult", "ule", "ugt", "uge", "uno")
ESTIMATES = ("rsqrt", "exp2", "log2", "sin_turns", "cos_turns", "tanh")
REDUCTIONS = ("add", "and", "or", "xor", "smin", "smax", "umin", "umax")
EXCHANGES = ("shuffle", "ballot", "match", *REDUCTIONS)
ATOMICS = (*REDUCTIONS, "swap", "increment", "decrement", "fadd", "fadd_flush")
ATOMICS += tuple(
    f"{name}_{pair}" for pair in ("f16x2", "bf16x2") for name in ("fadd", "fmin", "fmax")
)
# What `mbarrier_arrive` is expanded to, for each of its layouts.
ATOMICS += ("count_arrival", "count_transaction")
UPDATES = (*ATOMICS, "copy")
# Offsets into these spaces are i32, and so are those into "cluster". Others have i64 addresses.
OFFSET_SPACES = ("shared", "local", "param")
SPACES = (*OFFSET_SPACES, "global", "const", "generic", "cluster")
WRITABLE = ("shared", "local", "global", "generic", "cluster")
ATOMIC_SPACES = ("shared", "global", "generic", "cluster")
# As in C++ and PTX. A weak access may race, and other threads see any other whole or not at all.
ORDERS = ("weak", "relaxed", "acquire", "release", "acq_rel", "seq_cst")
SCOPES = ("thread", "block", "cluster", "device", "system")
# What a barrier in memory counts, and so how its bits lie. `memory.py` has both layouts.
BARRIER_LAYOUTS = ("arrivals", "transactions")
TRAPS = ("trap", "bad_branch", "stack_overflow")
# In registers, as `mma` has it; in quad pairs, as on sm_70; or in shared memory, by descriptor.
LAYOUTS = ("fragments", "quads", "quads_transposed", "shared", "shared_transposed")
TEXTURE_MODES = ("sample", "fetch", "gather")
TEXTURE_LEVELS = ("base", "given", "gradients")
# As `txq` gives them, and whether the format is of signed integers.
TEXTURE_PROPERTIES = ("width", "height", "depth", "levels", "layers", "normalized", "filtered")
TEXTURE_PROPERTIES += ("signed", "addressing_x", "addressing_y", "addressing_z")
SURFACE_BOUNDS = ("ignore", "clamp", "trap")
TILE_OPERATIONS = (
    "load",
    "store",
    "add",
    "min",
    "max",
    "increment",
    "decrement",
    "and",
    "or",
    "xor",
)
# A box; the pixels that a convolution's filter visits; four rows of a matrix; or the pixels along
# one row of each image, as many as the map says or 128.
TILE_MODES = ("box", "im2col", "four_rows", "im2col_w", "im2col_w128")
MULTICAST_REDUCTIONS = ("add", "min", "max", "and", "or", "xor")
MULTICAST_ELEMENTS = ("u32", "s32", "u64", "s64", "f64", "f32", "f16", "bf16", "e5m2", "e4m3")
SCALE_FORMATS = ("none", "ue8m0", "ue4m3")
# As `tcgen05.ld` has them, with its 16x32bx2 as two accesses, each by half of the warp.
CELL_SHAPES = ("32x32b", "16x64b", "16x128b", "16x256b", "16x32b_low", "16x32b_high")
# As `tcgen05.cp` has them. With 64 rows, the name says which quarters of the lanes get the same.
COPY_SHAPES = ("128x256b", "128x128b", "4x256b", "64x128b_02_13", "64x128b_01_23", "32x128b")
# As `tcgen05.mma` has them. "f16" is for TF32 too, and the last two have 2 and 4 scale factors.
PRODUCT_KINDS = ("f16", "i8", "f8f6f4", "mxf8f6f4", "mxf4_2x", "mxf4_4x")
SHAPES = ("line", "plane", "volume", "cube")
# "strong" accesses do not race with each other. A "poll" or a "signal" may be what orders others.
ACCESSES = ("read", "write", "strong_read", "strong_write", "poll", "signal")
# What `note_copy` tells: a thread's copy, its commit, its wait, or where the next service stands.
COPY_STEPS = ("issue", "commit", "wait", "service")
FIRST_WITH_TRANSACTIONS = 90  # the architecture whose barriers in memory count bytes too
RANK_SHIFT = 24
# Code for sm_120 calls these for a copy from global memory into another block of the cluster.
REMOTE_COPY = "__cuda_syscall_cp_async_bulk_(?:tensor_([1-5])d_(tile|im2col)_)?(uni|multi)cast"
# A function's address has its form from this bit on: the rank in three bits, im2col, multicast.
FORM_SHIFT = 16
# What the driver supplies for `host_call`, each with a pattern for the names that code knows it by.
# Their addresses count up from the first.
HOST_FUNCTIONS = {
    "printf": "vprintf",
    "assert": "__assertfail",
    "malloc": "malloc",
    "free": "free",
    "remote_bulk_copy": REMOTE_COPY,
    "grid_handle": "__cuda_syscall_CGS_get_intrinsic_handle",
    "grid_sync": "__cuda_syscall_CGS_sync",
    "set_condition": "cudaGraphSetConditional",
}
HOST_ARGUMENTS = 7  # the most that any of them reads
FIRST_HOST_FUNCTION = 0xFFFD0000 << 32
# The same for the device runtime, as `cuda_device_runtime_api.h` declares it. A parameter has a
# letter for each of its members: `w` for a word and `l` for a long word.
RUNTIME_FUNCTIONS = {
    "GetParameterBuffer": "l l",
    "GetParameterBufferV2": "l www www w",
    "LaunchDevice": "l l www www w l",
    "LaunchDeviceV2": "l l",
    "GetLastError": "",
    "PeekAtLastError": "",
    "GetErrorName": "w",
    "GetErrorString": "w",
    "StreamCreateWithFlags": "l w",
    "StreamDestroy": "l",
    "StreamWaitEvent": "l l w",
    "EventCreateWithFlags": "l w",
    "EventRecord": "l l",
    "EventRecordWithFlags": "l l w",
    "EventDestroy": "l",
    "Malloc": "l l",
    "Free": "l",
    "MemcpyAsync": "l l l w l",
    "Memcpy2DAsync": "l l l l l l w l",
    "Memcpy3DAsync": "l l",
    "MemsetAsync": "l w l l",
    "Memset2DAsync": "l l w l l l",
    "Memset3DAsync": "llll w lll l",
    "GetDevice": "l",
    "GetDeviceCount": "l",
    "DeviceGetAttribute": "l w w",
    "DeviceGetLimit": "l w",
    "DeviceGetCacheConfig": "l",
    "DeviceGetSharedMemConfig": "l",
    "FuncGetAttributes": "l l",
    "OccupancyMaxActiveBlocksPerMultiprocessor": "l l w l",
    "OccupancyMaxActiveBlocksPerMultiprocessorWithFlags": "l l w l w",
}
FIRST_RUNTIME_FUNCTION = FIRST_HOST_FUNCTION + 0x100
FIRST_KERNEL_HANDLE = 0xFC << 56
BOOLEAN, AXES = (0, 1), (0, 1, 2)

SIGNATURES: dict[str, Signature] = {}


def _declare(kind: Kind, names: str, types: str, **attrs: Collection[Any] | type) -> None:
    args, results = types.split("->")
    for name in names.split():
        SIGNATURES[name] = Signature(kind, args.split(), results.split(), attrs)


# Integers wrap. Shift counts are taken modulo the width.
_declare(Kind.PURE, "add sub mul and or xor shl lshr ashr smin smax umin umax", "I I -> I")
_declare(Kind.PURE, "udiv sdiv urem srem", "I I -> I")  # toward zero; a zero divisor gives all ones
_declare(Kind.PURE, "popcount leading_zeros reverse", "I -> I")
_declare(Kind.PURE, "carry", "I I i1 -> i1")  # whether the unsigned sum of all three overflows
_declare(Kind.PURE, "icmp", "I I -> i1", test=INTEGER_TESTS)
_declare(Kind.PURE, "select", "i1 T T -> T")
_declare(Kind.PURE, "zext sext trunc", "I -> J")
_declare(Kind.PURE, "bitcast", "T -> U")
_declare(Kind.PURE, "pack", "i32 i32 -> i64")  # low word, high word
_declare(Kind.PURE, "high", "i64 -> i32")

# IEEE 754 with subnormals. Where arithmetic gives an f16 or f32 NaN, every bit but the sign is
# set. An f64 NaN is quiet, with no promise about its payload.
_declare(Kind.PURE, "fadd fmul", "F F -> F", round=RESULT_ROUNDINGS)
_declare(Kind.PURE, "ffma", "F F F -> F", round=RESULT_ROUNDINGS)
_declare(Kind.PURE, "fdiv", "F F -> F", round=ROUNDINGS)
_declare(Kind.PURE, "fsqrt", "F -> F", round=ROUNDINGS)
_declare(Kind.PURE, "fmin fmax", "F F -> F")  # a NaN loses to a number, and -0 is below +0
_declare(Kind.PURE, "fround", "F -> F", round=ROUNDINGS)
_declare(Kind.PURE, "fconvert", "F -> G", round=RESULT_ROUNDINGS)
_declare(Kind.PURE, "itof", "I -> F", signed=BOOLEAN, round=RESULT_ROUNDINGS)
_declare(Kind.PURE, "ftoi", "F -> I", signed=BOOLEAN)  # truncates and saturates; NaN gives 0
_declare(Kind.PURE, "fcmp", "F F -> i1", test=FLOAT_TESTS)
_declare(Kind.PURE, "estimate", "f32 -> f32", function=ESTIMATES)  # within the PTX ISA's bounds
# These only move bits. `flush` makes a subnormal a zero, and `canonical` rewrites a NaN.
_declare(Kind.PURE, "fneg fabs flush canonical", "F -> F")

_declare(Kind.LAUNCH, "thread_id block_id block_dim grid_dim cluster_dim", "-> i32", axis=AXES)
# The block's number in its cluster; and whether the launch asked for clusters.
_declare(Kind.LAUNCH, "cluster_rank clustered", "-> i32")
# No two warps that run at once have the same multiprocessor and the same slot in it.
_declare(Kind.LAUNCH, "multiprocessor multiprocessors first_warp_slot", "-> i32")
_declare(Kind.LAUNCH, "grid_workspace", "-> i64")  # null unless the launch is cooperative
_declare(Kind.LAUNCH, "lane_id dynamic_shared_size local_size", "-> i32")
_declare(Kind.LAUNCH, "param", "-> I", offset=int)
_declare(Kind.LAUNCH, "symbol", "-> i64", name=str)  # the address of a module's data
_declare(Kind.LAUNCH, "window", "-> i64", space=OFFSET_SPACES)  # generic address of offset 0
_declare(Kind.READ, "clock", "-> i64")  # nanoseconds

# After the address comes a guard. Where it is false nothing happens and results are undefined.
# Several values lie one after another, and the whole access is aligned to its size.
# A shared offset means this block's memory, whatever its bits from 24 up. A cluster offset has a
# block's rank there, and it is also the low word of the place's generic address.
_ORDERED: dict[str, Any] = {"order": ORDERS, "scope": SCOPES}
_declare(Kind.READ, "load", "A i1 -> I*", space=SPACES, **_ORDERED)
_declare(Kind.EFFECT, "store", "A i1 I* ->", space=WRITABLE, **_ORDERED)
_declare(Kind.EFFECT, "atomic", "A i1 I -> I", space=ATOMIC_SPACES, operation=ATOMICS, **_ORDERED)
# The expected value and the new one give the old one.
_declare(Kind.EFFECT, "compare_swap", "A i1 I I -> I", space=ATOMIC_SPACES, **_ORDERED)
# At a generic address: four words that are expected, unless `always`, and four new ones.
_declare(Kind.EFFECT, "wide_swap", "i64 i32* -> i32*", always=BOOLEAN, **_ORDERED)
# Reduces the copies that a multicast address stands for. A `widened` sum of narrow floats is kept
# as a single, or for bytes as a half.
_declare(
    Kind.EFFECT, "multicast_load", "i64 -> i32*",
    operation=MULTICAST_REDUCTIONS, element=MULTICAST_ELEMENTS, words=int, widened=BOOLEAN,
)  # fmt: skip
_declare(Kind.EFFECT, "fence", "->", **_ORDERED)

# A back end need not have what is in `COMPOUND`: `translate/passes/expand.py` makes it of the rest.
COMPOUND = ("cluster", "copy_async", "copy_commit", "copy_await", "copy_waited", "mbarrier_init")
COMPOUND += ("mbarrier_arrive", "mbarrier_test", "load_matrices", "store_matrices")
# A shared offset, a guard, a global address, whether to read at all, and how many of the `size`
# bytes to read. Zeros are written for the rest. A commit closes a group of a thread's copies, and
# a wait lets only the latest `pending` groups be unfinished.
_declare(Kind.EFFECT, "copy_async", "i32 i1 i64 i1 i32 ->", size=(4, 8, 16))
_declare(Kind.EFFECT, "copy_commit", "->")
_declare(Kind.EFFECT, "copy_await", "->", pending=int)
# A front end may wait sooner than the source does. This is where the source does, for the checks.
_declare(Kind.EFFECT, "copy_waited", "->", pending=int)
# Barriers in memory. After the address and the guard come: the number of arrivals in a phase;
# arrivals and more bytes to expect, which give the old state; and a phase in the top bit, which
# gives whether that is over. With `drop`, later phases expect that many arrivals less.
_BARRIER: dict[str, Any] = {"space": ATOMIC_SPACES, "layout": BARRIER_LAYOUTS, **_ORDERED}
_declare(Kind.EFFECT, "mbarrier_init", "A i1 i32 ->", **_BARRIER)
_declare(Kind.EFFECT, "mbarrier_arrive", "A i1 i32 i32 -> i64", drop=BOOLEAN, **_BARRIER)
_declare(Kind.READ, "mbarrier_test", "A i1 i32 -> i1", **_BARRIER)
# 8x8 matrices of halves, a word of each for a lane. Lane `8 * m + r` has the shared offset of row
# `r` of matrix `m`.
_declare(Kind.WARP, "load_matrices", "i32 -> i32*", transposed=BOOLEAN)
_declare(Kind.EFFECT, "store_matrices", "i32 i32* ->", transposed=BOOLEAN)

_declare(Kind.WARP, "ballot", "i1 -> i32")
_declare(Kind.WARP, "live_lanes", "-> i32")  # the lanes that exist and have not exited
_declare(Kind.WARP, "shuffle", "i32 i32 -> i32")  # value, lane; undefined if that lane is absent
_declare(Kind.WARP, "first", "i32 -> i32")  # the lowest executing lane's value
_declare(Kind.WARP, "match", "I -> i32")  # the executing lanes that hold an equal value
_declare(Kind.WARP, "reduce", "i32 -> i32", operation=REDUCTIONS)
# The words of A, of B and of C give those of A * B + C. `fused` products at a time are summed,
# each cut to `kept_bits` below the largest. With `differences`, unequal bits are counted.
_declare(
    Kind.WARP, "matrix_product", "i32* -> i32*",
    m=int, n=int, k=int, a=tuple(FORMATS), b=tuple(FORMATS), result=tuple(FORMATS),
    a_layout=LAYOUTS, b_layout=LAYOUTS, step=int, negate=BOOLEAN, differences=BOOLEAN,
    saturate=BOOLEAN, round=ROUNDINGS, fused=int, kept_bits=int,
)  # fmt: skip
# The same, with four more arguments: the metadata of a `sparse` A, which `selector` says the lanes
# of; the words with A's and with B's scale factors, of which a row has `scales`; and which bytes
# and lanes have those. `k` is B's depth. `matrices.py` has the layouts.
_declare(
    Kind.WARP, "compressed_product", "i32* -> i32*",
    m=int, n=int, k=int, a=tuple(FORMATS), b=tuple(FORMATS), result=tuple(FORMATS),
    a_layout=LAYOUTS, b_layout=LAYOUTS, negate=BOOLEAN, saturate=BOOLEAN, fused=int, kept_bits=int,
    sparse=BOOLEAN, selector=int, scale=SCALE_FORMATS, scales=int,
)  # fmt: skip

# A handle, a layer and three coordinates, which for "fetch" are integers. With `offset`, a word
# follows that has a signed byte for each axis. Last is a "given" level, or two "gradients" of three
# floats each. "gather" takes one `channel` of four texels.
_declare(
    Kind.READ, "texture", "i32 i32 i32 i32 i32* -> i32 i32 i32 i32",
    mode=TEXTURE_MODES, shape=SHAPES, level=TEXTURE_LEVELS, offset=BOOLEAN, channel=int,
)  # fmt: skip
_declare(Kind.READ, "texture_query", "i32 i32 -> i32", property=TEXTURE_PROPERTIES)  # at a level
# A handle, a layer and coordinates with x in bytes give the address of `size` bytes. Outside,
# "ignore" gives null.
_declare(
    Kind.EFFECT, "surface_address", "i32 i32 i32 i32 i32 -> i64",
    size=int, bounds=SURFACE_BOUNDS,
)  # fmt: skip
# The same with x in texels, and then four channels, which it converts to the surface's format.
_declare(
    Kind.EFFECT, "surface_store", "i32 i32 i32 i32 i32 i32 i32 i32 i32 ->", bounds=SURFACE_BOUNDS
)
# The lowest executing lane makes these copies. Their first arguments are generic addresses: of a
# target, a source and a barrier that counts the bytes, or null. Next comes a set of the cluster's
# blocks that each get a copy, or 0. The rest is a size, or a tile's coordinates in a tensor map.
# For "four_rows" three more rows follow them, and for "im2col" a word of offsets. In the wide modes
# that has the halo in 11 bits and the offset above it. A `paired` copy to several blocks counts
# at the one of each block's pair that is even or odd as the barrier's is.
_declare(Kind.EFFECT, "bulk_copy", "i64 i64 i64 i32 i32 ->", operation=UPDATES, size=int)
_declare(
    Kind.EFFECT, "tile_copy", "i64 i64 i64 i32 i32* ->",
    operation=TILE_OPERATIONS, dimensions=int, mode=TILE_MODES, paired=BOOLEAN,
)  # fmt: skip
_declare(Kind.EFFECT, "bulk_clear", "i64 i32 ->")  # zeros, at a generic address and of a size
_declare(Kind.EFFECT, "multicast_arrive", "i64 i32 ->")  # at a barrier, in a set of blocks

# A block's tensor memory has 128 lanes of 512 cells, and an address has the lane in its high half.
# These act once, with the arguments of the lowest executing lane, and if `paired` in both blocks
# whose ranks differ only in the lowest bit.
# A kernel that allocates begins with this. All columns are then free, and shared memory is zero
# from `start` to `end`. If there is a `barrier` in that, it expects one arrival, and the word at
# `parity` is 1 in an even block.
_declare(Kind.EFFECT, "tensor_reset", "->", start=int, end=int, barrier=int, parity=int)
# Units of 32 columns: a number of them gives the first or -1, and a set of them is freed.
_declare(Kind.EFFECT, "tensor_allocate", "i32 -> i32", paired=BOOLEAN)
_declare(Kind.EFFECT, "tensor_free", "i32 ->", paired=BOOLEAN)
# An address, and `count` words of each of the warp's lanes. A `packed` word is two cells' halves.
_CELLS: dict[str, Any] = {"shape": CELL_SHAPES, "count": int, "packed": BOOLEAN}
_declare(Kind.EFFECT, "tensor_load", "i32 -> i32*", **_CELLS)
_declare(Kind.EFFECT, "tensor_store", "i32 i32* ->", **_CELLS)
# From a matrix descriptor to an address. Each element of so many `bits` becomes a byte.
_declare(Kind.EFFECT, "tensor_copy", "i64 i32 ->", shape=COPY_SHAPES, bits=int, paired=BOOLEAN)
# In eight columns, each lane but the last of 32 gets the next one's cells.
_declare(Kind.EFFECT, "tensor_shift", "i32 ->", paired=BOOLEAN)
# The descriptors of A and B, or for an `a_in_cells` an address; the addresses of D and of the
# metadata; the instruction descriptor; and whether D, divided by 2 ** `shrink`, is added. The rest
# is the addresses of the scale factors, a mask of columns if `stationary`, or else one of lanes.
_declare(
    Kind.EFFECT, "tensor_product", "i64 i64 i32 i32 i32 i32 i32* ->",
    family=PRODUCT_KINDS, a_in_cells=BOOLEAN, stationary=BOOLEAN, shrink=int, paired=BOOLEAN,
)  # fmt: skip

# Barrier number, below 24, and thread count,
# where 0 means every thread of the block that has not exited.
_declare(Kind.WAIT, "barrier arrive", "i32 i32 ->")
_declare(Kind.WAIT, "barrier_count", "i32 i32 i1 -> i32")  # how many threads passed true
# Waits for the live lanes in the mask. `together`: they must wait at this very operation.
# `exclusive`: lanes that give different masks go on separately.
_declare(Kind.WAIT, "warp_sync", "i32 ->", together=BOOLEAN, exclusive=BOOLEAN)
# Waits for all the warp's live lanes, which by the source's promise take the same way here.
_declare(Kind.WAIT, "whole_warp", "->")
# A mask, a value and a lane. Waits as `warp_sync` does, wherever the other lanes do the same, and
# then acts among the lanes of the mask as the operation of that name does.
_declare(Kind.WAIT, "exchange", "i32 I i32 -> i32", operation=EXCHANGES)
# The barrier of all the live threads of a cluster, in its two halves.
_declare(Kind.WAIT, "cluster_arrive cluster_wait", "->")
# Lets the lanes that can still get here catch up. `shares`: they then read each other's stores.
_declare(Kind.WAIT, "reconverge", "->", shares=BOOLEAN)
# A spinning thread lets other warps run and, with `to_lanes`, lets its own warp's lanes pass.
_declare(Kind.WAIT, "yield", "->", to_lanes=BOOLEAN)
# The warp gives way at once, wherever it is, so that each of the others gets a turn.
_declare(Kind.WAIT, "pause", "->")
# The same as `yield`, but only now and then. It is for a loop that is not likely to be waiting.
_declare(Kind.WAIT, "yield_rarely", "->", to_lanes=BOOLEAN)

# Only `translate/passes/checks.py` makes these. They come before an access or a barrier, which
# `site` numbers, and have its first two arguments. The third says if a store changes the memory.
_declare(
    Kind.EFFECT, "check_access", "A i1 ->",
    site=int, space=SPACES, access=ACCESSES, size=int, alignment=int,
)  # fmt: skip
_declare(
    Kind.EFFECT, "note_access", "A i1 i1 ->", site=int, space=SPACES, access=ACCESSES, size=int
)
# Only `translate/passes/guards.py` makes this. It faults as a GPU would for an access of `size`
# bytes. If the third argument is a good address too, the first need not be looked at.
_declare(
    Kind.EFFECT, "guard_access", "A i1 A ->",
    site=int, space=SPACES, writes=BOOLEAN, size=int, alignment=int, exact=BOOLEAN,
)  # fmt: skip
_declare(Kind.EFFECT, "note_barrier", "i32 i32 ->", site=int)
# `count` is the bytes that are copied to the shared offset, or the groups that may be unfinished.
_declare(Kind.EFFECT, "note_copy", "i32 i1 ->", site=int, step=COPY_STEPS, count=int)
_declare(Kind.EFFECT, "note_mask", "i32 ->", site=int)
# Only `translate/passes/multicast.py` makes this. An address, a guard and the words of a store or
# an atomic give 1 if the address is a multicast one, and then its copies have been written.
_declare(Kind.EFFECT, "multicast_write", "i64 i32 i32* -> i32", operation=UPDATES, size=int)
# Only `translate/passes/tables.py` makes this. It has a value for each thread of the block.
_declare(Kind.LAUNCH, "table", "-> I", values=tuple)
# Only `translate/backends/cpu/tiles/` makes this. Each thread does its `work` in turn.
_declare(Kind.EFFECT, "tile", "* -> *", work=tuple)

# Only in outlines, which `outline.py` describes, and around far calls. With a hole, the cell counts
# from what fills it.
_declare(Kind.READ, "get", "-> T", cell=int, hole=int)
_declare(Kind.EFFECT, "set", "T ->", cell=int, hole=int)
_declare(Kind.EFFECT, "instances", "->", words=bytes, templates=dict)
# It calls the function at an address, which has an outline of its own and returns to `back`.
_declare(Kind.WAIT, "far_call", "i32 ->", back=int)

_declare(Kind.EFFECT, "call", "* -> *", callee=str)
_declare(Kind.EFFECT, "host_call", "i64* -> i64")  # a runtime function's address, and arguments

_declare(Kind.TERMINATOR, "jump exit", "->")
_declare(Kind.TERMINATOR, "branch", "i1 ->")  # the first edge if true
_declare(Kind.TERMINATOR, "switch", "i32 ->", cases=tuple)  # an edge per case, then the default
_declare(Kind.TERMINATOR, "return", "* ->")
_declare(Kind.TERMINATOR, "trap", "->", reason=TRAPS)

# A load may have this attribute too: only some of its first bytes are wanted.
PARTLY = "partly"
# A store may have this one: it need not happen before the next `copy_commit` or `copy_await`.
DELAYED = "delayed"
OPTIONAL = {"load": {PARTLY}, "store": {DELAYED}}

KIND = {name: signature.kind for name, signature in SIGNATURES.items()}
REMOVABLE = frozenset(
    name for name, kind in KIND.items() if kind in (Kind.PURE, Kind.LAUNCH, Kind.READ, Kind.WARP)
)
SYNC_POINTS = ("barrier", "barrier_count", "warp_sync", "exchange", "cluster_wait")
PRODUCTS = ("matrix_product", "compressed_product")
TEXTURE_OPERATIONS = ("texture", "texture_query", "surface_address", "surface_store")
MEMORY_ACCESSES = ("load", "store", "atomic", "compare_swap")
WRITES = ("store", "atomic", "compare_swap", "wide_swap", "bulk_copy", "tile_copy", "call")
WRITES += ("copy_async", "bulk_clear", "multicast_arrive", "multicast_write")
_UPDATES = ("atomic", "compare_swap", "wide_swap", "mbarrier_arrive", "tensor_allocate")
_UPDATES += ("multicast_load",)
_WITHIN_BLOCK = ("fence", "copy_async", "copy_commit", "copy_await", "store_matrices")
_WITHIN_BLOCK += ("copy_waited", "set", "instances")


class Ordering(NamedTuple):
    """The attributes of an access or a fence: how it is ordered, and for which threads."""

    order: str
    scope: str


WEAK = Ordering("weak", "thread")


def is_strong(op: Op) -> bool:
    return op.attrs.get("order", "weak") != "weak"


def is_plain_barrier(op: Op) -> bool:
    """Whether it is what `__syncthreads()` gives."""
    return op.name == "barrier" and op.args == [Const(I32, 0)] * 2


def barrier_layout(sm: int) -> str:
    return BARRIER_LAYOUTS[sm >= FIRST_WITH_TRANSACTIONS]


def sees_other_threads(op: Op) -> bool:
    """Whether repeating the operation could be a way to wait for another thread."""
    if op.name == "load":
        return is_strong(op) or op.attrs["space"] in ("shared", "generic", "cluster")
    return op.name in _UPDATES or op.name == "mbarrier_test"


def outlasts_block(op: Op) -> bool:
    """Whether it may have an effect of its own that can be seen once its block has ended."""
    private = op.attrs.get("space") in ("local", "shared") or op.name in _WITHIN_BLOCK
    is_effect = KIND[op.name] is Kind.EFFECT and op.name != "call"
    return (is_effect and not private) or op.name == "far_call"
