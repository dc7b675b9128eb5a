"""Builds a binary wheel that needs no compiler, and only glibc and libgcc from the system.

It installs on any Linux whose glibc has the symbols that it was linked with, and its name says
which. For older systems, run this on one of them or in a manylinux image.
"""

import io
import os
import platform
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import click
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection

ROOT = Path(__file__).resolve().parent.parent
# A host program may bring an older libstdc++ along, so the core has a private copy.
_LINK_FLAGS = "-static-libstdc++ -Wl,--exclude-libs,ALL -s"
# The system's own libraries, and those that lie beside the one that needs them.
_EVERYWHERE = re.compile(r"(lib(c|m|dl|pthread|gcc_s)|ld-linux[\w-]*|\$ORIGIN/[\w-]+)\.so\.\d")


def _glibc_needed(library: bytes) -> int:
    """The minor number of the version. Fails if it needs a library that a system may lack."""
    versions = [17]
    for section in ELFFile(io.BytesIO(library)).iter_sections():
        if isinstance(section, DynamicSection):
            for name in (getattr(tag, "needed", "") for tag in section.iter_tags("DT_NEEDED")):
                if not _EVERYWHERE.fullmatch(name):
                    raise click.ClickException(f"the core needs {name}, so it is not portable")
        if isinstance(section, GNUVerNeedSection):
            names = " ".join(each.name for _, listed in section.iter_versions() for each in listed)
            versions += map(int, re.findall(r"GLIBC_2\.(\d+)", names))
    return max(versions)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path), default=ROOT / "dist")
def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        flags = f"{os.environ.get('LDFLAGS', '')} {_LINK_FLAGS}"
        command = [sys.executable, "-m", "build", "--outdir", scratch, ROOT]
        subprocess.run(command, env={**os.environ, "LDFLAGS": flags}, check=True)
        (wheel,) = Path(scratch).glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            libraries = [archive.read(name) for name in archive.namelist() if ".so" in name]
        tag = f"manylinux_2_{max(map(_glibc_needed, libraries))}_{platform.machine()}"
        retag = [sys.executable, "-m", "wheel", "tags", "--remove", "--platform-tag", tag, wheel]
        subprocess.run(retag, check=True)
        (wheel,) = Path(scratch).glob("*.whl")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / wheel.name).write_bytes(wheel.read_bytes())


if __name__ == "__main__":
    main()
