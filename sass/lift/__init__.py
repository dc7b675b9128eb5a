"""SASS to IR. Each family's file registers a lifter for each of its mnemonics."""

from . import arithmetic, conversions, copies, matrices, special, textures  # noqa: F401
from .control import lift

__all__ = ["lift"]
