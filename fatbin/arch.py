"""GPU architecture names."""

import re
from typing import NamedTuple

from . import gpus

# A bare number from 200 on is a GPU's, as in "960".
_NAME = re.compile(r"(?![2-9][0-9]{2})(?:sm_?|compute_)?([1-9][0-9]?)\.?([0-9])([af]?)")


class Arch(NamedTuple):
    """A compute capability, such as sm_80 or sm_90a."""

    sm: int
    suffix: str = ""

    @classmethod
    def parse(cls, text: str) -> "Arch":
        """Read `sm_80`, `compute_80`, `80` or `8.0`, perhaps with `a` or `f`; or a GPU's name."""
        if match := _NAME.fullmatch(text.lower()):
            return cls(int(match[1] + match[2]), match[3])
        return cls(gpu_named(text).sm)

    @property
    def major(self) -> int:
        return self.sm // 10

    def __str__(self) -> str:
        return f"sm_{self.sm}{self.suffix}"


def gpu_named(text: str) -> gpus.Gpu:
    """From a GPU's name or an architecture's. Raises `ValueError`."""
    if _NAME.fullmatch(text.lower()):
        return gpus.of_architecture(Arch.parse(text).sm)
    if found := gpus.find(text):
        return found
    raise ValueError(f"{text!r} is not an architecture or a known GPU, such as sm_90 or H100")
