"""Lifts the kernels of libraries to verified IR, and ranks the reasons for which any is refused."""

import gc
import random
import re
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import click

from cubinkit import fatbin
from cubinkit.cli.common import ArchType
from cubinkit.fatbin import modules_for
from cubinkit.ir import Unsupported
from cubinkit.ir.verify import verify
from cubinkit.translate import DeviceModule, Settings, make_target, translate
from cubinkit.translate.backends import backend_for
from cubinkit.translate.contract import Question, Topic, Variant
from cubinkit.translate.modules.choice import Crash

from support.opencl import GPUS, OnOpenCl
from support.toolkit import CUDA, run, succeed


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


def loaded_images(binary):
    """Without the relocatable parts that a module of it was linked from."""
    parts = {each for module in modules_for(binary, fatbin.Arch(80)) for each in module[1:]}
    return (image for each in binary.containers if each not in parts for image in each.images)


def with_stand_ins(image):
    """PTX in which each function that is left for the user to link has an empty body."""
    declaration = rb"\.extern (\.func\s+(?:\([^)]*\)\s*)?(_Z\w+)[^;]*);"
    text = re.sub(declaration, rb".visible \1{ ret; }", image.data())
    return fatbin.Image("ptx", image.arch, 0, len(text), text)


def _translated(module, name, backend):
    backend.verifies = True
    choice = translate(module, name, backend)
    if choice.build is None:
        raise choice.failures[0].error
    return choice.result


def _compile(module, name):
    info = module.main.info(name)
    block = min(info.max_threads or 128, 128), 1, 1
    variant = Variant(info.required_block if any(info.required_block) else block)
    _translated(module, name, backend_for(Question(Topic.KERNEL, "", "", "cpu", name, variant)))


def _carry(module, name):
    """Back to PTX, which ptxas must take for two newer GPUs."""
    target = make_target("ptx", Settings())
    piece = _translated(module, name, target)
    with tempfile.NamedTemporaryFile(suffix=".ptx") as file:
        Path(file.name).write_bytes(target.combine([target.variables(module.main, 0), piece]))
        for sm in (90, 120):
            done = run(CUDA / "bin/ptxas", f"-arch=sm_{sm}", file.name, "-o", "/dev/null")
            assert done.returncode == 0, done.stderr.partition(";")[2] or done.stderr


def _export(way, module, name):
    """OpenCL's compiler must take what is for a way of `GPUS`. SPIR-V must be valid, and code for
    AMD must link."""
    target = make_target(GPUS[way][0] if way in GPUS else way, Settings())
    pieces = [target.variables(module.main, 0), _translated(module, name, target)]
    with tempfile.TemporaryDirectory() as folder:
        (output := Path(folder, "kernel")).write_bytes(target.combine(pieces))
        Path(f"{output}.json").write_bytes(target.companions(pieces)[".json"])
        if way in GPUS:
            OnOpenCl(output)
        elif way == "spirv":
            succeed("spirv-val", output)


STAGES = {"lift": lambda it, name: verify(it.main.lift(name)), "native": _compile, "ptx": _carry}
STAGES |= {way: partial(_export, way) for way in ("opencl32", "spirv32", "spirv", "amdgpu")}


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
    every = (image for binary in fatbin.binaries(*files) for image in loaded_images(binary))
    wanted = ("cubin", arch.sm) if arch else ("ptx", None)
    images = (each for each in every if (each.kind, arch and each.arch.sm) == wanted)
    for image, names in kernels_in(images, sample, seed):
        module = DeviceModule([with_stand_ins(image) if stand_ins else image], image.arch)
        for name in names:
            try:
                STAGES[stage](module, name)
                outcome = "done"
            except Unsupported as error:
                bugs += isinstance(error, Crash)
                outcome = re.sub(r" \(.*", "", error.reason)
                details = f"{error.address or 0:#x} {error.instruction}"
            except Exception as error:
                outcome, details, bugs = f"BUG: {error!r:.200}", "", bugs + 1
            outcomes[outcome] += 1
            (named if outcome == "done" else refused).add(name)
            if outcome != "done" and outcomes[outcome] == 1:
                print(f"  {outcome}: {name:.90} {details}", flush=True)
            if not arch:
                module.main.forget(name)
    for outcome, count in outcomes.most_common():
        print(f"{count:8,} {count / outcomes.total():8.2%}  {outcome}")
    print(f"{len(refused):,} of {len(named | refused):,} distinct names are refused somewhere")
    sys.exit(bool(bugs))


if __name__ == "__main__":
    main()
