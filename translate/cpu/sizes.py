"""What code knows of its block's size. `standalone/launch.cpp` is the other side."""

from enum import IntEnum

MAX_THREADS = 1024
# Unless the size is fixed, the three extents and the number of threads precede the parameters.
EXTENTS_OFFSET, THREADS_OFFSET = -16, -4


class Size(IntEnum):
    FIXED = 0
    WHOLE_WARPS = 1
    ANY = 2
