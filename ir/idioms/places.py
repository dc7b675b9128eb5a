"""Where things are: address spaces, the blocks of a cluster, and the driver's functions."""

import re

from ..builder import Builder
from ..nodes import I32, I64, Const, Value
from ..ops import FIRST_HOST_FUNCTION, FORM_SHIFT, HOST_FUNCTIONS, RANK_SHIFT, REMOTE_COPY
from .textures import GRADIENT_FUNCTIONS

# Each block has this much shared memory for the system, in two areas. It is given out in units.
RESERVED_SHARED, SECOND_RESERVED_AREA, SHARED_UNIT = 0x400, 0x100, 128


def host_function_address(name: str) -> int | None:
    """What `host_call` takes for a function that the driver supplies."""
    numbers = (
        n for n, pattern in enumerate(HOST_FUNCTIONS.values()) if re.fullmatch(pattern, name)
    )
    form = 0
    if copy := re.fullmatch(REMOTE_COPY, name):
        form = int(copy[1] or 0) | (copy[2] == "im2col") << 3 | (copy[3] == "multi") << 4
    return next((FIRST_HOST_FUNCTION + number + (form << FORM_SHIFT) for number in numbers), None)


def import_address(name: str) -> int:
    """What data holds for a function that its module lacks. A call to an unknown one faults."""
    if name in GRADIENT_FUNCTIONS:
        return GRADIENT_FUNCTIONS[name].address
    return host_function_address(name) or FIRST_HOST_FUNCTION + 0xFFFF


def in_cluster(b: Builder, offset: Value) -> Value:
    """The generic address of an offset that names a block of the cluster and a place in it."""
    return b.pack(offset, b.high(b.make("window", I64, space="shared")))


def in_window(b: Builder, address: Value, depth: int = 4) -> tuple[str, Value] | None:
    """The space and the offset of a generic address, if it is plainly made from them."""
    if op := address.made_by("window"):
        return op.attrs["space"], Const(I32, 0)
    if not (op := address.made_by("add")) or not depth:
        return None
    for base, step in (op.args, op.args[::-1]):
        if found := in_window(b, base, depth - 1):
            return found[0], b("add", found[1], b.low(step))
    return None


def lies_in(b: Builder, address: Value, space: str) -> Value:
    """Whether a generic address is "global", "local", in the "cluster", or the block's "shared"."""
    if space == "global":
        return b.invert(b("or", lies_in(b, address, "cluster"), lies_in(b, address, "local")))
    window = b.make("window", I64, space="local" if space == "local" else "shared")
    inside = b.compare("eq", b.high(address), b.high(window))
    own = b.compare("eq", b("lshr", b.low(address), RANK_SHIFT), b.make("cluster_rank", I32))
    return b("and", inside, own) if space == "shared" else inside


def cluster_count(b: Builder, axis: int) -> Value:
    return b("udiv", b.make("grid_dim", I32, axis=axis), b.make("cluster_dim", I32, axis=axis))


def cluster_size(b: Builder) -> Value:
    x, y, z = (b.make("cluster_dim", I32, axis=axis) for axis in range(3))
    return b("mul", b("mul", x, y), z)
