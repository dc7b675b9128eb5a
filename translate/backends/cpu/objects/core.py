"""The part of the native core that objects need, as sources to build on or for any machine."""

import hashlib
import os
import re
from functools import cache
from pathlib import Path

from ...base import TargetError

_SOURCES = Path(__file__).parents[4] / "runtime/native"
_CPU = Path("devices/cpu")
_OWN, _STAMP = _CPU / "standalone", _CPU / "standalone/stamp.h"
# They are reached by name, through `imports.h`, and so have no header of their own.
_SERVICES = ("accesses", "lanes", "atomics", "host_calls", "fragments", "textures", "bulk_copies")
_SERVICES += ("quads", "tensor_products", "multicast")


@cache
def _needed() -> dict[Path, bytes]:
    """With all that they include, and the code of those headers."""
    work = [_OWN / "launch.cpp"]
    work += (_CPU / f"{name}.cpp" for name in _SERVICES)
    found: dict[Path, bytes] = {}
    for path in (each for each in work if each not in found and each != _STAMP):
        try:
            found[path] = (_SOURCES / path).read_bytes()
        except OSError as error:
            raise TargetError(f"cannot read {error.filename}; install cubinkit again") from None
        for name in re.findall(r'^#include "(.*)"', found[path].decode(), re.MULTILINE):
            work.append(header := Path(os.path.normpath(path.parent / name)))
            work += (each for each in [header.with_suffix(".cpp")] if (_SOURCES / each).exists())
    return dict(sorted(found.items()))


def stamp() -> str:
    """The function that objects call. With a core of another version, they do not link."""
    digest = hashlib.blake2b(b"".join(_needed().values()), digest_size=6)
    return f"cubinkit_core_{digest.hexdigest()}"


def files() -> dict[Path, bytes]:
    found = dict(_needed())
    found[Path("Makefile")] = Path(__file__).with_name("Makefile").read_bytes()
    found[Path("cubinkit.h")] = found[_OWN / "cubinkit.h"]
    return found | {_STAMP: f"#define CUBINKIT_REGISTER {stamp()}\n".encode()}
