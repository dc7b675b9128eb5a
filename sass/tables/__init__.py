"""The instruction encodings of each architecture, one file per family."""

from ..encoding import Form
from . import control, floating, integer, memory

_AMPERE = [*integer.FORMS, *floating.FORMS, *memory.FORMS, *control.FORMS]

FORMS: dict[int, list[Form]] = {80: _AMPERE}
