"""Writing files whole or not at all."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from .common import InputError, printable

STANDARD_OUTPUT = Path("-")


def _cannot(path: Path, cause: object) -> InputError:
    return InputError(printable(f"cannot write {path}: {cause}"))


def check_writable(path: Path, inputs: Iterable[str]) -> None:
    """Before the long part."""
    if path == STANDARD_OUTPUT:
        return
    try:
        if any(path.exists() and os.path.exists(each) and path.samefile(each) for each in inputs):
            raise _cannot(path, "it is one of the inputs")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise _cannot(path, "it is read-only, or not in a writable folder")
    except OSError as error:
        raise _cannot(path, error.strerror) from None


def write_all(files: Mapping[Path, bytes]) -> None:
    """None takes its name until all are written. A device or a pipe is written in place."""
    partial: dict[Path, Path] = {}
    path = STANDARD_OUTPUT
    try:
        for path, content in files.items():
            if path == STANDARD_OUTPUT:
                sys.stdout.buffer.write(content)
                sys.stdout.buffer.flush()
            elif path.exists() and not path.is_file():
                path.write_bytes(content)
            else:
                (real := path.resolve()).parent.mkdir(parents=True, exist_ok=True)
                partial[real] = real.with_name(f".cubinkit-{os.urandom(8).hex()}")
                partial[real].write_bytes(content)
        for path, written in partial.items():
            written.replace(path)
    except OSError as error:
        raise _cannot(path, error.strerror) from None
    finally:
        for written in partial.values():
            written.unlink(missing_ok=True)
