"""What `check` finds for each input or package, and for all of them together."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ...fatbin import FUTURE, Binary, Modules, Needs, combined, needs_of, of_package
from ..common import InputError
from . import check_details
from .machine import Machine
from .report import Report, table
from .verdict import Verdict, driver_need, joined, judge, ranges, strictly

Row = dict[str, Any]


class Question(NamedTuple):
    """With `modules` each one's kernels are read. `shown` says how many of them to name."""

    machine: Machine
    strict: bool
    trusting: bool
    modules: bool
    details: bool
    shown: int | None

    def verdict(self, needs: Needs, modules: list[Row]) -> Verdict:
        try:
            found = judge(needs, self.machine, self.trusting)
        except ValueError as error:
            raise InputError(str(error)) from None
        if found.cause or not (self.strict and self.machine.gpu):
            return found
        return strictly(needs, check_details.totals(modules)["missing"], self.machine.gpu) or found


class Subject:
    """An input or, with a `version`, an installed package."""

    def __init__(
        self,
        report: Report,
        question: Question,
        found: Iterable[Binary],
        name: str,
        version: str | None = None,
    ) -> None:
        self.name, self.version = name, version
        self.files, self.modules, self.details = list[str](), list[Row](), list[str]()
        parts = [self._read(report, question, each) for each in report.with_images(found)]
        machine = question.machine
        self.needs = of_package(parts, machine.device, machine.host, question.trusting)
        self.verdict = question.verdict(self.needs, self.modules)

    def _read(self, report: Report, question: Question, binary: Binary) -> Needs:
        modules, device = Modules(binary), question.machine.device
        self.files.append(binary.name)
        if device and question.modules:
            verdicts = modules.verdicts(device, report.track)
            self.modules += (check_details.as_json(binary, each) for each in verdicts)
            if question.details:
                self.details += binary.name, *check_details.lines(verdicts, device, question.shown)
        return needs_of(modules, device, report.track)


def _facts(needs: Needs, verdict: Verdict, machine: Machine) -> Row:
    def named(among: set[int]) -> list[str]:
        return [f"sm_{sm}" for run in ranges(needs, among) for sm in run if sm != FUTURE]

    need = driver_need(needs, machine)
    return {
        "cause": verdict.cause,
        "advice": verdict.advice,
        "platforms": [each._asdict() for each in sorted(needs.platforms)],
        "runs_on": named(needs.runs_on),
        "runs_on_later": FUTURE in needs.runs_on,
        "has_code_for": named(needs.has_code_for),
        "least_driver": need
        and {"branch": need.branch, "cuda": str(need.cuda), "cause": need.cause},
        "jit_modules": needs.jit,
        "specialised_modules": needs.specialised,
        "failing_modules": needs.failing,
    }


def _sentence(name: str, verdict: Verdict) -> str:
    advice = f", so {verdict.advice}" if verdict.advice else ""
    return f"{verdict.word}: {name} {verdict.text}{advice}."


def _weight(subject: Subject) -> tuple[bool, int]:
    """The one with the most device code is the likeliest to be what the user cares about."""
    needs = subject.needs
    return subject.verdict.word == "FAIL", needs.native + sum(needs.failing.values())


class Result:
    """`whole` names all the subjects together. `unseen` is what they need that was not checked."""

    def __init__(
        self, question: Question, whole: str, subjects: list[Subject], unseen: list[str]
    ) -> None:
        self.question, self.unseen = question, unseen
        self.subjects = [each for each in subjects if each.files]
        self.needs = combined([each.needs for each in self.subjects])
        if failed := [each for each in self.subjects if each.verdict.cause]:
            first = max(failed, key=_weight)
            self.verdict = first.verdict
            whole = first.name + (f" (one of {len(failed)} that fail)" if failed[1:] else "")
        else:
            self.verdict = question.verdict(self.needs, [])
        self.sentence = _sentence(whole, self.verdict)

    def lines(self) -> Iterator[str]:
        is_installed = self.subjects[0].version is not None
        rows = [(e.name, e.version, e.verdict.word, e.verdict.text) for e in self.subjects]
        if is_installed:
            yield from table("Package,Version,Verdict,Why", rows)
        elif rows[1:]:
            yield from table("Input,Verdict,Why", ((row[0], *row[2:]) for row in rows))
        if self.unseen:
            hint = "" if is_installed else "; once they are installed, --env checks them"
            yield f"Not checked: {joined(self.unseen)}{hint}."
        yield from (line for each in self.subjects for line in each.details)

    def document(self) -> Row:
        gpu, driver, host = machine = self.question.machine
        modules = [row for each in self.subjects for row in each.modules]
        found = {
            "arch": gpu and f"sm_{gpu.sm}",
            "gpu": gpu and gpu.name,
            "host": host,
            "driver": driver and {"branch": driver.branch, "cuda": str(driver.cuda)},
            **_facts(self.needs, self.verdict, machine),
            "not_checked": self.unseen,
            "packages": [
                {"name": each.name, "version": each.version, "ok": not each.verdict.cause}
                | {"verdict": _sentence(each.name, each.verdict), "files": each.files}
                | _facts(each.needs, each.verdict, machine)
                for each in self.subjects
            ],
        }
        details = {"totals": check_details.totals(modules), "modules": modules}
        return found | details if self.question.modules else found
