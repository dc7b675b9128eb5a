"""Runs the `cudapy` tests of the numba-cuda wheel, each module in a process of its own."""

import importlib
import os
import pkgutil
import shlex
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import click
import pytest

from cubinkit.fatbin import Arch
from cubinkit.runtime import program_environment

PACKAGE = "numba.cuda.tests.cudapy"
# Put before the translator's own start, this makes every kernel empty.
EMPTY_KERNELS = """
import sys
from cubinkit.ir import Builder, Function, Program
from cubinkit.translate.modules.builds import PtxBuild, SassBuild
def lift(build, name):
    Builder((function := Function(name)).add_block()).end("exit", [], [])
    return Program([function], 0, 0, False)
PtxBuild.lift = SassBuild.lift = SassBuild.outline = lift
del sys.argv[1:4]
exec(sys.argv.pop(1))
"""


@pytest.fixture(scope="class")
def initialize_from_pytest_config(request):
    """The suite needs this from its conftest.py, which the wheel leaves out."""
    request.cls._dump_failed_filechecks = False


class Imported(pytest.Module):
    """By its real name, which the processes that some tests start must be able to import."""

    def _getobj(self):
        return importlib.import_module(f"{PACKAGE}.{self.path.stem}")


def pytest_pycollect_makemodule(module_path, parent):
    return Imported.from_parent(parent, path=module_path)


def without_launches(folder):
    python = folder / "python"
    python.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-c", EMPTY_KERNELS])} "$@"')
    python.chmod(0o755)
    return {"CUBINKIT_PYTHON": str(python), "CUBINKIT_CACHE_PATH": ""}


def outcomes(report):
    for case in ElementTree.parse(report).iter("testcase"):
        name, skip = f"{case.get('classname')}.{case.get('name')}", case.find("skipped")
        if case.find("failure") is not None or case.find("error") is not None:
            yield f"failed: {name}"
        elif skip is None or skip.get("type") == "pytest.xfail":
            yield "passed" if skip is None else "failed, as the suite expects"
        else:
            yield f"skipped: {skip.get('message')}"


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("--only", multiple=True, help="A module's name.")
@click.option("--baseline", is_flag=True, help="Make launches do nothing.")
@click.option("--jobs", default=2)
@click.option("--arch", default="sm_90", help="Some tests need at least this one.")
def main(folder, only, baseline, jobs, arch):
    """`folder` gets each module's log and report."""
    folder.mkdir(parents=True, exist_ok=True)
    environment = program_environment(sys.executable, Arch.parse(arch), devices=2)
    environment |= without_launches(folder) if baseline else {}
    paths = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment["PYTHONPATH"] = os.pathsep.join(paths)

    def run(module):
        options = f"-p {Path(__file__).stem} --import-mode=importlib --timeout=600 --tb=short"
        command = [sys.executable, "-m", "pytest", *options.split(), f"--junit-xml={module}.xml"]
        command += ["--pyargs", f"{PACKAGE}.{module}"]
        (report := folder / f"{module}.xml").unlink(missing_ok=True)
        with report.with_suffix(".log").open("w") as log:
            subprocess.run(command, env=environment, cwd=folder, stdout=log, stderr=log)
        return [*outcomes(report)] if report.exists() else [f"crashed: {module}"]

    found = pkgutil.iter_modules(pkgutil.resolve_name(PACKAGE).__path__)
    modules = only or [each.name for each in found if each.name.startswith("test_")]
    with ThreadPoolExecutor(jobs) as pool:
        counts = Counter(outcome for each in pool.map(run, modules) for outcome in each)
    for outcome, count in counts.most_common():
        print(f"{count:6,} {count / counts.total():7.2%}  {outcome}")
    print(f"{counts.total():6,} tests")


if __name__ == "__main__":
    main()
