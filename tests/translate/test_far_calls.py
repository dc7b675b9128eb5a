"""Kernels that are too large to have their calls expanded."""

import json

import pytest

from support.toolkit import FIXTURES, SCRIPTS, build_program, cubin_run, run
from sweeps import builds

SOURCE = FIXTURES / "far_calls.cu"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_program(SOURCE, tmp_path_factory.mktemp("far") / "far_calls", "-rdc=true")


@pytest.mark.parametrize("build", ["80:optimised", "90:debug", "120:linked"])
def test_calls_run_as_calls(build, monkeypatch):
    """Each launch has a block in the first tier, and the others as native code that calls it."""
    monkeypatch.setenv("CUBINKIT_SWAP_TIERS", "1")
    assert builds.failure(SOURCE, build, "--threads=1", "--timeout=20") is None


def test_their_own_code_can_be_native(program):
    done = cubin_run("--optimize=always", "--timeout=20", program)
    assert (done.returncode, done.stdout, done.stderr) == (0, "ok\n", "")
    done = run(SCRIPTS / "cubin-inspect", "coverage", "--compile", "--fail-under=100", program)
    assert done.returncode == 0, done.stdout


def test_checks_are_never_left_out_silently(program):
    done = cubin_run("--check=memory", program)
    assert done.returncode == 1 and "over 500000 instructions" in done.stderr


@pytest.mark.parametrize(
    ("fault", "error", "cause"),
    [
        ("astray", "cudaErrorInvalidPc", "a call of an unknown place"),
        ("endless", "cudaErrorHardwareStackError", "stack overflow"),
    ],
)
@pytest.mark.parametrize("tier", ["never", "always"])
def test_faults(program, fault, error, cause, tier):
    done = cubin_run("--optimize", tier, program, fault)
    assert done.stdout == f"{error}\n" and cause in done.stderr


def test_coverage_counts_them(program):
    done = run(SCRIPTS / "cubin-inspect", "coverage", "--json", "--arch=sm_80", program)
    assert done.returncode == 0 and "over 500000" not in done.stdout
    assert "in_turn" in json.dumps(json.loads(done.stdout))
