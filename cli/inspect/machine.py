"""The machine that `check` is asked about."""

import ctypes
from typing import NamedTuple

from ...fatbin import Arch, Driver, Gpu, Version

_MAJOR, _MINOR = 75, 76  # of `CUdevice_attribute`
_NAME_SIZE = 256


class Machine(NamedTuple):
    """What is not known is None."""

    gpu: Gpu | None
    driver: Driver | None
    host: str | None

    @property
    def device(self) -> Arch | None:
        return Arch(self.gpu.sm) if self.gpu else None


def own_gpus() -> tuple[list[Gpu], Driver | None]:
    """One of each architecture that a program here would see, and the driver."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return [], None

    def number(function: str, *args: int) -> int:
        getattr(cuda, function)(ctypes.byref(value := ctypes.c_int()), *args)
        return value.value

    if cuda.cuInit(0):
        return [], None
    found: dict[int, Gpu] = {}
    for device in (number("cuDeviceGet", each) for each in range(number("cuDeviceGetCount"))):
        cuda.cuDeviceGetName(name := ctypes.create_string_buffer(_NAME_SIZE), _NAME_SIZE, device)
        major, minor = (number("cuDeviceGetAttribute", each, device) for each in (_MAJOR, _MINOR))
        sm = 10 * major + minor
        found.setdefault(sm, Gpu(name.value.decode(errors="backslashreplace"), sm))
    major, minor = divmod(number("cuDriverGetVersion") // 10, 100)
    return list(found.values()), Driver(Version(major, minor))
