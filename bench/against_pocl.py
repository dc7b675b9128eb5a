"""Times each kernel as SASS on cubinkit and as OpenCL on PoCL. See docs/performance.md."""

import os
import statistics
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

import click
from workloads import WORKLOADS

from cubinkit import runtime

HERE = Path(__file__).parent
NVCC = Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin/nvcc")
ROUNDS, LAUNCHES = 5, 5


def build() -> runtime.Library:
    with tempfile.TemporaryDirectory() as folder:
        cubin = Path(folder, "kernels.cubin")
        subprocess.run(
            [NVCC, "-cubin", "-arch=sm_80", HERE / "kernels.cu", "-o", cubin], check=True
        )
        return runtime.load(cubin.read_bytes())


def measure(kernel: runtime.Kernel, python: Path, threads: int) -> tuple[float, float, str]:
    """Our best time, PoCL's, and PoCL's version. The two take turns, so noise hits both."""
    work = WORKLOADS[kernel.name]()
    run = kernel[work.grid, work.block]

    def launch() -> float:
        start = time.perf_counter()
        run(*work.args)
        return time.perf_counter() - start

    launch()
    work.check(work.args[-1])
    settings = {
        "POCL_CPU_MAX_CU_COUNT": str(threads),
        "POCL_DEVICES": "basic" if threads == 1 else "cpu",
    }
    with subprocess.Popen(
        [python, HERE / "opencl_worker.py", kernel.name],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, **settings},
    ) as peer:
        ready = peer.stdout.readline().split()
        if ready[1:] != [str(threads)]:
            raise click.ClickException(f"PoCL did not start {kernel.name} on {threads} threads")
        ours, theirs = [], []
        for _ in range(ROUNDS):
            ours += (launch() for _ in range(LAUNCHES))
            print(LAUNCHES, file=peer.stdin, flush=True)
            theirs.append(float(peer.stdout.readline()))
    return min(ours), min(theirs), ready[0]


@click.command(help=__doc__)
@click.option("--pocl", default=".pocl", type=click.Path(exists=True), help="PoCL's environment.")
@click.option("--threads", default=len(os.sched_getaffinity(0)), help="Threads for both sides.")
@click.argument("names", nargs=-1, type=click.Choice(list(WORKLOADS)))
def main(pocl: str, threads: int, names: tuple[str, ...]) -> None:
    os.environ["CUBINKIT_THREADS"] = str(threads)
    library, ratios, version = build(), [], ""
    click.echo(f"{'kernel':12}{'cubinkit ms':>12}{'PoCL ms':>10}{'speed':>8}")
    for name in names or WORKLOADS:
        ours, theirs, version = measure(library[name], Path(pocl, "bin/python"), threads)
        ratios.append(theirs / ours)
        click.echo(f"{name:12}{1e3 * ours:12.2f}{1e3 * theirs:10.2f}{ratios[-1]:7.2f}x")
    mean = statistics.geometric_mean(ratios)
    click.echo(f"geometric mean: {mean:.2f}x PoCL {version}, threads: {threads}")


if __name__ == "__main__":
    main()
