"""Endless kernels, stuck translators, signals and kills."""

import os
import pty
import re
import select
import signal
import subprocess
import sys
import time

import pytest

from cubinkit.runtime import program_environment
from cubinkit.runtime.environment import DRIVER

from support.processes import eventually, living, marked_environment
from support.toolkit import CUDA, FIXTURES, SCRIPTS, build_cubin, cubin_run, run, succeed
from sweeps.soak import soak

ENDLESS = FIXTURES / "endless.cu"
TRANSLATOR = b"translate.service.process"
# Put before the translator's own start, this keeps it busy for ever with any kernel.
SPINS = """
import sys
from cubinkit.translate.modules.builds import SassBuild
def lift(*_):
    print("busy", file=sys.stderr, flush=True)
    while True: pass
SassBuild.lift = SassBuild.outline = lift
del sys.argv[1:4]
exec(sys.argv.pop(1))
"""


def start(*command, env=None):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        ["env", "--default-signal=INT", *map(str, command)], env=env, text=True, **pipes
    )


@pytest.fixture
def spinning(built, tmp_path):
    """The environment of a program whose translator never finishes."""
    (script := tmp_path / "spins.py").write_text(SPINS)
    (python := tmp_path / "python").write_text(f'#!/bin/sh\nexec {sys.executable} {script} "$@"')
    python.chmod(0o755)
    changes = {"CUBINKIT_PYTHON": str(python), "CUBINKIT_CACHE_PATH": ""}
    return marked_environment() | program_environment(str(built(ENDLESS))) | changes


@pytest.mark.parametrize("kernel", ["computes", "polls", "meets"])
def test_the_watchdog_ends_a_kernel(kernel, built):
    done = cubin_run("--timeout", 0.2, built(ENDLESS), kernel, timeout=60)
    assert done.stdout == "launched\ncudaErrorLaunchTimeout cudaSuccess 1\n"
    assert f"kernel {kernel} stopped: the time limit has passed in block (" in done.stderr


@pytest.mark.parametrize("options", [[], ["--check=memory"]])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_a_program_and_leaves_nothing(number, options, built):
    environment = marked_environment()
    with start(SCRIPTS / "cubin-run", *options, built(ENDLESS), "computes", env=environment) as it:
        assert it.stdout.readline() == "launched\n"
        it.send_signal(number)
        assert it.wait(60) == -number
    eventually(lambda: not living(environment))


def test_ctrl_c_reaches_python_through_an_endless_kernel(tmp_path):
    script = """
import sys, numpy, cubinkit.runtime as runtime
kernel = runtime.load(sys.argv[1])["computes"][8, 64]
kernel(numpy.ones(1, "u4"))
try:
    print("ready", flush=True)
    kernel(numpy.zeros(1, "u4"))
except KeyboardInterrupt:
    print("interrupted")
"""
    with start(sys.executable, "-c", script, build_cubin(ENDLESS, tmp_path / "k.cubin")) as it:
        assert it.stdout.readline() == "ready\n"
        time.sleep(1)
        it.send_signal(signal.SIGINT)
        assert it.communicate(timeout=60)[0] == "interrupted\n"


def test_a_short_soak(tmp_path):
    soak(tmp_path, 25)


def test_a_busy_translator_ends_with_the_program(spinning, built):
    with start(built(ENDLESS), "computes", env=spinning) as it:
        assert it.stderr.readline() == "busy\n"
        it.kill()
    eventually(lambda: not living(spinning))


def test_a_translator_that_never_finishes(spinning, built):
    done = run(built(ENDLESS), "polls", env=spinning | {"CUBINKIT_TRANSLATION_TIMEOUT": "3"})
    assert "the translator process has not answered in 3 s" in done.stderr
    assert "translating" not in done.stderr
    eventually(lambda: not living(spinning))


def test_a_long_wait_shows_on_a_terminal(spinning, built):
    ours, theirs = pty.openpty()
    with subprocess.Popen([built(ENDLESS), "polls"], env=spinning, stderr=theirs) as it:
        shown = b""
        while b"translating polls" not in shown:
            assert select.select([ours], [], [], 60)[0]
            shown += os.read(ours, 1000)
        it.kill()
    assert re.search(rb"\r\x1b\[Kcubinkit: \d+ s, translating polls", shown)


@pytest.mark.parametrize(
    ("number", "message"), [(signal.SIGKILL, "ended without an answer"), (signal.SIGSTOP, "hangs")]
)
def test_a_translator_that_dies_or_hangs(number, message, spinning, built):
    with start(built(ENDLESS), "computes", env=spinning) as it:
        assert it.stderr.readline() == "busy\n"
        os.kill(*living(spinning, TRANSLATOR), number)
        assert f"the translator process {message}" in it.communicate(timeout=120)[1]
    eventually(lambda: not living(spinning))


@pytest.mark.parametrize("address", [0x10, 0x7000_0000_1230, 0xDEAD_BEEF_0BAD_F000])
@pytest.mark.parametrize("access", ["p[threadIdx.x] = 1", "*p += 2", "atomicAdd(p, threadIdx.x)"])
def test_a_fault_names_the_address(access, address, tmp_path):
    source = f"__global__ void k(int* p) {{ if (blockIdx.y == 2) {access}; }}"
    script = f"import sys, cubinkit.runtime as r; r.load(sys.argv[1])['k'][(1, 3), 32]({address})"
    done = run(sys.executable, "-c", script, build_cubin(source, tmp_path / "k.cubin"))
    found = re.search(r"k\(int\*\) .* address (?:near )?(\w+) in block \(0, 2, 0\)", done.stderr)
    assert found and 0 <= int(found[1], 16) - address < 128, done.stderr


CALL_ALL = """
import ctypes, sys
cuda = ctypes.CDLL("libcuda.so.1")
context, stream, event = (ctypes.c_void_p() for _ in range(3))
assert not cuda.cuInit(0) and not cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0)
assert not cuda.cuStreamCreate(ctypes.byref(stream), 0) and not cuda.cuStreamDestroy_v2(stream)
for name in sys.argv[2:]:
    print(name, end=" ", flush=True)
    cuda.cuCtxSetCurrent(context)
    first = stream if sys.argv[1] == "stale" else ctypes.c_void_p()
    print(getattr(cuda, name)(first, *[ctypes.c_void_p()] * 15))
"""
HANDLES = (
    "context|module|function|kernel|library|stream|event|array|graph|graphNode|graphExec|linkState"
    "|memoryPool|userObject|texObject|surfObject|memGenericAllocationHandle"
)


@pytest.mark.parametrize("kind", ["null", "stale"])
def test_no_call_crashes_on_null_or_stale_handles(kind):
    header = succeed("c++", "-E", CUDA / "include/cuda.h")
    takers = re.findall(rf"CUresult\s+(cu\w+)\s*\(\s*CU(?:{HANDLES}) \w", header)
    exported = re.findall(r" [Ti] (cu[A-Z]\w+)", succeed("nm", "-D", DRIVER))
    done = cubin_run(
        sys.executable, "-c", CALL_ALL, kind, *(takers if kind == "stale" else exported)
    )
    assert done.returncode == 0, done.stdout[-200:]
    codes = dict(line.split() for line in done.stdout.splitlines())
    # Null stands for the default stream, and for the current context or none, and for no texture.
    may_pass = (
        ("cuStream", "cuCtx", "cuTexObjectDestroy", "cuSurfObjectDestroy") if kind == "null" else ()
    )
    assert len(takers) > 140
    assert [n for n in takers if codes[n] == "0" and not n.startswith(may_pass)] == []
