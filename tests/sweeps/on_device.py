"""Whole programs, libraries and instructions under `cubin-run --backend opencl`."""

import sys
import tempfile
import time
from pathlib import Path

import click

from support.opencl import device_environment, launches_in
from support.toolkit import CUDA, CURAND, FIXTURES, PROGRAMS, TESTS, build_program, cubin_run

LEAST_SHARE = 0.9


class Runs:
    """Each command runs at each size of sub-group, and must end well."""

    def __init__(self, sizes, folder):
        self.sizes, self.folder, self.failures = sizes, folder, 0

    def run(self, name, *command, least_share=0):
        for size in self.sizes:
            options, start = ("--backend", "opencl", "--sub-group-size", size), time.monotonic()
            done = cubin_run(*options, *command, env=device_environment(), cwd=TESTS, timeout=None)
            taken, declined = (0, 0) if done.returncode else launches_in(done.stderr)
            passed = not done.returncode and taken >= least_share * (taken + declined)
            print(
                f"{name} at {size}, {time.monotonic() - start:.0f} s: "
                f"{'ok' if passed else 'FAILED'}, {taken} of {taken + declined} launches on the "
                f"device\n{done.stdout + done.stderr if declined or not passed else ''}",
                end="",
                flush=True,
            )
            self.failures += not passed


@click.group(help=__doc__, chain=True)
@click.option("--size", "sizes", type=click.Choice(["32", "64"]), multiple=True)
@click.pass_context
def main(context, sizes):
    folder = Path(context.with_resource(tempfile.TemporaryDirectory()))
    context.obj = Runs(sizes or ("32", "64"), folder)


@main.result_callback()
@click.pass_obj
def conclude(runs, results, sizes):
    print(f"{runs.failures} failures")
    sys.exit(bool(runs.failures))


@main.command(help="Those of tests/fixtures/programs.")
@click.option("--only", multiple=True, type=click.Choice([each.stem for each in PROGRAMS]))
@click.pass_obj
def programs(runs, only):
    for source in (each for each in PROGRAMS if not only or each.stem in only):
        runs.run(source.stem, build_program(source, runs.folder / "program"), least_share=1)


@main.command(help="The conformance cases, against the CPU's bits.")
@click.option("--sample", type=int)
@click.pass_obj
def conformance(runs, sample):
    record, command = runs.folder / "record", [sys.executable, "-m", "conformance", "--level", 3]
    command += ["--sample", sample] if sample else []
    done = cubin_run(*command, "--record", record, cwd=TESTS, timeout=None)
    assert not done.returncode, done.stdout + done.stderr
    runs.run("conformance", *command, "--golden", record, least_share=0.95)


@main.command(help="The forms of texture and surface instructions, against their model.")
@click.pass_obj
def textures(runs):
    runs.run("textures", sys.executable, "-m", "sweeps.textures", 80, least_share=1)


@main.command(help="cuBLAS's SGEMM, and cuRAND.")
@click.pass_obj
def libraries(runs):
    runs.run("SGEMM", sys.executable, FIXTURES / "libraries/products.py", least_share=LEAST_SHARE)
    flags = f"-l:{CURAND.name}", "-Xlinker", f"-rpath={CUDA / 'lib'}"
    source = FIXTURES / "libraries/curand_generators.cu"
    program = build_program(source, runs.folder / "program", *flags)
    runs.run("cuRAND", program, least_share=LEAST_SHARE)


@main.command(help="A step of PyTorch, in a Python that has it.")
@click.argument("python")
@click.pass_obj
def training(runs, python):
    runs.run("PyTorch", python, FIXTURES / "libraries/training_step.py", least_share=LEAST_SHARE)


if __name__ == "__main__":
    main()
