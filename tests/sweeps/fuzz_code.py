"""Feeds damaged instructions and PTX to the decoder, the parser, the lifters and the passes.

Each input must give verified IR, or a refusal of the documented type.
"""

import contextlib
import random
import re
import sys
import tempfile
import time
import traceback
from collections import Counter
from functools import cache
from pathlib import Path

import click

from cubinkit import fatbin, ptx, sass
from cubinkit.ir import Unsupported
from cubinkit.ir.verify import verify
from cubinkit.ptx.check import check
from cubinkit.ptx.lift import lift as lift_ptx
from cubinkit.sass.encoding import SCHEDULING, mask_of
from cubinkit.sass.lift import lift as lift_sass
from cubinkit.sass.printer import format_word
from cubinkit.sass.tables import GENERATIONS, forms
from cubinkit.translate.backends.cpu.lowering import lower
from cubinkit.translate.contract import Check
from cubinkit.translate.passes.checks import add_checks

from support.engines import optimize
from support.toolkit import FIXTURES, nvcc
from sweeps.against_nvdisasm import PLAIN_SCHEDULING

SOURCES = ["failures", "programs/votes", "programs/atomics", "programs/textures"]
SOURCES += ["programs/calls", "programs/fragments", "programs/bits", "programs/hopper/tiles"]
LARGEST_KERNEL = 4000
NUMBERS = ["0", "-1", "255", "4294967296", "99999999999999999999999", "0f7FC00000", "1e999"]


def random_word(form, chance):
    word = chance.getrandbits(128)
    for low in (16, 24, 32, 40, 64):  # the zero registers have many rules of their own
        word |= (0xFF << low) * (chance.random() < 0.1)
    for choice in form.choices:
        word = word & ~choice.bits.mask | choice.bits.holding(chance.choice([*choice.spellings]))
    scheduling = SCHEDULING.mask & ~mask_of(*form.operands.values())
    return form.fixed | word & ~form.fixed_mask & ~scheduling | PLAIN_SCHEDULING


@cache
def built(name, *flags):
    with tempfile.TemporaryDirectory() as folder:
        return nvcc(
            FIXTURES / f"{name}.cu", Path(folder, "k"), "--extended-lambda", *flags
        ).read_bytes()


@cache
def forms_of(sm):
    return list(forms(sm))


def any_word(chance, sm):
    word = random_word(chance.choice(forms_of(sm)), chance)
    return word ^ (chance.random() < 0.2) << chance.randrange(128)


def finish(program, chance):
    verify(program)
    optimize(program)
    add_checks(program, Check(chance.randrange(4)))
    lower(program, chance.choice([(32, 1, 1), (8, 5, 1)]), check=verify)


def decoder(chance, sources):
    sm = chance.choice(list(GENERATIONS))
    word = any_word(chance, sm) if chance.random() < 0.8 else chance.getrandbits(128)
    format_word(word, fatbin.Arch(sm))
    sass.decode(word, fatbin.Arch(sm))


def lifters(chance, sources):
    sm, name = chance.choice([75, 80, 90, 120]), chance.choice(sources[:3])
    data = bytearray(built(name, "-cubin", f"-arch=sm_{sm}"))
    kernels = fatbin.Cubin(bytes(data)).kernels.values()
    kernel = chance.choice([k for k in kernels if k.section.size < LARGEST_KERNEL] or [*kernels])
    for _ in range(chance.choice([1, 1, 2])):
        at = kernel.section.offset + 16 * chance.randrange(kernel.section.size // 24)
        old = int.from_bytes(data[at : at + 16], "little")
        new = any_word(chance, sm) if chance.random() < 0.7 else old ^ 1 << chance.randrange(105)
        data[at : at + 16] = new.to_bytes(16, "little")
    finish(lift_sass(fatbin.Cubin(bytes(data)).kernels[kernel.name]), chance)


@cache
def pieces(name):
    """A module's text without its kernels, and the tokens of each small kernel."""
    text = re.sub("//.*", "", built(name, "-ptx", "-arch=sm_90a").decode())
    parts = re.split(r"(?ms)^((?:\.visible )?\.entry.*?^}$)", text)
    small = [each for each in parts[1::2] if len(each) < 2 * LARGEST_KERNEL]
    return "".join(parts[::2]), [re.split(r"([\w%$]+|\S)", each) for each in small]


def parser(chance, sources):
    head, kernels = pieces(chance.choice(sources))
    tokens = list(chance.choice(kernels))
    for _ in range(chance.choice([1, 1, 2, 3])):
        at = 2 * chance.randrange(len(tokens) // 2) + 1
        others = chance.choice(pieces(chance.choice(sources))[1])
        # A word in the place of a word gets further than any other change.
        alike = [b for a, b in zip(others[1::2], others[3::2], strict=False) if a == tokens[at - 2]]
        pools = [alike or [""]] * 5 + [tokens[1::2], NUMBERS, ["", chr(chance.randrange(300))]]
        tokens[at] = chance.choice(chance.choice(pools))
    module = ptx.PtxModule((head + "".join(tokens)).encode())
    check(module)
    for each in module.kernels.values():
        finish(lift_ptx(module, each, 90), chance)


TARGETS = {
    "decoder": (decoder, sass.DecodeError),
    "lifters": (lifters, Unsupported),
    "parser": (parser, (ptx.PtxError, Unsupported)),
}


def is_accepted(target, seed, sources=SOURCES):
    run, refusals = TARGETS[target]
    with contextlib.suppress(refusals):
        run(random.Random(seed), sources)
        return True
    return False


@click.command(help=__doc__)
@click.argument("target", type=click.Choice(list(TARGETS)))
@click.option("--seconds", default=300)
@click.option("--first", default=0, help="The first seed.")
def main(target, seconds, first):
    outcomes, end = Counter(), time.monotonic() + seconds
    while time.monotonic() < end:
        seed = first + outcomes.total()
        try:
            outcomes["accepted" if is_accepted(target, seed) else "refused"] += 1
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            outcomes[name := f"FAILED at {place.filename}:{place.lineno}"] += 1
            if outcomes[name] <= 3:
                print(f"seed {seed}: {name}: {error!r:.300}", flush=True)
    print(*(f"{count:9,} {outcome}" for outcome, count in outcomes.most_common()), sep="\n")
    sys.exit(not outcomes.keys() <= {"accepted", "refused"})


if __name__ == "__main__":
    main()
