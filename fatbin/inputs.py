"""From paths to the files with device code, through folders and archives."""

import bisect
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from .archives import MAX_NESTING, MAX_UNPACKED_SIZE, Member, members
from .container import Container, Image
from .errors import FormatError, Problem
from .host import HostSection, Platform, host_kind, host_platform, host_sections, wheel_platform
from .mapping import Searchable, content
from .search import scan

T = TypeVar("T")
# Wraps a long loop, to show its progress. It is given the items and a label.
Track = Callable[[Sequence[Any], str], Iterable[Any]]
_THIN_ARCHIVE = b"!<thin>\n"
_WORTH_A_THREAD, _AHEAD = 1 << 26, 2
# A file's bytes, and its modules if they have been searched for already.
Opened = tuple[Searchable, list[Container] | None]
_LFS_POINTER = b"version https://git-lfs"


def untracked(items: Sequence[T], label: str) -> Iterable[T]:
    return items


@dataclass(eq=False)
class Binary:
    """A file with device code, or one that could not be read. `a.whl!b.so` names a member."""

    name: str
    size: int = 0
    containers: list[Container] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    sections: list[HostSection] = field(default_factory=list, repr=False)
    platform: Platform | None = None
    data: Searchable = field(default=b"", repr=False)

    @property
    def images(self) -> list[Image]:
        return [image for container in self.containers for image in container.images]

    def section_at(self, offset: int) -> str | None:
        """The host file's section that holds the offset."""
        index = bisect.bisect_right(self.sections, offset, key=lambda section: section.offset)
        found = self.sections[index - 1] if index else None
        return found.name if found and offset < found.offset + found.size else None

    def attempt(self, read: Callable[[Image], T], image: Image) -> T | None:
        """`read(image)`. If the image is damaged, that is added to `problems` instead."""
        try:
            return read(image)
        except FormatError as error:
            self.problems.append(Problem(image.offset, f"{image.arch} {image.kind}: {error}"))
            return None


def _unreadable(name: str, cause: object) -> Binary:
    return Binary(name, problems=[Problem(0, str(getattr(cause, "strerror", None) or cause))])


def _why_empty(data: Searchable) -> str:
    if kind := host_kind(memoryview(data)):
        return f"it is a CPU-only {kind}, with no CUDA device code"
    if members(data):
        return "nothing in this archive has CUDA device code"
    if not len(data):
        return "it is empty, with no CUDA device code"
    return "no CUDA device code: it is not a cubin, fatbin, PTX, program, library or archive"


def _open(read: Callable[[], Searchable], searches: bool = False) -> Opened:
    data = read()
    return data, scan(data) if searches and members(data) is None else None


def _ahead(listed: list[Member]) -> Iterator[Callable[[], Opened]]:
    """What opens each member. The next few large ones are being read on other threads."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_AHEAD) as pool:
        large = (each for each in listed if each.size > _WORTH_A_THREAD)
        started = (pool.submit(_open, each.open, searches=True) for each in large)
        pending = deque(islice(started, _AHEAD))
        for member in listed:
            if member.size > _WORTH_A_THREAD:
                pending.extend(islice(started, 1))
                yield pending.popleft().result
            else:
                yield partial(_open, member.open)


class _Walk:
    """One input, with the limits that everything inside it shares."""

    def __init__(self, track: Track) -> None:
        self.track = track
        self.room = MAX_UNPACKED_SIZE

    def file(
        self, name: str, open: Callable[[], Opened], depth: int, required: bool
    ) -> Iterator[Binary]:
        try:
            data, containers = open()
            for binary in self._inside(name, data, containers, depth):
                required = False
                yield binary
            if required:
                yield _unreadable(name, _why_empty(data))
        except (OSError, FormatError) as error:
            yield _unreadable(name, error)

    def _inside(
        self, name: str, data: Searchable, containers: list[Container] | None, depth: int
    ) -> Iterator[Binary]:
        if data[: len(_LFS_POINTER)] == _LFS_POINTER:
            raise FormatError("it is a Git LFS pointer, not the file itself; run `git lfs pull`")
        if data[: len(_THIN_ARCHIVE)] == _THIN_ARCHIVE:
            raise FormatError("it is a thin archive, which only names its members; give those")
        if (listed := members(data)) is None:
            binary = Binary(
                name, len(data), scan(data) if containers is None else containers, data=data
            )
            binary.problems = [problem for each in binary.containers for problem in each.problems]
            try:
                binary.sections = host_sections(memoryview(data))
                binary.platform = host_platform(memoryview(data)) or wheel_platform(name)
            except FormatError as error:
                binary.problems.append(Problem(0, f"the file is cut short or damaged: {error}"))
            yield from [binary] if binary.containers or binary.problems else []
            return
        if depth == MAX_NESTING:
            raise FormatError(f"archives are nested deeper than the limit of {MAX_NESTING}")
        whole, damage = [], None
        try:
            whole.extend(listed)
        except FormatError as error:
            damage = error
        self.room -= sum(member.size for member in whole)
        if self.room < 0:
            raise FormatError(f"it unpacks to more than the limit of {MAX_UNPACKED_SIZE} bytes")
        for member, open in zip(self.track(whole, name), _ahead(whole), strict=True):
            yield from self.file(f"{name}!{member.name}", open, depth + 1, required=False)
        if damage:
            raise damage


def binaries_among(paths: Sequence[str], label: str, track: Track = untracked) -> Iterator[Binary]:
    """Files without device code are passed over."""
    for path in track(paths, label):
        yield from _Walk(track).file(
            path, partial(_open, partial(content, path)), 0, required=False
        )


def _folder(root: str, track: Track) -> Iterator[Binary]:
    """Each file is read once, however many links lead to it. Links to folders are not followed."""
    errors: list[OSError] = []
    paths = [
        os.path.join(at, n) for at, _, names in os.walk(root, onerror=errors.append) for n in names
    ]
    distinct: dict[str, str] = {}
    for path in sorted(filter(os.path.isfile, paths), key=os.path.islink):
        distinct.setdefault(os.path.realpath(path), path)
    yield from (_unreadable(error.filename, error) for error in errors)
    found = bool(errors)
    for binary in binaries_among(sorted(distinct.values()), root, track):
        found = True
        yield binary
    if not found:
        yield _unreadable(root, "nothing in this folder has CUDA device code")


def binaries(*paths: str | os.PathLike[str], track: Track = untracked) -> Iterator[Binary]:
    """The files with device code in some files, wheels, archives and folders, by their content.

    Nothing is raised for bad input: whatever cannot be read is given with its `problems`.
    """
    for path in (os.fspath(each) for each in paths):
        if os.path.isdir(path):
            yield from _folder(path, track)
        else:
            yield from _Walk(track).file(
                path, partial(_open, partial(content, path)), 0, required=True
            )
