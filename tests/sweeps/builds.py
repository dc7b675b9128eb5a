"""Builds each test program for several architectures and in several ways, and runs it."""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from support.toolkit import FIXTURES, PROGRAMS, SCRIPTS, build_program, run

HOPPER_PROGRAMS = sorted((FIXTURES / "programs/hopper").glob("*.cu"))
# These are for sm_100 alone.
BLACKWELL_PROGRAMS = sorted((FIXTURES / "programs/blackwell").glob("*.cu"))
# These launch kernels from kernels, and so are always linked.
DYNAMIC_PROGRAMS = sorted((FIXTURES / "programs/dynamic").glob("*.cu"))
KINDS = {"optimised": [], "debug": ["-G"], "linked": ["-rdc=true"]}
KINDS |= {f"{kind}-ptx": flags for kind, flags in KINDS.items()}
BUILDS = [f"{sm}:optimised" for sm in (75, 80, 86, 89, 90, 100, 120)]
BUILDS += [f"{sm}:{kind}" for kind in ("debug", "linked") for sm in (80, 90, 120)]
BUILDS += [f"{sm}:optimised-ptx" for sm in (75, 80, 90, 100, 120)]
BUILDS += ["80:debug-ptx", "90:linked-ptx"]


def failure(source, build, *options, limit="unlimited"):
    """What went wrong with a build such as "90:debug", or None."""
    sm, kind = build.split(":")
    with tempfile.TemporaryDirectory() as folder:
        target = sm + "a" * (source in HOPPER_PROGRAMS + BLACKWELL_PROGRAMS)
        code = "ptx" if kind.endswith("ptx") else "sass"
        linking = ["-rdc=true", "-lcudadevrt"] * (source in DYNAMIC_PROGRAMS)
        flags = dict.fromkeys(KINDS[kind] + linking)
        program = build_program(source, Path(folder, "program"), *flags, sm=target, code=code)
        limited = "sh", "-c", f'ulimit -v {limit} && exec "$@"', "sh", SCRIPTS / "cubin-run"
        done = run(*limited, "--source", code, *options, program, timeout=600)
    passed = (done.returncode, done.stdout, done.stderr) == (0, "ok\n", "")
    return None if passed else f"{done.returncode}: {done.stdout}{done.stderr}"


def programs_for(build):
    sm = int(build.split(":")[0])
    return (
        PROGRAMS
        + DYNAMIC_PROGRAMS
        + HOPPER_PROGRAMS * (sm >= 90)
        + BLACKWELL_PROGRAMS * (sm == 100)
    )


@click.command(help=__doc__)
@click.argument("builds", nargs=-1)
@click.option("--only", multiple=True, help="A program's name.")
@click.option("--jobs", default=2)
@click.option("--check", is_flag=True, help="Run with both checks, and allow no finding.")
@click.option("--limit", default="unlimited", help="Of the address space, in KiB.")
def main(builds, only, jobs, check, limit):
    def attempt(pair):
        start = time.monotonic()
        problem = failure(*pair, *["--check=memory", "--check=race"] * check, limit=limit)
        print(
            f"{pair[1]} {pair[0].stem} {time.monotonic() - start:.0f} s: {problem or 'ok':.400}",
            flush=True,
        )
        return bool(problem)

    pairs = [
        (p, b) for b in builds or BUILDS for p in programs_for(b) if p.stem in (only or [p.stem])
    ]
    with ThreadPoolExecutor(jobs) as pool:
        failures = sum(pool.map(attempt, pairs))
    print(f"{len(pairs)} programs, {failures} failures")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
