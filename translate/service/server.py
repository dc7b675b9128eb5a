"""The questions that the native core asks the translator, and their answers."""

from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from ... import ptx
from ...fatbin import Arch, FormatError, Image, demangle, scan
from ...ir import Unsupported
from ...ptx import PtxError
from ...sass.lift import NoFunction
from ..backends import backend_for
from ..contract import LinkInputs, Problem, Question, Reply, Topic, Translation
from ..modules import linking
from ..modules.builds import PtxBuild
from ..modules.choice import Choice, DeviceModule, Failure, as_refusal, summarise
from ..pipeline import translate
from ..record import decode, encode


class Status(IntEnum):
    """The driver's error codes."""

    INVALID_IMAGE = 200
    NO_BINARY_FOR_GPU = 209
    INVALID_PTX = 218
    NO_TRANSLATOR = 221
    INVALID_PC = 718


class Answer(NamedTuple):
    reply: Reply
    is_worth_keeping: bool = True


def _device(question: Question) -> Arch:
    return Arch(Arch.parse(question.arch or "sm_80").sm)


@lru_cache(maxsize=8)
def _module(image: bytes, device: Arch, source: str) -> DeviceModule:
    if linking.is_text(image):
        arch = scan(image)[0].images[0].arch if scan(image) else device
        return DeviceModule([Image("ptx", arch, 0, len(image), image)], device, source)
    containers = scan(image, strings=False)
    if not containers:
        raise FormatError("it is not a cubin, a fatbin or PTX")
    for offset, cause in containers[0].problems:
        raise FormatError(f"at {offset:#x}: {cause}")
    return DeviceModule(
        linking.images_of([each.images for each in containers], device), device, source
    )


def _failure(status: Status, message: str, is_ours: bool = True, lasts: bool = True) -> Answer:
    return Answer(Reply(Problem(status, message, is_ours, lasts, reason=message)), lasts)


def _describe(image: bytes, question: Question) -> Answer:
    module = _module(image, _device(question), question.source)
    try:
        if isinstance(module.main, PtxBuild) and linking.is_text(image):
            ptx.check.check(module.main.module)
        return Answer(Reply(None, encode(module.describe())))
    except Unsupported as error:
        return _failure(Status.NO_BINARY_FOR_GPU, error.reason, module.runs_on_gpu)


def _named(kernel: str) -> str:
    return kernel if demangle(kernel) == kernel else f"{demangle(kernel)} ({kernel})"


def _refusal(module: DeviceModule, name: str, choice: Choice[Translation]) -> Answer:
    error, advice = module.refusal(choice.failures)
    reasons = summarise(choice.failures) or error.reason
    problem = Problem(
        Status.NO_BINARY_FOR_GPU,
        f"cannot translate kernel {_named(name)}: {reasons}. To run it, {advice}.",
        is_ours=module.runs_on_gpu,
        lasts=True,  # a crash is not cached on disk, but would come again in this process
        reason=error.reason,
        instruction=error.instruction,
        advice=advice,
        address=-1 if error.address is None else error.address,
    )
    return Answer(Reply(problem), not choice.crashes)


def _callee_refusal(failure: Failure) -> Answer:
    if isinstance(failure.error, NoFunction):
        return _failure(Status.INVALID_PC, failure.error.reason, is_ours=False)
    return _failure(Status.NO_BINARY_FOR_GPU, f"cannot translate a function: {failure}")


def _translate(image: bytes, question: Question) -> Answer:
    module, name = _module(image, _device(question), question.source), question.kernel
    choice = translate(module, name, backend_for(question))
    if question.callee and choice.failures:
        return _callee_refusal(*choice.failures)
    if choice.build is None or choice.result is None:
        return _refusal(module, name, choice)
    translation = choice.result._replace(
        note=f"kernel {_named(name)} runs from {choice.build}: {module.reason_for(choice)}",
        is_note_urgent=bool(choice.crashes),
        from_ptx=choice.build.source == "ptx",
    )
    return Answer(Reply(None, encode(translation)), not choice.crashes)


def _check_input(image: bytes, question: Question) -> Answer:
    linking.check_input(image, _device(question))
    return Answer(Reply(None))


def _link(image: bytes, question: Question) -> Answer:
    inputs = decode(LinkInputs, image).inputs
    return Answer(Reply(None, linking.link(inputs, _device(question), question.source)))


def _self_test(image: bytes, question: Question) -> Answer:
    from ..backends.gpu.probes import self_test  # a launch on the CPU should not wait for it

    return Answer(Reply(None, encode(self_test())))


_TOPICS: dict[Topic, Callable[[bytes, Question], Answer]] = {
    Topic.MODULE: _describe,
    Topic.KERNEL: _translate,
    Topic.INPUT: _check_input,
    Topic.LINK: _link,
    Topic.SELF_TEST: _self_test,
    Topic.KEEP: lambda image, question: Answer(Reply(None, image)),
}


def answer(image: bytes, question: Question) -> Answer:
    try:
        return _TOPICS[question.topic](image, question)
    except (PtxError, FormatError) as error:
        status = Status.INVALID_PTX if isinstance(error, PtxError) else Status.INVALID_IMAGE
        return _failure(status, str(error))
    except (MemoryError, OSError) as error:
        cause = str(error) or "it is out of memory"
        return _failure(Status.NO_TRANSLATOR, f"the translator has failed: {cause}", lasts=False)
    except Exception as error:
        lasts = isinstance(error, Unsupported)
        return _failure(Status.NO_BINARY_FOR_GPU, as_refusal(error).reason, lasts=lasts)
