"""PTX: parsing and, in `lift`, its meaning. It is not a public API."""

from .module import PtxModule
from .source import PtxError
from .syntax import Function, Variable

__all__ = ["Function", "PtxError", "PtxModule", "Variable"]
