"""Running kernels: from Python with `load`, or in another program through our `libcuda.so.1`."""

from .buffers import DeviceArray, to_device
from .core import backends, set_heap_size
from .environment import is_backend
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
    "backends",
    "is_backend",
    "load",
    "program_environment",
    "set_heap_size",
    "to_device",
]
