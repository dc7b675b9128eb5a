"""Lifts the kernels of libraries to verified IR, and ranks the reasons for which any is refused."""

import gc
import random
import re
import sys
from collections import Counter

import click

from cubinkit import fatbin
from cubinkit.cli.common import ArchType
from cubinkit.ir import Unsupported
from cubinkit.ir.verify import verify
from cubinkit.sass.lift import lift
from cubinkit.translate.kernel import to_ir, to_native


def kernels_in(paths, sm, sample=None, seed=0):
    """Every kernel for an architecture, or a seeded sample of them."""
    for_arch = (
        i
        for b in fatbin.binaries(*paths)
        for i in b.images
        if i.kind == "cubin" and i.arch.sm == sm
    )
    if sample is None:
        yield from (kernel for image in for_arch for kernel in image.cubin().kernels.values())
        return
    everything = [(image, name) for image in for_arch for name in fatbin.kernel_names(image)]
    print(f"a sample of {sample:,} from {len(everything):,} kernels", flush=True)
    last, cubin = None, None
    for index in sorted(random.Random(seed).sample(range(len(everything)), sample)):
        image, name = everything[index]
        last, cubin = image, cubin if image is last else image.cubin()
        yield cubin.kernels[name]


def _compile(kernel):
    verify(program := to_ir(kernel))
    to_native(program, kernel.required_block or (min(kernel.max_threads or 128, 128), 1, 1))


STAGES = {"lift": lambda kernel: verify(lift(kernel)), "native": _compile}


@click.command(help=__doc__)
@click.argument("files", nargs=-1, required=True)
@click.option("--arch", type=ArchType(), required=True)
@click.option("--sample", type=int, help="Only so many kernels.")
@click.option("--seed", default=0)
@click.option("--stage", type=click.Choice(STAGES), default="lift", help="How far to go.")
def main(files, arch, sample, seed, stage):
    gc.set_threshold(100_000)
    outcomes, bugs = Counter(), 0
    for kernel in kernels_in(files, arch.sm, sample, seed):
        try:
            STAGES[stage](kernel)
            outcome = "done"
        except Unsupported as error:
            outcome = re.sub(r" \(in the function.*", "", error.reason)
            details = f"{error.address or 0:#x} {error.instruction}"
        except Exception as error:
            outcome, details, bugs = f"BUG: {error!r:.200}", "", bugs + 1
        outcomes[outcome] += 1
        if outcome != "done" and outcomes[outcome] == 1:
            print(f"  {outcome}: {kernel.name:.90} {details}", flush=True)
    for outcome, count in outcomes.most_common():
        print(f"{count:8,} {count / outcomes.total():8.2%}  {outcome}")
    sys.exit(bool(bugs))


if __name__ == "__main__":
    main()
