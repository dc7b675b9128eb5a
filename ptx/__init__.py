"""PTX: parsing and, in `lift`, its meaning. It is not a public API."""

from typing import TYPE_CHECKING

import lazy_loader

from .module import PtxModule
from .source import PtxError
from .syntax import Function, Variable

if TYPE_CHECKING:
    from . import check, lift

__all__ = ["Function", "PtxError", "PtxModule", "Variable", "check", "lift"]
# These are imported on first use, so that a kernel in machine code does not wait for them.
__getattr__, _, _ = lazy_loader.attach(__name__, ["check", "lift"])
