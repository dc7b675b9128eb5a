"""NVML through NVIDIA's Python binding, against the driver and the system."""

import ctypes
import re
import sys
from pathlib import Path

import pynvml

from cubinkit.runtime.environment import DRIVER

from support.toolkit import FIXTURES, cubin_run


def test_every_function_of_the_binding_is_exported():
    names = set(re.findall(r'FunctionPointer\(\s*"(\w+)', Path(pynvml.__file__).read_text()))
    library = ctypes.CDLL(DRIVER.with_name("libnvidia-ml.so.1"))
    assert len(names) > 300 and [name for name in names if not hasattr(library, name)] == []


def test_the_answers():
    options = "--devices", 3, "--memory", "1G", "--arch", "sm_90"
    done = cubin_run(*options, sys.executable, FIXTURES / "clients/management.py")
    assert done.stdout == "ok\n", done.stderr
