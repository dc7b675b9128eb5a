"""The disk cache. The translator writes its entries, and the native core reads them.

The core names an entry by the code, the kernel and what it is specialised for. The folder is
named by all else that matters: our own source, LLVM's version and the CPU's features.
"""

import hashlib
import os
import sys
from importlib.util import find_spec
from pathlib import Path

_PACKAGES = ("fatbin", "ir", "ptx", "sass", "translate")
_CPU_KEYS = ("vendor_id", "cpu family", "model", "flags", "Features", "CPU part", "isa")
_OPEN_TO_OTHERS = 0o022


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=20).hexdigest()


def _cpu() -> list[str]:
    lines: list[str] = []
    with open("/proc/cpuinfo") as info:
        while (line := info.readline()).strip():
            lines.append(line)
    return [line for line in lines if line.partition(":")[0].strip() in _CPU_KEYS]


def _fingerprint() -> str:
    root = Path(__file__).parent.parent
    sources = sorted(path for package in _PACKAGES for path in (root / package).rglob("*.py"))
    llvmlite = find_spec("llvmlite")
    if llvmlite and llvmlite.origin:
        sources += Path(llvmlite.origin).parent.glob("_version.py")
    return _digest(b"".join(path.read_bytes() for path in sources) + "".join(_cpu()).encode())[:16]


def _warn(problem: object) -> None:
    print(f"cubinkit: running without the cache: {problem}", file=sys.stderr)


def prepare_folder() -> Path | None:
    """Make the folder for this version and CPU. If it cannot be trusted, warn and give None."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = Path(os.environ.get("CUBINKIT_CACHE_DIR") or Path(home, "cubinkit")).absolute()
    try:
        folder = root / _fingerprint()
        for path in (root, folder):
            path.mkdir(0o700, parents=True, exist_ok=True)
            status = path.stat()
            if status.st_uid != os.geteuid() or status.st_mode & _OPEN_TO_OTHERS:
                raise PermissionError(f"other users can write to {path}")
    except OSError as error:
        return _warn(error)
    return folder


def store(path: Path, content: bytes) -> bool:
    """Write an entry whole or not at all. If that fails, warn and return False."""
    partial = path.with_suffix(f".{os.urandom(8).hex()}")
    try:
        try:
            partial.write_bytes(_digest(content).encode() + content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        _warn(error)
        return False
    return True
