"""Which image of a container a GPU takes."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import chain

from .arch import Arch
from .container import Container, Image
from .errors import FormatError

DEFAULT_ARCH = Arch(80)


def obstacle(image: Image, device: Arch) -> str | None:
    """Why the driver can neither run nor compile the image for the device; None if it can."""
    arch = image.arch
    if image.kind not in ("cubin", "ptx"):
        return "is not something that the driver loads"
    if arch.sm > device.sm:
        return "is for a newer GPU"
    if arch.suffix == "a" and arch.sm != device.sm:
        return f"runs only on {Arch(arch.sm)}"
    if arch.major != device.major and (image.kind == "cubin" or arch.suffix):
        return f"runs only on compute capability {arch.major}.x"
    return None


def choose(images: Iterable[Image], device: Arch) -> Image | None:
    """The driver's pick: a cubin before PTX, then the nearest architecture.

    Among equals it takes a cubin without Mercury sections, then the first cubin or the last PTX.
    """

    def rank(item: tuple[int, Image]) -> tuple[bool, int, bool, int]:
        position, image = item
        cubin = image.kind == "cubin"
        return cubin, image.arch.sm, not image.mercury, -position if cubin else position

    usable = [item for item in enumerate(images) if not obstacle(item[1], device)]
    return max(usable, key=rank)[1] if usable else None


def _is_idle(images: list[Image]) -> bool:
    """Whether a module has no kernels, like the one that nvcc adds when it links."""
    with suppress(FormatError):
        return all(each.kind == "cubin" and not each.cubin().kernels for each in images)
    return False


def default_arch(containers: list[Container]) -> Arch:
    """The first GPU that runs every module, or else any. sm_80 is tried first, then the oldest."""
    modules = [[i for i in each.images if i.kind in ("cubin", "ptx")] for each in containers]
    own = sorted({image.arch.sm for images in modules for image in images})
    devices = (DEFAULT_ARCH, *map(Arch, own))
    complete = (d for d in devices if all(choose(m, d) or _is_idle(m) for m in modules))
    partial = (d for d in devices if any(choose(m, d) for m in modules))
    return next(chain(complete, partial), DEFAULT_ARCH)
