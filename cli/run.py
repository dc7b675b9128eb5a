"""`cubin-run`."""

import os
import signal
import time
from contextlib import ExitStack
from typing import NoReturn

import click

from ..fatbin import Arch
from ..runtime import CudaError, backends, is_backend, program_environment
from ..translate import cache
from .common import SETTINGS, ArchType, Command, InputError, printable

# `Check` in `translate/passes/checks.py`, which is slow to import.
_CHECKS = {"memory": 1, "race": 2}


def _manage_cache(context: click.Context, _: click.Parameter, action: str | None) -> None:
    if not action:
        return
    from .inspect.report import amount

    try:
        found, limit = cache.entries(cache.root()), cache.limit()
        if action == "clear":
            cache.trim(cache.root(), 0)
    except (OSError, ValueError) as error:
        raise InputError(printable(f"cannot {action} the cache: {error}")) from None
    held = f"{len(found):,} entries, {amount(sum(each.size for each in found))}"
    state = f"removed {held}" if action == "clear" else f"{held} of at most {amount(limit)}"
    click.echo(f"{printable(str(cache.root()))}: {state}")
    context.exit()


def _list_backends(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if not wanted:
        return
    try:
        click.echo("\n".join(backends()))
    except (CudaError, OSError, ValueError) as error:
        raise InputError(printable(f"cannot list the back ends: {error}")) from None
    context.exit()


def _check_backend(context: click.Context, _: click.Parameter, name: str) -> str:
    if not is_backend(name):
        raise click.BadParameter(f"{name!r} is not cpu, opencl or opencl:N")
    return name


def _run_and_report(
    command: list[str],
    environment: dict[str, str],
    checked: bool,
    profile: str | None,
    hotspots: str | None,
) -> NoReturn:
    import tempfile

    from .hotspots import lines as hotspot_lines
    from .profile import Profile
    from .supervisor import end_as, entries, has_lost_findings, supervise

    with ExitStack() as files:
        journal = files.enter_context(tempfile.TemporaryFile())
        try:
            trace = files.enter_context(open(profile, "a")) if profile else None
        except OSError as error:
            raise InputError(printable(f"cannot write {profile}: {error.strerror}")) from None
        start = time.monotonic_ns()
        status = supervise(command, environment, journal)
        if checked:
            count = sum(each["kind"] == "finding" for each in entries(journal))
            lost = has_lost_findings(journal)
            if count or lost:
                total = f"{'at least ' * lost}{count + lost:,} finding{'s' * (count + lost > 1)}"
                click.echo(f"cubinkit: {total}", err=True)
                status = status or 1
        if hotspots:
            click.echo("\n".join(hotspot_lines(entries(journal), hotspots)), err=True)
        if trace:
            try:
                if os.path.isfile(trace.name):
                    trace.truncate(0)
                (summary := Profile()).write(entries(journal), trace, start)
                trace.close()
            except OSError as error:
                files.pop_all()
                raise InputError(printable(f"cannot write {profile}: {error.strerror}")) from None
            click.echo("\n".join(summary.lines()), err=True)
    end_as(status)


@click.command(cls=Command, context_settings={**SETTINGS, "allow_interspersed_args": False})
@click.option(
    "--arch",
    type=ArchType(),
    envvar="CUBINKIT_ARCH",
    help="The GPU to present. Default: sm_80, or the program's own if its code needs another.",
)
@click.option(
    "--source",
    type=click.Choice(["auto", "sass", "ptx"]),
    default="auto",
    envvar="CUBINKIT_SOURCE",
    help="Which code to run. auto takes machine code where it can, kernel by kernel, else PTX.",
)
@click.option(
    "--backend",
    metavar="cpu|opencl[:N]",
    default="cpu",
    envvar="CUBINKIT_BACKEND",
    callback=_check_backend,
    help="Where kernels run. opencl is the first OpenCL device that passes a self-test, and the "
    "CPU for what that cannot run exactly. Default: cpu.",
)
@click.option(
    "--sub-group-size",
    type=click.Choice(["32", "64"]),
    envvar="CUBINKIT_SUB_GROUP_SIZE",
    help="On an OpenCL device, one warp in a sub-group or two. Default: 32 if it has that size.",
)
@click.option(
    "--list-backends",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_list_backends,
    help="List the devices for --backend, each with the verdict of its self-test, and exit.",
)
@click.option(
    "--optimize",
    type=click.Choice(["hot", "always", "never"]),
    default="hot",
    envvar="CUBINKIT_OPTIMIZE",
    help="When to optimise a kernel. By default it is interpreted until it is hot, and is then "
    "optimised in the background.",
)
@click.option(
    "--threads",
    type=click.IntRange(1, 1024),
    envvar="CUBINKIT_THREADS",
    help="Host threads that run blocks. Default: one for each CPU.",
)
@click.option(
    "--devices",
    type=click.IntRange(1, 16),
    envvar="CUBINKIT_DEVICES",
    help="How many GPUs to present. Default: 1.",
)
@click.option(
    "--memory",
    metavar="SIZE",
    envvar="CUBINKIT_MEMORY",
    help="The memory of each GPU, such as 8G. Default: an equal share of the host's.",
)
@click.option(
    "--allow-refusals",
    is_flag=True,
    envvar="CUBINKIT_ALLOW_REFUSALS",
    help="Let only the launch itself fail for a kernel that cannot be translated. By default the "
    "next wait fails too, and the exit status is not 0.",
)
@click.option(
    "--check",
    "checks",
    type=click.Choice(list(_CHECKS)),
    multiple=True,
    envvar="CUBINKIT_CHECK",
    help="Look for bad accesses and leaks, or for races and missed barriers. May be given twice. "
    "A finding makes the exit status 1.",
)
@click.option(
    "--ignore-leaks",
    is_flag=True,
    envvar="CUBINKIT_IGNORE_LEAKS",
    help="Do not count memory that is never freed as a finding.",
)
@click.option(
    "--profile",
    type=click.Path(dir_okay=False),
    envvar="CUBINKIT_PROFILE",
    help="Print each kernel's CPU time, and write a trace for Perfetto to this file.",
)
@click.option(
    "--hotspots",
    metavar="TEXT",
    envvar="CUBINKIT_HOTSPOTS",
    help="For each kernel with this text in its name, print where its time goes, by address, and "
    "why an access is not a vector's.",
)
@click.option(
    "--perf-map",
    is_flag=True,
    envvar="CUBINKIT_PERF_MAP",
    help="Write /tmp/perf-PID.map, so that perf names the kernels.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 1e9, min_open=True),
    metavar="SECONDS",
    envvar="CUBINKIT_TIMEOUT",
    help="End a kernel that runs for longer, with the launch-timeout error.",
)
@click.option(
    "--cache",
    type=click.Choice(["show", "clear"]),
    is_eager=True,
    expose_value=False,
    callback=_manage_cache,
    help="Show or clear the cache of translated kernels, and exit.",
)
@click.option(
    "-v",
    "--verbose",
    is_flag=True,
    envvar="CUBINKIT_VERBOSE",
    help="Say which code each kernel runs from, and why.",
)
@click.version_option(package_name="cubinkit")
@click.argument("program")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
def main(
    arch: Arch | None,
    source: str,
    backend: str,
    sub_group_size: str | None,
    optimize: str,
    threads: int | None,
    devices: int | None,
    memory: str | None,
    allow_refusals: bool,
    checks: tuple[str, ...],
    ignore_leaks: bool,
    profile: str | None,
    hotspots: str | None,
    perf_map: bool,
    timeout: float | None,
    verbose: bool,
    program: str,
    args: tuple[str, ...],
) -> None:
    """Run a CUDA program with no NVIDIA GPU. The exit status is its own, or 1 after a refusal.

    \b
      nvcc -gencode arch=compute_80,code=sm_80 saxpy.cu -o saxpy
      cubin-run ./saxpy

    Each option can also be set as a variable, such as CUBINKIT_THREADS. CUBINKIT_CACHE_DIR moves
    the cache of translated kernels, and CUBINKIT_CACHE_SIZE bounds it.
    """
    try:
        environment = program_environment(program, arch, source, threads, verbose, devices, memory)
        tools = {
            "CHECKS": sum(_CHECKS[each] for each in set(checks)),
            "IGNORE_LEAKS": int(ignore_leaks),
            "PROFILING": int(bool(profile)),
            "TRACKED": hotspots,
            "PERF_MAP": int(perf_map),
            "ALLOW_REFUSALS": int(allow_refusals),
            "TIMEOUT": timeout,
            "BACKEND": backend,
            "SUB_GROUP_SIZE": sub_group_size,
            # Only native code can be named or tracked.
            "OPTIMIZE": "always" if (perf_map or hotspots) and optimize == "hot" else optimize,
        }
        # A cubin-run inside this one must not start a report of its own.
        for name in ("CHECK", "PROFILE", "HOTSPOTS", "IGNORE_LEAKS", "PERF_MAP", "ALLOW_REFUSALS"):
            environment.pop(f"CUBINKIT_{name}", None)
        environment |= {f"CUBINKIT_{name}": str(value) for name, value in tools.items() if value}
        if checks or profile or hotspots:
            _run_and_report([program, *args], environment, bool(checks), profile, hotspots)
        # Python ignores these, and the program would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(program, [program, *args], environment)
    except (OSError, ValueError) as error:
        hint = (
            f"; did you mean ./{program}?" if "/" not in program and os.path.isfile(program) else ""
        )
        cause = getattr(error, "strerror", None) or error
        raise InputError(printable(f"cannot run {program}: {cause}{hint}")) from None
