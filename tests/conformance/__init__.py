"""One PTX instruction per kernel, against a model that shares no code with cubinkit.

Each family's file lists its cases. `python -m conformance --help` runs them.
"""

from . import compressed, conversions, floating, integer, matrices, memory, warp
from .case import CASES

__all__ = [
    "CASES",
    "compressed",
    "conversions",
    "floating",
    "integer",
    "matrices",
    "memory",
    "warp",
]
