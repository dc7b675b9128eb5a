"""What a back end is given and what it returns. `docs/internals/back-ends.md` follows one."""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from ...ir import Function, Program
from ...ir import Unsupported as Unsupported
from ..contract import KernelInfo, Question, Translation
from ..modules.builds import Build

Piece = TypeVar("Piece")


class TargetError(ValueError):
    """The settings make no sense for a target, or its pieces do not fit in one file."""


class Settings(NamedTuple):
    """`form` is one of the target's `forms`. `blocks` are shapes to make faster code for."""

    form: str = ""
    cpu: str = ""
    features: str = ""
    blocks: tuple[tuple[int, int, int], ...] = ()


class Job(NamedTuple):
    """One kernel. `program` is optimised, and is the back end's to change.

    It comes from `build`. The module's variables are those of `main`, which is mostly the same
    image. `module` is a number that no other module of the file has.
    """

    program: Program
    info: KernelInfo
    build: Build
    main: Build
    module: int


class Emulation(NamedTuple):
    """Of a kernel's `instructions`, how many need each of the `features` that a chip lacks."""

    instructions: int
    features: dict[str, int]


class Backend(ABC, Generic[Piece]):
    """The last step of the pipeline, which makes a `Piece` of each kernel."""

    # Those of `ir.ops.COMPOUND` that it takes as they are. The others are expanded for it.
    keeps: frozenset[str] = frozenset()
    # Whether it may be given an outline, whose templates it must expand itself.
    takes_outlines = False
    # Whether the IR is verified before it is given over.
    verifies = True

    def keeps_call(self, callee: Function, calls: int) -> bool:
        """Whether a function that is called from so many places stays one, and is not inlined."""
        return False

    @abstractmethod
    def kernel(self, job: Job) -> Piece:
        """Raises `Unsupported` for a kernel that it cannot translate exactly."""


class DeviceBackend(Backend[Translation]):
    """It makes the code that one of the core's devices asks for, and has that device's name."""

    # A launch may be waiting, so only the tests ask for it.
    verifies = bool(os.environ.get("CUBINKIT_VERIFY_IR"))
    # Whether it takes a kernel alone, with far calls of functions that the first tier runs.
    calls_first_tier = False

    def __init__(self, question: Question) -> None:
        self.question = question


class Target(Backend[Piece]):
    """A back end that writes files. Pieces are made in other processes, so they must pickle."""

    # What it can write, each with a file suffix. The first is the default.
    forms: dict[str, str]
    # The code that it takes, as `--source` names it.
    source = "auto"
    # Whether `cubin-run` runs its code, so that with no file to write it can fill the cache.
    is_host = False
    # Whether it keeps count of what it must emulate, and so has an `emulation` for each kernel.
    emulates = False

    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self.settings = settings._replace(form=settings.form or next(iter(self.forms)))
        if self.settings.form not in self.forms:
            raise TargetError(f"the target {name} cannot write {settings.form}")

    def narrowed(self, source: str) -> str:
        """What to take, given the user's `--source`."""
        if "auto" not in (source, self.source) and source != self.source:
            raise TargetError(f"the target {self.name} takes only {self.source.upper()}")
        return self.source if source == "auto" else source

    @abstractmethod
    def variables(self, main: Build, module: int) -> Piece:
        """What a module has whichever of its kernels are chosen."""

    @abstractmethod
    def combine(self, pieces: list[Piece]) -> bytes:
        """The file. Each module's variables come before its kernels."""

    def companions(self, pieces: list[Piece]) -> dict[str, bytes]:
        """What goes beside the file, by what is added to its name."""
        return {}

    def emulation(self, piece: Piece) -> Emulation | None:
        return None

    def runtime(self) -> dict[Path, bytes]:
        """The source files of what launches its code."""
        raise TargetError(f"the target {self.name} needs no core")
