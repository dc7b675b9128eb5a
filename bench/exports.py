"""Times each kernel's SASS, exported as OpenCL, against its hand-written twin. See docs/gpus.md."""

import runpy
import statistics
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import click
from suite import HERE, NVCC
from worker import in_opencl, seconds
from workloads import WORKLOADS

TRANSLATE = Path(sysconfig.get_path("scripts"), "cubin-translate")
LAUNCHES = 7


@click.command(help=__doc__)
@click.option("--target", type=click.Choice(["opencl", "spirv"]), default="opencl")
@click.argument("names", nargs=-1, type=click.Choice(list(WORKLOADS)))
def main(target: str, names: tuple[str, ...]) -> None:
    import pyopencl as cl

    with tempfile.TemporaryDirectory() as folder:
        cubin, code = Path(folder, "cubin"), Path(folder, "code")
        subprocess.run(
            [NVCC, "-cubin", "-arch=sm_80", HERE / "kernels.cu", "-o", cubin], check=True
        )
        subprocess.run([TRANSLATE, cubin, "--target", target, "-o", code], check=True)
        exported = runpy.run_path(str(HERE.parent / "examples/opencl.py"))["Exported"](code)
    twins = cl.Program(exported.context, (HERE / "kernels.cl").read_text()).build()
    click.echo(f"{'kernel':12}{'ours, ms':>10}{'twin, ms':>10}{'speed':>8}")
    ratios = []
    for name in names or WORKLOADS:
        work = WORKLOADS[name]()
        twin, output = in_opencl(exported.queue, cl.Kernel(twins, name), work)
        run, finish = exported.prepare(name, work.grid, work.block, *work.args)
        for step in (run, finish, twin):
            step()
        work.check(work.args[-1])
        work.check(output())
        rounds = [(seconds(run), seconds(twin)) for _ in range(LAUNCHES)]
        ours, theirs = map(min, zip(*rounds, strict=True))
        ratios.append(theirs / ours)
        click.echo(f"{name:12}{1e3 * ours:10.2f}{1e3 * theirs:10.2f}{ratios[-1]:8.2f}")
    click.echo(f"{'geometric mean':32}{statistics.geometric_mean(ratios):8.2f}")


if __name__ == "__main__":
    main()
