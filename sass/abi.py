"""The launch ABI: what the driver puts in constant bank 0, ahead of the parameters."""

from collections.abc import Callable
from typing import NamedTuple

from ..fatbin import Kernel
from ..ir import I32, I64, Builder, Const, Value

STACK_POINTER = 1
FIRST_ARGUMENT = 4
# The functions that the driver supplies, and the most 32-bit registers that any of them reads.
HOST_FUNCTIONS = ("vprintf", "__assertfail", "malloc", "free")
HOST_ARGUMENT_REGISTERS = 10

Entry = Callable[[Builder, Kernel], Value]


class Abi(NamedTuple):
    parameter_base: int
    words: dict[int, Entry]
    pointers: dict[int, Entry]


def _launch(name: str, **attrs: int) -> Entry:
    return lambda b, kernel: b.make(name, I32, **attrs)


def _window(space: str) -> Entry:
    return lambda b, kernel: b.make("window", I64, space=space)


def _bank_0(b: Builder, kernel: Kernel) -> Value:
    return b("sub", b.make("window", I64, space="param"), parameter_base(kernel))


def _bank_3(b: Builder, kernel: Kernel) -> Value:
    section = kernel.bank(3)
    return b.make("symbol", I64, name=section.name) if section else Const(I64, 0)


_BEFORE_HOPPER = Abi(
    parameter_base=0x160,
    words={
        **{4 * axis: _launch("block_dim", axis=axis) for axis in range(3)},
        **{0xC + 4 * axis: _launch("grid_dim", axis=axis) for axis in range(3)},
        0x28: _launch("local_size"),
        0x2C: _launch("dynamic_shared_size"),
    },
    pointers={
        0x18: _window("shared"),
        0x20: _window("local"),
        0x40: _bank_0,
        0x50: _bank_3,
        0x118: lambda b, kernel: Const(I64, 0),  # the default cache policy
    },
)
ABIS: dict[int, Abi] = dict.fromkeys((75, 80, 86, 87, 89), _BEFORE_HOPPER)


def parameter_base(kernel: Kernel) -> int:
    return kernel.parameter_base or ABIS[kernel.cubin.arch.sm].parameter_base


def driver_word(b: Builder, kernel: Kernel, offset: int) -> Value | None:
    """The word at `offset` in the driver's part of bank 0, if we know its meaning."""
    abi = ABIS[kernel.cubin.arch.sm]
    if offset in abi.words:
        return abi.words[offset](b, kernel)
    if pointer := abi.pointers.get(offset & ~4):
        return (b.high if offset & 4 else b.low)(pointer(b, kernel))
    return None
