"""`cubin-translate`."""

import signal
import sys
from collections.abc import Iterable
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any

import click

from ..fatbin import Arch, FormatError, default_arch, demangle, modules_for
from ..translate import (
    SOURCES,
    IrText,
    Outcome,
    Settings,
    Target,
    TargetError,
    Work,
    fill_cache,
    make_target,
    target_names,
)
from .common import SETTINGS, ArchType, BlockType, Command, InputError, printable
from .inspect.report import KERNEL, Report, counted
from .outputs import STANDARD_OUTPUT, check_writable, write_all


def _work(report: Report, arch: Arch | None, source: str) -> Work:
    binaries = list(report.binaries())
    if report.problems:
        sys.exit(2)
    device = Arch(arch.sm) if arch else default_arch([c for b in binaries for c in b.containers])
    every = (module for binary in binaries for module in modules_for(binary, device))
    modules = [each for each in every if any(image.readable for image in each[0].images)]
    work = Work(modules, device, source, report.selects)
    if not work.kernels:
        which = f"that matches {report.pattern}" if report.pattern else "that can be read"
        raise InputError(printable(f"{report.files[0]} has no kernel for {device} {which}"))
    return work


def _accepted(report: Report, work: Work, outcomes: Iterable[Outcome]) -> list[Outcome]:
    """Names each kernel that is refused."""
    accepted = list[Outcome]()
    for each, _ in zip(outcomes, report.track(work.kernels, report.files[0]), strict=True):
        if each.refusal:
            name = demangle(each.name)
            name += f" ({each.name})" * (name != each.name)
            head = f"cannot translate kernel {name}: "
            report.say(head + each.refusal.removeprefix(head), error=True)
        else:
            accepted.append(each)
    report.stop_progress()
    return accepted


def _is_regular(path: Path) -> bool:
    """Nothing can go beside a pipe or a device."""
    return path != STANDARD_OUTPUT and (path.is_file() or not path.exists())


def _files(target: Target, outcomes: list[Outcome], output: Path) -> dict[Path, bytes]:
    suffix, pieces = target.forms[target.settings.form], dict[Path, list[Any]]()
    for each in outcomes:
        path = output / f"module{each.module}{suffix}" if output.is_dir() else output
        pieces.setdefault(path, []).extend(each.pieces)
    try:
        files = {path: target.combine(group) for path, group in pieces.items()}
    except TargetError as error:
        raise TargetError(f"{error}; with a folder after -o, each module gets a file") from None
    return files | {
        Path(f"{path}{suffix}"): content
        for path, group in pieces.items()
        if _is_regular(path)
        for suffix, content in target.companions(group).items()
    }


def _translate(report: Report, work: Work, target: Target, output: Path, **options: Any) -> None:
    accepted = _accepted(report, work, work.run(target, options["jobs"]))
    refused = len(work.kernels) - len(accepted)
    if not accepted or (refused and not options["skip_refused"]):
        advice = "; --skip-refused writes the others" * bool(accepted)
        report.say(f"{counted(refused, 'kernel')} refused, and nothing written{advice}", error=True)
        sys.exit(1)
    write_all(_files(target, accepted, output))


def _warm(report: Report, work: Work, settings: Settings, **options: Any) -> None:
    accepted = _accepted(report, work, fill_cache(work, settings.blocks, options["jobs"]))
    report.say(f"The cache has {counted(len(accepted), 'kernel')} for {work.device}.")
    if len(accepted) < len(work.kernels) and not options["skip_refused"]:
        sys.exit(1)


@click.command(cls=Command, context_settings=SETTINGS)
@click.argument("file", required=False)
@click.option("--target", "name", type=click.Choice(target_names()), default=target_names()[0],
              show_default=True, help="The chip, or the language.")  # fmt: skip
@click.option("-o", "--output", type=click.Path(path_type=Path), metavar="PATH",
              help="A file, - for stdout, or a folder to get a file for each module.")  # fmt: skip
@click.option("--arch", type=ArchType(), envvar="CUBINKIT_ARCH",
              help="The GPU whose code is taken. Default: as cubin-run.")  # fmt: skip
@KERNEL
@click.option("--source", type=click.Choice(SOURCES), default="auto", envvar="CUBINKIT_SOURCE",
              help="Which code may be taken, as for cubin-run.")  # fmt: skip
@click.option("--emit", "form", metavar="FORM", default="",
              help="Write the ir instead, or for a chip llvm or asm.")  # fmt: skip
@click.option(
    "--cpu", metavar="NAME", default="", help="As LLVM names it, such as neoverse-v2 or gfx942."
)
@click.option("--features", metavar="LIST", default="", help="As LLVM has them, such as +zvfh,-c.")
@click.option("--block", "blocks", type=BlockType(), multiple=True,
              help="A block shape to make the fastest code for. May be repeated.")  # fmt: skip
@click.option("--skip-refused", is_flag=True, help="Write the kernels that do translate.")
@click.option("--core", type=click.Path(path_type=Path, file_okay=False), metavar="DIR",
              help="Write the C header and the sources that launch the code.")  # fmt: skip
@click.option("--jobs", type=click.IntRange(1, 1024), help="Processes. Default: one for each CPU.")
@click.version_option(package_name="cubinkit")
def main(
    file: str | None, name: str, output: Path | None, core: Path | None, **options: Any
) -> None:
    """Translate the kernels of a CUDA binary ahead of time.

    \b
      cubin-translate a.out --block 256                  fill the cache for cubin-run
      cubin-translate a.cubin --target aarch64 -o a.o --core core
      cubin-translate libfoo.so --target ptx -o foo.ptx
      cubin-translate a.cubin --target opencl -o a.cl     and the manifest a.cl.json

    The exit status is 1 if a kernel is refused, and 2 for bad usage or unreadable input.
    """
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if file is None and (output or not core):
        raise click.UsageError("Missing argument 'FILE'.")
    settings = Settings(*map(options.pop, Settings._fields))
    report = Report([file or ""], False, None, options["kernel"])
    try:
        shows_ir = settings.form in IrText.forms
        target = make_target(name, settings._replace(form="") if shows_ir else settings)
        runtime = {core / path: text for path, text in target.runtime().items()} if core else {}
        source = target.narrowed(options["source"])
        if file and output:
            check_writable(output, [file])
            work = _work(report, options["arch"], source)
            _translate(report, work, IrText(target) if shows_ir else target, output, **options)
        elif file and target.is_host and settings == Settings(blocks=settings.blocks):
            _warm(report, _work(report, options["arch"], source), settings, **options)
        elif file:
            raise click.UsageError("Say where to write with -o.")
        write_all(runtime)
    except TargetError as error:
        raise InputError(printable(str(error))) from None
    except FormatError as error:
        raise InputError(printable(f"{file}: {error}")) from None
    except BrokenExecutor:
        raise InputError("a process was killed, perhaps for want of memory; try --jobs 1") from None
    finally:
        report.stop_progress()
