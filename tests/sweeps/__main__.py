"""Runs every sweep, or those that are named, and prints a table of the results."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
from rich.console import Console
from rich.table import Table

sys.path.insert(0, str(Path(__file__).parent.parent))

from support.toolkit import CUDA, CURAND, SCRIPTS, TESTS

LIBRARIES = [CURAND, CUDA / "lib/libcublas.so.13"]
WAYS = ["ptx", 70, 75, 80, 86, 89, 90, 100, 120, "80:-O0", "80:-g", "90:-g", "120:-O0"]


def sweep(name, *args):
    return [sys.executable, "-m", f"sweeps.{name}", *args]


def conformance(sm, *args):
    """One block runs in the first tier, and then one as native code."""
    run = ["env", "CUBINKIT_SWAP_TIERS=1", SCRIPTS / "cubin-run", "--threads=1", "--arch", sm]
    return [*run, sys.executable, "-m", "conformance", "--blocks", 2, *args]


SWEEPS = {
    **{f"conformance-{sm}": conformance(sm) for sm in (70, 75, 80, 86, 89, 90, 100, 120)},
    "conformance-ptx": conformance(120, "--ptx"),
    "conformance-interpreter": conformance(90, "--interpret", "--level", 3),
    "conformance-carried": conformance(120, "--carry", 80, "--level", 3),
    **{
        f"conformance-{cpu}": conformance(80, "--target", cpu, "--level", 3)
        for cpu in ("aarch64", "riscv64")
    },
    "random-sass": sweep("random_kernels", 0, 1999),
    "random-ptx": sweep("random_kernels", 0, 299, "ptx"),
    "random-products": sweep("random_products", 0, 199),
    "waiting": sweep("waiting"),
    **{
        f"textures-{name}": [SCRIPTS / "cubin-run", "--optimize", tier, *sweep("textures", *WAYS)]
        for name, tier in (("interpreted", "never"), ("native", "always"))
    },
    "builds": sweep("builds"),
    "builds-checked": sweep("builds", "--check", "80:optimised"),
    "builds-limited": sweep("builds", "--limit", 4_000_000, "80:optimised"),
    "retargeted-benchmarks": sweep(
        "retargeted", "benchmarks", "aarch64", "riscv64", "ptx", "sm_90", "sm_120"
    ),
    "retargeted-random": sweep("retargeted", "random", 0, 49, "ptx", "sm_120", "x86_64"),
    **{
        f"conformance-{way}": conformance(80, "--target", way, "--level", 3)
        for way in ("opencl32", "opencl64", "spirv32")
    },
    **{
        f"device-{part}": sweep("on_device", part)
        for part in ("programs", "conformance", "libraries", "textures")
    },
    **{
        f"device-waiting-{size}": sweep(
            "waiting",
            0,
            119,
            "--build=80",
            "--build=120",
            "--build=ptx",
            f"--sub-group-size={size}",
        )
        for size in (32, 64)
    },
    "gpu-lockstep": sweep("gpu_targets", "opencl32", "opencl64", "spirv32", "spirv64"),
    "gpu-benchmarks": sweep("retargeted", "benchmarks", "opencl32", "opencl64", "spirv32"),
    "gpu-random": sweep("retargeted", "random", 0, 499, "opencl32", "opencl64"),
    **{
        f"library-{way}": sweep(
            "library_kernels", *LIBRARIES, "--arch", 80, "--sample", 500, "--stage", way
        )
        for way in ("opencl32", "spirv", "amdgpu")
    },
    "library-native": sweep(
        "library_kernels", *LIBRARIES, "--arch", 80, "--sample", 500, "--stage", "native"
    ),
    "library-ptx": sweep(
        "library_kernels", *LIBRARIES, "--arch", 80, "--sample", 500, "--stage", "ptx"
    ),
    "cuobjdump": sweep("against_cuobjdump", *LIBRARIES),
    "nvdisasm": sweep("against_nvdisasm", *LIBRARIES),
    **{f"fuzz-{part}": sweep("fuzz_code", part) for part in ("decoder", "parser", "lifters")},
    "exits": sweep("exits"),
    "soak": sweep("soak"),
    "sanitizers": sweep("sanitizers"),
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(SWEEPS)), metavar="[NAME]...")
@click.option("--list", "lists", is_flag=True, help="Only show each one's command.")
def main(names, lists):
    commands = {name: [*map(str, SWEEPS[name])] for name in names or SWEEPS}
    if lists:
        print(*(f"{name}: {' '.join(words)}" for name, words in commands.items()), sep="\n")
        return
    logs, failed = Path(tempfile.mkdtemp(prefix="sweeps-")), False
    table = Table("Sweep", "Result", "Seconds", "Last line", box=None)
    for name, command in commands.items():
        click.echo(f"{name}: see {logs / name}", err=True)
        start = time.monotonic()
        with (logs / name).open("w") as log:
            status = subprocess.call(command, cwd=TESTS, stdout=log, stderr=log)
        last = (logs / name).read_text().strip().rpartition("\n")[2]
        table.add_row(name, "FAILED" if status else "ok", f"{time.monotonic() - start:.0f}", last)
        failed |= bool(status)
    Console(markup=False).print(table)
    sys.exit(failed)


main()
