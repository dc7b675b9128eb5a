"""What the native core must be told about this installation."""

import os
import sys
from pathlib import Path

from ..translate.cache import parse_size, prepare_folder

DRIVER = Path(__file__).with_name("driver") / "libcuda.so.1"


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
        "CUBINKIT_CAPACITY": str(parse_size(memory) if memory else 0),
    }
