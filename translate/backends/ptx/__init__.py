"""Machine code back to PTX, with the same kernels, parameters and variables."""

from typing import NamedTuple

from ....ir import Unsupported
from ...modules.builds import Build, SassBuild
from ..base import Job, Settings, Target, TargetError
from .data import Data

# For each architecture, the oldest version of PTX that has it and all that we write for it.
_VERSIONS = {86: "7.1", 87: "7.4", 90: "8.4", 101: "8.7", 103: "8.8", 110: "9.0", 121: "8.8"}


class Text(NamedTuple):
    """Definitions by name, each after those that it needs, and with the module that owns it."""

    sm: int
    definitions: dict[str, tuple[int | None, str]]


def _machine_code(build: Build) -> SassBuild:
    if not isinstance(build, SassBuild):
        raise Unsupported("it is not all machine code; `cubin-inspect extract` gives PTX as it is")
    return build


class PtxTarget(Target[Text]):
    forms = {"ptx": ".ptx"}  # noqa: RUF012
    source = "sass"

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        if settings.cpu or settings.features or settings.blocks:
            raise TargetError("PTX has no choice of CPU, features or block shape")

    def kernel(self, job: Job) -> Text:
        from .entry import write_entry  # a launch does not wait for this to load

        if job.build is not job.main:
            raise Unsupported(f"its variables are not those of the {job.main}")
        data = Data(_machine_code(job.build), job.module)
        text = write_entry(job.program, job.info, data)
        return Text(job.info.sm, data.definitions | {job.info.name: (job.module, text)})

    def variables(self, main: Build, module: int) -> Text:
        data = Data(_machine_code(main), module)
        data.define_variables()
        return Text(main.image.arch.sm, data.definitions)

    def combine(self, pieces: list[Text]) -> bytes:
        definitions: dict[str, tuple[int | None, str]] = {}
        for name, definition in (each for piece in pieces for each in piece.definitions.items()):
            if definitions.setdefault(name, definition) != definition:
                raise TargetError(f"two modules define {name}")
        sm = max(piece.sm for piece in pieces)
        version = next(text for last, text in _VERSIONS.items() if sm <= last or last == 121)
        head = f".version {version}\n.target sm_{sm}\n.address_size 64\n"
        return "\n".join([head, *(text for _, text in definitions.values()), ""]).encode()
