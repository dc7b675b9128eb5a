"""Tensor memory, as both front ends use it."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from ..builder import Builder
from ..nodes import F32, I32, Const, Op, Program, Value
from .lanes import lane_of

UNIT_SHIFT = 5  # columns are allocated 32 at a time
# The words that a lane gets for each repeat of a shape, where that is not one.
WORDS_PER_REPEAT = {"16x128b": 2, "16x256b": 4}
HALF_WARP_SHAPES = ("16x32b_low", "16x32b_high")
_LAST_ARGUMENTS = 8
_PAUSES = 2  # another warp may give way once by itself before it gets to its barrier


def begin_with_reset(
    program: Program, span: range = range(0), barrier: int = 0, parity: int = 0
) -> None:
    attrs = {"start": span.start, "end": span.stop, "barrier": barrier, "parity": parity}
    first = program.functions[0].blocks[0].ops
    first.insert(0, Op("tensor_reset", [], attrs, first[0].address))


def try_to_allocate(b: Builder, units: Value, paired: bool) -> Value:
    """The first unit, or -1. The fence lets a loop around this give way to the warp that frees."""
    b.fence("acq_rel", "block")
    return b.append("tensor_allocate", [units], [I32], paired=int(paired))[0]


def let_products_take_time(b: Builder) -> None:
    """For a commit. Kernels count on other warps seeing a barrier's phase while products run, and
    a warp that never had to wait could complete the next phase first."""
    for _ in range(_PAUSES):
        b.append("pause")


def load_cells(b: Builder, address: Value, shape: str, count: int, packed: bool) -> list[Value]:
    attrs = {"shape": shape, "count": count, "packed": int(packed)}
    return b.append("tensor_load", [address], [I32] * count, **attrs)


def store_cells(
    b: Builder, address: Value, shape: str, words: Sequence[Value], packed: bool
) -> None:
    b.append("tensor_store", [address, *words], shape=shape, count=len(words), packed=int(packed))


def by_half_warp(b: Builder, low: Sequence[Value], high: Sequence[Value]) -> list[Value]:
    is_low = b.compare("ult", lane_of(b), 16)
    return [b.select(is_low, *pair) for pair in zip(low, high, strict=True)]


def extreme(
    b: Builder, words: Sequence[Value], name: str, kind: str, absolute: bool, keep_nan: bool
) -> Value:
    """The "min" or "max" of words whose `kind` is "u", "s" or "f"."""
    if kind != "f":
        return reduce(lambda x, y: b(kind + name, x, y), words)
    numbers = [b.cast(each, F32) for each in words]
    numbers = [b("fabs", each) if absolute else each for each in numbers]
    result = b.bits(reduce(lambda x, y: b(kind + name, x, y), numbers))
    for each in numbers if keep_nan else ():
        result = b.select(b.compare("uno", each, each), I32.mask >> 1, result)
    return result


def multiply_in_cells(
    b: Builder, args: Sequence[Value], rest: Sequence[Value], shifts_a: bool, **attrs: Any
) -> None:
    """`args` are the first six of `tensor_product`. The words that `rest` lacks are zeros."""
    padding = [Const(I32, 0)] * (_LAST_ARGUMENTS - len(rest))
    b.append("tensor_product", [*args, *rest, *padding], **attrs)
    if shifts_a:
        b.append("tensor_shift", [b.low(args[0])], paired=attrs["paired"])
