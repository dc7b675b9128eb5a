"""Running a program as a child, for the options that have something to say after its end."""

import ctypes
import json
import os
import resource
import signal
import stat
import subprocess
import sys
from collections.abc import Iterator
from typing import IO, Any, NoReturn

_SET_PARENT_DEATH_SIGNAL, _SENT_BY_KERNEL = 1, 0x80
_PASSED_ON = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
_PASSED_ON |= {signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM}


def supervise(command: list[str], environment: dict[str, str], journal: IO[bytes]) -> int:
    """Returns the status, or minus a signal. The cores of all its processes write to `journal`."""
    parent, prctl = os.getpid(), ctypes.CDLL(None).prctl
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    before = signal.pthread_sigmask(signal.SIG_BLOCK, awaited := _PASSED_ON | {signal.SIGCHLD})

    def in_child() -> None:
        prctl(_SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL))
        if os.getppid() != parent:
            os._exit(1)
        signal.pthread_sigmask(signal.SIG_SETMASK, before)

    environment = environment | {"CUBINKIT_JOURNAL": f"/proc/{parent}/fd/{journal.fileno()}"}
    child = subprocess.Popen(command, env=environment, preexec_fn=in_child, close_fds=False)
    while child.poll() is None:
        received = signal.sigwaitinfo(awaited)
        # The terminal has sent its signals to the program too.
        if received.si_signo != signal.SIGCHLD and received.si_code != _SENT_BY_KERNEL:
            child.send_signal(received.si_signo)
    while signal.sigtimedwait(awaited, 0):
        pass
    signal.pthread_sigmask(signal.SIG_SETMASK, before)
    return child.returncode


def entries(journal: IO[bytes]) -> Iterator[dict[str, Any]]:
    """A line that a full disk has cut short is passed over; the core has said so."""
    journal.seek(0)
    for line in journal:
        try:
            yield json.loads(line.decode(errors="replace"))
        except ValueError:
            continue


def has_lost_findings(journal: IO[bytes]) -> bool:
    """A core that cannot write a finding makes the journal executable, which takes no space."""
    return bool(os.fstat(journal.fileno()).st_mode & stat.S_IXUSR)


def end_as(status: int) -> NoReturn:
    """End in the way that the program did."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    sys.exit(status)
