"""Waits that are wider than a warp and are not a named barrier, and calls to the driver."""

from collections.abc import Sequence

from ..builder import Builder
from ..nodes import I32, I64, Const, Value
from ..ops import HOST_ARGUMENTS
from ..variables import Variables
from .places import host_function_address

GRID_SYNC = "__cuda_syscall_CGS_sync"
_NAMED_BARRIERS, _WARPGROUP_SIZE = 16, 128


def thread_in_block(b: Builder) -> Value:
    number: Value = Const(I32, 0)
    for axis in (2, 1, 0):
        outer = b("mul", number, b.make("block_dim", I32, axis=axis))
        number = b("add", outer, b.make("thread_id", I32, axis=axis))
    return number


def await_warpgroup(b: Builder) -> None:
    """A product is the work of four warps, so one that has waited for it has waited for them."""
    number = b("add", b("lshr", thread_in_block(b), 7), _NAMED_BARRIERS)
    b.append("barrier", [number, Const(I32, _WARPGROUP_SIZE)])


def call_driver(b: Builder, variables: Variables, function: Value, args: Sequence[Value]) -> Value:
    """The core's grid barrier is for one thread of each block, which its third argument marks.

    The low bit of the second says that the caller is that thread, and sees to the others itself.
    """
    args = [*args, *[Const(I64, 0)] * HOST_ARGUMENTS][:HOST_ARGUMENTS]
    if function != Const(I64, host_function_address(GRID_SYNC) or 0):
        return b.make("host_call", I64, function, *args)
    whole_block = b.compare("eq", b("and", b.low(args[1]), 1), 0)

    def meet() -> None:
        with variables.only_if(b, whole_block):
            b.append("barrier", [Const(I32, 0)] * 2)

    meet()
    leads = b("or", b.invert(whole_block), b.compare("eq", thread_in_block(b), 0))
    result = b.make("host_call", I64, function, *args[:2], b.resize(leads, I64), *args[3:])
    meet()
    return result
