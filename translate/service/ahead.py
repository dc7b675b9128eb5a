"""Translating a file's kernels for a target, on all cores."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from ...fatbin import Arch, Container, FormatError
from ...ir import Unsupported
from ...ir.text import format_program
from ...ptx import PtxError
from ...ptx.check import check
from ..backends.base import Job, Settings, Target
from ..modules.builds import Build, PtxBuild
from ..modules.choice import DeviceModule, as_refusal, summarise
from ..modules.linking import images_of
from ..pipeline import translate
from .workers import in_processes


class IrText(Target[str]):
    """The IR as another target is given it."""

    forms = {"ir": ".ir"}  # noqa: RUF012

    def __init__(self, target: Target[Any]) -> None:
        super().__init__(target.name, Settings())
        self.keeps, self.keeps_call = target.keeps, target.keeps_call

    def kernel(self, job: Job) -> str:
        return format_program(job.program)

    def variables(self, main: Build, module: int) -> str:
        return ""

    def combine(self, pieces: list[str]) -> bytes:
        return "\n".join(filter(None, pieces)).encode()


class Outcome(NamedTuple):
    """What the target has made of a kernel, or why it is refused."""

    module: int
    name: str
    pieces: list[Any]
    refusal: str = ""


class Work:
    """The kernels that `selects` takes from some modules, each given with its parts."""

    def __init__(
        self, modules: Sequence[list[Container]], device: Arch, source: str,
        selects: Callable[[str], bool],
    ) -> None:  # fmt: skip
        self.modules, self.device, self.source = modules, device, source
        self.module = lru_cache(maxsize=2)(self._open)
        self.kernels = [
            (number, name)
            for number in range(len(modules))
            for name in self._names(number)
            if selects(name)
        ]

    def _open(self, number: int) -> DeviceModule:
        images = images_of([each.images for each in self.modules[number]], self.device)
        return DeviceModule(images, self.device, self.source)

    def _names(self, number: int) -> list[str]:
        """Raises `FormatError` for a module that is damaged."""
        try:
            main = self.module(number).main
            if isinstance(main, PtxBuild) and not self.modules[number][0].stored:
                check(main.module)
            return list(main.names)
        except (FormatError, PtxError, Unsupported) as error:
            raise FormatError(f"at {self.modules[number][0].offset:#x}: {error}") from None

    def _one(self, target: Target, task: tuple[int, str]) -> Outcome:
        number, name = task
        module = self.module(number)
        choice = translate(module, name, target, number)
        if choice.build is None:
            reason = summarise(choice.failures) or module.refusal([])[0].reason
            if not module.candidates and target.source != "auto":
                reason = (
                    f"the module has no {target.source.upper()}, which is all that the target takes"
                )
            return Outcome(number, name, [], reason)
        return Outcome(number, name, [choice.result])

    def _variables(self, target: Target, number: int) -> Outcome:
        try:
            return Outcome(number, "", [target.variables(self.module(number).main, number)])
        except Exception as error:
            return Outcome(number, "", [], as_refusal(error).reason)

    def run(self, target: Target, jobs: int | None) -> Iterator[Outcome]:
        """One for each kernel, in order. The first of a module to translate has its variables."""
        common = lru_cache(maxsize=1)(partial(self._variables, target))
        begun: set[int] = set()
        for each in in_processes(partial(self._one, target), self.kernels, jobs):
            if each.refusal or each.module in begun:
                yield each
            elif (variables := common(each.module)).refusal:
                yield variables._replace(name=each.name)
            else:
                begun.add(each.module)
                yield each._replace(pieces=[*variables.pieces, *each.pieces])
