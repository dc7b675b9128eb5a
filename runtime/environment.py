"""What the native core must be told about this installation."""

import os
import re
import sys
from pathlib import Path

from ..translate.cache import prepare_folder

DRIVER = Path(__file__).with_name("driver") / "libcuda.so.1"


def _parse_size(text: str) -> int:
    """The bytes of a size such as 512M, 1.5G or 8GiB. The units are powers of 1024."""
    match = re.fullmatch(r"(\d{1,20}(?:\.\d{1,20})?) ?(?:([KMGT])I?)?B?", text.strip().upper())
    size = int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " ")) if match else 0
    if not 0 < size < 1 << 60:
        raise ValueError(f"{text!r} is not a size such as 512M or 8G")
    return size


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
        "CUBINKIT_CACHE_PATH": str(prepare_folder() or ""),
        "CUBINKIT_CAPACITY": str(_parse_size(memory) if memory else 0),
    }
