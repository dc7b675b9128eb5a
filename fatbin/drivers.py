"""Which driver goes with which CUDA version, from NVIDIA's release notes and the PTX ISA."""

import re
from typing import NamedTuple


class Version(NamedTuple):
    major: int
    minor: int = 0

    @classmethod
    def parse(cls, text: str) -> "Version":
        return cls(*map(int, text.split(".")))

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


# For each major version of CUDA, the first driver branch of each minor one.
_BRANCHES_BY_MAJOR = {
    8: (375,),
    9: (384, 390, 396),
    10: (410, 418, 440),
    11: (450, 455, 460, 465, 470, 495, 510, 515, 520),
    12: (525, 530, 535, 545, 550, 555, 560, 565, 570, 575),
    13: (580, 590, 595, 610),
}
BRANCHES = {
    Version(major, minor): branch
    for major, branches in _BRANCHES_BY_MAJOR.items()
    for minor, branch in enumerate(branches)
}
# Other PTX versions from 7.0 on are their CUDA version less 4.0.
_CUDA_OF_PTX = {
    "6.0": "9.0", "6.1": "9.1", "6.2": "9.2", "6.3": "10.0", "6.4": "10.1", "6.5": "10.2",
    "8.6": "12.7", "8.7": "12.8", "8.8": "12.9",
}  # fmt: skip
# The first toolkit that builds for an architecture, and for those that are dropped the last.
_FIRST_TOOLKITS = {
    70: "9.0", 72: "9.1", 75: "10.0", 80: "11.0", 86: "11.1", 87: "11.4", 89: "11.8",
    90: "11.8", 100: "12.8", 103: "12.9", 110: "13.0", 120: "12.8", 121: "12.9",
}  # fmt: skip
_LAST_TOOLKITS = {50: Version(11, 8), 75: Version(12, 9)}  # for all before that architecture
# Older drivers cannot unpack what `nvcc --compress-mode` makes.
FIRST_WITH_ZSTD = Version(12, 4)
_LEAST_BRANCH = 100


def cuda_of_ptx(text: str) -> Version:
    major, minor = Version.parse(text)
    regular = Version(major + 4, minor) if major >= 7 else min(BRANCHES)
    return Version.parse(_CUDA_OF_PTX[text]) if text in _CUDA_OF_PTX else regular


def cuda_of_toolkit(text: str) -> Version:
    """From CUDA 11 on, a driver takes machine code from any toolkit of its major version."""
    toolkit = Version.parse(text)
    return Version(toolkit.major) if toolkit.major >= 11 else toolkit


def first_toolkit(sm: int) -> Version | None:
    return Version.parse(_FIRST_TOOLKITS[sm]) if sm in _FIRST_TOOLKITS else None


def last_toolkit(sm: int) -> Version | None:
    return next((version for limit, version in _LAST_TOOLKITS.items() if sm < limit), None)


class Driver(NamedTuple):
    """`cuda` is the newest version that it is known to serve."""

    cuda: Version
    branch: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Driver":
        """Read a driver's version, such as 535.104.05, or its CUDA version, such as 12.2."""
        match = re.fullmatch(r"[rR]?([0-9]{1,4})(?:\.([0-9]{1,4}))?(?:\.[0-9]{1,4})?", text)
        if not match:
            raise ValueError(f"{text!r} is not a driver or CUDA version, such as 535.104 or 12.2")
        if (number := int(match[1])) < _LEAST_BRANCH:
            return cls(Version(number, int(match[2] or 0)))
        served = (version for version, branch in BRANCHES.items() if branch <= number)
        return cls(max(served, default=Version(7, 5)), number)

    @property
    def may_serve_more(self) -> bool:
        """Whether it is newer than our table."""
        return (self.branch or 0) > max(BRANCHES.values())
