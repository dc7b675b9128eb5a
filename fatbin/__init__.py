"""Reading CUDA binaries: what they hold, which GPUs run them, and where their bytes go."""

from .arch import Arch
from .choice import choose
from .container import Container, Image
from .elf.cubin import Cubin, Kernel, Parameter, Variable
from .errors import FormatError, Problem
from .extract import Extractor
from .inputs import Binary, binaries
from .names import demangle
from .reports.details import BuildDetails, KernelDetails, build_of, kernel_names, kernels_of
from .reports.sizes import Sizes
from .reports.verdicts import ModuleVerdict, check
from .search import read, scan

__all__ = [
    "Arch", "Binary", "BuildDetails", "Container", "Cubin", "Extractor", "FormatError", "Image",
    "Kernel", "KernelDetails", "ModuleVerdict", "Parameter", "Problem", "Sizes", "Variable",
    "binaries", "build_of", "check", "choose", "demangle", "kernel_names", "kernels_of", "read",
    "scan",
]  # fmt: skip
