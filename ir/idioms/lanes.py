"""A thread's place in its warp, and the lanes that it exchanges values with."""

from collections.abc import Callable

from ..builder import Builder
from ..nodes import F32, I32, TRUE, Const, Value

WARP_SLOTS = 64  # of a multiprocessor


def ballot(b: Builder, holds: Value = TRUE) -> Value:
    return b.make("ballot", I32, holds)


def lane_of(b: Builder) -> Value:
    return b.make("lane_id", I32)


def lowest(b: Builder, lanes: Value) -> Value:
    return b("leading_zeros", b("reverse", lanes))


def warp_slot(b: Builder) -> Value:
    thread: Value = Const(I32, 0)
    for axis in (2, 1, 0):
        size, own = (b.make(name, I32, axis=axis) for name in ("block_dim", "thread_id"))
        thread = b("add", b("mul", thread, size), own)
    return b("add", b.make("first_warp_slot", I32), b("lshr", thread, 5))


LANE_MASKS: dict[str, Callable[[Builder], Value]] = {
    "eq": lambda b: b("shl", 1, lane_of(b)),
    "ge": lambda b: b("shl", -1, lane_of(b)),
    "gt": lambda b: b("shl", -2, lane_of(b)),
    "lt": lambda b: b.invert(b("shl", -1, lane_of(b))),
    "le": lambda b: b.invert(b("shl", -2, lane_of(b))),
}


def shuffle_source(b: Builder, mode: str, step: Value, control: Value) -> tuple[Value, Value]:
    """The lane that a shuffle reads, and whether the one that it named was in range."""
    lane, step, segment = lane_of(b), b("and", step, 31), b("and", b("lshr", control, 8), 31)
    within, first = b("xor", segment, 31), b("and", lane, segment)
    bound = b("or", first, b("and", control, within))
    if mode == "idx":
        source = b("or", first, b("and", step, within))
    else:
        source = b({"up": "sub", "down": "add", "bfly": "xor"}[mode], lane, step)
    if mode == "idx" and bound == Const(I32, 31):
        return source, TRUE
    valid = b.compare("sge" if mode == "up" else "sle", source, bound)
    return b.select(valid, source, lane), valid


def extreme_single(
    b: Builder, name: str, word: Value, keep_nan: bool, among: Callable[[Value], Value]
) -> Value:
    """The "min" or "max" of the lanes' singles. `among` gives that of signed integers."""

    def ordered(bits: Value) -> Value:
        """Singles to integers in the same order, and back."""
        return b("xor", bits, b("lshr", b("ashr", bits, 31), 1))

    # A NaN is put at the end of the order that wins if it is to be kept, and else at the other.
    end = 1 << 31 if (name == "min") == keep_nan else I32.mask >> 1
    key = b.select(b.compare("uno", *[b.cast(word, F32)] * 2), end, ordered(word))
    return b("canonical", b.cast(ordered(among(key)), F32))
