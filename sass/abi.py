"""The launch ABI: what the driver puts in constant bank 0, and where code and shared data lie."""

from collections.abc import Callable, Container
from typing import NamedTuple

from ..fatbin import Cubin, Kernel
from ..fatbin.elf.reader import Symbol
from ..ir import F32, I32, I64, Builder, Const, Value
from ..ir.idioms.places import (
    RESERVED_SHARED,
    SECOND_RESERVED_AREA,
    SHARED_UNIT,
    cluster_count,
    cluster_size,
)
from .tables import ARCHITECTURES

STACK_POINTER = 1
FIRST_ARGUMENT = 4
ARGUMENT_REGISTERS, RESULT_REGISTERS = 12, 8  # any more go on the stack
_FIRST_FUNCTION = 0x1000_0000

Entry = Callable[[Builder, Kernel], Value]


class Abi(NamedTuple):
    parameter_base: int
    words: dict[int, Entry]
    pointers: dict[int, Entry]


def function_address(cubin: Cubin, symbol: Symbol) -> int:
    """The value of a pointer to a device function, for all the kernels of a module."""
    return _FIRST_FUNCTION + cubin.elf.section(symbol.section).offset + symbol.value


def free_registers(taken: Container[int], words: int, alignment: int, limit: int) -> list[int]:
    """Those that a parameter or a result gets: the first that are free and aligned, or none."""
    free = [n for n in range(FIRST_ARGUMENT, FIRST_ARGUMENT + limit) if n not in taken]
    start = next((n for n in free if n % alignment == 0), 0)
    wanted = [*range(start, start + words)]
    return wanted if set(wanted) <= set(free) else []


def shared_start(kernel: Kernel) -> int:
    """The offset of the kernel's own shared data. Its section's size counts from 0."""
    return RESERVED_SHARED if kernel.cubin.arch.sm >= 90 else 0


def shared_end(kernel: Kernel) -> int:
    """Where dynamic shared memory begins."""
    return max(kernel.shared_size, shared_start(kernel))


def shared_allocation(b: Builder, kernel: Kernel) -> Value:
    """All the bytes of the block's shared memory."""
    used = b("add", b.make("dynamic_shared_size", I32), shared_end(kernel) + SHARED_UNIT - 1)
    trailing = RESERVED_SHARED * (80 <= kernel.cubin.arch.sm < 90)
    return b("add", b("and", used, -SHARED_UNIT), trailing)


class _Reserved(NamedTuple):
    """A place in the system's shared memory."""

    offset: int

    def __call__(self, b: Builder, kernel: Kernel) -> Value:
        if shared_start(kernel):
            return Const(I32, self.offset)
        return b("add", shared_allocation(b, kernel), self.offset - RESERVED_SHARED)


def _launch(name: str, **attrs: int) -> Entry:
    return lambda b, kernel: b.make(name, I32, **attrs)


def _axes(offset: int, entry: Callable[[Builder, int], Value]) -> dict[int, Entry]:
    return {offset + 4 * axis: lambda b, _, axis=axis: entry(b, axis) for axis in range(3)}


def _dim(name: str) -> Callable[[Builder, int], Value]:
    return lambda b, axis: b.make(name, I32, axis=axis)


def _cluster_reciprocal(b: Builder, axis: int) -> Value:
    """Never below the true one, since code truncates its product with a block's number."""
    size = b.make("itof", F32, _dim("cluster_dim")(b, axis), signed=0, round="nearest")
    nearest = b("fdiv", 1.0, size)
    low = b.compare("olt", b("ffma", nearest, size, -1.0), 0.0)
    return b("add", b.bits(nearest), b.resize(low, I32))


def _clusters(dims: int, count: int, size: int, flag: int, reciprocals: int) -> dict[int, Entry]:
    return {
        **_axes(dims, _dim("cluster_dim")),
        **_axes(reciprocals, _cluster_reciprocal),
        **_axes(count, cluster_count),
        size: lambda b, kernel: cluster_size(b),
        flag: _launch("clustered"),
    }


def _common(
    block: int, grid: int, stack: int, dynamic: int, workspace: int, multiprocessors: int
) -> dict[int, Entry]:
    return {
        **_axes(block, _dim("block_dim")),
        **_axes(grid, _dim("grid_dim")),
        stack: _launch("local_size"),
        dynamic: _launch("dynamic_shared_size"),
        workspace: lambda b, kernel: b.high(b.make("grid_workspace", I64)),
        workspace + 4: lambda b, kernel: b.low(b.make("grid_workspace", I64)),
        multiprocessors: _launch("multiprocessors"),
    }


def _reservation(size: int, end: int) -> dict[int, Entry]:
    return {
        size: lambda b, kernel: Const(I32, RESERVED_SHARED),
        end: _Reserved(RESERVED_SHARED),
        end + 4: _Reserved(SECOND_RESERVED_AREA),
    }


def _window(space: str) -> Entry:
    return lambda b, kernel: b.make("window", I64, space=space)


def _bank_0(b: Builder, kernel: Kernel) -> Value:
    return b("sub", b.make("window", I64, space="param"), parameter_base(kernel))


def _last_parameter_byte(b: Builder, kernel: Kernel) -> Value:
    return b("add", b.make("window", I64, space="param"), kernel.parameter_size - 1)


def _zero(b: Builder, kernel: Kernel) -> Value:
    return Const(I32, 0)


def _bank_3(b: Builder, kernel: Kernel) -> Value:
    section = kernel.bank(3)
    return b.make("symbol", I64, name=section.name) if section else Const(I64, 0)


def _default_policy(b: Builder, kernel: Kernel) -> Value:
    return Const(I64, 0)


_VOLTA = Abi(
    0x160,
    _common(0x0, 0xC, 0x28, 0x2C, 0x8C, 0x10C)
    | _reservation(0x114, 0x120)
    | {0x12C: lambda b, kernel: Const(I32, parameter_base(kernel) + kernel.parameter_size - 1)},
    {
        0x18: _window("shared"),
        0x20: _window("local"),
        0x40: _bank_0,
        0x50: _bank_3,
        0x118: _default_policy,
    },
)
_HOPPER = Abi(
    0x210,
    _common(0x0, 0xC, 0x28, 0x2C, 0x44, 0x10C)
    | _reservation(0x114, 0x68)
    | _clusters(0x144, 0x15C, 0x188, 0x140, 0x150)
    | {0x18C: _zero},  # picks the scope of a proxy fence
    {
        0x20: _window("local"),
        0xC0: _bank_0,
        0xD0: _bank_3,
        0x198: _window("param"),
        0x1A0: _last_parameter_byte,
        0x208: _default_policy,
    },
)
_BLACKWELL = Abi(
    0x380,
    _common(0x360, 0x370, 0x37C, 0x2AC, 0x254, 0x2D0)
    | _reservation(0x16C, 0x278)
    | _clusters(0x2A0, 0x2C0, 0x2CC, 0x36C, 0x2B0)
    | {0x2D8: _zero},
    {
        0x2F8: _window("local"),
        0x110: _bank_0,
        0x120: _bank_3,
        0x348: _window("param"),
        0x350: _last_parameter_byte,
        0x358: _default_policy,
    },
)
ABIS: dict[int, Abi] = {
    sm: _VOLTA if sm < 90 else _HOPPER if sm < 100 else _BLACKWELL for sm in ARCHITECTURES
}


def parameter_base(kernel: Kernel) -> int:
    return kernel.parameter_base or ABIS[kernel.cubin.arch.sm].parameter_base


def reservation_words(kernel: Kernel) -> set[int]:
    """The offsets in bank 0 that say where the system's shared memory is."""
    words = ABIS[kernel.cubin.arch.sm].words
    return {offset for offset, entry in words.items() if isinstance(entry, _Reserved)}


def driver_word(b: Builder, kernel: Kernel, offset: int) -> Value | None:
    """The word at `offset` in the driver's part of bank 0, if we know its meaning."""
    abi = ABIS[kernel.cubin.arch.sm]
    if offset in abi.words:
        return abi.words[offset](b, kernel)
    if pointer := abi.pointers.get(offset & ~4):
        return (b.high if offset & 4 else b.low)(pointer(b, kernel))
    return None
