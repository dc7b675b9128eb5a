"""Work in processes that start as copies of this one, and end with it."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

_function: Callable[[Any], Any]


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def become_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(100_000)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _start(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    become_worker()


def _call(task: Any) -> Any:
    return _function(task)


def in_processes(
    function: Callable[[Any], Any], tasks: Sequence[Any], jobs: int | None
) -> Iterator[Any]:
    """Like `map`. Raises `BrokenExecutor` if a process is killed."""
    count = min(jobs or len(os.sched_getaffinity(0)), max(len(tasks), 1))
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start, (function,))
    try:
        yield from pool.map(_call, tasks)
    finally:
        pool.shutdown(cancel_futures=True)
