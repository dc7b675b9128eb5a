"""All that Python and the native core share: constants, structures, functions and messages.

`python tools/contract_header.py` writes `runtime/native/contract.h` from this file, with each
docstring as a comment. The core does not build while the two differ. That tool runs before any
dependency is installed, so this file imports only the IR's tables.
"""

from enum import IntEnum, IntFlag
from functools import cache
from typing import Annotated, Any, NamedTuple, get_type_hints

from ..ir import ops, outline
from ..ir.matrices import FORMATS


class CType(NamedTuple):
    """With a `length`, an array."""

    name: str
    size: int
    length: int = 0


U32 = Annotated[int, CType("uint32_t", 4)]
U64 = Annotated[int, CType("uint64_t", 8)]
I64 = Annotated[int, CType("int64_t", 8)]
Dim3 = tuple[int, int, int]
_Words3 = Annotated[Dim3, CType("uint32_t", 4, 3)]
_Longs3 = Annotated[Dim3, CType("uint64_t", 8, 3)]


def _pointer(target: str) -> CType:
    """In Python, such a field holds the text of an LLVM constant."""
    return CType(f"{target}*", 8)


@cache
def field_types(structure: type[Any]) -> dict[str, CType]:
    hints = get_type_hints(structure, include_extras=True)
    return {name: hint.__metadata__[0] for name, hint in hints.items()}


def layout(structure: type[Any]) -> tuple[dict[str, int], int]:
    """The offset of each field of a structure in memory, and its size, by C's rules."""
    offsets, end, alignment = dict[str, int](), 0, 1
    for name, type in field_types(structure).items():
        offsets[name] = end + -end % type.size
        end = offsets[name] + type.size * (type.length or 1)
        alignment = max(alignment, type.size)
    return offsets, end + -end % alignment


# 1. Messages between the core and the translator. `record.py` has their encoding.


class Topic(IntEnum):
    """A question asks for a module's `Description`, a kernel's `Translation`, whether an input can
    be linked, the image that some `LinkInputs` link to, or the `SelfTest` for OpenCL. The answer to
    `KEEP` is what stands in place of its image, which so gets into the cache."""

    MODULE = 0
    KERNEL = 1
    INPUT = 2
    LINK = 3
    SELF_TEST = 4
    KEEP = 5


class Check(IntFlag):
    """What `cubin-run --check` looks for."""

    MEMORY = 1
    RACE = 2


class Variant(NamedTuple):
    """What a kernel's code is made for. The first tier's is for any launch. `in_clusters` if a
    cluster has several blocks, and `exact` if nothing may be assumed of the parameters. With
    `multicast`, any write may be to a multicast address."""

    block: Dim3 = (0, 0, 0)
    in_clusters: bool = False
    exact: bool = False
    multicast: bool = False


# A launch's arguments are its parameters and, from this offset on, the three extents of its grid.
GRID_OFFSET = 1 << 20


class KnownWord(NamedTuple):
    """A word of a launch's arguments."""

    offset: U32
    value: U32


class Callee(NamedTuple):
    """A function that a far call reaches, in the image at that offset of its module."""

    image: U64
    address: U32


class Question(NamedTuple):
    """`arch` is the GPU that is presented, and `backend` is to make the code. That code need only
    be right for arguments that are as `known`. If it is `tracked`, it says where it is running.
    With a `callee`, the code is that function's, and not the kernel's own.

    A cache entry is named by the digests of an image and of a question."""

    topic: Topic
    arch: str
    source: str
    backend: str = ""
    kernel: str = ""
    variant: Variant = Variant()
    checks: U32 = 0
    known: list[KnownWord] = []  # noqa: RUF012
    tracked: bool = False
    callee: Callee | None = None


class Request(NamedTuple):
    """The translator stores its reply at `cache_path`, unless that is empty. With no `image`, it
    is that of the request before."""

    image: bytes | None
    question: Question
    cache_path: bytes = b""


class LinkInputs(NamedTuple):
    """What a request to link has in place of an image."""

    inputs: list[bytes]


class Problem(NamedTuple):
    """Why a question has no answer. `status` is the driver's error code. It `is_ours` unless a GPU
    would fail too, and it `lasts` if asking again is of no use. An address of -1 is none."""

    status: U32
    message: str
    is_ours: bool
    lasts: bool
    reason: str
    instruction: str = ""
    advice: str = ""
    address: I64 = -1


class Reply(NamedTuple):
    """Unless there is a problem, `answer` is the encoded record that the topic calls for."""

    problem: Problem | None
    answer: bytes = b""


class Place(NamedTuple):
    """A place in a module's data. The translator has checked every one that it gives."""

    section: str
    offset: U64


class DataSection(NamedTuple):
    """Zeros follow its content."""

    name: str
    size: U64
    content: bytes


class DataPointer(NamedTuple):
    place: Place
    target: Place


class DataImport(NamedTuple):
    """A pointer to a function that the driver supplies."""

    place: Place
    address: U64


class ModuleData(NamedTuple):
    sections: list[DataSection]
    pointers: list[DataPointer]
    imports: list[DataImport]


class VariableInfo(NamedTuple):
    name: str
    place: Place
    size: U64
    managed: bool


class ParameterInfo(NamedTuple):
    offset: U64
    size: U64


class KernelInfo(NamedTuple):
    """What is known of a kernel before it is translated. A bound or a shape of zeros is none.
    Other kernels launch it by its `handle`."""

    name: str
    parameters: list[ParameterInfo]
    parameter_size: U64
    shared_size: U64
    stack_size: U64
    constant_size: U64
    registers: U32
    max_threads: U32
    sm: U32
    ptx_sm: U32
    required_block: Dim3
    required_cluster: Dim3
    needs_cluster: bool
    max_cluster_size: U32
    handle: U64 = 0


class ReferenceInfo(NamedTuple):
    """A texture or surface reference. A launch has a word for each of its module's, in their order,
    from the first whole word after its parameters. That word is the handle of what is bound."""

    name: str
    is_surface: bool


class Description(NamedTuple):
    data: ModuleData
    variables: list[VariableInfo]
    kernels: list[KernelInfo]
    references: list[ReferenceInfo] = []  # noqa: RUF012


class Assumption(NamedTuple):
    """The parameter at `offset` points to device memory, and plus `rest` it is aligned."""

    offset: U64
    alignment: U64
    rest: U64


class ArgumentUse(NamedTuple):
    """An argument that addresses or branches depend on, by its `bits`. The `inner` uses that
    follow it come about only if its word, less `low`, is at most `span`."""

    offset: U32
    size: U32
    bits: U32 = 0xFFFFFFFF
    low: U32 = 0
    span: U32 = 0
    inner: U32 = 0


class Translation(NamedTuple):
    """`code` is an encoded record that only its device reads. It wants the addresses of `symbols`,
    and may bring `data` of its own. `shared_size` is without what a launch adds. `note` says which
    image was taken, and `is_note_urgent` if the translator has crashed on another. The kernel has
    so many `instructions`. Better code can be made by knowing the arguments that it `uses`.
    Code that has far calls says which image they lead into. Code that `needs_plain_memory` writes
    through pointers that no assumption covers, and so may not meet a multicast address."""

    code: bytes
    symbols: list[Place]
    data: ModuleData
    assumptions: list[Assumption]
    shared_size: U64
    note: str = ""
    is_note_urgent: bool = False
    from_ptx: bool = False
    instructions: U64 = 0
    is_bytecode: bool = False
    uses: list[ArgumentUse] = []  # noqa: RUF012
    far_image: U64 | None = None
    needs_plain_memory: bool = False


# 2. The CPU's code.

WARP_SIZE = 32
MAX_WARPS = 32
MAX_BLOCK_THREADS = MAX_WARPS * WARP_SIZE
RANK_SHIFT = ops.RANK_SHIFT
# Generic addresses of local memory. No host pointer has this high word.
LOCAL_WINDOW = 0xFFFE0000 << 32
FIRST_HOST_FUNCTION = ops.FIRST_HOST_FUNCTION
FORM_SHIFT = ops.FORM_SHIFT
HOST_ARGUMENTS = ops.HOST_ARGUMENTS
FIRST_RUNTIME_FUNCTION = ops.FIRST_RUNTIME_FUNCTION
FIRST_KERNEL_HANDLE = ops.FIRST_KERNEL_HANDLE
# A vector access may touch this many bytes beyond shared or local memory, on either side.
PADDING = 2048
FRAME_ALIGNMENT = 64
# An operand of tensor cores that the core has unpacked. Its registers come first.
FRAGMENT_SIZE = 2112


class Mode(IntEnum):
    """How the core drives a block. A sweep is one call of the kernel, and visits every warp.

    Straight code needs one sweep, and its warps keep no state. With barriers, whole warps wait for
    everyone, and there are sweeps until none is left. For scheduled code, the core picks the lanes
    of each warp that run in the next sweep."""

    STRAIGHT = 0
    BARRIERS = 1
    SCHEDULED = 2


class Wait(IntEnum):
    BARRIER = 0
    ARRIVE = 1
    WARP_SYNC = 2
    RECONVERGE = 3
    YIELD = 4
    EXCHANGE = 5
    CLUSTER_ARRIVE = 6
    CLUSTER_WAIT = 7
    FAR_CALL = 8


class Site(NamedTuple):
    """A barrier `is_aligned` if all threads must reach that very one, as with `__syncthreads()`."""

    instruction: str
    source: str
    is_aligned: bool = False


class CheckPlan(NamedTuple):
    """Where the memory of a kernel with checks ends, and what each of its sites is."""

    shared_start: U64
    shared_end: U64
    uses_system_memory: bool
    stack_start: U64
    stack_end: U64
    sites: list[Site]


class Spot(NamedTuple):
    """A part of tracked code: where in the source it starts, and how it is carried out."""

    address: U64
    how: str


class CpuCode(NamedTuple):
    """`image` is position-independent, and opens with a pointer for each of `imports`. A kernel is
    `placed` if it asks where it runs, so that only so many blocks can run at once."""

    image: bytes
    entry: U64
    imports: list[str]
    mode: Mode
    width: U32
    frame_size: U64
    local_size: U32
    recursive: bool
    placed: bool
    guard_sites: U64
    checks: CheckPlan | None
    spots: list[Spot]


class Range(NamedTuple):
    start: U64
    size: U64


class LaunchInfo(NamedTuple):
    """The two lists of ranges say where an access need not ask the core, for each site of
    `--check memory` and for each guard. Tracked code keeps the number of its `spot` up to date."""

    block_id: _Words3
    grid_dim: _Words3
    dynamic_shared_size: U32
    local_size: U32
    symbols: Annotated[str, _pointer("const uint64_t")]
    local_stride: U64
    grid_workspace: Annotated[str, _pointer("void")]
    cluster_dim: _Words3
    cluster_rank: U32
    clustered: U32
    multiprocessor: U32
    multiprocessors: U32
    first_warp_slot: U32
    safe_ranges: Annotated[str, _pointer("Range")]
    guarded_ranges: Annotated[str, _pointer("Range")]
    shared_limit: U32
    spot: Annotated[str, _pointer("uint32_t")]


class BlockExtents(NamedTuple):
    """It lies just before the parameters, for code that is not made for one shape."""

    block: _Words3
    threads: U32


class WarpState(NamedTuple):
    """`running` has the lanes of the next sweep, and `resume` the wait that they go on from, or 0
    for the start. `votes` is the result of the last counting barrier."""

    running: U32
    resume: U32
    live: U32
    waiting: U32
    votes: U32


class Pattern(NamedTuple):
    """Where each lane's data is, relative to the first lane's address and in a buffer."""

    index_scale: I64
    index_is_signed: I64
    deltas: Annotated[tuple[int, ...], CType("int64_t", 8, WARP_SIZE)]
    index_deltas: Annotated[tuple[int, ...], CType("int32_t", 4, WARP_SIZE)]
    places: Annotated[tuple[int, ...], CType("int32_t", 4, WARP_SIZE)]


# The core's functions, by the part of their name before the first dot, with LLVM's types.
IMPORTS = {
    "gather": ("void", "ptr, ptr, i32"),
    "scatter": ("void", "ptr, ptr, i32"),
    "read_pattern": ("void", "ptr, ptr, ptr, i32, i32"),
    "write_pattern": ("void", "ptr, ptr, ptr, i32, i32"),
    "atomic": ("void", "ptr, ptr, ptr, i32"),
    "shuffle": ("void", "ptr, ptr"),
    "match": ("void", "ptr, i32"),
    "directed": ("void", "ptr, i32"),
    "clock": ("i64", ""),
    "wait": ("i32", "i32, i32, i32, i32, i32, i32, i32, ptr"),
    "host_call": ("void", "ptr, ptr, i32, i32"),
    "exchange": ("void", "ptr, i32, i32"),
    "exchanged": ("ptr", "i32"),
    "service": ("void", "ptr, ptr, ptr, i32, i32"),
    "turn_quads": ("void", "ptr, i32"),
    "load_matrices": ("void", "ptr, ptr, ptr, i32, i32"),
    "copy_quads": ("void", "ptr, ptr, ptr, ptr, i32, i32"),
    "unpack": ("void", "ptr, ptr, i32"),
    "product": ("void", "ptr, ptr, ptr, ptr"),
    "bad_offset": ("void", "i32, i32, i32"),
    "trap": ("void", "i32, i32"),
}
# Operations of the IR that the core carries out, on rows of arguments that it replaces with the
# results. It gets their attributes as a structure, with each word as its place among the choices.
SERVICES = ("matrix_product", "texture", "surface_address", "bulk_copy", "tile_copy", "wide_swap")
SERVICES += ("texture_query", "surface_store")
SERVICES += ("guard_access", "check_access")
SERVICES += ("note_access", "note_barrier", "note_copy", "note_mask")
SERVICES += ("compressed_product", "bulk_clear", "multicast_arrive", "tensor_reset")
SERVICES += ("tensor_allocate", "tensor_free", "tensor_load", "tensor_store", "tensor_copy")
SERVICES += ("tensor_shift", "tensor_product", "multicast_load", "multicast_write")
CHOICES = {
    "Rounding": ops.ROUNDINGS,
    "MatrixFormat": tuple(FORMATS),
    "MatrixLayout": ops.LAYOUTS,
    "TextureMode": ops.TEXTURE_MODES,
    "TextureShape": ops.SHAPES,
    "TextureLevel": ops.TEXTURE_LEVELS,
    "TextureProperty": ops.TEXTURE_PROPERTIES,
    "SurfaceBounds": ops.SURFACE_BOUNDS,
    "Update": ops.UPDATES,
    "TileOperation": ops.TILE_OPERATIONS,
    "TileMode": ops.TILE_MODES,
    "MulticastReduction": ops.MULTICAST_REDUCTIONS,
    "MulticastElement": ops.MULTICAST_ELEMENTS,
    "ScaleFormat": ops.SCALE_FORMATS,
    "CellShape": ops.CELL_SHAPES,
    "CopyShape": ops.COPY_SHAPES,
    "ProductKind": ops.PRODUCT_KINDS,
    "Space": ops.SPACES,
    "Order": ops.ORDERS,
    "Scope": ops.SCOPES,
    "Use": ops.ACCESSES,
    "CopyStep": ops.COPY_STEPS,
    "Exchange": ops.EXCHANGES,
    "Service": SERVICES,
    "Tag": outline.TAGS,
    "Trap": ops.TRAPS,
    "HostFunction": tuple(ops.HOST_FUNCTIONS),
    "RuntimeFunction": tuple(ops.RUNTIME_FUNCTIONS),
}


# 3. The interpreter's code.


class Opcode(IntEnum):
    """An instruction is a word with its operation and its `Number` type, the rows that it writes,
    those that it reads, and then plain numbers. A row has a word for each lane. A value of 64 bits
    has two rows, the low one first, and a condition is a word of zeros or of ones.

    From `LOAD` on, three counts come first: of the rows written, the rows read and the numbers."""

    MOVE = 0
    ADD = 1
    SUB = 2
    MUL = 3
    AND = 4
    OR = 5
    XOR = 6
    SHL = 7
    LSHR = 8
    ASHR = 9
    SMIN = 10
    SMAX = 11
    UMIN = 12
    UMAX = 13
    UDIV = 14
    SDIV = 15
    UREM = 16
    SREM = 17
    POPCOUNT = 18
    LEADING_ZEROS = 19
    REVERSE = 20
    SELECT = 21
    CARRY = 22
    EQ = 23
    NE = 24
    ULT = 25
    ULE = 26
    SLT = 27
    SLE = 28
    FADD = 29
    FMUL = 30
    FFMA = 31
    FDIV = 32
    FSQRT = 33
    FMIN = 34
    FMAX = 35
    FCMP = 36
    FLUSH = 37
    CANONICAL = 38
    ROUND_NEAREST = 39
    ROUND_ZERO = 40
    ROUND_DOWN = 41
    ROUND_UP = 42
    FROM_S32 = 43
    FROM_U32 = 44
    FROM_S64 = 45
    FROM_U64 = 46
    TO_S32 = 47
    TO_U32 = 48
    TO_S64 = 49
    TO_U64 = 50
    WIDEN = 51
    NARROW = 52
    FROM_HALF = 53
    TO_HALF = 54
    LAUNCH_WORD = 55
    PARAMETER = 56
    SYMBOL = 57
    WINDOW = 58
    THREAD_ID = 59
    LANE_ID = 60
    CLOCK = 61
    BALLOT = 62
    LIVE_LANES = 63
    SHUFFLE = 64
    FIRST = 65
    FENCE = 66
    JUMP = 67
    BRANCH = 68
    REPEAT = 69
    CALL = 70
    RETURN = 71
    EXIT = 72
    TRAP = 73
    RARELY = 74
    EXCHANGED = 75
    VOTES = 76
    LOAD = 77
    STORE = 78
    ATOMIC = 79
    SERVICE = 80
    HOST_CALL = 81
    DIRECTED = 82
    EXCHANGE = 83
    WAIT = 84
    FAR_CALL = 85
    FAR_RETURN = 86
    SWITCH = 87


class Number(IntEnum):
    I32 = 0
    I64 = 1
    F32 = 2
    F64 = 3


TAG_BITS = outline.TAG_BITS
HOLE_BITS = 8
# The rows of a frame that the functions of a kernel with far calls share.
FAR_CELLS = 2048
# For a call from native code these follow: the function's address, the one that it must return to,
# and the point at which the lane then resumes.
FAR_TARGET_CELL = FAR_CELLS
FAR_RETURN_CELL = FAR_CELLS + 1
FAR_POINT_CELL = FAR_CELLS + 2


class Stencil(NamedTuple):
    """The code of a template."""

    number: U64
    holes: U32
    words: bytes


class ReturnSite(NamedTuple):
    """Where lanes go on when a far call returns to this address."""

    address: U32
    label: U32


class Bytecode(NamedTuple):
    """Each of its `words` has 64 bits, with a `Tag` in the lowest. The core replaces an instance by
    its stencil. There a hole is the instance's word that its lowest `HOLE_BITS` number, moved on by
    the rest. A label marks a place, and a target names one. A warp's frame has `cells` rows."""

    words: bytes
    stencils: list[Stencil]
    labels: U32
    cells: U32
    local_size: U32
    recursive: bool
    placed: bool
    return_sites: list[ReturnSite]


# 4. What an exported object says of its kernels.


class Size(IntEnum):
    """Code is for one block shape, for those whose rows are whole warps, or for any."""

    FIXED = 0
    WHOLE_WARPS = 1
    ANY = 2


class ObjectCode(NamedTuple):
    entry: Annotated[str, _pointer("void")]
    symbols: Annotated[str, _pointer("const uint64_t")]
    size: U64
    block: _Longs3
    mode: U64
    width: U64
    frame_size: U64


class ObjectVariable(NamedTuple):
    """A list of these ends with a null name."""

    name: Annotated[str, _pointer("const char")]
    address: Annotated[str, _pointer("void")]
    size: U64


class ObjectImport(NamedTuple):
    """A list of these ends with a null name."""

    name: Annotated[str, _pointer("const char")]
    slot: Annotated[str, _pointer("void*")]


class ObjectKernel(NamedTuple):
    name: Annotated[str, _pointer("const char")]
    variables: Annotated[str, _pointer("const ObjectVariable")]
    code: Annotated[str, _pointer("const ObjectCode")]
    code_count: U64
    parameters: Annotated[str, _pointer("const ParameterInfo")]
    parameter_count: U64
    parameter_size: U64
    shared_size: U64
    local_size: U64
    max_threads: U64
    cluster: _Longs3
    recursive: U64
    placed: U64
    from_ptx: U64


# 5. The code of an OpenCL device.


SEQUENCE_LOCKS = 1024  # the words of an argument of the kind `LOCKS`


class ArgumentKind(IntEnum):
    """As in an export's manifest."""

    PARAMETER = 0
    SECTION = 1
    DYNAMIC_SHARED_SIZE = 2
    SHARED = 3
    STATUS = 4
    PRINT_BUFFER = 5
    ASSERTION = 6
    PARAMETERS = 7
    TICKET = 8
    ROUND = 9
    LOCKS = 10
    TEXTURES = 11


class OpenClArgument(NamedTuple):
    """`place` is an offset into the parameters, the number of a symbol, the unit in which dynamic
    shared memory is added to the `size`, or for a round the bytes of each thread in a frame."""

    kind: ArgumentKind
    place: U64
    size: U64


class OpenClSource(NamedTuple):
    text: str = ""
    options: str = ""


class OpenClCode(NamedTuple):
    """With an `obstacle` it has nothing else. If it `is_row`, a work-group is all of a block's
    threads along x, in sub-groups. A status counts the `faults` from 1."""

    obstacle: str
    source: OpenClSource = OpenClSource()
    entry: str = ""
    extensions: list[str] = []  # noqa: RUF012
    arguments: list[OpenClArgument] = []  # noqa: RUF012
    is_row: bool = False
    faults: list[str] = []  # noqa: RUF012


class Probe(NamedTuple):
    """A kernel that takes the addresses of the input and of zeros, and local memory. It must turn
    the zeros into what is `expected`, on any device that has the `extension`."""

    name: str
    entry: str
    extension: str
    expected: bytes


class SelfTest(NamedTuple):
    """Each probe runs as so many `groups` of `threads`, with `local_size` bytes."""

    source: OpenClSource
    groups: U64
    threads: U64
    local_size: U64
    input: bytes
    probes: list[Probe]


# What generated code reads in memory. The header asserts their offsets. All others are messages.
IN_MEMORY = (Range, LaunchInfo, BlockExtents, WarpState, Pattern)
IN_MEMORY += (ObjectCode, ObjectVariable, ObjectImport, ObjectKernel)
