"""Arrays in device memory."""

import ctypes
import math
import operator
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import core
from .streams import Stream

if TYPE_CHECKING:  # `cubin-run` imports this module, and should not wait for numpy.
    from numpy.typing import NDArray


def _array_over(address: int, size: int, dtype: Any, owner: object) -> "NDArray[Any]":
    import numpy

    memory: Any = (ctypes.c_char * size).from_address(address)
    memory.owner = owner
    return numpy.frombuffer(memory, dtype)


class _Allocation:
    def __init__(self, size: int) -> None:
        pointer = ctypes.c_void_p()
        with core.in_context():
            core.call("cuMemAlloc_v2", ctypes.byref(pointer), ctypes.c_size_t(min(size, 1 << 63)))
        self.address = pointer.value or 0
        weakref.finalize(self, core.call_quietly, "cuMemFree_v2", pointer).atexit = False


class DeviceArray:
    """A contiguous array of zeros, aligned as on a GPU and counted against the device's memory.

    Device memory is host memory, so `numpy.asarray` and DLPack give views and copy nothing. They
    first wait for the stream that last used the array, and so does a launch elsewhere.
    """

    _stream: Stream | None = None

    def __init__(self, shape: int | Sequence[int], dtype: Any = "float32") -> None:
        import numpy

        extents = [*map(operator.index, shape if isinstance(shape, Sequence) else [shape])]
        if min(extents, default=0) < 0 or numpy.dtype(dtype).hasobject:
            raise ValueError(f"a device array cannot have the shape {shape} and the type {dtype}")
        size = math.prod(extents) * numpy.dtype(dtype).itemsize
        allocation = _Allocation(size or 1)
        self._view = _array_over(allocation.address, size, dtype, allocation).reshape(extents)

    @classmethod
    def _over(cls, address: int, size: int, dtype: Any, owner: object) -> "DeviceArray":
        array = cls.__new__(cls)
        array._view = _array_over(address, size, dtype, owner)
        return array

    def __repr__(self) -> str:
        return f"<DeviceArray {self.shape} of {self.dtype}>"

    @property
    def shape(self) -> tuple[int, ...]:
        return self._view.shape

    @property
    def dtype(self) -> Any:
        return self._view.dtype

    @property
    def address(self) -> int:
        """For a pointer inside a struct. The array must outlive the launch."""
        return self._view.ctypes.data

    def _settle(self, next_user: Stream | None = None) -> None:
        if self._stream and self._stream is not next_user:
            stream, self._stream = self._stream, None
            stream.synchronize()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> "NDArray[Any]":
        self._settle()
        return self._view.view().__array__(dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self.__array__().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._view.__dlpack_device__()

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return self.__array__().__array_interface__


def to_device(source: Any) -> DeviceArray:
    """A copy of whatever numpy takes as an array."""
    import numpy

    given = numpy.asarray(source)
    array = DeviceArray(given.shape, given.dtype)
    array._view[...] = given
    return array
