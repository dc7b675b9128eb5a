"""What the native core must be told about this installation."""

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

from ..translate import cache

DRIVER = Path(__file__).with_name("lib") / "libcuda.so.1"


def _checked(name: str, is_valid: Callable[[str], object], expected: str) -> str:
    value = os.environ.get(f"CUBINKIT_{name}", "")
    if value and not is_valid(value):
        raise ValueError(f"CUBINKIT_{name} must be {expected}, not {value!r}")
    return value


def is_backend(name: str) -> bool:
    return bool(re.fullmatch("cpu|opencl(:(0|[1-9][0-9]*))?", name))


def wanted_source() -> str:
    return _checked("SOURCE", ("auto", "sass", "ptx").__contains__, "auto, sass or ptx") or "auto"


def check_variables() -> None:
    """Those that the core reads by itself, where `cubin-run` has not checked them."""
    wanted_source()
    _checked("OPTIMIZE", ("hot", "always", "never").__contains__, "hot, always or never")
    _checked("BACKEND", is_backend, "cpu, opencl or opencl:N")
    _checked("SUB_GROUP_SIZE", ("32", "64").__contains__, "32 or 64")
    _checked("THREADS", lambda it: it.isdecimal() and 1 <= int(it) <= 1024, "from 1 to 1024")
    _checked("DEVICES", lambda it: it.isdecimal() and 1 <= int(it) <= 16, "from 1 to 16")
    for name in ("TIMEOUT", "TRANSLATION_TIMEOUT"):
        _checked(name, re.compile(r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?").fullmatch, "some seconds")


def core_settings(memory: str | None = None) -> dict[str, str]:
    """How to start the translator, where the cache is, and how much memory a device has."""
    memory = memory or os.environ.get("CUBINKIT_MEMORY")
    # The program may change its folder. Editable installs add entries that are not paths.
    paths = (
        os.path.abspath(entry) if os.path.exists(entry or ".") else entry for entry in sys.path
    )
    return {
        "CUBINKIT_PYTHON": sys.executable,
        "CUBINKIT_PYTHON_PATH": os.pathsep.join(paths),
        "CUBINKIT_CACHE_PATH": str(cache.prepare_folder() or ""),
        "CUBINKIT_CAPACITY": str(cache.parse_size(memory) if memory else 0),
    }
