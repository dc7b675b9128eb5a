"""`cubin-run --check`, on planted bugs whose lines say what must be found, and on good programs."""

import re
import sys
from functools import cache

import pytest

from support.toolkit import FIXTURES, REPOSITORY, build_program, cubin_run, nvidia

BUILDS = {"sm_80": {}, "sm_120": {"sm": 120}, "ptx": {"code": "ptx"}}


def planted(check):
    """For each bug, its lines and the phrases that its report must have."""
    found = {}
    for number, line in enumerate((FIXTURES / f"bugs/{check}.cu").read_text().splitlines(), 1):
        if match := re.search(r";  // (\w+): (.*)", line):
            lines, phrases = found.setdefault((check, match[1]), (set(), []))
            lines.add(number)
            phrases += match[2].split(" | ")
    return found


BUGS = planted("memory") | planted("race")


@pytest.fixture(scope="session")
def bugs(tmp_path_factory):
    @cache
    def build(check, kind="sm_80"):
        output = tmp_path_factory.mktemp("bugs") / check
        return build_program(FIXTURES / f"bugs/{check}.cu", output, "-lineinfo", **BUILDS[kind])

    return build


@pytest.mark.parametrize("kind", BUILDS)
@pytest.mark.parametrize(("check", "name"), BUGS)
def test_a_planted_bug_is_found_once_at_its_line(check, name, kind, bugs):
    lines, phrases = BUGS[check, name]
    arch = "sm_120" if kind == "sm_120" else "sm_80"
    done = cubin_run("--arch", arch, "--check", check, "--ignore-leaks", bugs(check, kind), name)
    assert done.returncode == 1 and done.stderr.endswith("cubinkit: 1 finding\n"), done.stderr
    assert {*map(int, re.findall(rf"bugs/{check}\.cu:(\d+)", done.stderr))} == lines, done.stderr
    for phrase in [*phrases, f"in kernel {name}(int*, int), block ("]:
        assert phrase in done.stderr, done.stderr


def test_the_instruction_is_cuobjdump_s(bugs):
    listing = nvidia("cuobjdump", "-sass", "-fun", "_Z8past_endPii", bugs("memory"))
    ((address, text),) = re.findall(r"/\*(\w{4})\*/\s+(STG.*?) ;", listing)
    done = cubin_run("--check", "memory", bugs("memory"), "past_end")
    assert f"  at 0x{address} `{text}`, " in done.stderr


@pytest.mark.parametrize("kind", BUILDS)
@pytest.mark.parametrize(
    ("check", "name"), [("memory", "partial_copy"), ("race", "orderly"), ("race", "pipelined")]
)
def test_what_only_looks_like_a_bug(check, name, kind, bugs):
    done = cubin_run("--check", "memory", "--check", "race", bugs(check, kind), name)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("code", ["sass", "ptx"])
def test_a_bulk_copy_must_be_waited_for(code, tmp_path):
    program = build_program(FIXTURES / "bugs/bulk.cu", tmp_path / "bulk", sm="90a", code=code)
    done = cubin_run("--arch=sm_90", "--check=race", program)
    assert (done.returncode, done.stderr) == (0, "")
    for reader, instruction in (("load", "LDS|ld.shared"), ("product", "HGMMA|wgmma")):
        done = cubin_run("--arch=sm_90", "--check=race", program, reader)
        assert done.returncode == 1 and "before its copy was waited for" in done.stderr
        assert re.search(f"read by .*({instruction})", done.stderr), done.stderr


def test_leaks(bugs):
    done = cubin_run("--check", "memory", bugs("memory"), "leak")
    assert done.returncode == 1 and "leak of 2077 bytes in 3 allocations" in done.stderr
    assert re.search(r"device allocation of 1000 bytes at \w+, and 1 like it", done.stderr)
    done = cubin_run("--check", "memory", "--ignore-leaks", bugs("memory"), "leak")
    assert (done.returncode, done.stderr) == (0, "")


def test_findings_of_any_child_count_and_a_failure_of_the_program_comes_first(bugs):
    for status, expected in ((0, 1), (7, 7)):
        script = f'"$0" past_end; "$0" in_loop; exit {status}'
        done = cubin_run("sh", "-c", script, bugs("memory"), env={"CUBINKIT_CHECK": "memory"})
        assert done.returncode == expected and done.stderr.endswith("cubinkit: 2 findings\n")


def test_checked_code_is_not_used_without_the_option(bugs):
    assert cubin_run("--check", "memory", bugs("memory"), "past_end").returncode == 1
    done = cubin_run(bugs("memory"), "past_end")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(("count", "status"), [(100, 0), (101, 1)])
def test_arrays_of_the_python_api(count, status):
    script = f"""
import numpy, cubinkit.runtime as runtime
x, y = numpy.ones((2, 200), "f4")[:, :100]
runtime.load({str(REPOSITORY / "examples/saxpy.cubin")!r})["saxpy"][1, 128]({count}, 2.0, x, y)
"""
    done = cubin_run("--check", "memory", sys.executable, "-c", script)
    assert done.returncode == status, done.stderr
    assert ("0 bytes past the end of the array of 400 bytes" in done.stderr) == bool(status)


@pytest.mark.parametrize("name", ["cub_blocks", "waiting", "atomics", "scan_sort"])
def test_good_programs_give_no_finding(name, built):
    done = cubin_run(
        "--check", "memory", "--check", "race", built(FIXTURES / f"programs/{name}.cu")
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "ok\n", "")
