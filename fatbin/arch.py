"""GPU architecture names."""

import re
from typing import NamedTuple

_GPUS = {
    35: "K20 K40",
    37: "K80",
    52: "M40 M60 GTX970 GTX980",
    60: "P100",
    61: "P4 P40 GTX1050 GTX1060 GTX1070 GTX1080",
    70: "V100 TITANV",
    72: "XAVIER",
    75: "T4 GTX1650 GTX1660 RTX2060 RTX2070 RTX2080",
    80: "A100 A800 A30",
    86: "A2 A10 A10G A16 A40 RTXA4000 RTXA5000 RTXA6000 RTX3050 RTX3060 RTX3070 RTX3080 RTX3090",
    87: "ORIN",
    89: "L4 L20 L40 L40S RTX6000ADA RTX4050 RTX4060 RTX4070 RTX4080 RTX4090",
    90: "H100 H200 H800 H20 GH200",
    100: "B100 B200 GB200",
    103: "B300 GB300",
    110: "THOR",
    120: "RTXPRO6000 RTX5050 RTX5060 RTX5070 RTX5080 RTX5090",
    121: "GB10 DGXSPARK",
}
_SM_OF_GPU = {name: sm for sm, names in _GPUS.items() for name in names.split()}
# The words around a model's name, as in "NVIDIA GeForce RTX 4070 Ti" or "A100-SXM4-80GB".
_GPU_EXTRAS = r"NVIDIA|GEFORCE|TESLA|JETSON|AGX|TI\b|SUPER|SXM\d?|PCIE|NVL|HBM\w*|\b\d+ ?GB\b|[ _-]"


class Arch(NamedTuple):
    """A compute capability, such as sm_80 or sm_90a."""

    sm: int
    suffix: str = ""

    @classmethod
    def parse(cls, text: str) -> "Arch":
        """Read `sm_80`, `compute_80`, `80` or `8.0`, perhaps with `a` or `f`; or a GPU's name."""
        if sm := _SM_OF_GPU.get(re.sub(_GPU_EXTRAS, "", text.upper())):
            return cls(sm)
        match = re.fullmatch(r"(?:sm_?|compute_)?([1-9][0-9]?)\.?([0-9])([af]?)", text.lower())
        if not match:
            raise ValueError(
                f"{text!r} is not an architecture or a known GPU, such as sm_90 or H100"
            )
        return cls(int(match[1] + match[2]), match[3])

    @property
    def major(self) -> int:
        return self.sm // 10

    def __str__(self) -> str:
        return f"sm_{self.sm}{self.suffix}"
