"""The translator process. The native core starts it, with a socket as its standard input.

It reads a `Request` and sends the encoded `Reply`, after its length. While that is being made, a
length of -1 is sent every second as a sign of life.
"""

import gc
import itertools
import os
import select
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

from ..contract import Request
from ..record import encode, encode_number, read
from .cache import Writer, load, making

_BEAT_MILLISECONDS = 1000
_MOST_GARBAGE, _REQUESTS_PER_FULL_COLLECTION = 1_000_000, 64


def _watch(connection: socket.socket, sending: threading.Lock) -> None:
    """Send signs of life while the main thread works. End the process when the program ends."""
    clock, spent = time.pthread_getcpuclockid(threading.main_thread().ident or 0), 0.0
    (closing := select.poll()).register(connection, select.POLLRDHUP)
    while not closing.poll(_BEAT_MILLISECONDS):
        before, spent = spent, time.clock_gettime(clock)
        if spent > before:
            with sending, suppress(OSError):
                connection.sendall(encode_number(-1))
    os._exit(0)


def serve() -> None:
    """Answer requests until the host program closes the socket."""
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    gc.set_threshold(_MOST_GARBAGE)
    connection, sending, cache = socket.socket(fileno=0), threading.Lock(), Writer()
    threading.Thread(target=_watch, args=(connection, sending), daemon=True).start()
    from .server import answer  # this takes a while on a busy machine

    def respond(request: Request, image: bytes) -> bytes:
        if not request.cache_path:
            return encode(answer(image, request.question).reply)
        with making(path := Path(os.fsdecode(request.cache_path))):
            if stored := load(path):
                return stored
            reply, is_worth_keeping = answer(image, request.question)
            encoded = encode(reply)
            if is_worth_keeping:
                cache.store(path, encoded)
            return encoded

    image = b""
    with connection.makefile("rb") as stream, suppress(ConnectionError, EOFError):
        for count in itertools.count(1):
            request: Request = read(Request, stream)
            image = image if request.image is None else request.image
            encoded = respond(request, image)
            with sending:
                connection.sendall(encode(encoded))
            # The program goes on meanwhile, and little of the work is still alive to be looked at.
            gc.collect(0 if count % _REQUESTS_PER_FULL_COLLECTION else 2)
    os._exit(0)
