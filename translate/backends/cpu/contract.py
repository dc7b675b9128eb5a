"""What generated code and the native core agree on. The core has it in `engine/contract.h`."""

import re
from enum import IntEnum

WARP_SIZE = 32
# Generic addresses of local memory. No host pointer has this high word.
LOCAL_WINDOW = 0xFFFE0000 << 32
# A vector access may touch this many bytes beyond shared or local memory, on either side.
PADDING = 2048

LAUNCH_FIELDS = {
    "block_id": 0,
    "grid_dim": 12,
    "dynamic_shared_size": 24,
    "local_size": 28,
    "symbols": 32,
    "local_stride": 40,
    "grid_workspace": 48,
    "cluster_dim": 56,
    "cluster_rank": 68,
    "clustered": 72,
    "multiprocessor": 76,
    "multiprocessors": 80,
    "first_warp_slot": 84,
    "safe_ranges": 88,
    "guarded_ranges": 96,
    "shared_limit": 104,
}
LAUNCH_INFO_SIZE = 112
SAFE_RANGE_SIZE = 16
WARP_FIELDS = {"running": 0, "resume": 4, "live": 8, "waiting": 12, "count": 16}
WARP_STATE_SIZE = 20
FRAME_ALIGNMENT = 64


class Mode(IntEnum):
    """How the core drives a block. A sweep is one call of the kernel, and visits every warp."""

    STRAIGHT = 0  # one sweep, and warps keep no state
    BARRIERS = 1  # sweeps until none is left waiting; whole warps wait, and only for everyone
    SCHEDULED = 2  # the core picks the lanes of each warp that run in the next sweep


class Wait(IntEnum):
    BARRIER = 0
    ARRIVE = 1
    WARP_SYNC = 2
    RECONVERGE = 3
    YIELD = 4
    EXCHANGE = 5
    CLUSTER_ARRIVE = 6
    CLUSTER_WAIT = 7


# On x86, the core's functions with these names change no register.
KEEP_REGISTERS = re.compile(r"(gather|scatter|read_pattern|write_pattern)\.[1248]")
# The core's functions, by the part of their name before the first dot.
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
    "bad_offset": ("void", "i32, i32, i32"),
    "trap": ("void", "i32, i32"),
}
