"""Times `cubin-inspect list` against `cuobjdump -lelf` on a library. See docs/performance.md."""

import subprocess
import sysconfig
import time
from contextlib import suppress
from pathlib import Path

import click

OURS = [Path(sysconfig.get_path("scripts"), "cubin-inspect"), "list"]
THEIRS = [Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin/cuobjdump"), "-lelf"]
ROUNDS = 5


def seconds(*command: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def peak_heap(*command: str | Path) -> float:
    """Megabytes of anonymous memory, sampled each millisecond. Mapped files do not count."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(OSError, IndexError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = max(peak, int(status.split("RssAnon:")[1].split()[0]))
            time.sleep(0.001)
    return peak * 1024 / 1e6


@click.command(help=__doc__)
@click.argument("library", type=click.Path(exists=True))
def main(library: str) -> None:
    rounds = [(seconds(*OURS, library), seconds(*THEIRS, library)) for _ in range(ROUNDS)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    ten = [*OURS, *[library] * 10]
    click.echo(
        f"cuobjdump -lelf     {theirs:6.2f} s  {peak_heap(*THEIRS, library):6.0f} MB of heap"
    )
    click.echo(f"cubin-inspect list  {ours:6.2f} s  {peak_heap(*OURS, library):6.0f} MB of heap")
    tenfold = seconds(*ten)
    click.echo(f"the same, ten times {tenfold:6.2f} s  {peak_heap(*ten):6.0f} MB of heap")
    click.echo(
        f"time against cuobjdump: {ours / theirs:.2f}; ten files against one: {tenfold / ours:.1f}"
    )


if __name__ == "__main__":
    main()
