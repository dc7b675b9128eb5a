"""Runs a program that ends in many different states, and checks that its status is its own."""

import sys
import tempfile
from pathlib import Path

import click

from cubinkit.runtime import program_environment

from support.toolkit import FIXTURES, build_program, run

SOURCE = FIXTURES / "hosts/exits.cu"


def wrong_endings(program, runs):
    environment = program_environment(str(program))
    for turn in range(runs):
        done = run(program, turn, turn % 7, env=environment, timeout=60)
        if done.returncode != turn % 7:
            yield f"run {turn}: status {done.returncode}: {done.stderr}"


@click.command(help=__doc__)
@click.option("--runs", default=1000)
def main(runs):
    with tempfile.TemporaryDirectory() as folder:
        wrong = list(wrong_endings(build_program(SOURCE, Path(folder, "exits")), runs))
    print(*wrong, f"{runs} runs, {len(wrong)} failures", sep="\n")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
