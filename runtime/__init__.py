"""Running kernels: from Python with `load`, or in another program through our `libcuda.so.1`."""

from .buffers import DeviceArray, to_device
from .core import set_heap_size
from .errors import CudaError, KernelRefused
from .library import Kernel, Library, Module, load
from .program import program_environment
from .streams import Stream

__all__ = [
    "CudaError",
    "DeviceArray",
    "Kernel",
    "KernelRefused",
    "Library",
    "Module",
    "Stream",
    "load",
    "program_environment",
    "set_heap_size",
    "to_device",
]
