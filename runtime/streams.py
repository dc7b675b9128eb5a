"""Launches that run while Python goes on."""

import weakref
from typing import Any

from . import core


def _close(queue: core.Queue, in_use: list[object]) -> None:
    queue.close()
    in_use.clear()


class Stream:
    """Runs its launches in order, at the same time as other streams and as Python.

    It keeps their arguments alive. As a context manager, it waits for them at the end.
    """

    def __init__(self) -> None:
        self._queue, self._in_use = core.Queue(), list[object]()
        weakref.finalize(self, _close, self._queue, self._in_use)

    def _launch(self, in_use: object, *launch: Any) -> None:
        if self.done:
            self._in_use.clear()
        self._in_use.append(in_use)
        self._queue.launch(*launch)

    @property
    def done(self) -> bool:
        """Whether `synchronize` would not have to wait."""
        return self._queue.is_idle()

    def synchronize(self) -> None:
        """Wait for the launches. Raises `CudaError` if one faulted; those after it did not run."""
        self._queue.finish()
        self._in_use.clear()

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *exception: object) -> None:
        self.synchronize()
