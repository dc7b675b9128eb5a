"""NVIDIA's GPUs by name. The compute capabilities are those of its "CUDA GPUs" pages."""

import re
from functools import cache
from typing import NamedTuple

# A comma ends a series. In one, the words before a colon go before each model.
_MODELS = {
    35: "K20 K20X K20c K20m K20Xm K40 K40c K40m, GT: 710 720, GeForce: 910M 920M",
    37: "K80",
    50: "GTX: 745 750 850M 860M 950M 960M, GeForce: 830M 840M 845M 920MX 930M 930MX 940M 940MX "
    "945M, MX110 MX130 M10, NVS: 810, "
    "Quadro: K620 K620M K1200 K2200 K2200M M500M M520 M600M M620 M1000M M1200 M2000M",
    52: "GTX: 950 960 965M 970 970M 980 980M, GTX TITAN: X, M4 M6 M40 M60, "
    "Quadro: M2000 M2200 M3000M M4000 M4000M M5000 M5000M M5500 M6000",
    53: "Jetson: Nano TX1, Tegra: X1",
    60: "P100, Quadro: GP100",
    61: "GTX: 1080 1070 1060 1050, GT: 1010 1030, TITAN: Xp, TITAN X: (Pascal), "
    "MX150 MX230 MX250 MX330 MX350 P4 P6 P10 P40 P102-100 P104-100 P104-101 P106-090 P106-100, "
    "Quadro: P400 P500 P520 P600 P620 P1000 P2000 P2200 P3000 P3200 P4000 P4200 P5000 P5200 P6000",
    62: "Jetson: TX2, Tegra: X2",
    70: "V100 V100S V100D V100X V100DX PG500-216 PG503-216, TITAN: V, Quadro: GV100, CMP: 100-210",
    72: "Xavier",
    75: "T4 T4G T10 T40 T400 T500 T550 T600 T1000 T1200 T2000 MX450 MX550, GTX: 1630 1650 1660, "
    "RTX: 2060 2070 2080, TITAN: RTX, Quadro RTX: 3000 4000 5000 6000 8000, "
    "Quadro: T400 T600 T1000 T1200 T2000, CMP: 30HX 40HX 50HX",
    80: "A100 A100D A100X A100DX A800 AX800 A30 A30X PG506-232 PG509-210, CMP: 170HX",
    86: "RTX: 3090 3080 3070 3060 3050 2050 A400 A500 A1000 A2000 A3000 A4000 A4500 A5000 A5500 "
    "A6000, A2 A10 A10G A10M A16 A40 MX570 MX570A, CMP: 70HX 90HX",
    87: "Orin, Orin: Nano",
    89: "RTX: 4090 4090D 4080 4070 4060 4050 3050A, L2 L4 L20 L40 L40G L40S, "
    "RTX: 500_Ada 1000_Ada 2000_Ada 2000E_Ada 3000_Ada 3500_Ada 4000_Ada 4500_Ada 5000_Ada "
    "5880_Ada 6000_Ada",
    90: "H100 H100L H100XM H200 H200X H800 H20 H20-3e GH200",
    100: "B200 B100 GB200",
    103: "B300 GB300",
    110: "Thor, Jetson: T4000 T5000",
    120: "RTX: 5090 5090D 5080 5070 5060 5050 6000D, "
    "RTX PRO: 500 1000 2000 3000 4000 4500 5000 6000",
    121: "DGX: Spark, GB10",
}
KNOWN = tuple(_MODELS)
# These are built into a machine with an Arm processor.
WITH_ARM = frozenset({53, 62, 72, 87, 110, 121})
_BESIDE_ARM = ("GH200", "GB200", "GB300")
# What `nvidia-smi` prints around a model, and what makes no difference to its architecture.
_EXTRAS = re.compile(
    r"^GPU \d+:|\(UUID.*|\(NVGPU\)|\bMIG \d.*|(?<=\w)-\d-\d+C$|-\d+[ABCQ]$|(?<![A-Z])(TI|SUPER)\b|"
    r"\b(NVIDIA|GEFORCE|TESLA|GRID|JETSON|AGX|IGX|NX|DEVELOPER KIT|WITH|MAX-Q|DESIGN|LAPTOP|GPU|"
    r"MOBILE|NOTEBOOK|EMBEDDED|GENERATION|SFF|BLACKWELL|WORKSTATION|SERVER|EDITION|COLLECTORS|CEO|"
    r"LHR|OEM|V2|SXM\d?|PCIE|NVL\d*|DGXS|FHHL|LS|AC|HBM\w*|\d+ ?GB|(?<=HBM3E )\d+G|\d+G(?= HBM))\b"
)
_MOST_CANDIDATES = 8


class Gpu(NamedTuple):
    """`host` is the processor that it comes with, if any, as `uname -m` names it."""

    name: str
    sm: int
    host: str | None = None


def of_architecture(sm: int) -> Gpu:
    return Gpu(f"sm_{sm}", sm, "aarch64" if sm in WITH_ARM else None)


def _words(name: str) -> tuple[str, ...]:
    return tuple(
        re.findall(r"[A-Z]+|\d+", _EXTRAS.sub(" ", name.upper().replace("_", " ").strip()))
    )


@cache
def _every() -> list[Gpu]:
    found = []
    for sm, text in _MODELS.items():
        for before, _, models in (series.rpartition(":") for series in text.split(",")):
            for model in models.split():
                name = f"{before} {model.replace('_', ' ')}".strip()
                host = "aarch64" if sm in WITH_ARM or name in _BESIDE_ARM else None
                found.append(Gpu(name, sm, host))
    return found


def _is_part(words: tuple[str, ...], name: str) -> bool:
    rest = iter(_words(name))
    return all(word in rest for word in words)


def find(text: str) -> Gpu | None:
    """By its name, or by enough of that. Raises `ValueError` if several architectures fit."""
    words = _words(text)
    squashed = "".join(words)
    found = [each for each in _every() if "".join(_words(each.name)) == squashed]
    if not found and len(squashed) > 2:
        found = [each for each in _every() if _is_part(words, each.name)]
    if len({each.sm for each in found}) > 1:
        named = [f"{each.name} (sm_{each.sm})" for each in found]
        more = ", and others" * (len(named) > _MOST_CANDIDATES)
        raise ValueError(f"{text!r} could be {', '.join(named[:_MOST_CANDIDATES])}{more}")
    return found[0] if found else None
