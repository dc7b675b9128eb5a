"""Runs the conformance suite on the first GPU, or under `cubin-run --arch` on cubinkit."""

import json
import os
import random
import re
import sys
import tempfile
from pathlib import Path

import click
import numpy as np

from . import CASES
from .case import agrees, expected, mismatches
from .run import Cross, Driver, Exported, Interpreter, Refused, build, carry
from support.opencl import GPUS
from support.ways import CPUS, Toolchain

BATCH = 50
BACKEND = os.environ.get("CUBINKIT_BACKEND", "cpu")


def way(level):
    return "PTX" if level is None else f"-O{level}"


def differences(name, recorded, results, threads, exactly):
    """Unless `exactly`, any NaN is as good as another, and what PTX leaves open is not compared."""
    for row, kind in enumerate(CASES[name].results):
        for at in np.flatnonzero(np.array(recorded[row], np.uint64)[threads] != results[row]):
            thread, got = threads[at], int(results[row, at])
            left_open = expected(name)[thread][row] is None
            if exactly or not (left_open or agrees(kind, recorded[row][thread], got)):
                yield f"thread {thread} differs from the record"


def check(engines, names, sm, level, record, golden, convert=None):
    with tempfile.TemporaryDirectory() as folder:
        image = build(names, sm, level, Path(folder))
        image = convert(image, Path(folder)) if convert else image
    for engine in engines:
        module = engine.load(image)
        for index, name in enumerate(names):
            try:
                results, threads = engine.run(module, f"k{index}", name)
                wrong = list(mismatches(name, results.tolist(), threads))
            except Refused:
                print(f"refused: {name}", flush=True)
                continue
            except Exception as error:
                wrong, results = [repr(error)], None
            if record and results is not None and isinstance(engine, Driver):
                entry = {"case": name, "sm": sm, "level": level, "results": results.tolist()}
                record.write(json.dumps(entry) + "\n")
            recorded = golden.get((name, sm, 3 if level is None else level))
            if results is not None and not wrong and recorded:
                exactly = level is not None
                if convert or isinstance(engine, Cross) or BACKEND != "cpu":
                    exactly = "f64" not in CASES[name].results
                wrong = list(differences(name, recorded, results, threads, exactly))
            if wrong:
                where = f"sm_{sm} {way(level)} {type(engine).__name__}"
                yield f"{where}: {name}: {len(wrong)}: {wrong[0]}"


@click.command(help=__doc__)
@click.option("--level", "levels", type=int, multiple=True, default=(0, 3), help="Of ptxas.")
@click.option(
    "--ptx", is_flag=True, help="Give the driver PTX, in place of what ptxas makes of it."
)
@click.option("--match", default="", help="Only the cases in which this pattern is found.")
@click.option("--sample", type=int, help="Only so many, chosen anew for each build.")
@click.option("--interpret", is_flag=True, help="Run each on the reference interpreter too.")
@click.option("--blocks", default=1, help="Run so many, which must give the same bits.")
@click.option("--record", type=click.File("w"), help="Write the driver's results as JSON lines.")
@click.option("--golden", type=click.File(), help="Compare with such a record too, bit for bit.")
@click.option("--carry", "origin", type=int, metavar="SM", help="Build for it, and go back to PTX.")
@click.option("--target", "cpu", type=click.Choice([*CPUS, *GPUS]), help="Run its exported code.")
@click.option("--zig", is_flag=True, help="Build and link those with the ziglang wheel.")
@click.option("--cores", type=Path, help="A folder that keeps the cross-built cores for next time.")
def main(levels, ptx, match, sample, interpret, blocks, record, golden, origin, cpu, zig, cores):
    entries = map(json.loads, golden or ())
    golden = {(each["case"], each["sm"], each["level"]): each["results"] for each in entries}
    driver = Driver(blocks)
    sm, as_text = origin or driver.sm, ptx and not origin
    convert = origin and (lambda image, folder: carry(image, None if ptx else driver.sm, folder))
    engines, failures = [driver, *[Interpreter(sm)] * interpret], 0
    if cpu:
        folder = Path(click.get_current_context().with_resource(tempfile.TemporaryDirectory()))
        if cpu in GPUS:
            engines[0] = Exported(cpu, sm, folder)
        else:
            engines[0] = Cross(Toolchain(cpu, cores or folder, zig, "-O2"), sm, folder)
    for level in [None] if as_text else levels:
        names = [name for name, case in CASES.items() if sm in case.sms and re.search(match, name)]
        names = (
            random.Random(10 * sm + (1 if as_text else level)).sample(names, sample)
            if sample
            else names
        )
        before = failures
        for start in range(0, len(names), BATCH):
            batch = names[start : start + BATCH]
            for line in check(engines, batch, sm, level, record, golden, convert):
                print(line, flush=True)
                failures += 1
        print(f"sm_{sm} {way(level)}: {len(names)} cases, {failures - before} failures", flush=True)
    sys.exit(bool(failures))


main()
