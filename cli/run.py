"""`cubin-run`."""

import os
import signal

import click

from ..fatbin import Arch
from ..runtime import program_environment
from .common import SETTINGS, ArchType, InputError, printable


@click.command(context_settings={**SETTINGS, "allow_interspersed_args": False})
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
    threads: int | None,
    devices: int | None,
    memory: str | None,
    verbose: bool,
    program: str,
    args: tuple[str, ...],
) -> None:
    """Run a CUDA program on the CPU. The exit status is the program's own.

    \b
      nvcc -gencode arch=compute_80,code=sm_80 saxpy.cu -o saxpy
      cubin-run ./saxpy

    Each option can also be set as a variable, such as CUBINKIT_THREADS. CUBINKIT_CACHE_DIR moves
    the cache of translated kernels.
    """
    try:
        environment = program_environment(program, arch, source, threads, verbose, devices, memory)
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
