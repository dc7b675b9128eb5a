"""Running kernels: from Python with `load`, or in another program through our `libcuda.so.1`."""

from .errors import CudaError, KernelRefused
from .library import Kernel, Library, Module, load
from .program import program_environment

__all__ = [
    "CudaError",
    "Kernel",
    "KernelRefused",
    "Library",
    "Module",
    "load",
    "program_environment",
]
