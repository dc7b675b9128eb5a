"""What every report shares: its inputs and options, progress, problems, tables and JSON."""

import functools
import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, TypeVar

import click

from ...fatbin import Arch, Binary, Image, binaries, demangle, kernel_names
from ..common import ArchType, printable

T = TypeVar("T")
SCHEMA = 1
_PROGRESS_AFTER_SECONDS = 0.5
_UNITS = ("B", "kB", "MB", "GB", "TB")

ARCH = click.option("--arch", type=ArchType(), help="Only images built for this architecture.")
KERNEL = click.option(
    "--kernel", metavar="GLOB", help="Only kernels whose name matches, mangled or not."
)


class Report:
    """One run of a command. It gathers JSON or prints text, and keeps the exit status."""

    def __init__(
        self, files: Sequence[str], as_json: bool, arch: Arch | None, kernel: str | None
    ) -> None:
        self.files, self.as_json, self.arch, self.pattern = files, as_json, arch, kernel
        self.document: dict[str, Any] = {"schema": SCHEMA}
        self.problems: list[dict[str, Any]] = []
        self.negative = False
        self._progress: Any = None

    def binaries(self) -> Iterator[Binary]:
        return self.with_images(binaries(*self.files, track=self.track))

    def with_images(self, found: Iterable[Binary]) -> Iterator[Binary]:
        """Each binary that has images. Its problems are reported once the caller is done."""
        for binary in found:
            if any(container.images for container in binary.containers):
                yield binary
            for offset, cause in dict.fromkeys(binary.problems):
                self.complain(binary.name, offset, cause)

    def complain(self, file: str, offset: int, cause: str) -> None:
        self.problems.append({"file": file, "offset": offset, "cause": cause})
        self.say(f"{file}: at {offset:#x}: {cause}", error=True)

    def images(self, binary: Binary) -> Iterator[Image]:
        """The images that `--arch` selects. Without a suffix it takes the `a` and `f` forms too."""
        wanted = [i for i in binary.images if self.arch in (None, i.arch, Arch(i.arch.sm))]
        yield from self.track(wanted, binary.name)

    def images_with_kernel(self, binary: Binary) -> Iterator[Image]:
        """The images that both `--arch` and `--kernel` select."""
        for image in self.images(binary):
            if self.pattern is None or any(
                map(self.selects, binary.attempt(kernel_names, image) or ())
            ):
                yield image

    def selects(self, name: str) -> bool:
        """The pattern may match the mangled name, the signature, or the name alone."""
        if self.pattern is None or fnmatchcase(name, self.pattern):
            return True
        readable = demangle(name)
        patterns = (self.pattern, f"{self.pattern}(*", f"{self.pattern}<*")
        return any(
            fnmatchcase(text, p)
            for text in {readable, readable.removeprefix("void ")}
            for p in patterns
        )

    def track(self, items: Sequence[T], label: str) -> Iterator[T]:
        """Show a bar on a terminal, once a loop has taken a while."""
        start, shown, task = time.monotonic(), sys.stderr.isatty(), None
        for done, item in enumerate(items):
            if shown and time.monotonic() - start > _PROGRESS_AFTER_SECONDS:
                task = (
                    self._bar().add_task(printable(label)[-40:], total=len(items))
                    if task is None
                    else task
                )
                self._bar().update(task, completed=done)
            yield item
        if task is not None:
            self._progress.remove_task(task)

    def _bar(self) -> Any:
        if self._progress is None:
            from rich.console import Console
            from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

            columns = (
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                MofNCompleteColumn(),
            )
            console = Console(stderr=True)
            self._progress = Progress(
                *columns,
                console=console,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
        self._progress.start()
        return self._progress

    def stop_progress(self) -> None:
        if self._progress:
            self._progress.stop()

    def say(self, *lines: str, error: bool = False) -> None:
        """Print lines of text, unless they are results and JSON was asked for."""
        if lines and (error or not self.as_json):
            self.stop_progress()
            click.echo("\n".join(map(printable, lines)), err=error)


def command(
    name: str, with_json: bool = True, needs_files: bool = True, metavar: str = "FILE..."
) -> Callable[[Callable[..., None]], click.Command]:
    """Make a command from a function of a `Report` and of the command's own options."""

    def decorate(function: Callable[..., None]) -> click.Command:
        @click.argument("files", nargs=-1, required=needs_files, metavar=metavar)
        @functools.wraps(function)
        def run(files: tuple[str, ...], as_json: bool = False, **options: Any) -> None:
            report = Report(files, as_json, options.pop("arch", None), options.pop("kernel", None))
            try:
                function(report, **options)
            finally:
                report.stop_progress()
            if as_json:
                click.echo(json.dumps({**report.document, "problems": report.problems}))
            sys.exit(2 if report.problems else int(report.negative))

        option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
        return click.command(name)(option(run) if with_json else run)

    return decorate


def identify(binary: Binary, image: Image) -> dict[str, Any]:
    """The JSON fields that say which image is meant."""
    return {
        "file": binary.name,
        "offset": image.offset,
        "kind": image.kind,
        "arch": str(image.arch),
    }


def table(headings: str, rows: Iterable[Sequence[object]]) -> list[str]:
    """Aligned lines. Headings are separated by commas, and `>` puts a column to the right."""
    names = headings.split(",")
    cells = [[name.lstrip(">") for name in names], *([_cell(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    layout = "  ".join(
        f"{{:{'>' if n[0] == '>' else '<'}{w}}}" for n, w in zip(names[:-1], widths, strict=False)
    )
    layout += f"  {{:>{widths[-1]}}}" if names[-1][0] == ">" else "  {}"
    return [layout.format(*row).rstrip() for row in cells] if cells[1:] else []


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def amount(size: int) -> str:
    power = min((len(str(size)) - 1) // 3, len(_UNITS) - 1)
    return f"{size / 1000**power:.1f} {_UNITS[power]}" if power else f"{size} B"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shortened(text: str, width: int = 100) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."
