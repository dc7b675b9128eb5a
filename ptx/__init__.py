"""PTX: parsing and, in `lift`, its meaning. It is not a public API."""

from .module import Module
from .source import PtxError
from .syntax import Function, Variable

__all__ = ["Function", "Module", "PtxError", "Variable"]
