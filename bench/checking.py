"""Times `cubin-inspect check` on a wheel and on an environment. See docs/performance.md."""

import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import click

OURS = Path(sysconfig.get_path("scripts"), "cubin-inspect")
CUOBJDUMP = Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin/cuobjdump")


def measure(*command: str | Path) -> tuple[float, float]:
    """The seconds, and the greatest resident size in megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    usage = os.wait4(process.pid, 0)[2]
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def unzip(wheel: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return measure(sys.executable, "-m", "zipfile", "--extract", wheel, folder)[0]


@click.command(help=__doc__)
@click.option("--arch", default="H100")
@click.option("--other", default=".other", help="The environment of another version of cubinkit.")
@click.argument("wheel", type=click.Path(exists=True))
@click.argument("environment", type=click.Path(exists=True, path_type=Path))
def main(arch: str, other: str, wheel: str, environment: Path) -> None:
    unzipping, check = unzip(wheel), ("check", "--arch", arch)
    ours, theirs = (
        measure(each, *check, wheel)[0] for each in (OURS, f"{other}/bin/cubin-inspect")
    )
    click.echo(f"wheel: {ours:.1f} s; the other {theirs:.1f} s; unzipping {unzipping:.1f} s")
    measure(OURS, *check, "--env", environment)  # so that both sides find the files in memory
    ours, memory = measure(OURS, *check, "--env", environment)
    libraries = [each for each in environment.glob("lib/**/*.so*") if not each.is_symlink()]
    theirs = sum(measure(CUOBJDUMP, "-lelf", each)[0] for each in libraries)
    click.echo(f"environment: {ours:.1f} s, {memory:.0f} MB; cuobjdump -lelf {theirs:.1f} s")


if __name__ == "__main__":
    main()
