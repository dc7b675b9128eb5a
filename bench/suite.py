"""Times each kernel as SASS on cubinkit, and on other sides in turn. See docs/performance.md."""

import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import click
from workloads import WORKLOADS

HERE = Path(__file__).parent
NVCC = Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin/nvcc")
CUBIN_RUN = Path(sysconfig.get_path("scripts"), "cubin-run")
PEERS = ("pocl", "c", "ptx", "interpreter", "one-thread", "check-memory", "check-race", "other")
PEERS += ("opencl",)
ROUNDS, LAUNCHES, PAUSE = 5, 4, 0.02


def thread_settings(threads: int) -> dict[str, str]:
    names = ("CUBINKIT_THREADS", "POCL_CPU_MAX_CU_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    return dict.fromkeys(names, str(threads)) | {"POCL_DEVICES": "basic" if threads == 1 else "cpu"}


def command_for(side: str, folder: Path, pocl: str, other: str, backend: str) -> list[str | Path]:
    worker = HERE / "worker.py"
    if side == "pocl":
        return [Path(pocl, "bin/python"), worker, side, HERE / "kernels.cl"]
    if side == "opencl":
        return [sys.executable, worker, side, HERE / "kernels.cl"]
    if side == "c":
        flags = ["-O3", "-march=native", "-fopenmp", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, HERE / "kernels.c", "-o", folder / "c", "-lm"], check=True)
        return [sys.executable, worker, side, folder / "c"]
    if not (image := folder / ("ptx" if side == "ptx" else "cubin")).exists():
        build = [NVCC, f"-{image.name}", "-arch=sm_80", HERE / "kernels.cu", "-o", image]
        subprocess.run(build, check=True)
    options = [f"--optimize={'never' if side == 'interpreter' else 'always'}"]
    options += ["--threads=1"] if side == "one-thread" else []
    options += [f"--{side.replace('-', '=')}", "--ignore-leaks"] if "check" in side else []
    if side == "other":
        programs = Path(other, "bin")
        return [programs / "cubin-run", *options, programs / "python", worker, "cubinkit", image]
    return [CUBIN_RUN, f"--backend={backend}", *options, sys.executable, worker, "cubinkit", image]


def ask(worker: subprocess.Popen[str], name: str) -> float:
    time.sleep(PAUSE)  # the last side's threads may still be spinning
    print(name, LAUNCHES, file=worker.stdin, flush=True)
    if not (answer := worker.stdout.readline()):
        raise click.ClickException(f"{name} failed")
    return float(answer)


@click.command(help=__doc__)
@click.option("--peer", "peers", multiple=True, type=click.Choice(PEERS), default=PEERS[:3])
@click.option("--backend", default="cpu", help="Ours, as for cubin-run.")
@click.option("--pocl", default=".pocl", help="PoCL's environment.")
@click.option("--other", default=".other", help="The environment of another version of cubinkit.")
@click.option("--threads", default=len(os.sched_getaffinity(0)), help="Threads for every side.")
@click.argument("names", nargs=-1, type=click.Choice(list(WORKLOADS)))
def main(
    peers: tuple[str, ...],
    backend: str,
    pocl: str,
    other: str,
    threads: int,
    names: tuple[str, ...],
) -> None:
    environment, rows = {**os.environ, **thread_settings(threads)}, []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        commands = [command_for(side, folder, pocl, other, backend) for side in ("sass", *peers)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        started = (subprocess.Popen(each, text=True, env=environment, **pipes) for each in commands)
        workers = [*map(stack.enter_context, started)]
        click.echo(f"Each peer's time as a multiple of ours. Threads: {threads}")
        click.echo(f"{'kernel':12}{'ours, ms':>9}" + "".join(f"{peer:>14}" for peer in peers))
        for name in names or WORKLOADS:
            rounds = [[ask(worker, name) for worker in workers] for _ in range(ROUNDS)]
            ours, *theirs = map(min, zip(*rounds, strict=True))
            rows.append([each / ours for each in theirs])
            click.echo(f"{name:12}{1e3 * ours:9.2f}" + "".join(f"{r:14.2f}" for r in rows[-1]))
    means = map(statistics.geometric_mean, zip(*rows, strict=True))
    click.echo(f"{'geometric mean':21}" + "".join(f"{each:14.2f}" for each in means))


if __name__ == "__main__":
    main()
