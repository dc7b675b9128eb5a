"""NVIDIA machine code: decoding, printing and, in `lift`, its meaning."""

from .decoder import can_decode
from .printer import disassemble

__all__ = ["can_decode", "disassemble"]
