"""Abuses the driver at length, and looks for lost updates, hangs, growth and leftovers."""

import random
import subprocess
import tempfile
import time
from pathlib import Path

import click

from support.processes import eventually, living, marked_environment
from support.toolkit import FIXTURES, SCRIPTS, build_program, cubin_run

PROCESSES, KILLS = 8, 100


def start(program, environment):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([SCRIPTS / "cubin-run", program], env=environment, text=True, **pipes)


def passes(process):
    output = process.communicate(timeout=300)[0]
    assert (process.returncode, output) == (0, "ok\n"), output


def soak(folder, divisor):
    done = cubin_run(
        build_program(FIXTURES / "hosts/soak.cu", folder / "soak"), divisor, timeout=1800
    )
    print(done.stderr, end="")
    assert done.stdout == "ok\n", done.stderr

    program = build_program(FIXTURES / "programs/bfs.cu", folder / "bfs")
    marked = marked_environment()

    def with_cache(name):
        return marked | {"CUBINKIT_CACHE_DIR": str(folder / name)}

    for process in [start(program, with_cache("shared")) for _ in range(PROCESSES)]:
        passes(process)
    print(f"{PROCESSES} processes on one cold cache")

    began = time.monotonic()
    passes(start(program, with_cache("timed")))
    length, chance, kills = time.monotonic() - began, random.Random(0), max(KILLS // divisor, 3)
    for turn in range(kills):
        with start(program, with_cache(f"killed {turn}")) as process:
            time.sleep(chance.uniform(0, length))
            process.kill()
        eventually(lambda: not living(marked))
        passes(start(program, with_cache(f"killed {turn}")))
    eventually(lambda: not living(marked))
    print(f"{kills} kills, each followed by a good run")


@click.command(help=__doc__)
@click.option("--divisor", default=1, help="Do this many times less of everything.")
def main(divisor):
    with tempfile.TemporaryDirectory() as folder:
        soak(Path(folder), divisor)


if __name__ == "__main__":
    main()
