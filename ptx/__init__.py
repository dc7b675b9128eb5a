"""PTX: parsing and, in `lift`, its meaning. It is not a public API."""

from typing import TYPE_CHECKING

import lazy_loader

from .source import PtxError

if TYPE_CHECKING:
    from . import check, combine, lift
    from .module import PtxModule
    from .syntax import Function, Variable

__all__ = ["Function", "PtxError", "PtxModule", "Variable", "check", "combine", "lift"]
# These are imported on first use, so that a kernel in machine code does not wait for them.
__getattr__, _, _ = lazy_loader.attach(
    __name__,
    ["check", "combine", "lift"],
    {"module": ["PtxModule"], "syntax": ["Function", "Variable"]},
)
