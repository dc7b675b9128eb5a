"""C++ names, through the demangler of the system's C++ library.

Each back-reference in a name can double its readable form, and the demangler has no limit. So a
name with many of them goes to a child process, which runs this file and does have limits.
"""

import ctypes
import os
import re
import sys
import threading
from collections.abc import Callable
from functools import cache, lru_cache

_BACK_REFERENCE = re.compile(r"[ST][0-9A-Z]{0,3}_|Dp")
_HARMLESS_REFERENCES = 10
_MANGLED = re.compile(r"_Z[\w.$]{1,4000}", re.ASCII)
_MAX_LENGTH = 1 << 20
_CHILD_MEMORY, _CHILD_SECONDS = 1 << 29, 2
_child_lock = threading.Lock()


@cache
def _in_process() -> Callable[[str], str]:
    try:
        library = ctypes.CDLL("libstdc++.so.6")
    except OSError:
        return str
    convert, free = library["__cxa_demangle"], library["free"]
    convert.restype = ctypes.c_void_p
    free.argtypes = [ctypes.c_void_p]

    def call(name: str) -> str:
        text = convert(name.encode(), None, None, None)
        readable = ctypes.string_at(text).decode("ascii", "backslashreplace") if text else name
        free(text)
        return readable if len(readable) <= _MAX_LENGTH else name

    return call


@cache
def _in_child(parent: int) -> Callable[[str], str]:
    """Each process gets its own child. Once a name has killed it, names stay as they are."""
    import subprocess

    command, pipe = [sys.executable, "-I", "-S", __file__], subprocess.PIPE
    child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True)
    assert child.stdin and child.stdout
    requests, answers = child.stdin, child.stdout

    def call(name: str) -> str:
        if child.poll() is not None:
            return name
        print(name, file=requests, flush=True)
        if not (answer := answers.readline()):
            child.wait()
        return answer.rstrip("\n") or name

    return call


@lru_cache(maxsize=1 << 14)
def demangle(name: str) -> str:
    """The readable form of a mangled name; any other name as it is."""
    if not _MANGLED.fullmatch(name):
        return name
    if len(_BACK_REFERENCE.findall(name)) <= _HARMLESS_REFERENCES:
        return _in_process()(name)
    with _child_lock:
        return _in_child(os.getpid())(name)


def _serve() -> None:
    import resource
    import signal

    resource.setrlimit(resource.RLIMIT_AS, (_CHILD_MEMORY, _CHILD_MEMORY))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for line in sys.stdin:
        signal.alarm(_CHILD_SECONDS)
        print(_in_process()(line.strip()), flush=True)
        signal.alarm(0)


if __name__ == "__main__":
    _serve()
