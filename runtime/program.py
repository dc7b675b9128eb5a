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


def program_environment(
    program: str,
    arch: Arch | None = None,
    source: str = "auto",
    threads: int | None = None,
    verbose: bool = False,
    devices: int | None = None,
    memory: str | None = None,
) -> dict[str, str]:
    """This process's environment, changed so that `program` finds our `libcuda.so.1`."""
    folder = str(DRIVER.parent)
    if not DRIVER.is_file():
        raise FileNotFoundError(f"{DRIVER} is missing; install cubinkit again to build it")
    if ":" in folder or ";" in folder:
        raise OSError(f"the library path cannot hold {folder}, which has a colon or semicolon")
    return {
        **os.environ,
        **core_settings(memory),
        "LD_LIBRARY_PATH": os.pathsep.join(
            filter(None, [folder, os.environ.get("LD_LIBRARY_PATH")])
        ),
        "CUBINKIT_SOURCE": source,
        "CUBINKIT_DEVICE_ARCH": str(arch or _arch_of(program)),
        **({"CUBINKIT_THREADS": str(threads)} if threads else {}),
        **({"CUBINKIT_DEVICES": str(devices)} if devices else {}),
        **({"CUBINKIT_VERBOSE": "1"} if verbose else {}),
    }
