"""The reference interpreter's memory: numpy arrays at made-up addresses, with exact bounds."""

import bisect
from collections.abc import Callable

import numpy as np

from . import floats, integers
from .nodes import F32, F64, Type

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


def atomic_update(operation: str, type: Type) -> Callable[[int, int], int]:
    """The new content of memory, from the old content and the operand."""
    if operation.startswith("fadd"):
        real = F32 if type.bits == 32 else F64
        add = floats.function("fadd", {}, real, real)
        flush = floats.function("flush", {}, real, real) if operation == "fadd_flush" else int
        return lambda old, value: flush(add(flush(old), flush(value)))
    return (
        integers.function(operation, {}, type, type)
        or {
            "swap": lambda old, value: value,
            "increment": lambda old, limit: 0 if old >= limit else old + 1,
            "decrement": lambda old, limit: limit if old == 0 or old > limit else old - 1,
        }[operation]
    )
