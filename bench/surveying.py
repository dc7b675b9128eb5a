"""Times `cubin-inspect coverage` against nvdisasm on a library. See docs/performance.md."""

import os
import subprocess
import sysconfig
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import click
from listing import seconds

from cubinkit import fatbin

OURS = Path(sysconfig.get_path("scripts"), "cubin-inspect")
NVDISASM = Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin/nvdisasm")


def resident(process: int) -> int:
    """The bytes of a process and its children, with what they share counted for each."""
    with suppress(OSError):
        pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
        children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
        return 4096 * pages + sum(resident(int(child)) for child in children)
    return 0


def measure(*command: str | Path) -> tuple[float, int]:
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, resident(process.pid))
            time.sleep(0.02)
    assert process.returncode == 0
    return time.perf_counter() - start, peak


@click.command(help=__doc__)
@click.option("--sm", default=80)
@click.option("--every", default=1, help="Give nvdisasm one cubin in so many, and multiply.")
@click.option("--jobs", "job_counts", multiple=True, default=[len(os.sched_getaffinity(0)), 1])
@click.argument("library", type=click.Path(exists=True))
def main(sm: int, every: int, job_counts: tuple[int, ...], library: str) -> None:
    images = (image for module in fatbin.read(library) for image in module.images)
    cubins = [each for each in images if (each.kind, each.arch.sm) == ("cubin", sm)]
    theirs = 0.0
    with tempfile.NamedTemporaryFile() as file:
        for image in sorted(cubins, key=lambda each: each.size)[every // 2 :: every]:
            Path(file.name).write_bytes(image.data())
            theirs += every * seconds(NVDISASM, "--print-code", file.name)
    click.echo(f"nvdisasm                {theirs:6.1f} s")
    for options in (["--jobs", str(count)] for count in job_counts):
        ours, peak = measure(OURS, "coverage", library, "--arch", f"sm_{sm}", *options)
        label = " ".join(["coverage", *options])
        click.echo(f"{label:<22}  {ours:6.1f} s  {theirs / ours:4.1f}x  {peak / 2**20:5.0f} MiB")


if __name__ == "__main__":
    main()
