"""Finding the processes that a run has started, wherever they have gone."""

import os
import time
import uuid
from contextlib import suppress
from pathlib import Path


def marked_environment():
    return {**os.environ, "TEST_MARK": uuid.uuid4().hex}


def living(environment, command=b""):
    """The processes that have inherited the environment's mark."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            marked = environment["TEST_MARK"].encode() in (folder / "environ").read_bytes()
            if marked and command in (folder / "cmdline").read_bytes():
                found.append(int(folder.name))
    return found


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result
