"""Filling the cache with the answers that the core will ask for."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...fatbin import Container
from ..backends import TargetError
from ..contract import Dim3, KernelInfo, Question, Reply, Topic, Variant
from ..record import decode, encode
from . import cache
from .ahead import Outcome, Work
from .server import answer
from .workers import in_processes

_USUAL_BLOCKS = ((128, 1, 1), (256, 1, 1))


def _image(module: list[Container]) -> bytes:
    """As the program gives it to the driver."""
    return b"".join(bytes(each.stored) or each.images[0].data() for each in module)


def _shapes(info: KernelInfo, blocks: Sequence[Dim3]) -> Sequence[Dim3]:
    if any(info.required_block):
        return [info.required_block]
    bound = info.max_threads
    fitting = [each for each in blocks if not bound or math.prod(each) <= bound]
    return fitting or ([(bound, 1, 1)] if bound else _USUAL_BLOCKS)


class _Filler:
    def __init__(self, work: Work, blocks: Sequence[Dim3], folder: Path) -> None:
        self.work, self.blocks, self.folder, self.writer = work, blocks, folder, cache.Writer()

    def _ask(self, image: bytes, digest: str, question: Question) -> str:
        """Returns the reason for a refusal."""
        path = self.folder / cache.entry_name(digest, encode(question))
        if (stored := cache.load(path)) is not None:
            reply = decode(Reply, stored)
        else:
            reply, is_worth_keeping = answer(image, question)
            if is_worth_keeping:
                self.writer.store(path, encode(reply))
            if is_worth_keeping and not path.exists():
                raise TargetError(f"the cache in {self.folder.parent} does not take the code")
        return reply.problem.message if reply.problem else ""

    def fill(self, task: tuple[int, str]) -> Outcome:
        number, name = task
        info, image = self.work.module(number).main.info(name), _image(self.work.modules[number])
        in_clusters, digest = math.prod(info.required_cluster) > 1, cache.digest(image)
        arch, source = str(self.work.device), self.work.source
        questions = [Question(Topic.MODULE, arch, source)]
        for block in _shapes(info, self.blocks):
            variant = Variant(block, in_clusters)
            questions.append(Question(Topic.KERNEL, arch, source, "cpu", name, variant))
        refusals = (self._ask(image, digest, each) for each in questions)
        return Outcome(number, name, [], next(filter(None, refusals), ""))


def fill_cache(work: Work, blocks: Sequence[Dim3], jobs: int | None) -> Iterator[Outcome]:
    """Without `blocks`, a kernel gets its launch bound, or else the usual shapes."""
    try:
        folder = cache.prepare_folder()
    except ValueError as error:
        raise TargetError(str(error)) from None
    if folder is None:
        raise TargetError("there is no cache to fill")
    return in_processes(_Filler(work, blocks, folder).fill, work.kernels, jobs)
