"""The reference interpreter's memory: numpy arrays at made-up addresses, with exact bounds."""

import bisect
from collections.abc import Callable

import numpy as np

from . import floats, integers
from .nodes import F16, F32, F64, Type

WINDOWS = {"shared": 1 << 56, "local": 2 << 56, "param": 3 << 56}
_FIRST_ADDRESS = 0x7000_FFFF_FF00  # close below a multiple of 2^32, so that carries happen
_ALIGNMENT = 256


class Fault(RuntimeError):
    """A kernel did something illegal, or trapped."""


def view(space: np.ndarray, offset: int, size: int, what: str) -> np.ndarray:
    if offset % size or not 0 <= offset <= len(space) - size:
        raise Fault(f"illegal access of {size} bytes at {offset:#x} in {what} memory")
    return space[offset : offset + size]


class Memory:
    def __init__(self) -> None:
        self.symbols: dict[str, int] = {}
        self._starts: list[int] = [0]
        self._arrays: list[np.ndarray] = [np.zeros(0, np.uint8)]

    def map(self, array: np.ndarray) -> int:
        """Let kernels use a contiguous array in place. Returns its address."""
        end = max(self._starts[-1] + len(self._arrays[-1]) + _ALIGNMENT, _FIRST_ADDRESS)
        self._starts.append(end + -end % _ALIGNMENT)
        self._arrays.append(np.frombuffer(array.data, np.uint8))
        return self._starts[-1]

    def at(self, address: int, size: int) -> np.ndarray:
        index = bisect.bisect_right(self._starts, address) - 1
        return view(self._arrays[index], address - self._starts[index], size, "an array of global")


def _on_pairs(operation: str) -> Callable[[int, int], int]:
    name, _, kind = operation.partition("_")
    half = floats.function(name, {}, F16, F16)
    single = floats.function(name, {"round": "odd"}, F32, F32)

    def bfloat(x: int, y: int) -> int:
        bits = single(x << 16, y << 16)
        return bits >> 16 if bits == 0x7FFFFFFF else bits + 0x7FFF + (bits >> 16 & 1) >> 16

    one = half if kind == "f16x2" else bfloat
    return lambda x, y: one(x & 0xFFFF, y & 0xFFFF) | one(x >> 16, y >> 16) << 16


def _count_arrival(old: int, count: int) -> int:
    """The high word is the phase over 2^31 less the pending count; the low, 2^30 less the total."""
    high, low = divmod(old + (count << 32), 1 << 32)
    return (high if high & 0x7FFFFFFF else high + low + (1 << 30)) % (1 << 32) << 32 | low


def _count_transaction(old: int, change: int) -> int:
    """Bits 1-20 are minus the total count, 21-41 the bytes due, 43-62 minus the pending count.

    Bit 63 is the phase. `change` has bytes in its low word, then arrivals, and on top a bit that
    takes those arrivals off the total too.
    """
    arrivals, phase = change >> 32 & 0xFFFFF, old >> 63
    total = (old >> 1) + arrivals * (change >> 63) & 0xFFFFF
    due, pending = (old >> 21) + change & 0x1FFFFF, (old >> 43) + arrivals & 0xFFFFF
    if not due and not pending:
        pending, phase = total, phase ^ 1
    return phase << 63 | pending << 43 | due << 21 | total << 1


def atomic_update(operation: str, type: Type) -> Callable[[int, int], int]:
    """The new content of memory, from the old content and the operand."""
    if operation.endswith("x2"):
        return _on_pairs(operation)
    if operation.startswith("fadd"):
        real = F32 if type.bits == 32 else F64
        add = floats.function("fadd", {}, real, real)
        flush = floats.function("flush", {}, real, real) if operation == "fadd_flush" else int
        return lambda old, value: flush(add(flush(old), flush(value)))
    return (
        integers.function(operation, {}, type, type)
        or {
            "count_arrival": _count_arrival,
            "count_transaction": _count_transaction,
            "swap": lambda old, value: value,
            "increment": lambda old, limit: 0 if old >= limit else old + 1,
            "decrement": lambda old, limit: limit if old == 0 or old > limit else old - 1,
        }[operation]
    )
