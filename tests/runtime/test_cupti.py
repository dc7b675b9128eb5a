"""Our CUPTI, for a profiler that is built with NVIDIA's headers and linked to NVIDIA's library."""

import ctypes
import re

from cubinkit.runtime.environment import DRIVER

from support.toolkit import CUDA, FIXTURES, build_program, cubin_run


def test_a_profiler_sees_the_work(tmp_path):
    flags = "-l:libcupti.so.13", "-Xlinker", f"--disable-new-dtags,-rpath,{CUDA / 'lib'}"
    program = build_program(FIXTURES / "clients/tracer.cu", tmp_path / "tracer", *flags)
    done = cubin_run("--devices", 2, program)
    assert (done.returncode, done.stdout, done.stderr) == (0, "ok\n", "")


def test_every_function_of_the_headers_is_exported():
    # The checkpoint functions are in another library.
    headers = (it for it in (CUDA / "include").glob("cupti*.h") if "checkpoint" not in it.name)
    text = "".join(each.read_text() for each in headers)
    names = re.findall(r"^CUptiResult\s+(?:CUPTIAPI\s+)?(cupti\w+)", text, re.MULTILINE)
    library = ctypes.CDLL(DRIVER.with_name("libcupti.so.13"))
    assert len(names) > 150 and [name for name in names if not hasattr(library, name)] == []
