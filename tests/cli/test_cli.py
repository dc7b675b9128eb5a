import signal
import sys

from support.toolkit import SCRIPTS, cubin_inspect, cubin_run, run


def test_run_passes_on_arguments_status_and_signals():
    done = cubin_run("sh", "-c", 'echo "$@"; exit 7', "sh", "--threads", "-h")
    assert (done.returncode, done.stdout) == (7, "--threads -h\n")
    assert cubin_run("sh", "-c", "kill -PIPE $$").returncode == -signal.SIGPIPE


def test_run_reports_a_missing_program(tmp_path):
    (tmp_path / "here").touch()
    done = cubin_run("here", cwd=tmp_path)
    assert done.returncode == 2 and "did you mean ./here?" in done.stderr


def test_a_full_disk_is_an_error_message(sample):
    done = run("sh", "-c", '"$0" disasm "$1" >/dev/full', SCRIPTS / "cubin-inspect", sample)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "No space left" in done.stderr


def test_ptx_past_the_limit_is_refused(tmp_path):
    with open(path := tmp_path / "large.ptx", "wb") as file:
        file.write(b".version 8.0\n.target sm_80\n.address_size 64\n")
        file.truncate((1 << 30) + 1)
    done = cubin_inspect("kernels", path)
    assert done.returncode == 2 and "the limit is" in done.stderr


def test_the_unversioned_names_are_the_same_libraries():
    script = """
from ctypes import CDLL, c_void_p, cast
for name, call in (("libcuda.so", "cuInit"), ("libnvidia-ml.so", "nvmlInit_v2")):
    print(len({cast(CDLL(name + end)[call], c_void_p).value for end in ("", ".1")}))
"""
    assert cubin_run(sys.executable, "-c", script).stdout == "1\n1\n"


def test_a_call_can_fail_after_the_unversioned_name_was_opened():
    script = (
        "import ctypes; cuda = ctypes.CDLL('libcuda.so'); print(cuda.cuInit(1), cuda.cuInit(0))"
    )
    assert cubin_run(sys.executable, "-c", script).stdout == "1 0\n"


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
