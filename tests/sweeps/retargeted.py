"""The benchmark kernels, random kernels and whole programs, after `cubin-translate`."""

import re
import shlex
import sys
import tempfile
from pathlib import Path

import click
import numpy as np

from support.opencl import GPUS
from support.toolkit import (
    CUDA,
    FIXTURES,
    PROGRAMS,
    REPOSITORY,
    SASS_ONLY,
    SCRIPTS,
    build_cubin,
    cubin_run,
    nvcc,
    run,
    succeed,
)
from support.ways import CARRIED, CPUS, Loaded, open_as
from sweeps import random_kernels

sys.path.append(str(REPOSITORY / "bench"))
from workloads import WORKLOADS


def build_benchmarks(folder):
    return build_cubin(REPOSITORY / "bench/kernels.cu", folder / "kernels.cubin")


def check_benchmarks(binary, translated, sizes=None):
    """Each must agree with numpy, and have the very bits that the original has on the host."""
    for name in sizes or WORKLOADS:
        outputs = []
        for kernels in (Loaded(binary), translated):
            it = WORKLOADS[name](*[sizes[name]] if sizes else [])
            kernels.launch(name, it.grid, it.block, *it.args)
            it.check(it.args[-1])
            outputs.append(it.args[-1].tobytes())
        assert outputs[0] == outputs[1], name


def build_random(seeds, folder, sm=80):
    generators = [random_kernels.Generator(seed) for seed in seeds]
    source = random_kernels.source_of(generators)
    return generators, nvcc(source, folder / "random.cubin", "-cubin", f"-arch=sm_{sm}", "-w")


def check_random(generators, translated):
    for it in generators:
        inputs, scalars, expected = random_kernels.case_of(it)
        out = np.zeros(len(expected), np.uint32)
        translated.launch(f"k{it.seed}", random_kernels.GRID, it.block, inputs, out, *scalars)
        assert out.tolist() == expected, f"seed {it.seed}"


def carried_program(source, folder, way):
    """nvcc's own steps, except that its sm_80 cubin goes back to PTX before it is packed."""
    flags = "-std=c++17", "-O1", "--extended-lambda", "-Xcompiler=-frounding-math,-ffp-contract=off"
    places = f"-I{FIXTURES / 'programs'}", f"-L{CUDA / 'lib'}", "--keep-dir", folder, "--keep"
    command = (
        CUDA / "bin/nvcc",
        "-dryrun",
        *SASS_ONLY,
        *flags,
        *places,
        source,
        "-o",
        folder / "run",
    )
    steps = [line[3:] for line in run(*command).stderr.splitlines() if not line.startswith("#$ rm")]
    steps = [
        f"export {s}" if "PATH=" in s else s for s in steps if not re.match(r"\w+(?<!PATH)=", s)
    ]
    index = next(at for at, step in enumerate(steps) if step.startswith("fatbinary"))
    image, cubin = re.search(r'(kind=elf,sm=80,file=([^"]+))', steps[index]).groups()
    text, sm = folder / "carried.ptx", CARRIED[way]
    added = [[SCRIPTS / "cubin-translate", cubin, "--target=ptx", "--jobs=1", "-o", text]]
    added += [["ptxas", f"-arch=sm_{sm}", text, "-o", cubin]] if sm else []
    packed = f"kind=elf,sm={sm},file={cubin}" if sm else f"kind=ptx,sm=80,file={text}"
    steps[index : index + 1] = [
        *(shlex.join(map(str, each)) for each in added),
        steps[index].replace(image, packed),
    ]
    succeed("bash", "-ec", "\n".join(steps), timeout=900)
    return folder / "run"


@click.group(help=__doc__)
def main():
    pass


WAYS = click.argument("ways", nargs=-1, required=True, type=click.Choice([*CPUS, *CARRIED, *GPUS]))


@main.command(help="At their full sizes.")
@WAYS
@click.option("--zig", is_flag=True, help="Build and link with the ziglang wheel.")
def benchmarks(ways, zig):
    with tempfile.TemporaryDirectory() as name:
        binary = build_benchmarks(folder := Path(name))
        for way in ways:
            check_benchmarks(binary, open_as(way, binary, folder, zig=zig, optimization="-O2"))
            print(f"{way}: {len(WORKLOADS)} kernels agree", flush=True)


@main.command(help="A range of seeds.")
@click.argument("first", type=int)
@click.argument("last", type=int)
@WAYS
@click.option("--sm", default=80)
def random(first, last, ways, sm):
    with tempfile.TemporaryDirectory() as name:
        for start in range(first, last + 1, random_kernels.BATCH):
            seeds = range(start, min(start + random_kernels.BATCH, last + 1))
            generators, binary = build_random(seeds, Path(name), sm)
            for way in ways:
                check_random(generators, open_as(way, binary, Path(name)))
    print(f"seeds {first} to {last} agree on {', '.join(ways)}")


@main.command(help="Those of tests/fixtures/programs, from sm_80.")
@click.argument("ways", nargs=-1, required=True, type=click.Choice(list(CARRIED)))
@click.option("--only", multiple=True, help="A program's name.")
def programs(ways, only):
    failures = 0
    for source, way in ((s, w) for s in PROGRAMS for w in ways if s.stem in (only or [s.stem])):
        with tempfile.TemporaryDirectory() as name:
            try:
                done = cubin_run(
                    "--arch", CARRIED[way] or 80, carried_program(source, Path(name), way)
                )
                outcome = done.stdout + done.stderr
                failures += outcome != "ok\n"
            except AssertionError as error:
                outcome = str(error)
                failures += "refused, and nothing written" not in outcome
        print(f"{way} {source.stem}: {outcome.strip():.600}", flush=True)
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
