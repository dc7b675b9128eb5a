"""Records what a GPU gives where its documents leave that open, or compares with such a record."""

import hashlib
import re
import sys

import click
import numpy as np

from . import PROBES
from .device import Device

# A longer result is kept as its digest and about so many evenly spaced rows.
MOST_ROWS = 1 << 17


def sample_of(rows):
    return rows[:: len(rows) // MOST_ROWS | 1]


def digest_of(rows):
    return np.frombuffer(hashlib.sha256(rows.tobytes()).digest(), np.uint8)


@click.group(help=__doc__)
def main():
    pass


@main.command()
@click.option("--match", default="", help="Only the probes in which this pattern is found.")
@click.argument("file", type=click.File("wb"))
def record(match, file):
    device = Device()
    found = {"sm": np.array(device.sm)}
    for name in filter(re.compile(match).search, PROBES):
        rows = PROBES[name](device)
        found[name], found[f"{name} digest"] = sample_of(rows), digest_of(rows)
    np.savez_compressed(file, **found)


@main.command()
@click.argument("file", type=click.Path(exists=True))
def compare(file):
    device, recorded, differs = Device(), np.load(file), False
    if device.sm != recorded["sm"]:
        raise click.UsageError(
            f"it was recorded on sm_{recorded['sm']}, and this is sm_{device.sm}"
        )
    for name in (each for each in PROBES if each in recorded):
        rows = PROBES[name](device)
        is_same = (digest_of(rows) == recorded[f"{name} digest"]).all()
        share = np.mean(sample_of(rows) != recorded[name])
        print(f"{name}: {'the same bits' if is_same else f'{share:.3%} of the words differ'}")
        differs |= not is_same
    sys.exit(differs)


main()
