"""Bytes to images: fatbin containers, cubins, and which image a GPU takes."""

from .arch import Arch
from .choice import choose
from .container import Container, Image
from .cubin import Cubin, Kernel, Parameter, Variable
from .demangle import demangle
from .errors import FormatError
from .scan import read, scan

__all__ = [
    "Arch",
    "Container",
    "Cubin",
    "FormatError",
    "Image",
    "Kernel",
    "Parameter",
    "Variable",
    "choose",
    "demangle",
    "read",
    "scan",
]
