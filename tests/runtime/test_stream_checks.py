"""`--check race` on memory that is read before the stream that writes it is synchronized."""

import re

import pytest

from support.toolkit import FIXTURES, build_program, cubin_run

SOURCE = FIXTURES / "bugs/streams.cu"
BUGS = dict(re.findall(r'\{"(\w+)", .*  // (.*)', SOURCE.read_text()))


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    with_ptx = "-gencode", "arch=compute_80,code=compute_80"
    return build_program(SOURCE, tmp_path_factory.mktemp("streams") / "streams", *with_ptx)


@pytest.mark.parametrize("name", BUGS)
def test_an_early_read_is_found_once(name, program):
    done = cubin_run("--check", "race", program, name)
    assert done.returncode == 1 and done.stderr.endswith("cubinkit: 1 finding\n"), done.stderr
    for phrase in BUGS[name].split(" | "):
        assert phrase in done.stderr, done.stderr
    assert (f"by the code at {program}+0x" in done.stderr) == ("the host uses" in BUGS[name])


@pytest.mark.parametrize("source", ["sass", "ptx"])
def test_every_way_of_waiting_is_accepted(source, program):
    done = cubin_run("--check", "race", "--source", source, program)
    assert (done.returncode, done.stdout, done.stderr) == (0, "ok\n", "")
