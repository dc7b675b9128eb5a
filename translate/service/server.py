"""The questions that the native core asks the translator, and their answers."""

from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from ...fatbin import Arch, FormatError, Image, demangle, scan
from ...ir import Program, Unsupported
from ...ptx import PtxError
from ...ptx.check import check
from ..modules import linking
from ..modules.binding import Binding
from ..modules.builds import Build, PtxBuild
from ..modules.choice import Choice, DeviceModule, as_refusal, summarise
from .record import Field, encode, split

_IN_CLUSTERS, _EXACT = 1, 2


class Status(IntEnum):
    """The driver's error codes."""

    SUCCESS = 0
    INVALID_IMAGE = 200
    NO_BINARY_FOR_GPU = 209
    INVALID_PTX = 218
    NO_TRANSLATOR = 221


class Answer(NamedTuple):
    record: Field
    is_worth_keeping: bool = True


class Request(NamedTuple):
    image: bytes
    arch: str
    source: str
    # "module", "input", "link", or "kernel" and then a block's three sizes, flags and a name.
    # "quick" asks for code that is cheap to make, and "checked" has a
    # number for the checks first.
    question: str
    cache_path: str

    @property
    def device(self) -> Arch:
        return Arch(Arch.parse(self.arch or "sm_80").sm)


@lru_cache(maxsize=8)
def _module(image: bytes, device: Arch, source: str) -> DeviceModule:
    if linking.is_text(image):
        arch = scan(image)[0].images[0].arch if scan(image) else device
        return DeviceModule([Image("ptx", arch, 0, len(image), image)], device, source)
    containers = scan(image)
    if not containers:
        raise FormatError("it is not a cubin, a fatbin or PTX")
    for offset, cause in containers[0].problems:
        raise FormatError(f"at {offset:#x}: {cause}")
    return DeviceModule(
        linking.images_of([each.images for each in containers], device), device, source
    )


def _describe(request: Request) -> Answer:
    module = _module(request.image, request.device, request.source)
    try:
        if isinstance(module.main, PtxBuild) and linking.is_text(request.image):
            check(module.main.module)
        return Answer((Status.SUCCESS, module.describe()))
    except Unsupported as error:
        return _failure(Status.NO_BINARY_FOR_GPU, error.reason, module.runs_on_gpu)


def _named(kernel: str) -> str:
    return kernel if demangle(kernel) == kernel else f"{demangle(kernel)} ({kernel})"


def _failure(status: Status, message: str, is_ours: bool = True, lasts: bool = True) -> Answer:
    """`is_ours` unless a GPU would fail too."""
    return Answer((status, message, is_ours, lasts, message, "", "", -1), lasts)


def _refusal(module: DeviceModule, name: str, choice: Choice[Field]) -> Answer:
    error, advice = module.refusal(choice.failures)
    reasons = summarise(choice.failures) or error.reason
    message = f"cannot translate kernel {_named(name)}: {reasons}. To run it, {advice}."
    details = (
        error.reason,
        error.instruction,
        advice,
        -1 if error.address is None else error.address,
    )
    # A crash is not cached on disk, but would come again in this process.
    record = Status.NO_BINARY_FOR_GPU, message, module.runs_on_gpu, True, *details
    return Answer(record, not choice.crashes)


def _compile(request: Request) -> Answer:
    from ..kernel import optimize, to_native, with_checks  # LLVM takes a while to load
    from ..passes.checks import Check
    from ..passes.guards import Guards

    module = _module(request.image, request.device, request.source)
    kind, question = request.question.split(" ", 1)
    checks, question = question.split(" ", 1) if kind == "checked" else (0, question)
    *numbers, name = question.split(" ", 4)
    x, y, z, flags = map(int, numbers)

    def finish(build: Build, program: Program) -> Field:
        optimize(program)
        plan = with_checks(build, name, program, int(checks)) if checks else ()
        binding = Binding(build, module.main)
        shared = program.shared_size + build.trailing_shared_size
        guards = None if int(checks) & Check.MEMORY else Guards(shared, bool(flags & _EXACT))
        in_clusters, quick = bool(flags & _IN_CLUSTERS), kind == "quick"
        return (
            shared,
            to_native(program, (x, y, z), None, in_clusters, binding, quick, guards),
            plan,
        )

    choice = module.choose(name, finish)
    if choice.build is None or choice.result is None:
        return _refusal(module, name, choice)
    note = f"kernel {_named(name)} runs from {choice.build}: {module.reason_for(choice)}"
    crashed = bool(choice.crashes)
    record = Status.SUCCESS, note, crashed, choice.build.source == "ptx", choice.result
    return Answer(record, not crashed)


def _check_input(request: Request) -> Answer:
    linking.check_input(request.image, request.device)
    return Answer((Status.SUCCESS,))


def _link(request: Request) -> Answer:
    image = linking.link(split(request.image), request.device, request.source)
    return Answer((Status.SUCCESS, image))


_QUESTIONS: dict[str, Callable[[Request], Answer]] = {
    "module": _describe,
    "kernel": _compile,
    "quick": _compile,
    "checked": _compile,
    "input": _check_input,
    "link": _link,
}


def _attempt(request: Request) -> Answer:
    try:
        return _QUESTIONS[request.question.partition(" ")[0]](request)
    except (PtxError, FormatError) as error:
        status = Status.INVALID_PTX if isinstance(error, PtxError) else Status.INVALID_IMAGE
        return _failure(status, str(error))
    except (MemoryError, OSError) as error:
        cause = str(error) or "it is out of memory"
        return _failure(Status.NO_TRANSLATOR, f"the translator has failed: {cause}", lasts=False)
    except Exception as error:
        lasts = isinstance(error, Unsupported)
        return _failure(Status.NO_BINARY_FOR_GPU, as_refusal(error).reason, lasts=lasts)


def answer(request: Request) -> tuple[bytes, bool]:
    """The record, and whether it is worth keeping."""
    record, is_worth_keeping = _attempt(request)
    return encode(record), is_worth_keeping
