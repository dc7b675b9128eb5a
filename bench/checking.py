"""Times each benchmark kernel with and without `cubin-run --check`. See docs/performance.md."""

import statistics
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import click
import numpy as np
from against_pocl import build
from workloads import WORKLOADS

from cubinkit import runtime

CUBIN_RUN = Path(sysconfig.get_path("scripts"), "cubin-run")
ROUNDS, LAUNCHES = 5, 3


def serve() -> None:
    """Answer each kernel's name with its best time."""
    library, current, args = build(), "", []
    for name in map(str.strip, sys.stdin):
        if name != current:
            work, current = WORKLOADS[name](), name
            args = [runtime.to_device(a) if isinstance(a, np.ndarray) else a for a in work.args]
            run = library[name][work.grid, work.block]
            run(*args)
            work.check(np.asarray(args[-1]))
        times = []
        for _ in range(LAUNCHES):
            start = time.perf_counter()
            run(*args)
            times.append(time.perf_counter() - start)
        print(min(times), flush=True)


def start(*options: str) -> subprocess.Popen[str]:
    command = [CUBIN_RUN, "--ignore-leaks", *options, sys.executable, __file__, "--serving"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def ask(side: subprocess.Popen[str], name: str) -> float:
    print(name, file=side.stdin, flush=True)
    return float(side.stdout.readline())


@click.command(help=__doc__)
@click.option("--check", default="memory", type=click.Choice(["memory", "race"]))
@click.option("--serving", is_flag=True, hidden=True)
@click.argument("names", nargs=-1, type=click.Choice(list(WORKLOADS)))
def main(check: str, serving: bool, names: tuple[str, ...]) -> None:
    if serving:
        return serve()
    ratios = []
    click.echo(f"{'kernel':12}{'plain ms':>10}{'checked ms':>12}{'cost':>8}")
    with start() as plain, start(f"--check={check}") as checked:
        for name in names or WORKLOADS:
            rounds = [(ask(plain, name), ask(checked, name)) for _ in range(ROUNDS)]
            without, with_check = map(min, zip(*rounds, strict=True))
            ratios.append(with_check / without)
            click.echo(f"{name:12}{1e3 * without:10.2f}{1e3 * with_check:12.2f}{ratios[-1]:7.2f}x")
    click.echo(f"geometric mean: {statistics.geometric_mean(ratios):.2f}x")


if __name__ == "__main__":
    main()
