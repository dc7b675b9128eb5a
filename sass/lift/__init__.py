"""SASS to IR. Each family's file registers a lifter for each of its mnemonics."""

from . import arithmetic, bits, floating, memory, warp
from .control import lift

__all__ = ["arithmetic", "bits", "floating", "lift", "memory", "warp"]
