"""What a program under `cubin-run` finds besides the driver: device files, CUPTI and defaults."""

import sys

import pytest

from cubinkit.runtime import program_environment

from support.toolkit import SCRIPTS, cubin_run, succeed

NODES = {"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia0", "/dev/nvidia1"}
LOOK = """
import glob, os, pathlib
for path in glob.glob("/dev/nvidia*"):
    print(path * (pathlib.Path(path).is_char_device() and os.access(path, os.R_OK | os.W_OK)))
assert not os.path.exists("/dev/nvidia99") and not os.path.exists("/nvidia0")
assert len(os.listdir("/dev")) == len(set(os.listdir("/dev"))) and "nvidia0" not in os.listdir("/")
"""


def built_c(source, output, *flags):
    succeed("cc", "-x", "c", "-", "-x", "none", "-o", output, *flags, input=source)
    return output


@pytest.mark.parametrize(
    "command",
    [
        [sys.executable, "-c", LOOK],
        ["sh", "-c", "ls -lL /dev/nvidia*"],
        ["find", "/dev", "-maxdepth", 1, "-name", "nvidia*", "-perm", "-666"],
    ],
    ids=["python", "ls", "find"],
)
def test_the_device_files(command):
    before = succeed("ls", "/dev")
    done = cubin_run("--devices", 2, *command)
    assert (done.returncode, done.stderr) == (0, "") and set(done.stdout.split()) >= NODES
    assert succeed("ls", "/dev") == before


def test_no_cpp_library_is_brought_along():
    """It would shadow a newer one that the program has."""
    maps = cubin_run("cat", "/proc/self/maps").stdout
    assert "libcubinkit-preload" in maps and "libcubinkit-audit" in maps and "libstdc++" not in maps


def test_a_program_with_the_address_sanitizer_starts(tmp_path):
    program = built_c("int main() { return 7; }", tmp_path / "program", "-fsanitize=address")
    assert cubin_run(program, env={"ASAN_OPTIONS": "detect_leaks=0"}).returncode == 7


@pytest.mark.parametrize(("major", "version"), [(12, 28), (13, 130001)])
def test_our_cupti_takes_the_place_of_one_found_by_rpath_or_path(major, version, tmp_path):
    name = f"libcupti.so.{major}"
    flags = "-shared", "-fPIC", f"-Wl,-soname,{name},--default-symver"
    other = built_c("int cuptiGetVersion(int* v) { return *v = 1; }", tmp_path / name, *flags)
    source = """#include <stdio.h>
    int cuptiGetVersion(int*);
    int main() { int v; cuptiGetVersion(&v); printf("%d", v); }"""
    linked = built_c(source, tmp_path / "it", other, f"-Wl,--disable-new-dtags,-rpath,{tmp_path}")
    code = f"from ctypes import *; CDLL('{other}').cuptiGetVersion(byref(v := c_int()))"
    for command in ([linked], [sys.executable, "-c", code + "; print(end=str(v.value))"]):
        done = cubin_run(*command)
        assert (succeed(*command), done.stdout, done.stderr) == ("1", str(version), "")


def test_running_inside_itself_adds_nothing():
    show = "printenv", "PATH", "LD_LIBRARY_PATH", "LD_AUDIT", "LD_PRELOAD", "XLA_FLAGS"
    once = cubin_run(*show).stdout
    assert once.count("\n") == 5 and cubin_run(SCRIPTS / "cubin-run", *show).stdout == once


@pytest.mark.parametrize(
    ("given", "want"),
    [
        ("", "--xla_gpu_autotune_level=0"),
        ("--xla_dump_to=x", "--xla_gpu_autotune_level=0 --xla_dump_to=x"),
        ("--xla_gpu_autotune_level=4", "--xla_gpu_autotune_level=4"),
        ("flags.txt", "flags.txt"),
    ],
)
def test_autotuning_is_off_unless_it_is_asked_for(given, want, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", given)
    assert program_environment("true")["XLA_FLAGS"] == want
