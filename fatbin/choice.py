"""Which image of a container a GPU takes."""

from collections.abc import Iterable

from .arch import Arch
from .container import Image


def runs_on(image: Image, device: Arch) -> bool:
    """Whether the driver can use the image on the device, directly or by compiling it."""
    arch = image.arch
    if image.kind not in ("cubin", "ptx") or arch.sm > device.sm:
        return False
    if arch.suffix == "a":
        return arch.sm == device.sm
    return arch.major == device.major or (image.kind == "ptx" and not arch.suffix)


def choose(images: Iterable[Image], device: Arch) -> Image | None:
    """The driver's pick: a cubin before PTX, then the nearest architecture.

    Among equals it takes a cubin without Mercury sections, then the first cubin or the last PTX.
    """

    def rank(item: tuple[int, Image]) -> tuple[bool, int, bool, int]:
        position, image = item
        cubin = image.kind == "cubin"
        return cubin, image.arch.sm, not image.mercury, -position if cubin else position

    usable = [item for item in enumerate(images) if runs_on(item[1], device)]
    return max(usable, key=rank)[1] if usable else None
