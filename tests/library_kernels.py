"""Lifts the kernels of libraries to verified IR, and ranks the reasons for which any is refused."""

import gc
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import click
from toolkit import CUDA, run

from cubinkit import fatbin
from cubinkit.cli.common import ArchType
from cubinkit.ir import Unsupported
from cubinkit.ir.verify import verify
from cubinkit.translate.backends import Settings, make_target
from cubinkit.translate.backends.base import Job
from cubinkit.translate.kernel import optimize, to_native
from cubinkit.translate.modules.binding import Binding
from cubinkit.translate.modules.builds import PtxBuild, SassBuild


def kernels_in(images, sample=None, seed=0):
    """Each image with the names of its kernels, or of a seeded sample of them."""
    if sample is None:
        return ((image, fatbin.kernel_names(image)) for image in images)
    everything = [(image, name) for image in images for name in fatbin.kernel_names(image)]
    print(f"a sample of {sample:,} from {len(everything):,} kernels", flush=True)
    chosen = {}
    for index in sorted(random.Random(seed).sample(range(len(everything)), sample)):
        chosen.setdefault(everything[index][0], []).append(everything[index][1])
    return chosen.items()


def with_stand_ins(image):
    """PTX in which each function that is left for the user to link has an empty body."""
    declaration = rb"\.extern (\.func\s+(?:\([^)]*\)\s*)?(_Z\w+)[^;]*);"
    text = re.sub(declaration, rb".visible \1{ ret; }", image.data())
    return fatbin.Image("ptx", image.arch, 0, len(text), text)


def _compile(build, name):
    optimize(program := build.lift(name))
    verify(program)
    launch = build.launch(name)
    block = min(launch.max_threads or 128, 128), 1, 1
    block = launch.required_block if any(launch.required_block) else block
    to_native(program, block, binding=Binding(build, build))


def _carry(build, name):
    """Back to PTX, which ptxas must take for two newer GPUs."""
    target = make_target("ptx", Settings())
    optimize(program := build.lift(name))
    piece = target.kernel(Job(program, build.launch(name), build, build, 0))
    with tempfile.NamedTemporaryFile(suffix=".ptx") as file:
        Path(file.name).write_bytes(target.combine([target.variables(build, 0), piece]))
        for sm in (90, 120):
            done = run(CUDA / "bin/ptxas", f"-arch=sm_{sm}", file.name, "-o", "/dev/null")
            assert done.returncode == 0, done.stderr.partition(";")[2] or done.stderr


STAGES = {"lift": lambda build, name: verify(build.lift(name)), "native": _compile, "ptx": _carry}


@click.command(help=__doc__)
@click.argument("files", nargs=-1, required=True)
@click.option("--arch", type=ArchType(), help="Take the machine code for it. Without it, all PTX.")
@click.option("--sample", type=int, help="Only so many kernels.")
@click.option("--seed", default=0)
@click.option("--stage", type=click.Choice(STAGES), default="lift", help="How far to go.")
@click.option("--stand-ins", is_flag=True, help="Define the functions that PTX leaves to its user.")
def main(files, arch, sample, seed, stage, stand_ins):
    gc.set_threshold(100_000)
    outcomes, bugs, named, refused = Counter(), 0, set(), set()
    every = (image for binary in fatbin.binaries(*files) for image in binary.images)
    wanted = ("cubin", arch.sm) if arch else ("ptx", None)
    images = (each for each in every if (each.kind, arch and each.arch.sm) == wanted)
    for image, names in kernels_in(images, sample, seed):
        build = (SassBuild if arch else PtxBuild)(
            with_stand_ins(image) if stand_ins else image, image.arch
        )
        for name in names:
            try:
                STAGES[stage](build, name)
                outcome = "done"
            except Unsupported as error:
                outcome = re.sub(r" \(.*", "", error.reason)
                details = f"{error.address or 0:#x} {error.instruction}"
            except Exception as error:
                outcome, details, bugs = f"BUG: {error!r:.200}", "", bugs + 1
            outcomes[outcome] += 1
            (named if outcome == "done" else refused).add(name)
            if outcome != "done" and outcomes[outcome] == 1:
                print(f"  {outcome}: {name:.90} {details}", flush=True)
            if not arch:
                build.forget(name)
    for outcome, count in outcomes.most_common():
        print(f"{count:8,} {count / outcomes.total():8.2%}  {outcome}")
    print(f"{len(refused):,} of {len(named | refused):,} distinct names are refused somewhere")
    sys.exit(bool(bugs))


if __name__ == "__main__":
    main()
