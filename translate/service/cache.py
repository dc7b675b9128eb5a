"""The disk cache. The translator writes its entries, and the native core reads them.

The core names an entry by the code, the kernel and what it is specialised for. The folder is
named by all else that matters: our own source, LLVM's version and the CPU's features.
"""

import fcntl
import hashlib
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

_PACKAGES = ("fatbin", "ir", "ptx", "sass", "translate")
_CPU_KEYS = ("vendor_id", "cpu family", "model", "flags", "Features", "CPU part", "isa")
_OPEN_TO_OTHERS = 0o022
_DEFAULT_LIMIT, _PARTS, _DIGEST_LENGTH = "2G", 32, 40
_LOCK_SUFFIX, _POLL_SECONDS, _LONGEST_WAIT = "." + "0" * 16, 0.005, 30
_FOLDER, _ENTRY = re.compile("[0-9a-f]{16}"), re.compile(r"[0-9a-f]{40}(\.[0-9a-f]{16})?")


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=_DIGEST_LENGTH // 2).hexdigest()


def _cpu() -> list[str]:
    lines: list[str] = []
    with open("/proc/cpuinfo") as info:
        while (line := info.readline()).strip():
            lines.append(line)
    return [line for line in lines if line.partition(":")[0].strip() in _CPU_KEYS]


def _fingerprint() -> str:
    root = Path(__file__).parents[2]
    sources = sorted(path for package in _PACKAGES for path in (root / package).rglob("*.py"))
    sources += sorted(root.glob("runtime/native/texture_unit/*.h"))  # OpenCL code includes these
    llvmlite = find_spec("llvmlite")
    if llvmlite and llvmlite.origin:
        sources += Path(llvmlite.origin).parent.glob("_version.py")
    return digest(b"".join(path.read_bytes() for path in sources) + "".join(_cpu()).encode())[:16]


def _warn(problem: object) -> None:
    print(f"cubinkit: running without the cache: {problem}", file=sys.stderr)


def root() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("CUBINKIT_CACHE_DIR") or Path(home, "cubinkit")).absolute()


def parse_size(text: str) -> int:
    """The bytes of a size such as 512M, 1.5G or 8GiB. The units are powers of 1024."""
    match = re.fullmatch(r"(\d{1,20}(?:\.\d{1,20})?) ?(?:([KMGT])I?)?B?", text.strip().upper())
    size = int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " ")) if match else 0
    if not 0 < size < 1 << 60:
        raise ValueError(f"{text!r} is not a size such as 512M or 8G")
    return size


def limit() -> int:
    try:
        return parse_size(os.environ.get("CUBINKIT_CACHE_SIZE") or _DEFAULT_LIMIT)
    except ValueError as error:
        raise ValueError(f"CUBINKIT_CACHE_SIZE: {error}") from None


def prepare_folder() -> Path | None:
    """Make the folder for this version and CPU. If it cannot be trusted, warn and give None."""
    limit()
    try:
        folder = root() / _fingerprint()
        for path in (folder.parent, folder):
            path.mkdir(0o700, parents=True, exist_ok=True)
            status = path.stat()
            if status.st_uid != os.geteuid() or status.st_mode & _OPEN_TO_OTHERS:
                raise PermissionError(f"other users can write to {path}")
    except OSError as error:
        return _warn(error)
    return folder


class Entry(NamedTuple):
    used: float
    size: int
    path: str


def _named(folder: str | Path, pattern: re.Pattern[str]) -> list[os.DirEntry[str]]:
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as listing:
        return [each for each in listing if pattern.fullmatch(each.name) and not each.is_symlink()]
    return []


def entries(root: Path) -> list[Entry]:
    """Those of every version, the longest unused first. Any other file is none of our business."""
    found: list[Entry] = []
    for each in (file for folder in _named(root, _FOLDER) for file in _named(folder.path, _ENTRY)):
        with suppress(FileNotFoundError):
            status = each.stat()
            found.append(Entry(max(status.st_atime, status.st_mtime), status.st_size, each.path))
    return sorted(found)


def trim(root: Path, room: int) -> int:
    """Remove the longest unused entries until the rest fit. Returns the bytes of those."""
    listed = entries(root)
    total = sum(each.size for each in listed)
    for each in listed:
        if room and total <= room:
            break
        Path(each.path).unlink(missing_ok=True)
        total -= each.size
    return total


def entry_name(image_digest: str, question: bytes) -> str:
    """For an encoded question. `runtime/native/loader/translator.cpp` does the same."""
    return digest(image_digest.encode() + question)


def load(path: Path) -> bytes | None:
    """An entry is a digest of its name and its content, and then the content."""
    with suppress(OSError):
        entry = path.read_bytes()
        content = entry[_DIGEST_LENGTH:]
        return content if entry.startswith(digest(path.name.encode() + content).encode()) else None


def store(path: Path, content: bytes) -> bool:
    """Write an entry whole or not at all. If that fails, warn and return False."""
    partial = path.with_suffix(f".{os.urandom(8).hex()}")
    try:
        try:
            with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(digest(path.name.encode() + content).encode() + content)
            with suppress(FileNotFoundError):  # another process has just trimmed it away
                partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        _warn(error)
        return False
    return True


def _has_locked(file: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


@contextmanager
def making(path: Path) -> Iterator[None]:
    """Wait while another process makes this entry, and have others wait meanwhile.

    The lock is named like a partial entry, so one that is left behind is trimmed away. The wait is
    bounded, as the other process may be suspended.
    """
    lock = path.with_suffix(_LOCK_SUFFIX)
    with ExitStack() as stack:
        with suppress(OSError):
            file = os.open(lock, os.O_WRONLY | os.O_CREAT, 0o600)
            stack.callback(os.close, file)
            for _ in range(int(_LONGEST_WAIT / _POLL_SECONDS)):
                if _has_locked(file):
                    break
                time.sleep(_POLL_SECONDS)
        yield
        with suppress(OSError):
            lock.unlink()


class Writer:
    """Stores entries within the limit, until a write fails."""

    def __init__(self) -> None:
        self._works, self._allowance = True, 0

    def store(self, path: Path, content: bytes) -> None:
        size, most = len(content) + _DIGEST_LENGTH, limit()
        if not self._works or size > most:
            return
        # Others write too, so look again after each small part of the limit.
        if size > self._allowance:
            self._allowance = max(size, most // _PARTS)
            with suppress(OSError):
                trim(path.parent.parent, most - self._allowance)
        self._allowance -= size
        self._works = store(path, content)
