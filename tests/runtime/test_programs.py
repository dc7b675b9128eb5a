"""Whole CUDA programs, built by nvcc as machine code alone or as PTX alone, under `cubin-run`."""

import sys

import pytest

from cubinkit import fatbin
from cubinkit.ir.verify import verify

from support.engines import to_ir
from support.toolkit import CUDA, CURAND, FIXTURES, PROGRAMS, build_program, cubin_run, nvcc
from sweeps import builds


@pytest.mark.parametrize("source", PROGRAMS, ids=lambda source: source.stem)
def test_program_checks_itself(source, built):
    program = built(source)
    assert {image.kind for module in fatbin.read(program) for image in module.images} == {"cubin"}
    done = cubin_run("--source", "sass", "--optimize", "always", program)
    assert (done.returncode, done.stdout, done.stderr) == (0, "ok\n", "")


@pytest.mark.parametrize("source", PROGRAMS[::2], ids=lambda source: source.stem)
def test_program_as_ptx_checks_itself(source):
    assert builds.failure(source, "80:optimised-ptx") is None


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("tensor_cores", "75:optimised"),
        ("waiting", "90:optimised"),
        ("cooperation", "120:optimised"),
        ("textures", "100:optimised"),
        ("addressing", "120:optimised"),
        ("hopper/clusters", "90:optimised"),
        ("hopper/tiles", "90:optimised"),
        ("blackwell/tensor_memory", "100:optimised"),
        ("blackwell/tensor_memory", "100:optimised-ptx"),
        ("blackwell/copies", "100:optimised"),
        ("calls", "80:debug"),
        ("calls", "120:linked"),
        ("printing", "90:debug"),
        ("shuffles", "120:debug"),
        ("hopper/clusters", "90:optimised-ptx"),
        ("hopper/tiles", "90:optimised-ptx"),
        ("calls", "80:debug-ptx"),
        ("calls", "90:linked-ptx"),
    ],
)
def test_a_sample_of_the_other_architectures(name, build):
    assert builds.failure(FIXTURES / f"programs/{name}.cu", build) is None


@pytest.mark.parametrize(("name", "sm"), [("meetings", "90"), ("other_blocks", "120a")])
def test_what_only_some_machine_code_has(name, sm, tmp_path):
    code = f"-gencode=arch=compute_{sm},code=sm_{sm}"
    program = nvcc(FIXTURES / f"{name}.cu", tmp_path / name, code)
    for when in ("never", "always"):
        done = cubin_run(f"--optimize={when}", program)
        assert (done.returncode, done.stdout, done.stderr) == (0, "ok\n", "")


@pytest.mark.parametrize("threads", [1, 5])
@pytest.mark.parametrize("name", ["atomics", "waiting"])
def test_any_number_of_host_threads(name, threads, built):
    done = cubin_run("--threads", threads, built(FIXTURES / f"programs/{name}.cu"))
    assert done.stdout == "ok\n", done.stderr


@pytest.mark.parametrize(
    "flags", [["-Xptxas", "-O0"], ["-maxrregcount=24", "--default-stream=per-thread"]]
)
@pytest.mark.parametrize("name", ["calls", "scan_sort"])
def test_other_builds(name, flags, tmp_path):
    done = cubin_run(build_program(FIXTURES / f"programs/{name}.cu", tmp_path / name, *flags))
    assert done.stdout == "ok\n", done.stderr


def test_curand_equals_its_host_generators(tmp_path):
    flags = (f"-l:{CURAND.name}", "-Xlinker", f"-rpath={CUDA / 'lib'}")
    program = build_program(
        FIXTURES / "libraries/curand_generators.cu", tmp_path / "generators", *flags
    )
    done = cubin_run("--source", "sass", program)
    assert (done.returncode, done.stdout, done.stderr) == (0, "ok\n", "")


def test_cufft_matches_numpy():
    done = cubin_run("--verbose", sys.executable, FIXTURES / "libraries/fourier.py")
    assert done.stdout == "ok\n", done.stderr
    assert "runs from sm_75 PTX" in done.stderr and "runs from sm_80 SASS" in done.stderr


def test_a_sample_of_curand_lifts():
    images = (fatbin.choose(module.images, fatbin.Arch(80)) for module in fatbin.read(CURAND))
    kernels = [
        k
        for image in images
        if image and image.kind == "cubin"
        for k in image.cubin().kernels.values()
    ]
    assert len(kernels) == 249
    for kernel in kernels[::12]:
        verify(to_ir(kernel))
