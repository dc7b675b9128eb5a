import signal
import sys

from toolkit import cubin_run


def test_run_passes_on_arguments_status_and_signals():
    done = cubin_run("sh", "-c", 'echo "$@"; exit 7', "sh", "--threads", "-h")
    assert (done.returncode, done.stdout) == (7, "--threads -h\n")
    assert cubin_run("sh", "-c", "kill -PIPE $$").returncode == -signal.SIGPIPE


def test_run_reports_a_missing_program(tmp_path):
    (tmp_path / "here").touch()
    done = cubin_run("here", cwd=tmp_path)
    assert done.returncode == 2 and "did you mean ./here?" in done.stderr


def test_the_unversioned_names_are_the_same_libraries():
    script = """
from ctypes import CDLL, c_void_p, cast
for name, call in (("libcuda.so", "cuInit"), ("libnvidia-ml.so", "nvmlInit_v2")):
    print(len({cast(CDLL(name + end)[call], c_void_p).value for end in ("", ".1")}))
"""
    assert cubin_run(sys.executable, "-c", script).stdout == "1\n1\n"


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
