"""Filling the cache with the answers that the core will ask for."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ...fatbin import Container
from ..backends import TargetError
from ..modules.builds import Launch
from . import cache
from .ahead import Outcome, Work
from .record import encode, split
from .server import Request, Status, answer
from .workers import in_processes

__all__ = ["fill_cache"]

Shape = tuple[int, ...]
_USUAL_BLOCKS = ((128, 1, 1), (256, 1, 1))
_DIGEST_SIZE = 20
_SUCCESS = encode(Status.SUCCESS)


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=_DIGEST_SIZE).hexdigest()


def _read(path: Path) -> bytes | None:
    """An entry, as `loader/translator.cpp` names and checks it."""
    with suppress(OSError):
        entry = path.read_bytes()
        content = entry[2 * _DIGEST_SIZE :]
        return content if entry.startswith(_digest(path.name.encode() + content).encode()) else None


def _image(module: list[Container]) -> bytes:
    """As the program gives it to the driver."""
    return b"".join(bytes(each.stored) or each.images[0].data() for each in module)


def _shapes(launch: Launch, blocks: Sequence[Shape]) -> Sequence[Shape]:
    if any(launch.required_block):
        return [launch.required_block]
    bound = launch.max_threads
    fitting = [each for each in blocks if not bound or math.prod(each) <= bound]
    return fitting or ([(bound, 1, 1)] if bound else _USUAL_BLOCKS)


class _Filler:
    def __init__(self, work: Work, blocks: Sequence[Shape], folder: Path) -> None:
        self.work, self.blocks, self.folder, self.writer = work, blocks, folder, cache.Writer()

    def _ask(self, image: bytes, digest: str, question: str) -> str:
        """Returns the reason for a refusal."""
        arch, source = str(self.work.device), self.work.source
        # The Python API has no name for the default source.
        keys = (
            f"{digest} {arch} {each} {question}" for each in {source, source.replace("auto", "")}
        )
        paths = [self.folder / _digest(key.encode()) for key in keys]
        record, lasting = _read(paths[0]), True
        if record is None:
            record, lasting = answer(Request(image, arch, source, question, ""))
        for path in (each for each in paths if lasting and _read(each) is None):
            self.writer.store(path, record)
            if not path.exists():
                raise TargetError(f"the cache in {self.folder.parent} does not take the code")
        message = b"" if record.startswith(_SUCCESS) else split(record[len(_SUCCESS) :])[0]
        return message.decode(errors="backslashreplace")

    def fill(self, task: tuple[int, str]) -> Outcome:
        number, name = task
        launch, image = (
            self.work.module(number).main.launch(name),
            _image(self.work.modules[number]),
        )
        in_clusters, digest = int(math.prod(launch.required_cluster) > 1), _digest(image)
        questions = [
            f"kernel {x} {y} {z} {in_clusters} {name}" for x, y, z in _shapes(launch, self.blocks)
        ]
        refusals = (self._ask(image, digest, each) for each in ("module", *questions))
        return Outcome(number, name, [], next(filter(None, refusals), ""))


def fill_cache(work: Work, blocks: Sequence[Shape], jobs: int | None) -> Iterator[Outcome]:
    """Without `blocks`, a kernel gets its launch bound, or else the usual shapes."""
    try:
        folder = cache.prepare_folder()
    except ValueError as error:
        raise TargetError(str(error)) from None
    if folder is None:
        raise TargetError("there is no cache to fill")
    return in_processes(_Filler(work, blocks, folder).fill, work.kernels, jobs)
