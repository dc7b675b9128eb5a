"""The neutral SIMT IR: typed SSA that says what one thread does. It is not a public API."""

from . import peephole  # noqa: F401
from .builder import Builder, constant
from .nodes import (
    F16,
    F32,
    F64,
    FALSE,
    I1,
    I8,
    I16,
    I32,
    I64,
    TRUE,
    Block,
    Const,
    Edge,
    Function,
    Op,
    Program,
    Type,
    Undefined,
    Unsupported,
    Value,
    undefined,
)
from .ops import KIND, Kind

__all__ = [
    "F16", "F32", "F64", "FALSE", "I1", "I8", "I16", "I32", "I64", "KIND", "TRUE", "Block",
    "Builder", "Const", "Edge", "Function", "Kind", "Op", "Program", "Type", "Undefined",
    "Unsupported", "Value", "constant", "undefined",
]  # fmt: skip
