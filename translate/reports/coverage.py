"""What would become of each kernel of some modules, found on all cores."""

import multiprocessing
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from ...fatbin import Arch, Container, FormatError, Image
from ...ir import Program, Unsupported
from ...ir.inline import plan
from ...ir.outline import calls_far
from ...ptx import PtxError
from ...ptx.check import check
from ...ptx.lift import lift as lift_ptx
from ...sass.lift import check_functions
from ...sass.lift.survey import Survey, survey
from ..backends import Target, backend_for
from ..backends.base import Emulation
from ..backends.cpu.calls import CpuCalls
from ..contract import Question, Topic, Variant
from ..modules.binding import describe_data
from ..modules.builds import Build, PtxBuild, SassBuild
from ..modules.choice import EMPTY, MAX_LOCAL_SIZE, Choice, DeviceModule, as_refusal, summarise
from ..modules.linking import images_of
from ..pipeline import translate
from ..service.workers import become_worker

_DEFAULT_THREADS = 128
_WORTH_SHARING = 1 << 23  # bytes of a module's largest image
_TASKS_PER_JOB = 8


class Options(NamedTuple):
    source: str = "auto"
    compiles: bool = False
    selects: Callable[[str], bool] | None = None
    # With a target, each kernel goes all the way through its back end.
    target: Target | None = None


class Verdict(NamedTuple):
    """`verdict` is "sass", "ptx" or "rejected", and `arch` is that of the image taken or refused.

    It is "empty" if the presented GPU has no code for the kernel, and no other GPU's has an effect.
    `blockers` has, for each image that was passed over, all that is in its way. The counts are of
    the first image that was tried, which is of the kind `counted`.
    """

    name: str
    verdict: str
    arch: str
    reason: str
    blockers: list[list[str]]
    counted: str
    instructions: int
    decoded: int
    lifted: int
    emulation: Emulation | None = None


class Covered(NamedTuple):
    """A module's kernels, or the `problem` with one that is damaged."""

    kernels: list[Verdict]
    problem: str | None = None


def _kind_of(reason: str) -> str:
    """Without the details that differ from kernel to kernel."""
    return re.sub(r" \(.*", "", reason)


def _survey_ptx(build: PtxBuild, name: str, thoroughly: bool) -> Survey:
    module, refusals = build.module, list[Unsupported]()
    total = len(module.body(module.kernels[name]).instructions)
    if thoroughly:
        with suppress(Unsupported):
            lift_ptx(module, module.kernels[name], build.device.sm, refusals)
    own = {each.address for each in refusals if "(in the function" not in each.reason}
    return Survey(total, total, total - len(own), [each.reason for each in refusals])


def _survey(build: Build, name: str, thoroughly: bool = True) -> Survey:
    """If this fails then so does lifting, which says why."""
    with suppress(Exception):
        if isinstance(build, SassBuild):
            return survey(build.cubin.kernels[name])
        if isinstance(build, PtxBuild):
            return _survey_ptx(build, name, thoroughly)
    return Survey(0, 0, 0, [])


def _check_calls(name: str, build: Build, program: Program) -> None:
    plan(program, CpuCalls().keeps_call)
    if isinstance(build, SassBuild) and calls_far(program):
        check_functions(build.cubin.kernels[name])


def _compile(module: DeviceModule, name: str) -> Choice[Any]:
    if _options.target:
        return translate(module, name, _options.target)
    info = module.main.info(name)
    threads = min(info.max_threads or _DEFAULT_THREADS, _DEFAULT_THREADS)
    block = info.required_block if any(info.required_block) else (threads, 1, 1)
    variant = Variant(block, in_clusters=any(info.required_cluster))
    backend = backend_for(Question(Topic.KERNEL, "", "", "cpu", name, variant))
    backend.verifies = True
    return translate(module, name, backend)


def _has_no_body(module: DeviceModule, name: str, choice: Choice[Any]) -> bool:
    """Then there is nothing to translate, and a launch fails on the GPU as it does here."""
    is_on_gpu = name in module.pick.names if module.pick else module.runs_on_gpu
    reasons = {each.error.reason for each in choice.failures}
    return reasons == {EMPTY} and module.candidates == module.builds and not is_on_gpu


def _verdict(module: DeviceModule, name: str, compiles: bool) -> Verdict:
    first = next(iter(module.candidates), module.main)
    surveys = {first: (found := _survey(first, name, thoroughly=False))}

    def foresee(build: Build) -> Unsupported | None:
        if isinstance(build, SassBuild) and build not in surveys:
            surveys[build] = _survey(build, name)
        return surveys[build].refusal if build in surveys else None

    lifts = (
        found.stack_size is not None and found.stack_size <= MAX_LOCAL_SIZE and not found.blockers
    )
    taken = module.candidates and first is module.main and (first is module.pick or found.acts)
    if compiles:
        choice = _compile(module, name)
    elif lifts and taken:
        choice = Choice(first, None, [])
    else:
        choice = module.choose(name, partial(_check_calls, name), outlines=True, foresee=foresee)
    blockers: list[list[str]] = []
    for build, error in (each for each in choice.failures if each.error.reason != EMPTY):
        if isinstance(build, PtxBuild) or build not in surveys:
            surveys[build] = _survey(build, name)
        blockers.append([*dict.fromkeys(map(_kind_of, [error.reason, *surveys[build].blockers]))])
    if choice.build:
        verdict, arch, reason = (
            choice.build.source,
            choice.build.image.arch,
            module.reason_for(choice),
        )
    else:
        reason = summarise(choice.failures) or module.refusal([])[0].reason
        verdict = "empty" if _has_no_body(module, name, choice) else "rejected"
        arch, blockers = first.image.arch, blockers or [[reason]]
    for each in (each for each in module.builds if isinstance(each, PtxBuild)):
        each.forget(name)
    emulation = (
        _options.target.emulation(choice.result) if _options.target and choice.build else None
    )
    counts = surveys[first][:3]
    return Verdict(name, verdict, str(arch), reason, blockers, first.source, *counts, emulation)


def _cover(images: list[list[Image]], device: Arch, alone: bool, share: slice) -> Covered:
    try:
        module = DeviceModule(images_of(images, device), device, _options.source)
        names = [
            name for name in module.main.names if not _options.selects or _options.selects(name)
        ]
        if alone and isinstance(module.main, PtxBuild):
            check(module.main.module)
        try:
            describe_data(module.main)
            if _options.target:
                _options.target.variables(module.main, 0)
        except Unsupported as error:
            facts = str(module.main.image.arch), error.reason, [[error.reason]], module.main.source
            return Covered([Verdict(name, "rejected", *facts, 0, 0, 0) for name in names[share]])
        return Covered([_verdict(module, name, _options.compiles) for name in names[share]])
    except (FormatError, PtxError) as error:
        return Covered([], str(error))
    except Exception as error:
        return Covered([], as_refusal(error).reason)


_options = Options()


def _start_worker(options: Options) -> None:
    global _options
    _options = options
    become_worker()


class Surveyor(ProcessPoolExecutor):
    """Raises `BrokenExecutor` if one of its processes is killed."""

    def __init__(self, options: Options, jobs: int | None = None) -> None:
        self._jobs, self._compiles = jobs or len(os.sched_getaffinity(0)), options.compiles
        super().__init__(self._jobs, multiprocessing.get_context("fork"), _start_worker, (options,))
        self.submit(int).result()  # the processes start now, before any file or thread does

    def _start(self, containers: list[Container], device: Arch) -> list[Future[Covered]]:
        images = [[replace(e, stored=bytes(e.stored)) for e in each.images] for each in containers]
        large = self._compiles or max(each.size for each in images[0]) > _WORTH_SHARING
        shares = (
            [slice(at, None, self._jobs) for at in range(self._jobs)] if large else [slice(None)]
        )
        return [
            self.submit(_cover, images, device, not containers[0].stored, each) for each in shares
        ]

    def cover(self, modules: Iterable[tuple[list[Container], Arch]]) -> Iterator[Covered]:
        """One for each module, in order."""
        pending, rest = deque[list[Future[Covered]]](), iter(modules)
        while True:
            room = _TASKS_PER_JOB * self._jobs - len(pending)
            pending += (self._start(*each) for each in islice(rest, room))
            if not pending:
                return
            parts = [each.result() for each in pending.popleft()]
            merged = (each for row in zip_longest(*(p.kernels for p in parts)) for each in row)
            yield Covered([each for each in merged if each], parts[0].problem)
