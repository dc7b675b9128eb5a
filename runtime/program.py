"""Running another program with our driver."""

import os
import shutil
from contextlib import suppress

from ..fatbin import Arch, FormatError, read
from ..fatbin.choice import DEFAULT_ARCH, default_arch
from .environment import DRIVER, core_settings


def _arch_of(program: str) -> Arch:
    with suppress(OSError, FormatError):
        return default_arch(read(shutil.which(program) or program))
    return DEFAULT_ARCH


def _listing(name: str, entry: str, is_first: bool = True, default: str = "") -> str:
    """A variable's list, with this entry once. `cubin-run` may run inside itself."""
    given = os.environ.get(name, default)
    others = [each for each in given.split(os.pathsep) if given and each != entry]
    return os.pathsep.join([entry, *others] if is_first else [*others, entry])


def _whole_gpu() -> dict[str, str]:
    """What makes a program find our driver, CUPTI, `nvidia-smi` and device files."""
    folder = DRIVER.parent
    audit, preload = (folder / f"libcubinkit-{name}.so" for name in ("audit", "preload"))
    for library in (DRIVER, audit, preload):
        if not library.is_file():
            raise FileNotFoundError(f"{library} is missing; install cubinkit again to build it")
    if ":" in str(folder) or ";" in str(folder):
        raise OSError(f"the library path cannot hold {folder}, which has a colon or semicolon")
    # A space separates entries too. A bare name is found on the library path.
    preloaded = preload.name if " " in str(preload) else str(preload)
    return {
        "PATH": _listing("PATH", str(folder.with_name("bin")), default=os.defpath),
        "LD_LIBRARY_PATH": _listing("LD_LIBRARY_PATH", str(folder)),
        "LD_AUDIT": _listing("LD_AUDIT", str(audit)),
        "LD_PRELOAD": _listing("LD_PRELOAD", preloaded, is_first=False),
    }


def _without_autotuning() -> dict[str, str]:
    """XLA times dozens of kernels for each operation, and here each must first be translated."""
    given = os.environ.get("XLA_FLAGS", "")
    # A value that does not start with a flag is the name of a file of them.
    if "xla_gpu_autotune_level" in given or given.strip()[:2] not in ("", "--"):
        return {}
    return {"XLA_FLAGS": f"--xla_gpu_autotune_level=0 {given}".strip()}


def program_environment(
    program: str,
    arch: Arch | None = None,
    source: str = "auto",
    threads: int | None = None,
    verbose: bool = False,
    devices: int | None = None,
    memory: str | None = None,
) -> dict[str, str]:
    """This process's environment, changed so that `program` finds our GPUs."""
    return {
        **os.environ,
        **_whole_gpu(),
        **_without_autotuning(),
        **core_settings(memory),
        "CUBINKIT_SOURCE": source,
        "CUBINKIT_DEVICE_ARCH": str(arch or _arch_of(program)),
        **({"CUBINKIT_THREADS": str(threads)} if threads else {}),
        **({"CUBINKIT_DEVICES": str(devices)} if devices else {}),
        **({"CUBINKIT_VERBOSE": "1"} if verbose else {}),
    }
