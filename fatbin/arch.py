"""GPU architecture names."""

import re
from typing import NamedTuple


class Arch(NamedTuple):
    """A compute capability, such as sm_80 or sm_90a."""

    sm: int
    suffix: str = ""

    @classmethod
    def parse(cls, text: str) -> "Arch":
        """Read `sm_80`, `compute_80`, `80` or `8.0`, each with an optional `a` or `f`."""
        match = re.fullmatch(r"(?:sm_?|compute_)?([1-9][0-9]?)\.?([0-9])([af]?)", text.lower())
        if not match:
            raise ValueError(f"{text!r} is not an architecture; expected a name such as sm_80")
        return cls(int(match[1] + match[2]), match[3])

    @property
    def major(self) -> int:
        return self.sm // 10

    def __str__(self) -> str:
        return f"sm_{self.sm}{self.suffix}"
