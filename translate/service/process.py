"""The translator process. The native core starts it, with a socket as its standard input.

A request is five fields, each after its length. The answer is one record, after its length. While
it is being made, a length of -1 is sent every second as a sign of life.
"""

import gc
import os
import select
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from .cache import Writer
from .record import encode

_FIELDS, _BEAT_MILLISECONDS = 5, 1000


def _receive(stream: BinaryIO) -> list[bytes] | None:
    fields: list[bytes] = []
    for _ in range(_FIELDS):
        header = stream.read(8)
        fields.append(stream.read(size := int.from_bytes(header, "little")))
        if len(header) < 8 or len(fields[-1]) < size:
            return None
    return fields


def _watch(connection: socket.socket, sending: threading.Lock) -> None:
    """Send signs of life while the main thread works. End the process when the program ends."""
    clock, spent = time.pthread_getcpuclockid(threading.main_thread().ident or 0), 0.0
    (closing := select.poll()).register(connection, select.POLLRDHUP)
    while not closing.poll(_BEAT_MILLISECONDS):
        before, spent = spent, time.clock_gettime(clock)
        if spent > before:
            with sending, suppress(OSError):
                connection.sendall(encode(-1))
    os._exit(0)


def serve() -> None:
    """Answer requests until the host program closes the socket."""
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    gc.set_threshold(100_000)
    connection, sending, cache = socket.socket(fileno=0), threading.Lock(), Writer()
    threading.Thread(target=_watch, args=(connection, sending), daemon=True).start()
    from .server import Request, answer  # this takes a while on a busy machine

    with connection.makefile("rb") as stream, suppress(ConnectionError):
        while fields := _receive(stream):
            request = Request(fields[0], *map(os.fsdecode, fields[1:]))
            record, lasting = answer(request)
            if lasting and request.cache_path:
                cache.store(Path(request.cache_path), record)
            with sending:
                connection.sendall(encode(record))
    os._exit(0)
