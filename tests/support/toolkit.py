"""NVIDIA's tools, from the pinned wheels of the `test` extra, and our own commands."""

import json
import os
import re
import subprocess
import sysconfig
from pathlib import Path

TESTS = Path(__file__).parent.parent
FIXTURES = TESTS / "fixtures"
REPOSITORY = TESTS.parent
CUDA = Path(sysconfig.get_path("purelib"), "nvidia/cu13")
CURAND = CUDA / "lib/libcurand.so.10"
OLD_PTXAS = CUDA.parent / "cuda_nvcc/bin/ptxas"
SCRIPTS = Path(sysconfig.get_path("scripts"))
# From CUDA 13 nvdisasm no longer reads sm_70, sm_72 and sm_101.
OLD_NVDISASM = SCRIPTS / "nvdisasm-12"
# `tools/setup` puts the tools that the system lacks beside our commands.
os.environ["PATH"] += os.pathsep + str(SCRIPTS)
SASS_ONLY = ("-gencode", "arch=compute_80,code=sm_80")
SAMPLE = FIXTURES / "sample.cu"
PROGRAMS = sorted((FIXTURES / "programs").glob("*.cu"))


def run(*command, env=None, timeout=300, **options):
    environment = {**os.environ, **(env or {})}
    return subprocess.run(
        [*map(str, command)],
        env=environment,
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )


def succeed(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def nvidia(tool, *args):
    assert (CUDA / "bin" / tool).exists(), f"{tool} is missing: run tools/setup"
    return succeed(CUDA / "bin" / tool, *args, env={"PATH": f"{CUDA}/bin:{os.environ['PATH']}"})


def nvcc(source, output, *flags):
    """Build `source`, which is a path or the text of a .cu file."""
    if isinstance(source, str):
        text, source = source, output.with_suffix(".cu")
        source.write_text(text)
    nvidia(
        "nvcc",
        "-std=c++17",
        f"-I{FIXTURES / 'programs'}",
        f"-L{CUDA / 'lib'}",
        source,
        "-o",
        output,
        *flags,
    )
    return output


def build_program(source, output, *flags, sm=80, code="sass"):
    # The host's arithmetic is the reference, so it must honour rounding modes and not fuse.
    exact = ("-Xcompiler", "-frounding-math,-ffp-contract=off")
    return nvcc(
        source,
        output,
        "-gencode",
        f"arch=compute_{sm},code={'compute' if code == 'ptx' else 'sm'}_{sm}",
        "-O1",
        "--extended-lambda",
        *exact,
        *flags,
    )


def build_cubin(source, output, *flags):
    return nvcc(source, output, "-cubin", "-arch=sm_80", *flags)


def old_cubin(source, output, sm, *flags):
    """A cubin for a GPU that CUDA 13 has dropped. Its PTX is left beside it."""
    ptx = nvcc(source, output.with_suffix(".ptx"), "-ptx", "-arch=sm_75")
    ptx.write_text(
        re.sub(r"\.version .*\n\.target \w+", f".version 8.8\n.target sm_{sm}", ptx.read_text())
    )
    succeed(OLD_PTXAS, f"-arch=sm_{sm}", ptx, "-o", output, *flags)
    return output


def cubin_run(*args, **options):
    return run(SCRIPTS / "cubin-run", *args, **options)


def cubin_inspect(*args, **options):
    return run(SCRIPTS / "cubin-inspect", *args, **options)


def as_json(*args, status=0, **options):
    """A report of `cubin-inspect`."""
    done = cubin_inspect(*args, "--json", **options)
    assert done.returncode == status, done.stdout + done.stderr
    document = json.loads(done.stdout)
    assert document["schema"] == 1
    return document


def cubin_translate(*args, **options):
    return run(SCRIPTS / "cubin-translate", *args, **options)


def carried(binary, sm=None, *options):
    """A binary's machine code as PTX or, with `sm`, as a cubin for that GPU."""
    text, cubin = binary.with_suffix(".carried.ptx"), binary.with_suffix(f".carried_{sm}.cubin")
    succeed(
        SCRIPTS / "cubin-translate", binary, "--target", "ptx", "--jobs", 1, "-o", text, *options
    )
    if sm:
        nvidia("ptxas", f"-arch=sm_{sm}", text, "-o", cubin)
    return cubin if sm else text


def fatbin_of(output, sm, cubin, text, *options):
    images = f"--image3=kind=elf,sm={sm},file={cubin}", f"--image3=kind=ptx,sm={sm},file={text}"
    nvidia("fatbinary", f"--create={output}", *options, *images)
    return output
