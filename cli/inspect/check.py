"""`cubin-inspect check`."""

import os
import platform
import sys
from collections.abc import Callable
from typing import Any

import click

from ... import fatbin
from ...fatbin import Driver, FormatError, Gpu, binaries, binaries_among, gpu_named
from ..common import InputError, printable
from .check_results import Question, Result, Subject
from .machine import Machine, own_gpus
from .report import Report, command

_SHOWN = 5
_NO_VERDICT = "No verdict: some input cannot be read in full."
_ACTIVE = "the active environment"


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".so")[0]


def _unseen(subjects: list[Subject]) -> list[str]:
    """The packages that wheels depend on, or else the libraries that files do."""
    files = [name for each in subjects for name in each.files]
    wheels = sorted({name.partition(".whl!")[0] + ".whl" for name in files if ".whl!" in name})
    given = {fatbin.packages.canonical(os.path.basename(each).partition("-")[0]) for each in wheels}
    required = [
        name
        for each in wheels
        for name in fatbin.packages.cuda_requirements(each)
        if name not in given
    ]
    linked = {name for each in subjects for name in each.needs.libraries}
    seen = set(map(_stem, files))
    return [*dict.fromkeys(required)] or sorted(name for name in linked if _stem(name) not in seen)


def _check_files(report: Report, question: Question) -> Result:
    subjects = [
        Subject(report, question, binaries(path, track=report.track), _short(path))
        for path in report.files
    ]
    whole = "every input" if subjects[1:] else subjects[0].name
    return Result(question, whole, subjects, _unseen(subjects))


def _short(path: str) -> str:
    return os.path.basename(os.path.abspath(path))


def _check_environment(report: Report, question: Question, python: str) -> Result:
    if python == _ACTIVE:
        python = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX") or sys.executable
    try:
        packages = fatbin.packages.installed(python)
    except FormatError as error:
        raise InputError(printable(str(error))) from None
    subjects = [
        Subject(report, question, binaries_among(files, name, report.track), name, version or "?")
        for name, version, files, _ in packages
    ]
    if not report.problems and not any(each.files for each in subjects):
        raise InputError(printable(f"no package in {python} has CUDA device code"))
    unseen = [f"{each.name} (editable)" for each in packages if each.editable]
    return Result(question, f"every package in {python}", subjects, unseen)


def _parsed(parse: Callable[[str], object]) -> Any:
    def convert(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
        try:
            return None if text is None else parse(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return convert


@command("check", needs_files=False)
@click.option("--arch", "gpu", metavar="GPU", callback=_parsed(gpu_named),
              help="Such as sm_121 or H100. Default: this machine's, else any.")  # fmt: skip
@click.option("--driver", metavar="VERSION", callback=_parsed(Driver.parse),
              help="The driver, such as 535.104, or its CUDA version, such as 12.2.")  # fmt: skip
@click.option("--host", type=click.Choice(["x86_64", "aarch64"]), help="The machine's processor.")
@click.option("--env", "python", metavar="[PYTHON]", is_flag=False, flag_value=_ACTIVE,
              help="Check every package of that Python, or of the active one.")  # fmt: skip
@click.option(
    "--strict", is_flag=True, help="Fail also on PTX JIT, and on kernels that only other GPUs have."
)
@click.option("--details", is_flag=True, help="Show how each file's kernels run, or why not.")
@click.option("--all", "every_name", is_flag=True, help="The same, and name every kernel.")
def check(
    report: Report,
    gpu: Gpu | None,
    driver: Driver | None,
    host: str | None,
    python: str | None,
    strict: bool,
    details: bool,
    every_name: bool,
) -> None:
    """Does this software run on that GPU? The exit status is 1 if not.

    \b
      cubin-inspect check foo.whl --arch "RTX 3060" --driver 535
      cubin-inspect check --env
      cubin-inspect check dist/ --arch H100 --strict --details
    """
    if bool(report.files) == (python is not None):
        raise click.UsageError("give either some files or --env")
    own, own_driver = ([], None) if gpu else own_gpus()
    host = host or (gpu and gpu.host) or (platform.machine() if own or python else None)
    machines = [Machine(each, driver or own_driver, host) for each in own or [gpu]]
    if (strict or details or every_name) and not machines[0].gpu:
        raise click.UsageError("this machine has no GPU, so that option needs --arch")
    details |= every_name
    modules = strict or details or (report.as_json and python is None)
    depth = modules, details and not report.as_json, None if every_name else _SHOWN

    def result_for(machine: Machine) -> Result:
        if python is None:
            return _check_files(report, Question(machine, strict, False, *depth))
        return _check_environment(report, Question(machine, strict, not strict, *depth), python)

    result = min(map(result_for, machines), key=lambda each: not each.verdict.cause)
    report.negative = bool(result.verdict.cause and result.subjects)
    ok = not (report.negative or report.problems)
    sentence = result.sentence if ok or report.negative else _NO_VERDICT
    report.document |= {"ok": ok, "verdict": sentence, **result.document()}
    if result.subjects:
        report.say(sentence, *result.lines())
