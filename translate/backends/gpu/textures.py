"""Textures and surfaces, for the core's own device. It runs the same source as the CPU does."""

from functools import cache
from pathlib import Path

from ....ir import TRUE, Function
from ....ir.ops import TEXTURE_OPERATIONS
from .arguments import Arguments

_FOLDER = Path(__file__).parents[3] / "runtime/native/texture_unit"
_FILES = ("opencl", "layout", "compressed_texels", "texels", "sampling", "operations")


@cache
def texture_unit() -> str:
    """It has a function for each of the IR's `TEXTURE_OPERATIONS`, of the same name."""
    return "\n".join((_FOLDER / f"{name}.h").read_text("utf-8") for name in _FILES)


def address_texture_unit(kernel: Function, arguments: Arguments) -> None:
    """Afterwards they begin as an access does, with an address and a guard."""
    for op in kernel.ops():
        if op.name in TEXTURE_OPERATIONS:
            op.args[:0] = arguments.buffer("textures"), TRUE
