import re
import signal
import sys

import pytest
from toolkit import CURAND, SCRIPTS, TESTS, cubin_inspect, cubin_run, nvidia, run


def listing(text):
    """The lines that name a function or hold an instruction, without cuobjdump's encodings."""
    lines = (re.sub(r" */\* 0x\w+ \*/", "", line) for line in text.splitlines())
    return [line for line in lines if re.search(r"Function :|/\*\w{4,}\*/", line)]


@pytest.mark.parametrize(
    "name", ["calls", "votes", "math_library", "conversions", "atomics", "waiting"]
)
def test_disasm_has_the_lines_of_cuobjdump(name, built):
    program = built(TESTS / f"programs/{name}.cu")
    assert listing(cubin_inspect("disasm", program).stdout) == listing(
        nvidia("cuobjdump", "-sass", program)
    )


def test_disasm_filters(sample):
    text = cubin_inspect("disasm", sample, "--arch", "sm_80", "--kernel", "*scale<float>*").stdout
    assert re.findall(r"Function : (\S+)", text) == ["_Z5scaleIfEvPT_S0_i"]
    for option in (["--kernel", "nothing"], ["--arch", "sm_90"]):
        assert cubin_inspect("disasm", sample, *option).returncode == 1
    assert cubin_inspect("disasm", sample, "--arch", "ampere").returncode == 2


def test_a_closed_pipe_is_quiet():
    assert run("sh", "-c", f"'{SCRIPTS}/cubin-inspect' disasm '{CURAND}' | head -1").stderr == ""


def test_run_passes_on_arguments_status_and_signals():
    done = cubin_run("sh", "-c", 'echo "$@"; exit 7', "sh", "--threads", "-h")
    assert (done.returncode, done.stdout) == (7, "--threads -h\n")
    assert cubin_run("sh", "-c", "kill -PIPE $$").returncode == -signal.SIGPIPE


def test_run_reports_a_missing_program(tmp_path):
    (tmp_path / "here").touch()
    done = cubin_run("here", cwd=tmp_path)
    assert done.returncode == 2 and "did you mean ./here?" in done.stderr


def test_options_have_variables():
    script = """
import ctypes
cuda, major = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
print(cuda.cuInit(0), cuda.cuDeviceGetAttribute(ctypes.byref(major), 75, 0), major.value)
"""
    assert (
        cubin_run(sys.executable, "-c", script, env={"CUBINKIT_ARCH": "sm_90"}).stdout == "0 0 9\n"
    )
    assert cubin_run("true", env={"CUBINKIT_THREADS": "none"}).returncode == 2
