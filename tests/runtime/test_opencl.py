"""`cubin-run --backend opencl`, on Intel's runtime for CPUs."""

import os
import re
import sys

import pytest

from support.opencl import device_environment, launches_in
from support.toolkit import FIXTURES, TESTS, cubin_run
from sweeps import waiting

OUTPUT = "sum 33 0x1p+0\nok\n"


def on_device(*args, cwd=None, **variables):
    env = device_environment() | {"CL_CONFIG_CPU_FORCE_LOCAL_MEM_SIZE": "32KB"} | variables
    return cubin_run("--backend", "opencl", *args, env=env, cwd=cwd)


@pytest.fixture
def program(built):
    return built(FIXTURES / "accelerated.cu")


@pytest.mark.parametrize("size", [32, 64])
def test_the_device_and_the_cpu_share_a_program_and_then_need_no_translator(program, size):
    for prefix in ([], ["env", "CUBINKIT_PYTHON=/missing"]):
        done = on_device("--sub-group-size", size, "--optimize", "never", *prefix, program)
        assert (done.returncode, done.stdout) == (0, OUTPUT), done.stderr
        first, *reasons = done.stderr.splitlines()
        assert re.fullmatch(
            r"cubinkit: 5 launches of 3 kernels ran on opencl:0 \(.*Intel.*\), "
            r"and 3 launches of 2 kernels on the CPU:",
            first,
        )
        expected = (
            r"1 launch of reverse\(int\*\): it has 40\d+ bytes of shared memory, .* allows 32768",
            r"2 launches of timed\(int\*\): .*no clock",
        )
        for pattern, line in zip(expected, reasons, strict=True):
            assert re.search(pattern, line)


def test_cooperative_launches_and_the_library_s_waits(built):
    done = on_device(built(FIXTURES / "programs/cooperation.cu"))
    assert (done.stdout, launches_in(done.stderr)) == ("ok\n", (4, 0)), done.stderr


def test_seeded_waits():
    assert not waiting.failures(range(40, 48), "80", sub_group_size=64)


def test_textures_and_surfaces():
    sweep = sys.executable, "-m", "sweeps.textures", 80, "--match", "^cube grad$|seamless|stores"
    done = on_device(*sweep, cwd=TESTS)
    assert done.stdout == "3 checks, 0 failures\n" and launches_in(done.stderr)[1] == 0, done.stderr


@pytest.mark.parametrize(
    ("way", "output", "text"),
    [
        ("texture", "cudaErrorIllegalAddress", "no texture or surface has the handle 0x4d"),
        ("trap", "cudaErrorLaunchFailure", "stopped: trap"),
        ("host", "cudaSuccess", ""),
        ("exit", "", "the process is exiting"),
    ],
)
def test_what_ends_a_wait(built, way, output, text):
    done = on_device(built(FIXTURES / "rounds.cu"), way)
    assert (done.returncode, done.stdout.strip()) == (0, output) and text in done.stderr
    assert way == "exit" or launches_in(done.stderr) == (1, 0)


@pytest.mark.parametrize("options", [("--timeout", 100), ("--check", "race")])
def test_what_only_the_cpu_offers_runs_there(program, options):
    done = on_device(*options, program)
    assert (done.returncode, done.stdout, launches_in(done.stderr)) == (0, OUTPUT, (0, 8))
    assert options[0] in done.stderr


def test_pageable_memory_faults_as_on_a_gpu(program):
    done = on_device(program, "pageable")
    assert done.stdout == "cudaErrorIllegalAddress\n" and launches_in(done.stderr) == (0, 1)


@pytest.mark.parametrize(
    ("kernel", "error", "text"),
    [
        ("trap", "cudaErrorLaunchFailure", "stopped: trap"),
        ("asserts", "cudaErrorAssert", "void asserts(int *): Assertion `*out == 5` failed."),
    ],
)
def test_a_fault_on_the_device_is_the_program_s_error(built, kernel, error, text):
    done = on_device(built(FIXTURES / "failures.cu"), kernel)
    assert done.stdout == f"cudaSuccess {error} -1\n" and text in done.stderr
    assert launches_in(done.stderr) == (1, 0)


def test_a_device_with_loose_arithmetic_is_refused_by_its_probe(built, tmp_path):
    variables = {"CL_CONFIG_USE_FAST_RELAXED_MATH": "True", "CUBINKIT_CACHE_DIR": str(tmp_path)}
    done = on_device("--sub-group-size", 32, built(FIXTURES / "failures.cu"), "none", **variables)
    assert done.returncode == 1 and done.stdout == "cudaErrorNoDevice cudaErrorNoDevice -1\n"
    assert re.search("opencl:0 .* is refused: .* probe of correctly rounded division", done.stderr)


@pytest.mark.parametrize(
    ("backend", "variables", "reason"),
    [
        ("opencl:1", {}, "there is no such device"),
        ("opencl", {"OCL_ICD_FILENAMES": os.devnull}, "the OpenCL loader finds no device"),
    ],
)
def test_a_missing_device_fails_the_run(built, backend, variables, reason):
    done = on_device("--backend", backend, built(FIXTURES / "failures.cu"), "none", **variables)
    assert done.returncode == 1 and f"cannot use the back end {backend}: {reason}" in done.stderr


def test_listing():
    cpu, device = on_device("--list-backends").stdout.splitlines()
    assert cpu.startswith("cpu: ")
    assert re.fullmatch(r"opencl:0 \(.*\): usable, with sub-groups of 32", device)


@pytest.mark.parametrize(("name", "value"), [("BACKEND", "opencl:"), ("SUB_GROUP_SIZE", "16")])
def test_a_bad_variable(name, value):
    done = cubin_run("true", env={f"CUBINKIT_{name}": value})
    assert done.returncode == 2 and f"'{value}' is not" in done.stderr
