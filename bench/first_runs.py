"""Times whole processes on an empty cache. See docs/performance.md."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import click
from costs import VECTOR_ADD, Bench, Row, best
from suite import CUBIN_RUN, HERE, NVCC

from cubinkit import fatbin

MODELS = ("encoder", "generator", "vision")
LARGE_KERNEL = 36_000
AGREE = """import sys, torch
torch.testing.assert_close(*map(torch.load, sys.argv[1:]), rtol=2e-3, atol=2e-3)"""


class FirstRuns(Bench):
    def __init__(self, folder: Path, frameworks: str, other: str, library: str) -> None:
        super().__init__(folder, "")
        self.library = library
        self.python, self.other = Path(frameworks, "bin/python"), Path(other, "bin/cubin-run")

    def run(self, *command: object, cache: str | None = None) -> tuple[float, str]:
        """The seconds and the output. Without a `cache`, it has an empty one."""
        folder = self.folder / cache if cache else tempfile.mkdtemp(dir=self.folder)
        environment, start = os.environ | {"CUBINKIT_CACHE_DIR": str(folder)}, time.perf_counter()
        output = subprocess.check_output([*map(str, command)], env=environment, text=True)
        return time.perf_counter() - start, output

    def models(self) -> Iterator[Row]:
        expected, found = self.folder / "expected", self.folder / "found"
        for name in MODELS:
            job = self.python, HERE / "models.py", name
            # The first of these fetches the model.
            on_cpu = min(self.run(*job, "cpu", expected)[0] for _ in range(2))
            for which in ("cold", "second run"):
                spent, _ = self.run(CUBIN_RUN, *job, "cuda", found, cache=name)
                self.run(self.python, "-c", AGREE, found, expected)
                yield f"{name}, {which} / on cpu", spent, on_cpu

    def operators(self) -> Iterator[Row]:
        job = CUBIN_RUN, "--allow-refusals", self.python, HERE / "models.py", "operators"
        rows = [line.split(maxsplit=2) for line in self.run(*job, "cuda", "-")[1].splitlines()]
        for name, _, verdict in (row for row in rows if row[2] != "ok"):
            click.echo(f"  {name} {verdict}")
        yield f"All {len(rows)} operators / their count", sum(float(r[1]) for r in rows), len(rows)

    def training(self) -> Iterator[Row]:
        for name in ("cnn", "transformer"):
            job = self.python, HERE / "training.py", name, "cuda", 1
            theirs, ours = (self.run(each, *job)[1].split() for each in (self.other, CUBIN_RUN))
            assert ours[1] == theirs[1], "the losses differ"
            yield f"First step, {name}: other / ours", float(theirs[0]), float(ours[0])

    def steady(self) -> Iterator[Row]:
        for name in ("cnn", "transformer"):
            job = "--optimize=always", self.python, HERE / "training.py", name, "cuda"
            theirs, ours = (self.run(each, *job)[1].split() for each in (self.other, CUBIN_RUN))
            assert ours[1] == theirs[1], "the losses differ"
            yield f"Best step, {name}: other / ours", float(theirs[2]), float(ours[2])

    def add(self) -> Iterator[Row]:
        job = CUBIN_RUN, self.build(VECTOR_ADD, "add")
        times = best(lambda: self.run(*job)[0], lambda: self.run(*job, cache="warm")[0])
        yield "Vector add, cold / warm", *times

    def large(self) -> Iterator[Row]:
        modules = fatbin.read(self.library)
        images = (
            i for each in modules for i in each.images if (i.kind, i.arch.sm) == ("cubin", 80)
        )
        _, name, image = min(
            (
                (abs(k.instructions - LARGE_KERNEL), k.name, i)
                for i in images
                for k in fatbin.kernels_of(i)
            ),
            key=lambda each: each[0],
        )
        (path := self.folder / "large.cubin").write_bytes(image.data())
        job = sys.executable, HERE / "probes.py", "empty_launch", path, name
        size = image.cubin().kernels[name].instruction_count
        times = (float(self.run(each, *job)[1]) for each in (self.other, CUBIN_RUN))
        yield f"{size:,} instructions: other / ours", *times


PARTS = ("models", "operators", "training", "steady", "add", "large")


@click.command(help=__doc__)
@click.option("--frameworks", default=".frameworks", help="An environment with PyTorch.")
@click.option("--other", default=".other", help="The environment of another version of cubinkit.")
@click.option("--library", default=str(NVCC.parents[1] / "lib/libcublasLt.so.13"))
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
def main(frameworks: str, other: str, library: str, parts: tuple[str, ...]) -> None:
    click.echo(f"{'Seconds':40}{'first':>10}{'second':>10}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        runs = FirstRuns(Path(folder), frameworks, other, library)
        for part in parts or PARTS:
            for name, first, second in getattr(runs, part)():
                click.echo(f"{name:40}{first:10.3g}{second:10.3g}{first / second:8.2f}")


if __name__ == "__main__":
    main()
