"""SASS to IR. Each family's file registers a lifter for each of its mnemonics."""

from . import arithmetic, conversions, copies, matrices, special, surfaces, tensor_memory, warp  # noqa: F401
from .control import lift_function, uses_function_pointers
from .entry import lift, lift_alone, outline
from .outliner import NoFunction, check_functions, outline_function

__all__ = [
    "NoFunction",
    "check_functions",
    "lift",
    "lift_alone",
    "lift_function",
    "outline",
    "outline_function",
    "uses_function_pointers",
]
