"""PTX to IR. Each family's file registers a lifter for each of its instructions."""

from . import (  # noqa: F401
    comparisons,
    conversions,
    copies,
    estimates,
    integer,
    multimem,
    tensor_maps,
    tensor_memory,
    textures,
    video,
    warp,
    wmma,
)
from .control import lift, lift_function
from .layout import Layout, function_address

__all__ = ["Layout", "function_address", "lift", "lift_function"]
