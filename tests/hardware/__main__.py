"""Records what a GPU gives where its documents leave that open, or compares with such a record."""

import argparse
import json
import operator
import re
import sys
import zipfile
from pathlib import Path

from . import PROBES
from .device import Device, DriverError, Unavailable
from .storage import packed, unpacked

MANIFEST = "manifest.json"


def outcome(device, name):
    """A probe's words, and a checksum of all that it gave the device."""
    device.checksum = 0
    return PROBES[name](device), device.checksum


def record(file, match, every):
    device, probes = Device(every), {}
    with zipfile.ZipFile(file, "x", zipfile.ZIP_DEFLATED) as archive:
        try:
            for name in filter(match.search, PROBES):
                try:
                    words, checksum = outcome(device, name)
                except Unavailable:
                    continue
                except DriverError as error:
                    print(f"{name}: {error}", file=sys.stderr)
                    device.reset()
                    continue
                archive.writestr(str(len(probes)), packed(words))
                probes[name] = {"entry": str(len(probes)), "inputs": checksum}
        finally:
            about = {"gpu": device.name, "sm": device.sm, "driver": device.version, "every": every}
            archive.writestr(MANIFEST, json.dumps({**about, "probes": probes}))
    print(f"{len(probes)} probes of {device.name} are in {file}")
    return not probes


def difference(device, name, recorded, checksum):
    """How the device differs from the record, if it does."""
    try:
        words, own = outcome(device, name)
    except (DriverError, Unavailable) as error:
        device.reset()
        return f"cannot be run: {error}"
    if own != checksum or len(words) != len(recorded):
        return "it was recorded with other inputs"
    if words == recorded:
        return None
    distances = [*filter(None, map(abs, map(operator.sub, words, recorded)))]
    return f"{len(distances)} of {len(words)} words differ, by up to {max(distances)}"


def compare(file, match):
    with zipfile.ZipFile(file) as archive:
        manifest = json.loads(archive.read(MANIFEST))
        device, probes, same = Device(manifest["every"]), manifest["probes"], 0
        if device.sm != manifest["sm"]:
            raise ValueError(f"it was recorded on sm_{manifest['sm']}, and this is sm_{device.sm}")
        names = [name for name in PROBES if name in probes and match.search(name)]
        for name in names:
            recorded = unpacked(archive.read(probes[name]["entry"]))
            if found := difference(device, name, recorded, probes[name]["inputs"]):
                print(f"{name}: {found}", flush=True)
            same += not found
    print(f"{same} of {len(names)} probes give the recorded bits")
    return not names or same < len(names)


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main():
    parser = argparse.ArgumentParser("python -m hardware", description=__doc__)
    commands = parser.add_subparsers(required=True)
    for function in (record, compare):
        command = commands.add_parser(function.__name__)
        command.set_defaults(function=function)
        command.add_argument("file", type=Path)
        command.add_argument("--match", default="", help="only the probes with this pattern")
        if function is record:
            command.add_argument(
                "--every",
                type=positive,
                default=1,
                metavar="N",
                help="try a special function on only every Nth input",
            )
    options = vars(parser.parse_args())
    try:
        return options.pop("function")(match=re.compile(options.pop("match")), **options)
    except (OSError, ValueError, KeyError, DriverError, re.error, zipfile.BadZipFile) as error:
        parser.error(str(error))


sys.exit(main())
