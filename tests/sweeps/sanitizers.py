"""Builds the core with the compiler's sanitizers, and runs the programs that test it."""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from support.toolkit import FIXTURES, REPOSITORY, build_program, cubin_run, succeed

SANITIZERS = {"address": "address,undefined", "thread": "thread"}
CHECKS = ["--check=memory", "--check=race", "--ignore-leaks"]
# A source, the options of cubin-run, and the program's arguments.
RUNS = [
    *((f"hosts/{name}", [], []) for name in ("streams", "graphs", "processes", "occupancy")),
    ("hosts/memory", ["--memory=64M"], []),
    ("hosts/devices", ["--devices=2"], []),
    ("hosts/soak", [], ["100", "unmeasured"]),
    *((f"programs/{name}", [], []) for name in ("runtime_api", "atomics", "waiting", "printing")),
    *((f"programs/{name}", [], []) for name in ("textures", "tensor_cores", "hopper/tiles")),
    *((f"programs/{name}", CHECKS, []) for name in ("cooperation", "hopper/clusters", "calls")),
    ("programs/scan_sort", ["--profile=/dev/null"], []),
    *(("failures", [], [name]) for name in ("unsupported", "wild", "trap", "deadlocks")),
    *(("endless", ["--timeout=0.2"], [name]) for name in ("computes", "polls")),
    *(("bugs/memory", CHECKS, [name]) for name in ("past_end", "kernel_heap", "far_away")),
    *(("bugs/race", CHECKS, [name]) for name in ("reuse", "never_full")),
]
SETTINGS = {
    # The CUDA runtime is not built with the sanitizers, and keeps what it allocates.
    "ASAN_OPTIONS": "detect_leaks=0",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "TSAN_OPTIONS": "die_after_fork=0",
}


def build_core(folder, flag, pool):
    native = REPOSITORY / "runtime/native"
    folders = ("", "devices", "devices/cpu", "devices/cpu/checks", "driver", "loader", "memory")
    folders += ("devices/cpu/interpreter", "private_tables")
    sources = [path for each in folders for path in (native / each).glob("*.cpp")]
    objects = [folder / f"{each.parent.name}_{each.stem}.o" for each in sources]
    flags = ["-std=c++20", "-O1", "-g1", "-fPIC", "-fvisibility=hidden", flag]
    list(pool.map(lambda s, o: succeed("c++", *flags, "-c", s, "-o", o), sources, objects))
    succeed("c++", "-shared", flag, *objects, "-Wl,-Bsymbolic", "-o", folder / "libcuda.so.1")


def failures(folder, sanitizer, pool):
    flag = f"-fsanitize={SANITIZERS[sanitizer]}"
    build_core(folder, flag, pool)
    host = [
        part
        for each in SANITIZERS[sanitizer].split(",")
        for part in ("-Xcompiler", f"-fsanitize={each}")
    ]

    def build(name):
        sm = "90a" if "hopper" in name else 80
        return build_program(FIXTURES / f"{name}.cu", folder / name.replace("/", "_"), *host, sm=sm)

    names = [*dict.fromkeys(name for name, _, _ in RUNS)]
    programs = dict(zip(names, pool.map(build, names), strict=True))

    def fails(name, options, args):
        command = [*options, "env", f"LD_LIBRARY_PATH={folder}", programs[name], *args]
        done = cubin_run("--arch", "sm_90" if "hopper" in name else "sm_80", *command, env=SETTINGS)
        bad = "Sanitizer" in done.stderr or "runtime error" in done.stderr
        bad |= done.returncode != name.startswith("bugs")
        print(sanitizer, name, *args, f"FAILED\n{done.stderr}" if bad else "ok", flush=True)
        return bad

    return sum(pool.map(lambda each: fails(*each), RUNS))


@click.command(help=__doc__)
@click.argument("sanitizers", nargs=-1, type=click.Choice(list(SANITIZERS)))
@click.option("--jobs", default=os.cpu_count())
def main(sanitizers, jobs):
    count = 0
    for each in sanitizers or SANITIZERS:
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(jobs) as pool:
            count += failures(Path(folder), each, pool)
    print(f"{count} failures")
    sys.exit(bool(count))


if __name__ == "__main__":
    main()
